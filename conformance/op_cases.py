"""Seeded cases for every kernel: all its types, edge values, empty shapes, and operands that it must refuse."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import serving_op_cases
import tensorflow.compat.v1 as tf
from draw import Draw, Family
from op_case import OpCase

FLOATS = [np.float32, np.float32, np.float64, np.float16, tf.bfloat16.as_numpy_dtype]
INTEGERS = [np.int32, np.int32, np.int64, np.int8, np.int16, np.uint8, np.uint16, np.uint32, np.uint64]
REALS = FLOATS + INTEGERS
ROUNDED_FUNCTIONS = (
    "Reciprocal Inv Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh "
    "Erf Erfc Elu Selu Sigmoid Softplus Softsign"
)


def unary(d: Draw) -> Iterator[OpCase]:
    for op in ["Neg", "Abs", "Sign", "Square", "Relu", "Relu6", "Invert", "ZerosLike", "OnesLike", "Identity"]:
        yield OpCase(op, [d.array(d.pick(REALS), d.shape(), edges=0.3)])
    for op in ["Floor", "Ceil", "Round", "Rint", "IsNan", "IsInf", "IsFinite"]:
        yield OpCase(op, [d.array(d.pick(FLOATS), d.shape(), edges=0.3)])
    for op in ROUNDED_FUNCTIONS.split():
        yield OpCase(op, [d.array(d.pick(FLOATS), d.shape(), edges=0.3)], exact=False)
    floats = d.array(d.pick(FLOATS), d.shape(), edges=d.pick([0, 0.3]))
    yield OpCase("LeakyRelu", [floats], {"alpha": d.pick([0.2, 0.0, 2.0, -0.3])})
    yield OpCase("CheckNumerics", [floats.astype(np.float32)], {"message": ""})
    yield OpCase("LogicalNot", [d.array(np.bool_, d.shape())])
    for _ in range(8):
        x = d.array(d.pick([*REALS, np.bool_]), d.shape(), edges=d.pick([0, 0.3]))
        yield OpCase("Cast", [x], {"DstT": tf.as_dtype(d.pick([*REALS, np.bool_])).as_datatype_enum})
    to = tf.as_dtype(d.pick(INTEGERS)).as_datatype_enum
    yield OpCase("Bitcast", [d.array(d.pick(REALS), d.shape())], {"type": to})


def binary(d: Draw) -> Iterator[OpCase]:
    def pair(dtypes: Sequence[Any]) -> list[np.ndarray]:
        dtype, shape, edges = d.pick(dtypes), d.shape(), d.pick([0, 0.3])
        return [d.array(dtype, d.broadcastable(shape), edges) for _ in range(2)]

    for op in [
        "AddV2",
        "Sub",
        "Mul",
        "Maximum",
        "Minimum",
        "SquaredDifference",
        "Less",
        "LessEqual",
        "Greater",
        "GreaterEqual",
    ]:
        yield OpCase(op, pair(REALS))
    for op in ["Div", "FloorDiv", "FloorMod", "Mod", "TruncateMod"]:
        yield OpCase(op, pair(REALS))
    for op in ["TruncateDiv", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
        yield OpCase(op, pair(INTEGERS))
    for op in ["RealDiv", "DivNoNan", "MulNoNan", "Xdivy"]:
        yield OpCase(op, pair(FLOATS))
    for op in ["Xlogy", "Atan2"]:
        yield OpCase(op, pair(FLOATS), exact=False)
    for op in ["Equal", "NotEqual", "Add"]:
        yield OpCase(op, pair([*REALS, np.bool_, object, object]))
    for op in ["LogicalAnd", "LogicalOr"]:
        yield OpCase(op, pair([np.bool_]))
    yield OpCase("Pow", pair(REALS), exact=False)
    dtype, shape = d.pick(REALS), d.shape()
    yield OpCase("AddN", [[d.array(dtype, d.nearly_shape(shape)) for _ in range(d.integer(1, 4))]], exact=False)
    yield OpCase("ClipByValue", [d.array(dtype, shape, 0.2), *(d.array(dtype, d.pick([[], shape])) for _ in range(2))])
    x = d.data()
    condition = d.array(np.bool_, d.nearly_shape(d.pick([(), x.shape, x.shape[:1]])))
    yield OpCase("Select", [condition, x, d.like(x, d.nearly_shape(x.shape))])
    condition = d.array(np.bool_, d.broadcastable(x.shape))
    yield OpCase("SelectV2", [condition, *(d.like(x, d.broadcastable(x.shape)) for _ in range(2))])


def shapes(d: Draw) -> Iterator[OpCase]:
    x = d.data()
    for op in ["Shape", "Size", "Rank"]:
        yield OpCase(op, [x])
    yield OpCase("ShapeN", [[x, d.like(x, d.shape())]], {"out_type": tf.int64.as_datatype_enum})
    for _ in range(4):
        x = d.data()
        sizes = [int(extent) for extent in d.rng.permutation(x.shape)]
        if len(sizes) > 1 and d.chance():
            sizes[:2] = [sizes[0] * sizes[1]]
        sizes.insert(d.integer(0, len(sizes)), 1)
        if d.chance(0.7):
            sizes[d.integer(0, len(sizes) - 1)] = -1
        yield OpCase("Reshape", [x, d.index(d.nearly(sizes))])
    yield OpCase("ExpandDims", [x, d.index(d.axis(x.ndim + 1))])
    ones = d.like(x, [d.pick([1, 1, 2]) for _ in range(3)])
    yield OpCase("Squeeze", [ones], {"squeeze_dims": [d.axis(3) for _ in range(d.integer(0, 2))]})
    yield OpCase("Fill", [d.index(d.nearly(d.shape())), d.like(x, d.pick([[], [], [1], [2]]))])
    yield OpCase("BroadcastArgs", [np.array(d.broadcastable(x.shape), np.int32) for _ in range(2)])
    dtype = d.pick([np.int32, np.int64, np.float32, np.float64])
    start, limit, delta = (d.array(dtype, []) for _ in range(3))
    yield OpCase("Range", [start, limit, delta])
    yield OpCase("Range", [np.minimum(start, limit), np.maximum(start, limit), np.abs(delta / 7).astype(dtype)])


def slicing(d: Draw) -> Iterator[OpCase]:
    x = d.data()
    begin = [d.integer(0, extent) for extent in x.shape]
    size = [-1 if d.chance(0.3) else d.integer(0, extent - b) for extent, b in zip(x.shape, begin, strict=True)]
    yield OpCase("Slice", [x, np.array(d.nearly(begin), np.int32), np.array(d.nearly(size), np.int32)])
    for _ in range(8):
        x = d.data(1)
        count = d.integer(0, x.ndim + 1)
        bounds = [[d.pick([d.integer(-5, 5), 0, 2**31 - 1]) for _ in range(count)] for _ in range(2)]
        steps = d.nearly([d.pick([1, 1, 1, 2, -1, -2]) for _ in range(count)])
        shares = {"begin": 0.5, "end": 0.5, "ellipsis": 0.1, "new_axis": 0.15, "shrink_axis": 0.15}
        masks = {f"{k}_mask": sum(d.chance(share) << i for i in range(count + 1)) for k, share in shares.items()}
        yield OpCase("StridedSlice", [x, *(np.array(v, np.int32) for v in [*bounds, steps])], masks)


def joining(d: Draw) -> Iterator[OpCase]:
    x = d.data(1)
    axis = d.axis(x.ndim)
    along = axis % x.ndim
    parts = [
        d.like(x, d.nearly_shape([*x.shape[:along], d.integer(0, 3), *x.shape[along + 1 :]]))
        for _ in range(d.integer(2, 4))
    ]
    yield OpCase("ConcatV2", [parts, d.index(axis)])
    yield OpCase("Concat", [np.int32(axis), parts])
    stacked = [d.like(x, d.nearly_shape(x.shape)) for _ in range(d.integer(1, 3))]
    yield OpCase("Pack", [stacked], {"axis": d.axis(x.ndim + 1)})
    yield OpCase("Unpack", [x], {"axis": axis, "num": max(d.nearly([x.shape[along]])[0], 1)})
    yield OpCase("Split", [np.int32(axis), x], {"num_split": d.integer(1, 3)})
    first = d.integer(0, x.shape[along])
    sizes = d.nearly(d.pick([[first, -1], [-1, first], [first, 0, x.shape[along] - first]]))
    yield OpCase("SplitV", [x, d.index(sizes), np.int32(axis)], {"num_split": len(sizes)})


def layout(d: Draw) -> Iterator[OpCase]:
    x = d.data()
    order = d.nearly_shape([int(axis) for axis in d.rng.permutation(x.ndim)])  # a negative axis aborts TensorFlow
    yield OpCase("Transpose", [x, d.index(order)])
    yield OpCase("InvertPermutation", [d.index(order)])
    axes = [d.axis(x.ndim) for _ in range(d.integer(0, 2))]
    yield OpCase("ReverseV2", [x, d.index(axes)])
    yield OpCase("Roll", [x, d.index([d.integer(-7, 7) for _ in axes]), d.index(axes)])
    yield OpCase("BroadcastTo", [d.like(x, d.broadcastable(x.shape)), d.index(x.shape)])
    yield OpCase("Tile", [x, d.index(d.nearly([d.integer(0, 3) for _ in x.shape]))])
    margins = d.index(d.nearly([d.pick([0, 0, 1, 2]) for _ in range(2 * x.ndim)])).reshape(-1, 2)
    yield OpCase("Pad", [x, margins])
    yield OpCase("PadV2", [x, margins, d.like(x, [])])
    yield OpCase("MirrorPad", [x, margins], {"mode": d.pick(["REFLECT", "SYMMETRIC"])})
    block = [d.integer(1, 3) for _ in range(d.integer(1, 2))]
    margins = d.rng.integers(0, 2, (len(block), 2))
    space = [side * d.integer(2, 3) - int(sum(pair)) for side, pair in zip(block, margins, strict=True)]
    rest = d.shape(0, 1)
    yield OpCase("SpaceToBatchND", [d.like(x, d.nearly_shape([2, *space, *rest])), d.index(block), d.index(margins)])
    batched = d.like(x, d.nearly_shape([int(np.prod(block)) * 2, *space, *rest]))
    yield OpCase("BatchToSpaceND", [batched, d.index(block), d.index(margins)])
    side = d.integer(2, 3)
    yield OpCase("SpaceToDepth", [d.like(x, d.nearly_shape([2, side, 2 * side, 2]))], {"block_size": side})
    yield OpCase("DepthToSpace", [d.like(x, d.nearly_shape([2, 1, 2, 2 * side * side]))], {"block_size": side})


def indexing(d: Draw) -> Iterator[OpCase]:
    def indices(shape: Sequence[int], extents: Any) -> np.ndarray:
        drawn = d.rng.integers(0, np.maximum(extents, 1), shape)
        return d.index(d.nearly(np.ravel(drawn).tolist())).reshape(shape)

    x = d.data(1)
    axis = d.axis(x.ndim)
    batch = d.integer(0, axis % x.ndim)
    picks = indices([*x.shape[:batch], *d.shape(0, 2)], x.shape[axis % x.ndim])
    yield OpCase("GatherV2", [x, picks, d.index(axis)], {"batch_dims": batch})
    yield OpCase("Gather", [x, indices(d.shape(0, 2), x.shape[0])])
    depth = d.integer(1, x.ndim)
    places = indices([*d.shape(1, 2), depth], x.shape[:depth])
    yield OpCase("GatherNd", [x, places])
    slices = d.nearly_shape([*places.shape[:-1], *x.shape[depth:]])
    yield OpCase("TensorScatterUpdate", [x, places, d.like(x, slices)])
    dtype = d.pick([np.float32, np.int32])
    yield OpCase("TensorScatterAdd", [d.array(dtype, x.shape), places, d.array(dtype, slices)])
    yield OpCase("ScatterNd", [places, d.array(dtype, slices), np.array(x.shape, places.dtype)])
    labels = indices(d.shape(0, 2), 4)
    values = [np.int32(d.integer(0, 4)), d.like(x, []), d.like(x, [])]
    yield OpCase("OneHot", [labels, *values], {"axis": d.integer(-1, labels.ndim)})
    yield OpCase("MatrixBandPart", [d.data(2), np.int64(d.integer(-1, 3)), np.int64(d.integer(-1, 3))])
    keys = indices(d.nearly_shape(x.shape[:depth]), 3).astype(np.int32)
    yield OpCase("DynamicPartition", [x, keys], {"num_partitions": 3})
    halves = np.array_split(d.rng.permutation(5).astype(np.int32), 2)
    yield OpCase("DynamicStitch", [halves, [d.like(x, [len(half), *x.shape[1:]]) for half in halves]])
    yield OpCase("Where", [d.array(d.pick([np.bool_, np.float32, np.int32]), d.shape())])


def reductions(d: Draw) -> Iterator[OpCase]:
    for op in ["Sum", "Prod", "Mean", "Max", "Min", "All", "Any"]:
        dtype = np.bool_ if op in ("All", "Any") else d.pick(REALS)
        x = d.array(dtype, d.shape(0, 3), edges=d.pick([0, 0, 0.2]))
        axes = d.index(d.axis(x.ndim) if d.chance(0.2) else [d.axis(x.ndim) for _ in range(d.integer(0, 2))])
        yield OpCase(op, [x, axes], {"keep_dims": d.chance()}, exact=False)
    x = d.array(d.pick(REALS), d.shape(1), edges=d.pick([0, 0.2]))
    for op in ["Cumsum", "Cumprod"]:
        yield OpCase(op, [x, d.index(d.axis(x.ndim))], {"exclusive": d.chance(), "reverse": d.chance()}, exact=False)
    for op in ["ArgMax", "ArgMin"]:
        yield OpCase(op, [x, d.index(d.axis(x.ndim))])
    yield OpCase("TopKV2", [x, np.int32(d.integer(0, x.shape[-1] + 1))])


def products(d: Draw) -> Iterator[OpCase]:
    dtype = d.pick([*FLOATS, np.int32, np.int64])
    rows, depth, columns = (d.pick([0, 1, 2, 3, 7, 13, 70, 150]) for _ in range(3))
    flips = d.chance(), d.chance()
    a = [depth, rows] if flips[0] else [rows, depth]
    b = d.nearly_shape([columns, depth] if flips[1] else [depth, columns])
    transposes = {"transpose_a": flips[0], "transpose_b": flips[1]}
    yield OpCase("MatMul", [d.array(dtype, a), d.array(dtype, b)], transposes, exact=False)
    if 0 not in a + b:  # TensorFlow's fused kernel is wrong on empty operands
        steps = {"fused_ops": ["BiasAdd", d.pick(["Relu", "Relu6", "Elu", "Tanh", "Sigmoid", "LeakyRelu"])]}
        operands = [d.array(np.float32, a), d.array(np.float32, b), [d.array(np.float32, [b[0 if flips[1] else 1]])]]
        yield OpCase("_FusedMatMul", operands, transposes | steps, exact=False)
    batch = d.shape(0, 2)
    for op in ["BatchMatMul", "BatchMatMulV2"]:
        operands = [d.array(dtype, d.broadcastable(batch) + [extent % 5 for extent in m]) for m in (a, b)]
        yield OpCase(op, operands, {"adj_x": flips[0], "adj_y": flips[1]}, exact=False)
    equation = d.pick(["ab,bc->ac", "abc,cde->abde", "aecd,abcd->acbe", "...ab,...bc->...ca", "ab,c->ca", "abc->ca"])
    extents = dict(zip("abcde", d.shape(5, 5), strict=True))
    operands = [
        d.array(dtype, (d.broadcastable(batch) if "." in term else []) + [extents[c] for c in term.strip(".")])
        for term in equation.split("->")[0].split(",")
    ]
    yield OpCase("Einsum", [operands], {"equation": equation}, exact=False)


def windows(d: Draw) -> Iterator[OpCase]:
    for rank in (2, 2, 3):
        dtype = d.pick(FLOATS[:4])
        taps, strides = ([d.integer(1, 3) for _ in range(rank)] for _ in range(2))
        space = [d.integer(1, 7) for _ in range(rank)]
        channels, groups = d.integer(1, 3), d.pick([1, 1, 2]) if rank == 2 else 1
        x = d.array(dtype, [d.pick([1, 2, 2, 0]), *space, channels * groups])
        attrs: dict[str, Any] = {"strides": [1, *strides, 1], "padding": d.pick(["SAME", "VALID"])}
        suffix = "" if rank == 2 else "3D"
        yield OpCase(f"AvgPool{suffix}", [x], attrs | {"ksize": [1, *taps, 1]}, exact=False)
        if rank == 2 and d.chance(0.3):
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *(d.integer(0, 2) for _ in range(4)), 0, 0]}
        yield OpCase(f"MaxPool{suffix}", [x], attrs | {"ksize": [1, *taps, 1]})
        weights = d.array(dtype, [*taps, channels, groups * d.integer(1, 3)])
        if rank == 2:
            depthwise = d.array(dtype, [*taps, x.shape[-1], d.integer(1, 2)])
            even = {"strides": [1, strides[0], strides[0], 1]}
            yield OpCase("DepthwiseConv2dNative", [x, depthwise], attrs | even, exact=False)
            attrs["dilations"] = [1, d.pick([1, 1, 2]), d.pick([1, 1, 2]), 1]
        forward = OpCase(f"Conv{rank}D", [x, weights], attrs, exact=False)
        yield forward
        if groups == 1 and isinstance(forward.expected, list) and forward.expected[0].size > 0:
            y = d.array(dtype, d.nearly_shape(forward.expected[0].shape))
            op = "Conv2DBackpropInput" if rank == 2 else "Conv3DBackpropInputV2"
            yield OpCase(op, [np.array(x.shape, np.int32), weights, y], attrs, exact=False)
            if rank == 2 and dtype is np.float32:
                fused = attrs | {"fused_ops": ["BiasAdd", d.pick(["Relu", "Elu"])], "num_args": 1}
                yield OpCase("_FusedConv2D", [x, weights, [d.array(dtype, weights.shape[-1:])], []], fused, exact=False)


def normalizations(d: Draw) -> Iterator[OpCase]:
    layout_name = d.pick(["NHWC", "NCHW"])
    x = d.array(d.pick(REALS), d.shape(1, 5))
    channels = x.shape[1 if layout_name == "NCHW" and x.ndim > 1 else -1]
    yield OpCase("BiasAdd", [x, d.like(x, d.nearly_shape([channels]))], {"data_format": layout_name})
    x = d.array(d.pick([np.float32, np.float16]), [d.integer(2, 4) for _ in range(4)])
    vectors = [d.array(np.float32, d.nearly_shape([x.shape[layout_name.index("C")]])) for _ in range(4)]
    attrs = {"data_format": layout_name, "is_training": d.chance(), "epsilon": 0.1}
    attrs["exponential_avg_factor"] = d.pick([1.0, 0.25])
    yield OpCase("FusedBatchNormV3", [x, *vectors[:3], np.abs(vectors[3])], attrs, exact=False, checked_outputs=3)
    yield OpCase("LRN", [x], {"depth_radius": d.integer(0, 3), "alpha": 0.3, "beta": d.pick([0.5, 0.75])}, exact=False)
    for op in ["Softmax", "LogSoftmax"]:
        yield OpCase(op, [d.array(d.pick(FLOATS), d.shape(1), edges=d.pick([0, 0.1]))], exact=False)
    logits = d.array(np.float32, d.shape(2, 2))
    yield OpCase("SoftmaxCrossEntropyWithLogits", [logits, d.like(logits, logits.shape)], exact=False)
    images, size = d.array(d.pick(REALS), d.shape(4, 4)), np.array([d.integer(0, 9), d.integer(1, 9)], np.int32)
    attrs = {"align_corners": d.chance(0.3), "half_pixel_centers": d.chance()}
    yield OpCase("ResizeNearestNeighbor", [images, size], attrs)
    yield OpCase("ResizeBilinear", [images, size], attrs, exact=False)


def quantization(d: Draw) -> Iterator[OpCase]:
    x = d.array(np.float32, [5, 3])
    x = np.round(x * 4) / 4 if d.chance() else x  # values that lie halfway between levels
    low = np.array([d.pick([-1, -2.5, 0, 0.5, -0.3]) for _ in range(3)], np.float32)
    high = low + np.array([d.pick([1, 2, 3.5, 6]) for _ in range(3)], np.float32)
    attrs: dict[str, Any] = {"num_bits": d.pick([2, 4, 8]), "narrow_range": d.chance()}
    yield OpCase("FakeQuantWithMinMaxArgs", [x], attrs | {"min": float(low[0]), "max": float(high[0])}, exact=False)
    yield OpCase("FakeQuantWithMinMaxVars", [x, low[0], high[0]], attrs, exact=False)
    yield OpCase("FakeQuantWithMinMaxVarsPerChannel", [x, low, high], attrs, exact=False)
    dtype = np.dtype(d.pick([tf.quint8, tf.qint8, tf.qint16]).as_numpy_dtype)
    levels = d.array(dtype[0].type, [5, 3], edges=0.3).view(dtype)
    attrs = {"mode": d.pick(["MIN_COMBINED", "MIN_FIRST", "SCALED"]), "narrow_range": d.chance()}
    yield OpCase("Dequantize", [levels, low[0], high[0]], attrs, exact=False)
    yield OpCase("Dequantize", [levels, low, high], attrs | {"axis": 1}, exact=False)


def eight_bits(d: Draw) -> Iterator[OpCase]:
    def ends() -> list[np.float32]:
        return [np.float32(-d.rng.uniform(0, 3)), np.float32(d.rng.uniform(1, 3))]

    def levels(*shape: int) -> np.ndarray:
        return d.rng.integers(0, 256, shape, np.uint8).view(tf.quint8.as_numpy_dtype)

    narrow, wide = tf.quint8.as_datatype_enum, tf.qint32.as_datatype_enum
    sums = [d.rng.integers(-(2**30), 2**30, 6, np.int32).view(tf.qint32.as_numpy_dtype), np.float32(-4), np.float32(4)]
    window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    cases: list[tuple[str, list[Any], dict[str, Any]]] = [
        ("QuantizeV2", [d.array(np.float32, [6]), *ends()], {"mode": "MIN_FIRST", "T": narrow}),
        ("RequantizationRange", sums, {}),
        ("Requantize", sums + ends(), {"out_type": narrow}),
        (d.pick(["QuantizedRelu", "QuantizedRelu6"]), [levels(6), *(4 * end for end in ends())], {}),
        ("QuantizedReshape", [levels(6), np.array([2, -1], np.int32), *ends()], {}),
        ("QuantizedMaxPool", [levels(1, 3, 4, 2), *ends()], window | {"ksize": [1, 2, 2, 1]}),
        (d.pick(["QuantizedAdd", "QuantizedMul"]), [levels(2, 3), levels(3), *ends(), *ends()], {"Toutput": wide}),
        ("QuantizedMatMul", [levels(2, 3), levels(3, 4), *ends(), *ends()], {"Toutput": wide}),
        ("QuantizedConv2D", [levels(1, 3, 4, 2), levels(2, 2, 2, 3), *ends(), *ends()], window | {"out_type": wide}),
    ]
    for op, operands, attrs in [d.pick(cases) for _ in range(2)]:  # each takes a process or three
        yield OpCase(op, operands, attrs, exact=False)


def audio(d: Draw) -> Iterator[OpCase]:
    samples = d.array(np.float32, [d.integer(1, 90), d.integer(1, 2)]) / 4
    wav = np.array(tf.audio.encode_wav(samples, 16000).numpy(), object)
    yield OpCase("DecodeWav", [wav], {"desired_channels": d.pick([-1, 1, 3]), "desired_samples": d.pick([-1, 40])})
    attrs = {"window_size": d.integer(2, 40), "stride": d.integer(1, 20), "magnitude_squared": d.chance()}
    yield OpCase("AudioSpectrogram", [samples], attrs, exact=False)
    attrs = {"filterbank_channel_count": d.pick([20, 40]), "dct_coefficient_count": d.integer(1, 13)}
    yield OpCase("Mfcc", [np.abs(d.array(np.float32, [2, 3, 257])), np.int32(16000)], attrs, exact=False)


FAMILIES: list[Family] = [
    unary,
    binary,
    shapes,
    slicing,
    joining,
    layout,
    indexing,
    reductions,
    products,
    windows,
    normalizations,
    quantization,
    eight_bits,
    audio,
    *serving_op_cases.FAMILIES,
]


# Ops that take the same operands as another.
VARIANTS = {
    "Identity": ["DeepCopy", "GuaranteeConst", "PreventGradient", "Snapshot", "StopGradient"],
    "BatchMatMulV2": ["BatchMatMulV3"],
    "BiasAdd": ["BiasAddV1"],
    "CheckNumerics": ["CheckNumericsV2"],
    "DynamicStitch": ["ParallelDynamicStitch"],
    "FusedBatchNormV3": ["FusedBatchNorm", "FusedBatchNormV2"],
}


def with_variants(case: OpCase) -> Iterator[OpCase]:
    yield case
    for op in VARIANTS.get(case.op, []):
        attrs = {name: value for name, value in case.attrs.items() if (op, name) != ("BiasAddV1", "data_format")}
        if op == "BatchMatMulV3":
            attrs["Tout"] = case.all_attrs["T"]
        yield replace(case, op=op, attrs=attrs)
    if case.op == "Identity":
        yield OpCase("IdentityN", [case.operands], checked_outputs=1)
        yield OpCase("EnsureShape", case.operands, {"shape": list(case.arrays[0].shape)})


def draw_cases(seed: int, rounds: int) -> list[OpCase]:
    draw = Draw(seed)
    drawn = (case for _ in range(rounds) for family in FAMILIES for case in family(draw))
    return [variant for case in drawn for variant in with_variants(case) if variant.is_registered]
