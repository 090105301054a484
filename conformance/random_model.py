"""A random graph while it is being made, and its text form."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

import numpy as np

NUMPY_TYPES = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64", "bool": "bool"}
NUMPY_TYPES |= {"f16": "float16", "i8": "int8", "u8": "uint8", "i16": "int16"}
TEXT_TYPES = {numpy: text for text, numpy in NUMPY_TYPES.items()}

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Value:
    """`shape` is the one expected on the first feed, or None. A wrong one only makes a graph that TensorFlow refuses."""

    node: str
    dtype: str
    shape: Shape | None
    port: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


@dataclass
class Node:
    name: str
    op: str
    operands: list[Value] = field(default_factory=list)
    attrs: dict[str, str] = field(default_factory=dict)
    outputs: list[Value] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    device: str = ""
    constant: np.ndarray | None = None

    def __str__(self) -> str:
        attrs = self.attrs if self.constant is None else {"value": tensor_text(self.constant)}
        inputs = ", ".join([*map(str, self.operands), *(f"^{name}" for name in self.controls)])
        listed = ", ".join(f"{name} = {value}" for name, value in attrs.items())
        return f"{self.name} = {self.op}({inputs}) {{{listed}}}" + (f' @"{self.device}"' if self.device else "")


# One node, or a whole branch or loop of TensorFlow 1. Only its last node may get a control edge.
Block = list[Node]


@dataclass
class Input:
    value: Value
    hidden: set[int] = field(default_factory=set)  # the axes that are declared unknown
    hides_rank: bool = False
    choices: Sequence[int] = ()  # for a scalar that must be one of these

    def __str__(self) -> str:
        dims = ["?" if axis in self.hidden else str(dim) for axis, dim in enumerate(self.value.shape or ())]
        return f"{self.value.node} = {self.value.dtype}[{'*' if self.hides_rank else ','.join(dims)}]"


def tensor_text(array: np.ndarray) -> str:
    elements = ",".join(str(element).lower() for element in array.flat)
    if array.size > 32:
        elements = f'base64 "{base64.b64encode(array.tobytes()).decode()}"'
    return f"{TEXT_TYPES[array.dtype.name]}[{','.join(map(str, array.shape))}]{{{elements}}}"


class Graph:
    """Every name starts with `prefix`, so that many graphs can share a file."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.prefix = f"g{seed}_"
        self.random = Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs: list[Input] = []
        self.blocks: list[Block] = []
        self.functions: list[str] = []
        self.outputs: list[Value] = []
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick[T](self, *options: T) -> T:
        return self.random.choice(options)

    def name(self) -> str:
        self.names += 1
        return f"{self.prefix}{self.names}"

    def nodes(self) -> Iterator[Node]:
        return (node for block in self.blocks for node in block)

    def values(self) -> list[Value]:
        """Those that any later node may read."""
        computed = [value for block in self.blocks if len(block) == 1 for value in block[0].outputs]
        return [entry.value for entry in self.inputs] + computed

    def input(self, dtype: str, shape: Shape, choices: Sequence[int] = ()) -> Value:
        self.inputs.append(Input(Value(self.name(), dtype, shape), choices=choices))
        return self.inputs[-1].value

    def node(
        self, op: str, operands: Sequence[Value], types: Sequence[tuple[str, Shape | None]], **attrs: object
    ) -> Node:
        """A node that is not in the graph yet."""
        name = self.name()
        outputs = [Value(name, dtype, shape, port) for port, (dtype, shape) in enumerate(types)]
        spelled = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in attrs.items()}
        return Node(name, op, list(operands), spelled, outputs)

    def add(self, node: Node) -> list[Value]:
        self.blocks.append([node])
        return node.outputs

    def op(
        self, op: str, *operands: Value, shape: Sequence[int] | None = None, dtype: str = "", **attrs: object
    ) -> Value:
        """Its one output is like the first operand, unless `shape` or `dtype` says otherwise."""
        result = (dtype or operands[0].dtype, operands[0].shape if shape is None else tuple(shape))
        return self.add(self.node(op, operands, [result], **attrs))[0]

    def constant_node(self, elements: object, dtype: str = "i32") -> Node:
        array = np.asarray(elements, NUMPY_TYPES[dtype])
        node = self.node("Const", [], [(dtype, array.shape)])
        node.constant = array
        return node

    def constant(self, elements: object, dtype: str = "i32") -> Value:
        return self.add(self.constant_node(elements, dtype))[0]

    def weights(self, *shape: int, low: float = -1, high: float = 1) -> Value:
        return self.constant(self.numbers.uniform(low, high, shape), "f32")

    def replace(self, old: Value, new: Value, blocks: Sequence[Block]) -> None:
        for node in (node for block in blocks for node in block):
            node.operands = [new if operand == old else operand for operand in node.operands]

    def feeds(self) -> list[dict[str, np.ndarray]]:
        """Plain values; values among which some are not finite; and other sizes for the unknown dimensions."""
        numbers = np.random.default_rng(self.seed)
        resized = {size: int(numbers.choice([0, 1, 1, 3, 4, size])) for size in range(20)}

        def draw(entry: Input, kind: str) -> np.ndarray:
            dims = enumerate(entry.value.shape or ())
            shape = [resized.get(dim, dim) if kind == "resized" and axis in entry.hidden else dim for axis, dim in dims]
            dtype = np.dtype(NUMPY_TYPES[entry.value.dtype])
            if entry.choices or dtype.kind != "f":
                return np.asarray(numbers.choice(entry.choices or range(2 if dtype.kind == "b" else 5), shape), dtype)
            array = np.asarray(numbers.uniform(-2, 2, shape), dtype)
            if kind == "special" and array.size:
                array.flat[numbers.integers(array.size)] = numbers.choice([np.nan, np.inf, -np.inf, 0])
            return array

        kinds = ["plain", "special", "resized"]
        return [{entry.value.node: draw(entry, kind) for entry in self.inputs} for kind in kinds]

    def __str__(self) -> str:
        return "\n".join(map(str, [*self.functions, *self.inputs, *self.nodes()])) + "\n"
