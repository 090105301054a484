"""One op on actual operands, and what TensorFlow's own kernel makes of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry


@dataclass
class OpCase:
    op: str
    operands: list[Any]  # an array for each input, or a list of them
    attrs: dict[str, Any] = field(default_factory=dict)
    exact: bool = True  # False where floats need only agree to rounding
    checked_outputs: int | None = None  # where the later ones are scratch space

    @cached_property
    def signature(self) -> Any:
        return op_def_registry.get(self.op)

    @cached_property
    def arrays(self) -> list[np.ndarray]:
        return [np.asarray(x) for given in self.operands for x in (given if isinstance(given, list) else [given])]

    @cached_property
    def all_attrs(self) -> dict[str, Any]:
        """With the types and counts that follow from the operands."""
        # Without a default type, eager execution finds no kernel, and the case would be left out.
        attrs = {a.name: a.default_value.type for a in self.signature.attr if a.default_value.type} | self.attrs
        for arg, given in zip(self.signature.input_arg, self.operands, strict=True):
            arrays = given if isinstance(given, list) else [given]
            types = [tf.as_dtype(np.asarray(x).dtype).as_datatype_enum for x in arrays]
            if arg.number_attr:
                attrs[arg.number_attr] = len(types)
            if arg.type_list_attr:
                attrs[arg.type_list_attr] = types
            elif arg.type_attr and types:
                attrs[arg.type_attr] = types[0]
        return attrs

    @cached_property
    def output_count(self) -> int:
        return sum(self.all_attrs[arg.number_attr] if arg.number_attr else 1 for arg in self.signature.output_arg)

    @cached_property
    def expected(self) -> list[np.ndarray] | tf.errors.OpError:
        attrs = tuple(item for pair in self.all_attrs.items() for item in pair)
        operands = [tf.constant(x, dtype=tf.as_dtype(x.dtype)) for x in self.arrays]
        try:
            outputs = execute.execute(self.op.encode(), self.output_count, operands, attrs, context.context())
        except tf.errors.OpError as error:
            return error
        return [np.asarray(y.numpy(), dtype=y.dtype.as_numpy_dtype) for y in outputs[: self.checked_outputs]]

    @property
    def is_registered(self) -> bool:
        """False where TensorFlow has no kernel for these types or attributes, so that no graph can hold it."""
        if isinstance(self.expected, list):
            return True
        lacks_kernel = isinstance(self.expected, tf.errors.NotFoundError | tf.errors.UnimplementedError)
        return not lacks_kernel and not any(text in self.expected.message for text in ("Value for attr", "not yet"))

    def add_node(self, graph: tf.GraphDef, name: str, inputs: list[str]) -> None:
        node = graph.node.add(name=name, op=self.op, input=inputs)
        for attr in self.signature.attr:
            if attr.name in self.all_attrs:
                value = op_def_library.value_to_attr_value(self.all_attrs[attr.name], attr.type, attr.name)
                node.attr[attr.name].CopyFrom(value)

    def __str__(self) -> str:
        operands = (f"{x.dtype}{list(x.shape)} {x.tolist() if x.size <= 24 else '...'}" for x in self.arrays)
        return f"{self.op}({', '.join(operands)}) {self.attrs}"


def add_constant(graph: tf.GraphDef, name: str, value: np.ndarray) -> str:
    """Where all the elements have the same bits, only one is stored."""
    is_splat = value.size > 1 and value.dtype != object and value.tobytes() == value.flat[:1].tobytes() * value.size
    dtype = tf.as_dtype(value.dtype)
    node = graph.node.add(name=name, op="Const")
    node.attr["dtype"].type = dtype.as_datatype_enum
    stored = value.flat[:1] if is_splat and not dtype.is_quantized else value
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(stored, dtype, value.shape))
    return name


def add_placeholder(graph: tf.GraphDef, name: str, dtype: np.dtype, shape: list[int | None] | None) -> str:
    node = graph.node.add(name=name, op="Placeholder")
    node.attr["dtype"].type = tf.as_dtype(dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return name


def add_identity(graph: tf.GraphDef, name: str, source: str, dtype: np.dtype) -> str:
    graph.node.add(name=name, op="Identity", input=[source]).attr["T"].type = tf.as_dtype(dtype).as_datatype_enum
    return name


def empty_graph() -> tf.GraphDef:
    graph = tf.GraphDef()
    graph.versions.producer = tf.GRAPH_DEF_VERSION
    return graph
