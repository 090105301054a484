"""Measures two models in the user's own TensorFlow or ONNX Runtime."""

import html
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphrw._commands import inspect, seeded_inputs
from graphrw._errors import Error
from graphrw._staging import Arrays, Model, Stage


@dataclass(frozen=True)
class Measurement:
    """Neither the time nor the memory includes importing the runtime."""

    runtime: str
    first_result_seconds: float
    peak_megabytes: float
    latency_seconds: float


@dataclass(frozen=True, repr=False)
class Benchmark:
    before: Measurement
    after: Measurement
    error: float  # The worst output's distance from the first model's, as a share of its length.
    tolerance: float

    @property
    def agree(self) -> bool:
        return self.error <= self.tolerance

    @property
    def speedup(self) -> float:
        return self.before.latency_seconds / self.after.latency_seconds

    def _rows(self) -> list[list[str]]:
        both = (self.before, self.after)
        return [
            ["", "before", "after"],
            ["runtime", *(side.runtime for side in both)],
            ["first result", *(f"{side.first_result_seconds:.2f} s" for side in both)],
            ["peak memory", *(f"{side.peak_megabytes:.0f} MB" for side in both)],
            ["latency", *(f"{side.latency_seconds * 1e3:.3g} ms" for side in both)],
        ]

    def _verdict(self) -> str:
        results = "agree" if self.agree else "differ"
        return f"The second runs {self.speedup:.2f}x as fast. The results {results}, with an error of {self.error:.2g}."

    def __repr__(self) -> str:
        return "\n".join([*(f"{label:<14}{a:>20}{b:>20}" for label, a, b in self._rows()), self._verdict()])

    def _repr_html_(self) -> str:
        rows = "".join("<tr>" + "".join(f"<td>{html.escape(cell)}" for cell in row) for row in self._rows())
        return f"<table>{rows}</table><p>{self._verdict()}</p>"


def benchmark(
    a: Model, b: Model, input: Arrays | None = None, *, seconds: float = 2, tolerance: float = 1e-3
) -> Benchmark:
    """Load and call each model in a new process, for about `seconds`. Inputs that are not given are seeded.

    An .onnx file runs in ONNX Runtime, and any other model in TensorFlow. The results agree if the error is at most
    `tolerance`; for a model with a lower precision, pass the `max_error` that it was made with.
    """
    with Stage() as stage:
        paths = [stage.model(a), stage.model(b)]
        readable = [path for path in paths if not path.lower().endswith(".onnx")]
        if not readable and not isinstance(input, dict):
            raise Error("graphrw does not read ONNX, so two such models need a dict with every input")
        feeds = seeded_inputs(readable[0], input) if readable else input
        (before, expected), (after, actual) = (_measure(path, feeds, seconds, stage) for path in paths)
    if not expected.keys() <= actual.keys():
        raise Error(f"the second model lacks the outputs {sorted(expected.keys() - actual.keys())}")
    return Benchmark(before, after, max(_error(y, actual[name]) for name, y in expected.items()), tolerance)


def _measure(path: str, feeds: object, seconds: float, stage: Stage) -> tuple[Measurement, dict[str, np.ndarray]]:
    is_graph = Path(path).is_file() and not path.lower().endswith(".onnx")
    outputs = [output["name"] for output in inspect(path)["outputs"]] if is_graph else []
    job = stage.new_path("job")
    job.write_bytes(pickle.dumps((path, feeds, outputs, seconds)))
    command = [sys.executable, "-P", str(Path(__file__).with_name("_runtimes.py")), str(job)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Error(f"{path} could not be measured:\n" + "\n".join(done.stderr.splitlines()[-5:]))
    figures, results = pickle.loads(job.read_bytes())
    return Measurement(*figures), results


def _error(expected: np.ndarray, actual: np.ndarray) -> float:
    if expected.shape != actual.shape:
        return np.inf
    if expected.dtype.kind not in "biufc":
        return 0 if np.array_equal(expected, actual) else np.inf
    differs = (expected != actual) & ~(np.isnan(expected) & np.isnan(actual))
    distance = np.linalg.norm(expected[differs].astype(complex) - actual[differs])
    length = np.linalg.norm(expected[np.isfinite(expected)].astype(complex))
    return 0 if distance == 0 else float(distance / length) if length and np.isfinite(distance) else np.inf
