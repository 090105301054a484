"""Print src/ir/op_table.tsv from TensorFlow's op registry. Run it where TensorFlow is installed.

A line holds an op's name, its role, inputs, outputs and attributes, separated by tabs; lines are
sorted so that the reader can bisect them. An argument is `name:[&][count*]type`, where `&` marks a
reference. An attribute is `name:kind[=default]`, where `?` stands for a default that is not kept.
"""

from typing import Any

import tensorflow  # noqa: F401 - importing it fills the registry
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session

Proto = Any

# Composites that graphrw recognises, and that every target lowers again.
INTERNAL_OPS = [
    "Gelu\tinternal\tx:T\ty:T\tT:type approximate:bool=0",
    "GruSequence\tinternal\tx:1 h:1 w:1 r:1 b:1\ty:1 last_h:1\t",
    "HardSwish\tinternal\tx:T\ty:T\tT:type",
    "LayerNorm\tinternal\tx:T scale:T offset:T\ty:T\tT:type epsilon:float",
    "LstmSequence\tinternal\tx:1 h:1 c:1 w:1 r:1 b:1\ty:1 last_h:1 last_c:1\t",
    "Shield\tinternal\tx:T\ty:T\tT:type",
    "Swish\tinternal\tx:T\ty:T\tT:type",
]


INPUTS = {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault", "_Arg"}
CONTROL_FLOW = {"Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "LoopCond", "ControlTrigger"}
# These write into an operand, stop the process or run Python, yet are not marked stateful.
UNMARKED = {"InplaceAdd", "InplaceSub", "InplaceUpdate", "Abort", "PyFuncStateless"}


def role(op: Proto) -> str:
    if op.name in INPUTS:
        return "input"
    if op.name.removeprefix("Ref") in CONTROL_FLOW:
        return "flow"
    handles_state = any(arg.is_ref or arg.type == types_pb2.DT_RESOURCE for arg in [*op.input_arg, *op.output_arg])
    if op.is_stateful or handles_state or op.name in UNMARKED:
        return "stateful"
    return "call" if any("func" in attr.type for attr in op.attr) else "pure"


def argument(arg: Proto) -> str:
    reference = "&" if arg.is_ref else ""
    count = f"{arg.number_attr}*" if arg.number_attr else ""
    return f"{arg.name}:{reference}{count}{arg.type_attr or arg.type_list_attr or arg.type}"


def default(attr: Proto) -> str:
    value = attr.default_value
    match attr.type:
        case "int" | "bool" | "type":
            return str(int(getattr(value, value.WhichOneof("value"))))
        case "float":
            return f"{value.f:.9g}"
        case "string":
            return str(value.s.decode().encode("unicode_escape").decode().replace(" ", "\\040"))
        case "list(int)":
            return ",".join(map(str, value.list.i))
        case "shape" if value.shape.unknown_rank:
            return "*"
        case _:
            return "" if value.HasField("list") and not value.list.ByteSize() else "?"


def attribute(attr: Proto) -> str:
    return f"{attr.name}:{attr.type}" + (f"={default(attr)}" if attr.HasField("default_value") else "")


def line(op: Proto) -> str:
    columns = [map(argument, op.input_arg), map(argument, op.output_arg), map(attribute, op.attr)]
    return "\t".join([op.name, role(op), *map(" ".join, columns)])


def main() -> None:
    encoded = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    lines = [*map(line, op_def_pb2.OpList.FromString(encoded).op), *INTERNAL_OPS]
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main()
