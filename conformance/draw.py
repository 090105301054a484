"""Seeded operands for the cases of kernels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from op_case import OpCase

MOVABLE = [np.float32, np.int32, np.int64, np.float16, np.uint8, np.bool_, np.complex128, object]
EDGE_FLOATS = [0.0, -0.0, 1, -1, 0.5, 1.5, 2.5, -2.5, 6, np.inf, -np.inf, np.nan, 1e-3, 300, -300, 60000]


class Draw:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, share: float = 0.5) -> bool:
        return bool(self.rng.random() < share)

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shape(self, low: int = 0, high: int = 4) -> list[int]:
        return [0 if self.chance(0.04) else self.integer(1, 4) for _ in range(self.integer(low, high))]

    def nearly(self, values: Sequence[int], share: float = 0.06) -> list[int]:
        """Now and then, one is off by one."""
        result = list(values)
        if result and self.chance(share):
            result[self.integer(0, len(result) - 1)] += self.pick([-1, 1])
        return result

    def nearly_shape(self, shape: Sequence[int]) -> list[int]:
        return [abs(extent) for extent in self.nearly(shape)]

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        kept = shape[self.integer(0, len(shape)) if self.chance() else 0 :]
        return self.nearly_shape([1 if self.chance(0.3) else extent for extent in kept])

    def axis(self, rank: int) -> int:
        return self.pick([rank, -rank - 1]) if rank == 0 or self.chance(0.04) else self.integer(-rank, rank - 1)

    def index(self, values: Any) -> np.ndarray:
        return np.asarray(values, self.pick([np.int32, np.int32, np.int64]))

    def array(self, dtype: Any, shape: Sequence[int], edges: float = 0.0) -> np.ndarray:
        drawn = () if self.chance(0.1) else tuple(shape)  # a splat
        values: Any
        if dtype is object:
            values = np.asarray(self.rng.choice([b"", b"a", b"bc"], drawn)).astype(object)
        elif dtype is np.bool_:
            values = self.rng.random(drawn) < 0.5
        elif np.issubdtype(dtype, np.integer):
            limits = np.iinfo(dtype)
            extremes = np.array([limits.min, limits.max, limits.max - 1, 1], dtype)
            small = np.asarray(self.rng.integers(max(limits.min, -9), 10, drawn), dtype)
            values = np.where(self.rng.random(drawn) < edges, self.rng.choice(extremes, drawn), small)
        else:
            plain = self.rng.uniform(-4, 4, drawn)
            values = np.where(self.rng.random(drawn) < edges, self.rng.choice(EDGE_FLOATS, drawn), plain)
        return np.array(np.broadcast_to(np.asarray(values).astype(dtype), shape), order="C")

    def data(self, low: int = 0, high: int = 4) -> np.ndarray:
        return self.array(self.pick(MOVABLE), self.shape(low, high))

    def like(self, array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        return self.array(object if array.dtype == object else array.dtype.type, shape)


type Family = Callable[[Draw], Iterator[OpCase]]
