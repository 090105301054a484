"""Puts models and arrays that are in memory where a command can read them."""

import contextlib
import io
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

FilePath = str | os.PathLike[str]
Arrays = ArrayLike | bytes | Mapping[str, ArrayLike | bytes]


class GraphDef(Protocol):
    def SerializeToString(self) -> bytes: ...


class KerasModel(Protocol):
    def export(self, filepath: str) -> object: ...


class ConcreteFunction(Protocol):
    @property
    def structured_input_signature(self) -> Any: ...


Model = FilePath | bytes | GraphDef | KerasModel | ConcreteFunction


class Stage:
    """A temporary folder, which is made only once something is put in it."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            self._folder.cleanup()

    def new_path(self, name: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="graphrw-")
        self._count += 1
        return Path(self._folder.name, f"{self._count}-{name}")

    def model(self, model: Any) -> str:
        if isinstance(model, str | os.PathLike):
            return os.fspath(model)
        path = self.new_path("model")
        if isinstance(model, bytes | bytearray | memoryview):
            path.write_bytes(model)
        elif hasattr(model, "SerializeToString"):
            path.write_bytes(model.SerializeToString())
        elif hasattr(model, "structured_input_signature"):
            _save_function(model, path)
        elif hasattr(model, "export"):
            with contextlib.redirect_stdout(io.StringIO()):
                model.export(str(path))
        else:
            raise TypeError(
                f"a model is a path, bytes, a GraphDef, a Keras model or a concrete function, not {type(model).__name__}"
            )
        return str(path)

    def arrays(self, arrays: Arrays | None) -> list[str]:
        """Each as `NAME=FILE`. The name is empty for an array that comes without one."""
        named = {} if arrays is None else arrays if isinstance(arrays, Mapping) else {"": arrays}
        return [f"{name}={self._array(value)}" for name, value in named.items()]

    def _array(self, value: Any) -> Path:
        path = self.new_path("array.npy")
        if isinstance(value, bytes):
            path.write_bytes(value)
            return path
        array = np.asarray(value)
        if array.dtype == object:
            array = np.array([x.encode() if isinstance(x, str) else x for x in array.flat]).reshape(array.shape)
        np.save(path, array, allow_pickle=False)
        return path


def _save_function(function: Any, path: Path) -> None:
    import tensorflow as tf

    owner = tf.Module()
    owner.weights = list(function.variables)
    tf.saved_model.save(owner, str(path), signatures=function)
