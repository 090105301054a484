"""The rules' own examples as the seeds of graphs, and the small changes that make near misses of them."""

import base64
import json
import re
import subprocess
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np
from random_model import NUMPY_TYPES, Graph, Node, Value
from random_ops import ACTIVATIONS, unary, with_constant

UNKNOWN_SIZE = 2
FAMILIES = [
    ["Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"],
    [*ACTIVATIONS[:-1], "Neg", "Abs", "Erf", "Erfc", "Square", "Exp"],
    ["Sum", "Mean", "Max", "Min", "Prod"],
    ["Less", "LessEqual", "Greater", "GreaterEqual"],
    ["MaxPool", "AvgPool"],
    ["Select", "SelectV2"],
]
REDUCTIONS = {op: {"keep_dims": "true"} for op in FAMILIES[2]}
OTHER_ATTRS = REDUCTIONS | {
    "MatMul": {"transpose_a": "true", "transpose_b": "true"},
    "BatchMatMulV2": {"adj_x": "true", "adj_y": "true"},
    "Conv2D": {"strides": "[1,2,2,1]", "dilations": "[1,2,2,1]"},
    "DepthwiseConv2dNative": {"strides": "[1,2,2,1]"},
    "BiasAdd": {"data_format": '"NCHW"'},
    "LeakyRelu": {"alpha": "1.5"},
    "StridedSlice": {"begin_mask": "1", "end_mask": "1", "shrink_axis_mask": "1", "new_axis_mask": "1"},
}
OPPOSITES = {"true": "false", "false": "true", '"SAME"': '"VALID"', '"VALID"': '"SAME"'}
# TensorFlow has no kernels for the first four, the private ops abort on bad shapes, and the rest need care in a batch.
UNSUITABLE = re.compile(
    r"\b(Gelu|Swish|HardSwish|LayerNorm|_\w+|Switch|Merge|Random\w+|Variable\w*)\(|TensorArray|TensorList|resource|string|function|producer|->|\bpin\b"
)


@dataclass
class Seed:
    inputs: list[tuple[Value, set[int]]]  # each with its unknown axes
    nodes: list[Node]
    outputs: list[str]


def parse_value(name: str, port: int, dtype: str, dims: str) -> Value:
    def size(dim: str) -> int:
        return prod(int(factor) if factor.isdigit() else UNKNOWN_SIZE for factor in dim.split("*"))

    return Value(name, dtype, None if dims == "*" else tuple(size(dim) for dim in dims.split(",") if dim), port)


def parse_constant(value: Value, elements: str) -> np.ndarray:
    dtype, shape = NUMPY_TYPES[value.dtype], value.shape or ()
    if elements.startswith("base64"):
        stored = np.frombuffer(base64.b64decode(elements.split('"')[1]), dtype)
    else:
        stored = np.array(
            [item if item[0] not in "tf" else "1" if item == "true" else "0" for item in elements.split(",") if item]
        )
        stored = stored.astype(float if value.dtype[0] == "f" else int).astype(dtype)
    return np.pad(stored, (0, prod(shape) - stored.size), "edge").reshape(shape)


def parse_seed(printed: str) -> Seed | None:
    """Read what `graphrw print --all --shapes` writes. None where it has a type that is not generated."""
    seed, values = Seed([], [], []), {}
    for line in printed.splitlines():
        if line.startswith("output ") and " = " not in line:
            seed.outputs = line.removeprefix("output ").split(", ")
        elif leaf := re.fullmatch(r"(\S+) = (\w+)\[([^]]*)](?:\{(.*)})?(?: @.*)?", line):
            name, dtype, dims, elements = leaf.groups()
            value = values[name] = parse_value(name, 0, dtype, "2,3" if dims == "*" else dims)
            if dtype not in NUMPY_TYPES or prod(value.shape or ()) > 5000:
                return None
            if elements is None:
                seed.inputs.append((value, {axis for axis, dim in enumerate(dims.split(",")) if dim == "?"}))
            else:
                seed.nodes.append(Node(name, "Const", outputs=[value], constant=parse_constant(value, elements)))
        elif call := re.fullmatch(r'(\S+) = (\w+)\(([^)]*)\)(?: \{(.*)})?(?: @"(.*)")?(?:  # (.*))?', line):
            name, op, inputs, attrs, _, types = call.groups("")
            node = Node(name, op, attrs=dict(re.findall(r"(\w+) = (.*?)(?=, \w+ = |$)", attrs)))
            for port, (dtype, dims) in enumerate(re.findall(r"(\w+)\[([^]]*)]", types)):
                values[f"{name}:{port}" if port else name] = value = parse_value(name, port, dtype, dims)
                node.outputs.append(value)
            names = [text for text in inputs.split(", ") if text]
            node.controls = [text[1:] for text in names if text[0] == "^"]
            if any(text not in values for text in names if text[0] != "^") or op == "Const":
                return None
            node.operands = [values[text] for text in names if text[0] != "^"]
            seed.nodes.append(node)
    return seed if seed.outputs and all(name in values for name in seed.outputs) else None


def load_seeds(binary: Path, folder: Path) -> list[Seed]:
    def run(*arguments: str | Path) -> str:
        return subprocess.run([binary, *arguments], capture_output=True, text=True, check=True).stdout

    rules = json.loads(run("rules", "list", "--json", "--target", "onednn"))["rules"]
    seeds, path = [], folder / "seed.grw"
    for text in (example["text"] for rule in rules for example in rule["examples"]):
        if not UNSUITABLE.search(text) and "Onnx" not in text:
            path.write_text(text)
            seeds.append(parse_seed(run("print", "--all", "--shapes", path)))
    return [seed for seed in seeds if seed]


def change_constant(g: Graph, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "f" and g.chance(0.5):
        shape = g.pick((1, *array.shape), (*array.shape, 1), array.shape[::-1])
        return g.pick(array.reshape(shape), -array, np.broadcast_to(array, (2, *array.shape)).copy())
    array = array.copy()
    if array.size:
        index = g.random.randrange(array.size)
        old = array.flat[index].item()
        choices = [old * 1.1, -old, 0, 1, np.inf] if array.dtype.kind == "f" else [old + 1, old - 1, 0, 1, -1]
        array.flat[index] = np.array(g.pick(*choices)).astype(array.dtype)
    return array


def mutate(g: Graph, node: Node) -> None:
    """It keeps every type, so that the graph still parses."""
    family = next((family for family in FAMILIES if node.op in family), None)
    flippable = [name for name, text in node.attrs.items() if text in OPPOSITES]
    if node.constant is not None:
        node.constant = change_constant(g, node.constant)
    elif flippable and g.chance(0.4):
        name = g.pick(*flippable)
        node.attrs[name] = OPPOSITES[node.attrs[name]]
    elif node.op in OTHER_ATTRS and g.chance(0.6):
        node.attrs.update([g.pick(*OTHER_ATTRS[node.op].items())])
    elif family and g.chance(0.6):
        node.op = g.pick(*family)
    elif len(node.operands) == 2 and node.operands[0].dtype == node.operands[1].dtype:
        node.operands.reverse()


def plant(g: Graph, seed: Seed) -> list[Value]:
    """Add a changed copy of `seed`, and return its outputs."""
    values: dict[str, Value] = {}
    for old, hidden in seed.inputs:
        fitting = [value for value in g.values() if (value.dtype, value.shape) == (old.dtype, old.shape)]
        if fitting and g.chance(0.3):
            values[str(old)] = g.pick(*fitting)
            continue
        new = g.input(old.dtype, old.shape or ())
        g.inputs[-1].hidden = set(hidden)
        if old.dtype == "f32" and g.chance(0.25):
            computed = g.pick(unary, with_constant)(g, new, old.shape or ())
            new = computed if computed and computed.shape == new.shape else new
        values[str(old)] = new
    names: dict[str, str] = {}
    rate = g.pick(0, 1, 1, 2) / max(len(seed.nodes), 1)
    for original in seed.nodes:
        name = names[original.name] = g.name()
        operands = [values[str(operand)] for operand in original.operands]
        outputs = [replace(value, node=name) for value in original.outputs]
        controls = [names[control] for control in original.controls if control in names]
        node = Node(name, original.op, operands, dict(original.attrs), outputs, controls, "", original.constant)
        if g.chance(rate):
            mutate(g, node)
        values |= zip(map(str, original.outputs), g.add(node), strict=True)
    return [values[name if ":" in name else f"{name}:0"] for name in seed.outputs]
