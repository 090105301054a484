"""Steps that add a few ops to a graph, spelled as exporters spell them, or nearly so."""

from collections.abc import Callable
from math import prod

import numpy as np
from random_model import Graph, Shape, Value

# Each takes a non-empty f32 value and its shape, and declines by returning None.
Step = Callable[[Graph, Value, Shape], Value | None]
STEPS: list[Step] = []

ACTIVATIONS = ["Relu", "Relu6", "Elu", "Tanh", "Sigmoid", "LeakyRelu"]
UNARY = [*ACTIVATIONS, "Neg", "Abs", "Square", "Sin", "Erf", "Erfc", "Identity", "StopGradient", "Softplus"]
BINARY = ["Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference"]


def step(weight: int) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return register


def quoted(text: str) -> str:
    return f'"{text}"'


def alike(g: Graph, x: Value) -> Value:
    """Another value of the same type and shape, or the same one."""
    return g.pick(*(value for value in [x, *g.values()] if (value.dtype, value.shape) == (x.dtype, x.shape)))


def dimension(g: Graph, x: Value, axis: int) -> Value:
    """As it is known at run time."""
    sizes = g.op("Shape", x, dtype="i32", shape=[len(x.shape or ())])
    if g.chance(0.3):
        return g.op("GatherV2", sizes, g.constant(axis), g.constant(0), shape=[])
    bounds = [g.constant([axis]), g.constant([axis + 1]), g.constant([1])]
    return g.op("StridedSlice", sizes, *bounds, shape=[], shrink_axis_mask=1)


@step(5)
def unary(g: Graph, x: Value, shape: Shape) -> Value:
    return g.op(g.pick(*UNARY), x)


@step(9)
def with_constant(g: Graph, x: Value, shape: Shape) -> Value:
    along_one_axis = tuple(dim if axis == g.random.randrange(len(shape)) else 1 for axis, dim in enumerate(shape))
    size = g.pick((), (), shape[-1:], shape[-1:], shape, along_one_axis, (1,) * (len(shape) + 1), (2, *shape))
    op = g.pick(*BINARY, "Mul", "Mul", "AddV2", "RealDiv")
    if g.chance(0.35):
        constant = g.constant(np.full(size, g.pick(0, 1, 1, -1, 2, 0.5, 6)), "f32")
    else:
        constant = g.weights(*size, low=0.5 if op == "RealDiv" else -1, high=2)
    operands = (constant, x) if op != "RealDiv" and g.chance(0.3) else (x, constant)
    return g.op(op, *operands, shape=np.broadcast_shapes(shape, size))


@step(4)
def with_value(g: Graph, x: Value, shape: Shape) -> Value:
    if g.chance(0.15):
        return g.op("AddN", x, alike(g, x), alike(g, x))
    return g.op(g.pick(*BINARY), x, g.input("f32", shape) if g.chance(0.2) else alike(g, x))


@step(3)
def bias(g: Graph, x: Value, shape: Shape) -> Value | None:
    if len(shape) < 2:
        return None
    if g.chance(0.15):
        return g.op("BiasAdd", x, g.weights(shape[1]), data_format=quoted("NCHW"))
    return g.op("BiasAdd", x, g.weights(shape[-1]))


@step(6)
def window(g: Graph, x: Value, shape: Shape) -> Value | None:
    if len(shape) != 4:
        return None
    size, stride = g.pick(1, 2, 3, 3), g.pick(1, 1, 2)
    is_same = min(shape[1:3]) < size or g.chance(0.5)
    extent = [-(-(dim if is_same else dim - size + 1) // stride) for dim in shape[1:3]]
    op, channels = g.pick("Conv2D", "Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool"), g.pick(1, 2, 3)
    attrs = {"strides": [1, stride, stride, 1], "padding": quoted("SAME" if is_same else "VALID")}
    if op.endswith("Pool"):
        return g.add(g.node(op, [x], [("f32", (shape[0], *extent, shape[3]))], ksize=[1, size, size, 1], **attrs))[0]
    result = (shape[0], *extent, channels * (1 if op == "Conv2D" else shape[3]))
    return g.add(g.node(op, [x, g.weights(size, size, shape[3], channels)], [("f32", result)], **attrs))[0]


@step(5)
def product(g: Graph, x: Value, shape: Shape) -> Value | None:
    if len(shape) < 2:
        return None
    width, transposed = g.pick(1, 2, 4), g.chance(0.25)
    size = (width, shape[-1]) if transposed else (shape[-1], width)
    weights = g.input("f32", size) if g.chance(0.15) else g.weights(*size)
    if len(shape) == 2 and g.chance(0.8):
        return g.op("MatMul", x, weights, shape=(shape[0], width), transpose_b=transposed)
    return g.op("BatchMatMulV2", x, weights, shape=(*shape[:-1], width), adj_y=transposed)


@step(2)
def batch_norm(g: Graph, x: Value, shape: Shape) -> Value | None:
    if len(shape) != 4:
        return None
    scale, offset, mean = (g.weights(shape[3]) for _ in range(3))
    variance = g.weights(shape[3], low=0.1)
    op = g.pick("FusedBatchNorm", "FusedBatchNormV3")
    return g.op(op, x, scale, offset, mean, variance, is_training=g.chance(0.1), epsilon=g.pick(1e-3, 0.1))


@step(5)
def transpose(g: Graph, x: Value, shape: Shape) -> Value:
    order = g.random.sample(range(len(shape)), len(shape))
    y = g.op("Transpose", x, g.constant(order, g.pick("i32", "i32", "i64")), shape=[shape[axis] for axis in order])
    if g.chance(0.5):
        return y
    y = grow(g, y)
    if len(y.shape or ()) != len(order) or y.shape is None:
        return y
    back = np.argsort(order)
    return g.op("Transpose", y, g.constant(back), shape=[y.shape[axis] for axis in back])


@step(5)
def reshape(g: Graph, x: Value, shape: Shape) -> Value:
    cut = g.random.randint(0, len(shape))
    new = g.pick(shape, shape[::-1], (prod(shape[:cut]), *shape[cut:]), (*shape[:cut], prod(shape[cut:])))
    spelled = list(new)
    if new and g.chance(0.6):
        spelled[g.pick(0, g.random.randrange(len(new)))] = -1
    if not new or not shape or g.chance(0.5):
        return g.op("Reshape", x, g.constant(spelled), shape=new)
    sizes = [
        dimension(g, x, shape.index(size)) if size in shape and g.chance(0.7) else g.constant(size) for size in spelled
    ]
    return g.op("Reshape", x, g.op("Pack", *sizes, shape=[len(new)]), shape=new)


@step(3)
def unit_axis(g: Graph, x: Value, shape: Shape) -> Value:
    if 1 in shape and g.chance(0.6):
        axis = shape.index(1)
        return g.op(
            "Squeeze", x, shape=shape[:axis] + shape[axis + 1 :], squeeze_dims=[g.pick(axis, axis - len(shape))]
        )
    axis = g.random.randint(0, len(shape))
    return g.op(
        "ExpandDims", x, g.constant(g.pick(axis, axis - len(shape) - 1)), shape=(*shape[:axis], 1, *shape[axis:])
    )


@step(3)
def pad(g: Graph, x: Value, shape: Shape) -> Value | None:
    if not shape:
        return None
    is_spatial = len(shape) == 4 and g.chance(0.8)
    pads = [[0 if is_spatial and axis in (0, 3) else g.pick(0, 1, 1) for _ in range(2)] for axis in range(len(shape))]
    operands, new = [x, g.constant(pads)], [dim + sum(amounts) for dim, amounts in zip(shape, pads, strict=True)]
    if g.chance(0.15):
        return g.op("MirrorPad", *operands, shape=new, mode=quoted("SYMMETRIC"))
    if g.chance(0.25):
        return g.op("PadV2", *operands, g.constant(g.pick(0, 1), "f32"), shape=new)
    return g.op("Pad", *operands, shape=new)


def cut(g: Graph, x: Value, shape: Shape, axis: int, begin: int, end: int) -> Value:
    new = (*shape[:axis], end - begin, *shape[axis + 1 :])
    begins = g.constant([begin if index == axis else 0 for index in range(len(shape))])
    if g.chance(0.5):
        sizes = [end - begin if index == axis else g.pick(-1, -1, dim) for index, dim in enumerate(shape)]
        return g.op("Slice", x, begins, g.constant(sizes), shape=new)
    ends = g.constant([end if index == axis else 0 for index in range(len(shape))])
    mask = (1 << len(shape)) - 1 - (0 if end == shape[axis] and g.chance(0.5) else 1 << axis)
    return g.op("StridedSlice", x, begins, ends, g.constant([1] * len(shape)), shape=new, end_mask=mask)


@step(5)
def cut_and_join(g: Graph, x: Value, shape: Shape) -> Value | None:
    if not shape:
        return None
    axis = g.random.randrange(len(shape))
    middle = g.random.randint(0, shape[axis])
    if shape[axis] % 2 == 0 and g.chance(0.4):
        half = (*shape[:axis], shape[axis] // 2, *shape[axis + 1 :])
        parts = list(g.add(g.node("Split", [g.constant(axis), x], [("f32", half)] * 2, num_split=2)))
    else:
        parts = [cut(g, x, shape, axis, 0, middle), cut(g, x, shape, axis, middle, shape[axis])]
    parts = g.pick(parts, parts, parts[::-1], [*parts, alike(g, x)], [x, alike(g, x)], parts[:1])
    if len(parts) == 1:
        return parts[0]
    new = (*shape[:axis], sum((part.shape or shape)[axis] for part in parts), *shape[axis + 1 :])
    return g.op("ConcatV2", *parts, g.constant(g.pick(axis, axis - len(shape))), shape=new)


@step(3)
def reduce(g: Graph, x: Value, shape: Shape) -> Value:
    axes, keeps = [axis for axis in range(len(shape)) if g.chance(0.4)], g.chance(0.5)
    new = [1 if axis in axes else dim for axis, dim in enumerate(shape) if keeps or axis not in axes]
    spelled = g.constant([g.pick(axis, axis - len(shape)) for axis in axes])
    return g.op(g.pick("Sum", "Mean", "Mean", "Max"), x, spelled, shape=new, keep_dims=keeps)


@step(2)
def casts(g: Graph, x: Value, shape: Shape) -> Value:
    for dtype in [*(g.pick("f64", "f64", "f32", "i32", "i64", "bool") for _ in range(g.pick(1, 2))), "f32"]:
        x = g.op("Cast", x, dtype=dtype, DstT=dtype)
    return x


@step(2)
def select(g: Graph, x: Value, shape: Shape) -> Value:
    size = g.pick((), shape, shape[:1])
    condition = g.input("bool", size) if g.chance(0.6) else g.constant(np.full(size, g.chance(0.5)), "bool")
    return g.op("Select", condition, x, alike(g, x), dtype="f32", shape=shape)


@step(2)
def sized_by(g: Graph, x: Value, shape: Shape) -> Value:
    sizes = g.op("Shape", alike(g, x), dtype="i32", shape=[len(shape)])
    if g.chance(0.5):
        other = g.op("BroadcastTo", g.weights(*shape[-1:]), sizes, shape=shape)
    else:
        other = g.op("Fill", sizes, g.constant(g.pick(0, 1, 2), "f32"), dtype="f32", shape=shape)
    return g.op(g.pick(*BINARY), x, other)


@step(1)
def stack(g: Graph, x: Value, shape: Shape) -> Value:
    axis = g.random.randint(0, len(shape))
    y = g.op("Pack", x, alike(g, x), shape=(*shape[:axis], 2, *shape[axis:]), axis=axis)
    return y if g.chance(0.5) else g.pick(*g.add(g.node("Unpack", [y], [("f32", shape)] * 2, num=2, axis=axis)))


@step(1)
def pass_on(g: Graph, x: Value, shape: Shape) -> Value:
    other = g.pick(*g.values())
    return g.add(g.node("IdentityN", [other, x], [(other.dtype, other.shape), ("f32", shape)]))[1]


@step(1)
def quantize(g: Graph, x: Value, shape: Shape) -> Value:
    return g.op("FakeQuantWithMinMaxArgs", x, min=g.pick(-1, 0), max=g.pick(1, 1, 2))


def grow(g: Graph, x: Value) -> Value:
    """`x` after one more step."""
    if x.dtype != "f32":
        return g.op("Cast", x, dtype="f32", DstT="f32")
    if x.shape is None or not 0 < prod(x.shape) < 2000 or len(x.shape) > 4:
        return g.op(g.pick(*UNARY), x)
    while (y := g.pick(*STEPS)(g, x, x.shape)) is None:
        pass
    return y
