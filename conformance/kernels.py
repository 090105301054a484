"""Do graphrw's kernels give what TensorFlow's give, and refuse what they refuse?"""

import json
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from command import output_of
from op_case import OpCase, add_constant, empty_graph
from op_cases import FLOATS

BATCH = 1000  # cases in one graph, which folding may only grow so much
TOLERANCES = {2: 3e-2, 4: 2e-5, 8: 1e-10}  # by the size of a float


def difference(case: OpCase, expected: np.ndarray, actual: np.ndarray) -> str | None:
    if expected.dtype.names:  # quantized, for which the evaluator promises a level, or 16 bits of 32
        levels = expected.view(expected.dtype[0]).astype(np.int64)
        slack = max(1, np.abs(levels).max(initial=0) >> 16)
        if case.op == "QuantizedAdd":  # TensorFlow rounds the step of each operand, then takes up to 255 of them
            slack = 2 * 256
        return None if levels.shape == actual.shape and (abs(levels - actual) <= slack).all() else f"{actual} levels"
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "c":
        expected, actual = (np.stack([x.real, x.imag]) for x in (expected, actual))
    if expected.dtype.type in FLOATS:
        tolerance = 0 if case.exact else TOLERANCES[expected.dtype.itemsize]
        expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        magnitude = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        wrong = ~np.isclose(actual, expected, rtol=0, atol=tolerance * magnitude, equal_nan=True)
    else:
        wrong = np.asarray(actual != expected)
    return f"{actual[wrong][:3]}, not {expected[wrong][:3]}" if wrong.any() else None


def add_case(graph: tf.GraphDef, name: str, case: OpCase) -> list[str]:
    case.add_node(graph, name, [add_constant(graph, f"{name}/{i}", x) for i, x in enumerate(case.arrays)])
    return [f"{name}:{port}" for port in range(case.checked_outputs or case.output_count)]


def fold(binary: Path, cases: list[OpCase], folder: Path) -> list[list[np.ndarray] | None]:
    """The outputs of each case that `optimize` turns into constants."""
    graph = empty_graph()
    outputs = [add_case(graph, f"c{index}", case) for index, case in enumerate(cases)]
    (folder / "cases.pb").write_bytes(graph.SerializeToString())
    fetched = ",".join(name for names in outputs for name in names)
    rules = [rule["name"] for rule in json.loads(output_of(binary, "rules", "list", "--json"))["rules"]]
    disabled = [f"--disable={name}" for name in rules if name != "fold-constants"]
    output_of(binary, "optimize", folder / "cases.pb", "-o", folder / "folded.pb", "--outputs", fetched, *disabled)
    nodes = {node.name: node for node in tf.GraphDef.FromString((folder / "folded.pb").read_bytes()).node}

    def constant(name: str) -> np.ndarray | None:
        node_name, _, port = name.partition(":")
        node = nodes[node_name]
        if node.op in ("Identity", "IdentityN"):
            return constant(node.input[int(port or 0)])
        return tf.make_ndarray(node.attr["value"].tensor) if node.op == "Const" else None

    found = [[value for name in names if (value := constant(name)) is not None] for names in outputs]
    return [values if len(values) == len(names) else None for values, names in zip(found, outputs, strict=True)]


def evaluate(binary: Path, case: OpCase, folder: Path) -> list[np.ndarray] | None:
    """The outputs that `run` gives. This tests the kernels that the folder leaves alone."""
    graph = empty_graph()
    names = add_case(graph, "y", case)
    (folder / "case.pb").write_bytes(graph.SerializeToString())
    outputs = []
    for name in names:
        command: list[str | Path] = [binary, "run", folder / "case.pb", "--outputs", name, "-o", folder / "y.npy"]
        if subprocess.run(command, capture_output=True, check=False).returncode == 1:
            return None
        outputs.append(np.load(folder / "y.npy"))
    return outputs


def check_kernels(binary: Path, cases: list[OpCase], folder: Path) -> list[str]:
    """Print a summary, and return the faults."""
    faults: list[str] = []
    compared: Counter[str] = Counter()
    declined: Counter[str] = Counter()
    for first in range(0, len(cases), BATCH):
        batch = cases[first : first + BATCH]
        for case, actual in zip(batch, fold(binary, batch, folder), strict=True):
            if "quant" in case.op.lower() or case.op.startswith(("CheckNumerics", "DeepCopy", "GuaranteeConst")):
                actual = evaluate(binary, case, folder)
            if not isinstance(case.expected, list):
                if actual is not None:
                    faults.append(f"{case}: gives a result, but TensorFlow says {case.expected.message[-160:]!r}")
            elif actual is None:
                declined[case.op] += 1
            else:
                compared[case.op] += 1
                problems = (difference(case, *pair) for pair in zip(case.expected, actual, strict=True))
                faults += [f"{case}: {problem}" for problem in problems if problem]
    faults += [f"{op}: most cases were declined" for op in declined if declined[op] > max(2 * compared[op], 5)]
    refused = len(cases) - compared.total() - declined.total()
    print(
        f"kernels: {compared.total()} results of {len(compared)} ops and {refused} errors compared; declined", end=" "
    )
    print(", ".join(f"{count} {op}" for op, count in declined.most_common()) or "none")
    return faults
