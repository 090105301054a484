"""Runs ONNX models in ONNX Runtime, which has a Python environment of its own.

As a script it is the worker: it reads a pickled job from standard input, and answers each with a pickle.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

type Feed = dict[str, np.ndarray]
type Result = list[np.ndarray] | str


class OnnxRuntime:
    """GRAPHRW_ONNX_ENV names the environment. The worker is started again when a kernel has ended it."""

    def __init__(self) -> None:
        self.worker: subprocess.Popen[bytes] | None = None

    def run(self, model: Path, outputs: list[str], feeds: list[Feed]) -> list[Result]:
        command = [Path(os.environ["GRAPHRW_ONNX_ENV"], "bin/python"), Path(__file__)]
        self.worker = self.worker or subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.worker.stdin and self.worker.stdout
        pickle.dump((str(model), outputs, feeds), self.worker.stdin)
        self.worker.stdin.flush()
        try:
            results: list[Result] = pickle.load(self.worker.stdout)
        except EOFError:
            self.worker = None
            return ["ONNX Runtime aborts"] * len(feeds)
        return results


def answer(model: str, outputs: list[str], feeds: list[Feed]) -> list[Result]:
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(model, options)
    except Exception as error:  # noqa: BLE001 - each check has an exception of its own
        return [f"it does not load: {error}"] * len(feeds)
    names = {entry.name for entry in session.get_inputs() + session.get_overridable_initializers()}
    results: list[Result] = []
    for feed in feeds:
        try:
            results.append(session.run(outputs, {name: x for name, x in feed.items() if name in names}))
        except Exception as error:  # noqa: BLE001
            results.append(str(error))
    return results


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
