"""Writes TensorFlow's results for a few small cases of each op, which the C++ tests then compare with.

Usage: kernel_vectors.py GRAPHRW tests/ops/data/kernel_vectors.grw
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from command import output_of
from draw import Draw
from kernels import add_case, evaluate
from op_case import OpCase, add_constant, empty_graph
from op_cases import draw_cases, eight_bits

CASES_OF_EACH_OP = 2
BEST_SIZE = 24  # elements in all the operands and results


def unfitness(case: OpCase, results: list[np.ndarray]) -> tuple[bool, bool, int]:
    """A telling case has varied results, in a type wide enough to show an error, and is small."""
    is_flat = results[0].size < 2 or (results[0] == results[0].flat[0]).all()
    is_half = any(x.dtype.name in ("float16", "bfloat16") for x in [*case.arrays, *results])
    return bool(is_flat), is_half, abs(sum(x.size for x in [*case.arrays, *results]) - BEST_SIZE)


def is_computed(binary: Path, case: OpCase, folder: Path) -> bool:
    """An empty result tells nothing, and for one oneDNN's convolutions return memory that they never wrote."""
    results = evaluate(binary, case, folder)
    return results is not None and results[0].size > 0


def main(binary: Path, output: Path) -> None:
    by_op: dict[str, list[tuple[OpCase, list[np.ndarray]]]] = defaultdict(list)
    draw = Draw(0)
    rare = [case for _ in range(60) for case in eight_bits(draw)]
    for case in draw_cases(seed=0, rounds=20) + rare:
        if isinstance(case.expected, list):
            by_op[case.op].append((case, case.expected))
    graph = empty_graph()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for op, cases in sorted(by_op.items()):
            ranked = sorted(cases, key=lambda pair: unfitness(*pair))
            runnable = ((case, results) for case, results in ranked if is_computed(binary, case, folder))
            for index, (case, results) in zip(range(CASES_OF_EACH_OP), runnable, strict=False):
                node = f"{op.lstrip('_')}_{index}"
                add_case(graph, node, case)
                for port, result in enumerate(results):
                    add_constant(graph, f"{node}/result_{port}", result)
        (folder / "vectors.pb").write_bytes(graph.SerializeToString())
        output_of(binary, "convert", folder / "vectors.pb", output)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
