"""Loads and times one model, as a process of its own: `_runtimes.py JOB`, where the answer replaces the job."""

import os
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]
Call = Callable[[], dict[str, Any]]
Loader = Callable[[str, Feeds, list[str]], Call]
FEWEST_CALLS = 10


def onnx_runtime() -> tuple[str, Loader]:
    import onnxruntime

    def load(path: str, feeds: Feeds, _: list[str]) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        session = onnxruntime.InferenceSession(path, options)
        names = [output.name for output in session.get_outputs()]
        given = {entry.name: np.asarray(feeds[entry.name]) for entry in session.get_inputs()}
        given = {name: np.char.decode(x).astype(object) if x.dtype.kind == "S" else x for name, x in given.items()}
        return lambda: dict(zip(names, session.run(names, given), strict=True))

    return f"ONNX Runtime {onnxruntime.__version__}", load


def tensorflow() -> tuple[str, Loader]:
    import tensorflow.compat.v1 as tf

    def load(path: str, feeds: Feeds, outputs: list[str]) -> Call:
        """A session loads a SavedModel as TensorFlow Serving does."""
        session = tf.Session(graph=tf.Graph())
        if Path(path).is_dir():
            signatures = tf.saved_model.load(session, ["serve"], path).signature_def
            name = (
                "serving_default"
                if "serving_default" in signatures
                else min(key for key in signatures if key[0] != "_")
            )
            given = {entry.name: feeds[key] for key, entry in signatures[name].inputs.items() if key in feeds}
            fetches = {key: entry.name for key, entry in signatures[name].outputs.items()}
        else:
            with session.graph.as_default():
                tf.import_graph_def(tf.GraphDef.FromString(Path(path).read_bytes()), name="")
            given = {name if ":" in name else f"{name}:0": x for name, x in feeds.items()}
            fetches = {name: name if ":" in name else f"{name}:0" for name in outputs}
        return lambda: session.run(fetches, given)

    return f"TensorFlow {tf.__version__}", load


def peak_megabytes() -> float:
    """`getrusage` would start from the peak of the process that started this one."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) / 1024


def as_array(value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype != object:
        return array
    return np.array([x.encode() if isinstance(x, str) else x for x in array.flat]).reshape(array.shape)


def measure(path: str, feeds: Feeds, outputs: list[str], seconds: float) -> tuple[tuple[Any, ...], Feeds]:
    runtime, load = onnx_runtime() if path.lower().endswith(".onnx") else tensorflow()
    imported, start = peak_megabytes(), time.perf_counter()
    call = load(path, feeds, outputs)
    results = {name: as_array(value) for name, value in call().items()}
    first_result = time.perf_counter() - start
    times: list[float] = []
    while time.perf_counter() < start + first_result + seconds or len(times) < FEWEST_CALLS:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    return (runtime, first_result, peak_megabytes() - imported, median(times)), results


if __name__ == "__main__":
    job = Path(sys.argv[1])
    job.write_bytes(pickle.dumps(measure(*pickle.loads(job.read_bytes()))))
