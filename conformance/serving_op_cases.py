"""Seeded cases for the kernels of recommenders, text models, detectors and audio models."""

from collections.abc import Iterator

import numpy as np
import tensorflow.compat.v1 as tf
from draw import Draw, Family
from op_case import OpCase

TEXTS = [b"", b"a", b"Hello, World", b" two  words ", b"a,b,,c", b"a sentence that is longer than 32 bytes, by far"]
REDUCIBLE = [np.float32, np.float32, np.float64, np.int32, np.int64]


def texts(d: Draw, shape: list[int]) -> np.ndarray:
    return np.array([d.pick(TEXTS) for _ in range(int(np.prod(shape)))], object).reshape(shape)


def text(value: str) -> np.ndarray:
    return np.array(value.encode(), object)


def splits(d: Draw, count: int) -> np.ndarray:
    return np.array([0, *sorted(d.integer(0, count) for _ in range(d.integer(0, 3))), count], np.int64)


def strings(d: Draw) -> Iterator[OpCase]:
    x, words = texts(d, d.shape(0, 2)), texts(d, [d.integer(1, 6)])
    yield OpCase("StringToHashBucketFast", [x], {"num_buckets": d.pick([7, 1 << 40])})
    for op in ["StringLength", "StringLower", "StringUpper", "StringStrip"]:
        yield OpCase(op, [x])
    yield OpCase("AsString", [d.array(d.pick([*REDUCIBLE, np.bool_]), d.shape(0, 2))])
    numbers = np.array([str(d.integer(-999, 999)).encode() for _ in range(3)], object)
    yield OpCase("StringToNumber", [numbers], {"out_type": tf.as_dtype(d.pick(REDUCIBLE)).as_datatype_enum})
    pattern, rewrite, everywhere = d.pick(["[a-c]", r"(\w+) ", ".*o.*"]), d.pick(["", r"<\0>"]), d.chance()
    yield OpCase("RegexReplace", [x, text(pattern), text(rewrite)], {"replace_global": everywhere})
    yield OpCase("StaticRegexReplace", [x], {"pattern": pattern, "rewrite": rewrite, "replace_global": everywhere})
    yield OpCase("RegexFullMatch", [x, text(pattern)])
    yield OpCase("StaticRegexFullMatch", [x], {"pattern": pattern})
    yield OpCase("StringJoin", [[x, text("-"), texts(d, d.nearly_shape(x.shape))]], {"separator": d.pick(["", "+"])})
    yield OpCase("ReduceJoin", [x, np.int32(d.axis(x.ndim))], {"separator": "+", "keep_dims": d.chance()})
    yield OpCase("Substr", [x, np.int32(d.pick([0, 0, 1, -1])), np.int32(d.integer(-1, 4))])
    yield OpCase("StringSplit", [words, text(d.pick(["", " ", ", "]))], {"skip_empty": d.chance()})
    yield OpCase("StringSplitV2", [words, text(d.pick(["", " ", ",", ", "]))])
    padding = {"left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
    yield OpCase("StringNGrams", [words, splits(d, len(words))], {"separator": " ", "ngram_widths": [1, 2], **padding})


def segments(d: Draw) -> Iterator[OpCase]:
    x = d.array(d.pick([np.float32, np.float64]), d.shape(1, 3))
    ids = np.sort(d.rng.integers(0, 4, d.nearly_shape(x.shape[:1]))).astype(np.int32)
    for name in ["Sum", "Mean", "Prod", "Max", "Min"]:
        yield OpCase(f"Segment{name}", [x, ids], exact=False)
    for name in ["Sum", "Prod", "Max", "Min"]:
        yield OpCase(f"UnsortedSegment{name}", [x, d.rng.permutation(ids) - 1, np.int32(d.integer(2, 4))], exact=False)
    yield OpCase("UnsortedSegmentSum", [x.astype(np.int32), ids, np.int32(4)])
    rows = d.rng.integers(0, max(len(x), 1), len(ids)).astype(np.int32)
    for name in ["Sum", "Mean", "SqrtN"]:
        yield OpCase(f"SparseSegment{name}", [x, rows, ids], exact=False)
        yield OpCase(f"SparseSegment{name}WithNumSegments", [x, rows, ids, np.int32(5)], exact=False)
    values = d.rng.integers(0, 6, d.shape(1, 2)).astype(np.int32)
    weights = d.array(d.pick(REDUCIBLE), d.pick([list(values.shape), [0]]))
    yield OpCase("Bincount", [values, np.int32(5), weights], exact=False)
    yield OpCase("DenseBincount", [values, np.int32(5), weights], {"binary_output": d.chance()}, exact=False)
    yield OpCase("Bucketize", [d.array(d.pick(REDUCIBLE), d.shape(), edges=0.3)], {"boundaries": [-1.0, 0.5, 1.0]})
    for op in ["Unique", "UniqueWithCounts"]:
        yield OpCase(op, [d.array(d.pick([*REDUCIBLE, object]), [d.integer(0, 8)], edges=0.3)])


def sparse(d: Draw) -> Iterator[OpCase]:
    shape = np.array([d.integer(1, 4), d.integer(1, 4)], np.int64)
    indices = np.argwhere(d.rng.random(shape) < 0.4)
    values = d.array(d.pick([np.float32, np.int64, object]), [len(indices)])
    default = d.like(values, [])
    yield OpCase("SparseToDense", [indices, np.array(d.nearly(list(shape))), values, default])
    yield OpCase("SparseReshape", [indices, shape, np.array(d.pick([[-1], [shape[1], -1, 1]]), np.int64)])
    yield OpCase("SparseFillEmptyRows", [d.rng.permutation(indices), values, shape, default])
    flips = {"adjoint_a": d.chance(), "adjoint_b": d.chance()}
    dense = d.array(np.float32, [shape[1 - flips["adjoint_a"]], 3][:: -1 if flips["adjoint_b"] else 1])
    operands = [indices, d.array(np.float32, [len(indices)]), shape, dense]
    yield OpCase("SparseTensorDenseMatMul", operands, flips, exact=False)
    yield OpCase(
        "RaggedRange", [d.array(np.int32, [3]), d.array(np.int32, d.pick([[], [3]])), np.int32(d.pick([1, -2]))]
    )
    starts, wanted = splits(d, len(values)), np.array(d.pick([-1, [-1, -1], [2, 3]]), np.int64)
    yield OpCase("RaggedTensorToSparse", [[starts], values])
    yield OpCase("RaggedTensorToTensor", [wanted, values, default, [starts]], {"row_partition_types": ["ROW_SPLITS"]})
    by_row = [np.int64(shape[0]), indices[:, 0].copy()]
    kinds = {"row_partition_types": ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]}
    yield OpCase("RaggedTensorToTensor", [wanted, values, default, by_row], kinds)


def detection(d: Draw) -> Iterator[OpCase]:
    boxes = d.rng.uniform(-0.1, 1.1, [d.integer(0, 9), 4]).astype(np.float32)
    scores = d.rng.integers(0, 5, len(boxes)).astype(np.float32)
    operands = [boxes, scores, np.int32(d.integer(1, 6)), np.float32(d.pick([0, 0.2, 1])), np.float32(1), np.float32(0)]
    yield OpCase("NonMaxSuppression", operands[:3], {"iou_threshold": 0.1})
    yield OpCase("NonMaxSuppressionV2", operands[:4])
    yield OpCase("NonMaxSuppressionV3", operands[:5])
    yield OpCase("NonMaxSuppressionV4", operands[:5], {"pad_to_max_output_size": d.chance()})
    yield OpCase("NonMaxSuppressionV5", operands, {"pad_to_max_output_size": d.chance()})
    images = d.array(d.pick([np.float32, np.uint8]), [2, d.integer(1, 4), d.integer(1, 4), 2])
    which, size = d.rng.integers(0, 2, len(boxes)).astype(np.int32), np.array([d.integer(1, 3), 2], np.int32)
    attrs = {"method": d.pick(["bilinear", "nearest"]), "extrapolation_value": 7.0}
    yield OpCase("CropAndResize", [images, boxes, which, size], attrs, exact=False)


def spectra(d: Draw) -> Iterator[OpCase]:
    shape = [d.integer(1, 2), d.integer(2, 4), d.integer(2, 7)]
    x, y = d.array(np.float32, shape), d.array(np.float32, shape)
    z = (x + 1j * y).astype(np.complex64)
    yield OpCase("Complex", [x, y])
    for op in ["Real", "Imag", "Conj", "Angle", "ComplexAbs", "Neg", "Exp", "FFT", "IFFT", "FFT2D", "IFFT2D"]:
        yield OpCase(op, [z], exact=False)
    for op in ["AddV2", "Sub", "Mul", "RealDiv"]:
        yield OpCase(op, [z, z[0, ::-1].copy()], exact=False)
    yield OpCase("Cast", [x], {"DstT": tf.complex64.as_datatype_enum})
    for suffix, axes in [("", 1), ("2D", 2)]:
        lengths = np.array(d.nearly(shape[-axes:], 0.3), np.int32)
        yield OpCase(f"RFFT{suffix}", [x, lengths], exact=False)
        yield OpCase(f"IRFFT{suffix}", [z, lengths], exact=False)


def diagonals(d: Draw) -> Iterator[OpCase]:
    x = d.array(d.pick([np.float32, np.int32]), [*d.shape(0, 1), d.integer(2, 4), d.integer(2, 4)])
    k, padding, unknown = np.int32(d.integer(-1, 1)), d.like(x, []), np.int32(-1)
    yield OpCase("MatrixDiag", [x])
    yield OpCase("MatrixDiagPart", [x])
    yield OpCase("MatrixSetDiag", [x, d.like(x, d.nearly_shape(np.diagonal(x, 0, -2, -1).shape))])
    for version in ["V2", "V3"]:
        diagonal = d.like(x, np.diagonal(x, k, -2, -1).shape)
        sides = d.pick([[unknown, unknown], list(np.array(x.shape[-2:], np.int32))])
        yield OpCase(f"MatrixDiag{version}", [diagonal, k, *sides, padding])
        yield OpCase(f"MatrixDiagPart{version}", [x, k, padding])
        yield OpCase(f"MatrixSetDiag{version}", [x, diagonal, k])


def recurrent(d: Draw) -> Iterator[OpCase]:
    def floats(*shape: int) -> np.ndarray:
        return d.array(np.float32, shape) / 3

    steps, batch, width, units = (d.integer(1, 3) for _ in range(4))
    state = [floats(batch, units), floats(batch, units)]
    weights = [floats(width + units, 4 * units), floats(units), floats(units), floats(units), floats(4 * units)]
    attrs = {"use_peephole": d.chance(), "cell_clip": d.pick([-1.0, 0.5])}
    yield OpCase("LSTMBlockCell", [floats(batch, width), *state, *weights], attrs, exact=False)
    for op in ["BlockLSTM", "BlockLSTMV2"]:
        yield OpCase(op, [np.int64(steps), floats(steps, batch, width), *state, *weights], attrs, exact=False)
    weights = [floats(width + units, 2 * units), floats(width + units, units), floats(2 * units), floats(units)]
    yield OpCase("GRUBlockCell", [floats(batch, width), state[0], *weights], exact=False)
    x = d.data(2, 3)
    time, rows = (int(axis) for axis in d.rng.permutation(x.ndim)[:2])
    lengths = d.rng.integers(0, x.shape[time] + 1, x.shape[rows])
    yield OpCase("ReverseSequence", [x, lengths], {"seq_dim": time, "batch_dim": rows})


def symmetric_quantization(d: Draw) -> Iterator[OpCase]:
    operands = [d.array(np.float32, d.shape()), np.float32(d.pick([-3, -1, 0])), np.float32(d.pick([0.5, 2]))]
    attrs = {"signed_input": d.chance(0.7), "range_given": d.chance()}
    yield OpCase("QuantizeAndDequantizeV3", [*operands, np.int32(d.pick([4, 8]))], attrs, exact=False)
    for op in ["QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"]:
        rounding = {"round_mode": d.pick(["HALF_UP", "HALF_TO_EVEN"]), "narrow_range": d.chance()}
        yield OpCase(op, operands, {**attrs, **rounding}, exact=False)


def gradients(d: Draw) -> Iterator[OpCase]:
    x = d.array(np.float32, d.shape(2, 4))
    yield OpCase("BiasAddGrad", [x], exact=False)
    for op in ["ReluGrad", "SigmoidGrad", "TanhGrad"]:
        yield OpCase(op, [x, d.like(x, x.shape)], exact=False)


FAMILIES: list[Family] = [
    strings,
    segments,
    sparse,
    detection,
    spectra,
    diagonals,
    recurrent,
    symmetric_quantization,
    gradients,
]
