"""Tests a graphrw binary against real TensorFlow. Everything is seeded."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

# TensorFlow reads these when it is imported. Its own kernels are the oracle, not oneDNN's.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from assertions import check_assertions
from keras_consumers import check_keras_models
from kernels import check_kernels
from op_cases import draw_cases
from random_graphs import check_random_graphs
from random_onnx import check_onnx_graphs
from saved_models import check_saved_models
from shape_functions import check_shape_functions

PARTS = ["kernels", "shapes", "saved", "keras", "checks", "graphs", "onnx"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--short", action="store_true", help="few cases, as in CI")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    binary, short, seed = arguments.binary.resolve(), arguments.short, arguments.seed

    faults: list[str] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = draw_cases(seed, rounds=20 if short else 300)
        if "kernels" in arguments.only:
            faults += check_kernels(binary, cases, folder)
        if "shapes" in arguments.only:
            faults += check_shape_functions(binary, cases, seed, 100 if short else 2000, folder)
        if "saved" in arguments.only:
            faults += check_saved_models(binary, folder)
        if "checks" in arguments.only:
            faults += check_assertions(binary, folder)
    if "keras" in arguments.only:
        faults += check_keras_models(binary, 30 if short else 400, first=seed * 1000)
    if "graphs" in arguments.only:
        faults += check_random_graphs(binary, 300 if short else 20000, first=seed * 1_000_000)
    if "onnx" in arguments.only:
        faults += check_onnx_graphs(binary, 200 if short else 10000, first=seed * 1_000_000)
    for fault in faults:
        print("FAULT", " ".join(fault.split()))
    print(f"{len(faults)} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
