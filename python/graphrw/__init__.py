"""Makes TensorFlow models faster and smaller, and writes them for TensorFlow, ONNX Runtime or OpenCV.

    report = graphrw.optimize("saved_model", "model.onnx", verify=True)

Each function runs the command of the same name, and its keyword arguments are that command's options.
"""

from graphrw._benchmark import Benchmark, Measurement, benchmark
from graphrw._commands import check_rules, explain, inspect, match, optimize, run, verify
from graphrw._errors import CouldNotCompare, Error, UsageError
from graphrw._native import version as __version__
from graphrw._results import Comparison, Report, Result

__all__ = [
    "Benchmark",
    "Comparison",
    "CouldNotCompare",
    "Error",
    "Measurement",
    "Report",
    "Result",
    "UsageError",
    "__version__",
    "benchmark",
    "check_rules",
    "explain",
    "inspect",
    "match",
    "optimize",
    "run",
    "verify",
]
