// Ops that permute, repeat or pad the elements of one tensor.

#include <algorithm>
#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// The rank of operand 0, of which operand `list` has `per_axis` elements for each axis; or -1.
int RankFrom(const ShapeContext& c, const std::optional<Dims>& list, int per_axis = 1) {
  if (c.shape(0).has_rank() || !list) return c.shape(0).rank();
  return list->size() / per_axis <= kMaxRank ? static_cast<int>(list->size()) / per_axis : -1;
}

// Permuting

Shape TransposeShape(ShapeContext& c) {
  const std::optional<Dims> permutation = c.Vector(1);
  const int rank = RankFrom(c, permutation);
  if (rank < 0) return {};
  if (!permutation) return Shape::OfRank(rank);
  if (std::ssize(*permutation) != rank) return c.Fail("the permutation has the wrong length");
  Dims dims;
  Ints uses(rank);
  for (const Dim& source : *permutation) {
    c.Require(source.factor() >= 0 || !source.is_static(), "an axis is negative");
    const std::optional<int> axis = c.Axis(source, rank);
    if (axis) c.Require(++uses[*axis] == 1, "the permutation repeats an axis");
    dims.push_back(axis ? c.shape(0).dim(*axis) : Dim());
  }
  return Shape(dims);
}

absl::Status Transpose(KernelContext& c) {
  const Tensor& x = c.operand(0);
  // Only filters come in such numbers that holding them all transposed would double the memory.
  const bool defers = c.options().may_defer && x.rank() >= 4 &&
                      x.stored_bytes() >= kMinDeferredBytes &&
                      x.deferred_depth() < kMaxDeferredDepth;
  return c.Return(defers ? TransposedLater(x, c.operand(1).ToInts())
                         : Transposed(x, c.operand(1).ToInts()));
}

absl::Status InvertPermutation(KernelContext& c) {
  if (c.operand(0).rank() != 1 || !IsSignedInteger(c.dtype(0))) return Invalid("it needs a vector");
  const Ints permutation = c.operand(0).ToInts();
  Ints inverse(permutation.size(), -1);
  for (int64_t i = 0; i < std::ssize(permutation); ++i) {
    const int64_t place = permutation[i];
    if (place < 0 || place >= std::ssize(inverse) || std::exchange(inverse[place], i) >= 0) {
      return Invalid("its operand is not a permutation");
    }
  }
  return c.Return(Tensor::OfInts(c.dtype(0), c.extents(), inverse));
}

// The axes that an operand lists, counted from the front; nothing where they are not known.
std::optional<Ints> ListedAxes(ShapeContext& c, int operand) {
  std::optional<Ints> axes = c.StaticContents(operand);
  if (!axes || !c.shape(0).has_rank()) return std::nullopt;
  for (int64_t& axis : *axes) axis = c.Axis(axis, c.shape(0).rank()).value_or(0);
  return axes;
}

Shape ReverseShape(ShapeContext& c) {
  if (c.shape(0).rank() <= 0) return c.shape(0);  // A scalar is passed on unchecked.
  c.WithRank(1, 1);
  Ints axes = ListedAxes(c, 1).value_or(Ints());
  absl::c_sort(axes);
  c.Require(absl::c_adjacent_find(axes) == axes.end(), "an axis is listed twice");
  return c.shape(0);
}

absl::Status Reverse(KernelContext& c) {
  const std::optional<Ints> axes = ListedAxes(c, 1);
  if (!axes) return Invalid("its axes are not integers");
  const Ints& shape = c.operand(0).shape();
  Ints strides = RowMajorStrides(shape);
  int64_t offset = 0;
  for (int64_t axis : *axes) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] *= -1;
  }
  return c.Return(StridedView(shape, strides, offset).Apply(c.operand(0), shape));
}

Shape RollShape(ShapeContext& c) {
  c.Require(c.shape(0).rank() != 0 && c.shape(1).rank() <= 1, "an operand has the wrong rank");
  c.Unify(c.shape(1), c.shape(2));
  ListedAxes(c, 2);
  return c.shape(0);
}

absl::Status Roll(KernelContext& c) {
  const std::optional<Ints> shifts = c.StaticContents(1);
  const std::optional<Ints> axes = ListedAxes(c, 2);
  if (!shifts || !axes) return Invalid("its shifts and axes are not integers");
  Ints total(c.operand(0).rank());
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t extent = c.operand(0).shape()[(*axes)[i]];
    total[(*axes)[i]] = (total[(*axes)[i]] + (*shifts)[i] % extent + extent) % extent;
  }
  Tensor result = c.operand(0);
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (total[axis] == 0) continue;
    std::vector<int64_t> sources(result.shape()[axis]);
    absl::c_iota(sources, 0);
    absl::c_rotate(sources, sources.end() - total[axis]);
    result = TakenAlong(result, axis, sources);
  }
  return c.Return(std::move(result));
}

// Repeating

Shape BroadcastToShape(ShapeContext& c) {
  const std::optional<Dims> dims = c.Vector(1);
  if (!dims) return {};
  const Shape& input = c.shape(0);
  if (input.rank() > std::ssize(*dims)) return c.Fail("it cannot drop dimensions");
  Dims result = *dims;
  for (int back = 1; back <= input.rank(); ++back) {
    Dim& dim = result[result.size() - back];
    if (input.dim(-back).is_static() && !input.dim(-back).Is(1))
      dim = c.Unify(dim, input.dim(-back));
  }
  return Shape(result);
}

absl::Status BroadcastTo(KernelContext& c) {
  const Tensor& input = c.operand(0);
  return c.Return(StridedView::Broadcasting(input.shape(), c.extents()).Apply(input, c.extents()));
}

Shape TileShape(ShapeContext& c) {
  const std::optional<Dims> multiples = c.Vector(1);
  const int rank = RankFrom(c, multiples);
  if (rank < 0) return {};
  Dims dims = multiples.value_or(Dims(rank));
  if (std::ssize(dims) != rank) return c.Fail("it needs a multiple for each axis");
  for (int axis = 0; axis < rank; ++axis) {
    c.Require(!dims[axis].is_static() || dims[axis].factor() >= 0, "a multiple is negative");
    dims[axis] = dims[axis] * c.shape(0).dim(axis);
  }
  return Shape(dims);
}

absl::Status Tile(KernelContext& c) {
  const Tensor& input = c.operand(0);
  const Ints input_strides = RowMajorStrides(input.shape());
  Ints extents;
  Ints strides;
  for (int axis = 0; axis < input.rank(); ++axis) {
    extents.insert(extents.end(), {c.operand(1).IntAt(axis), input.shape()[axis]});
    strides.insert(strides.end(), {0, input_strides[axis]});
  }
  return c.Return(StridedView(extents, strides).Apply(input, c.extents()));
}

// Padding

// The amounts before and after each of `axes` axes, from a matrix with a row for each.
Dims Margins(ShapeContext& c, int operand, int axes) {
  c.Unify(c.shape(operand), Shape::Of({axes, 2}));
  Dims margins = c.Contents(operand).value_or(Dims());
  margins.resize(2 * axes);
  for (const Dim& margin : margins) {
    c.Require(!margin.is_static() || margin.factor() >= 0, "a margin is negative");
  }
  return margins;
}

Shape PadShape(ShapeContext& c) {
  if (c.operand_count() > 2) c.WithRank(2, 0);
  const int rank = RankFrom(c, c.Contents(1), 2);
  if (rank < 0) return {};
  const Dims margins = Margins(c, 1, rank);
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) {
    dims.push_back(c.shape(0).dim(axis) + (margins[2 * axis] + margins[2 * axis + 1]));
  }
  return Shape(dims);
}

// `source(index, extent)` says where an element beyond an edge comes from: -1 for `fill`.
Tensor Padded(Tensor tensor, absl::Span<const int64_t> margins, const Tensor& fill,
              absl::FunctionRef<int64_t(int64_t, int64_t)> source) {
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    if (margins[2 * axis] == 0 && margins[2 * axis + 1] == 0) continue;
    const int64_t extent = tensor.shape()[axis];
    std::vector<int64_t> sources;
    for (int64_t i = -margins[2 * axis]; i < extent + margins[2 * axis + 1]; ++i) {
      sources.push_back(i >= 0 && i < extent ? i : source(i, extent));
    }
    tensor = TakenAlong(tensor, axis, sources, &fill);
  }
  return tensor;
}

Tensor Padded(const Tensor& tensor, absl::Span<const int64_t> margins, const Tensor& fill) {
  return Padded(tensor, margins, fill, [](int64_t, int64_t) { return -1; });
}

absl::Status Pad(KernelContext& c) {
  const Tensor fill = c.operand_count() > 2 ? c.operand(2) : Zeros(c.dtype(0), {});
  if (c.operand(0).size() == 0) return c.Return(fill.Reshaped(c.extents()));
  return c.Return(Padded(c.operand(0), c.operand(1).ToInts(), fill));
}

absl::Status MirrorPad(KernelContext& c) {
  const absl::string_view mode = c.attr("mode").as_string();
  if (mode != "REFLECT" && mode != "SYMMETRIC") return Invalid("its mode is unknown");
  const int64_t skipped = mode == "REFLECT" ? 1 : 0;  // Is the edge itself left out?
  const Ints margins = c.operand(1).ToInts();
  for (size_t i = 0; i < margins.size(); ++i) {
    if (margins[i] > c.operand(0).shape()[i / 2] - skipped) return Invalid("a margin is too wide");
  }
  if (c.operand(0).size() == 0) return Forward(c);
  return c.Return(
      Padded(c.operand(0), margins, Zeros(c.dtype(0), {}), [&](int64_t i, int64_t extent) {
        return i < 0 ? skipped - 1 - i : 2 * extent - 1 - skipped - i;
      }));
}

// Moving blocks of space to the batch or the depth, and back

Dim Quotient(ShapeContext& c, const Dim& dividend, const Dim& divisor) {
  const Dim quotient = dividend.DividedBy(divisor);
  c.Require(quotient.is_known() || !dividend.is_static() || !divisor.is_static(),
            "a dimension is not a multiple of the block");
  return quotient;
}

template <bool kToBatch>
Shape SpaceAndBatchShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  const std::optional<Dims> block = c.Vector(1);
  if (!input.has_rank()) return {};
  if (!c.Require(input.rank() > 0, "its operand is a scalar") || !block)
    return Shape::OfRank(input.rank());
  const int axes = static_cast<int>(block->size());
  if (axes >= input.rank()) return c.Fail("the block has too many dimensions");
  const Dims margins = Margins(c, 2, axes);
  Dims dims = DimsOf(input);
  for (int i = 0; i < axes; ++i) {
    const Dim& side = (*block)[i];
    if (side.is_static() && side.factor() < 1) return c.Fail("the block is empty");
    const Dim margin = margins[2 * i] + margins[2 * i + 1];
    dims[i + 1] = kToBatch ? Quotient(c, dims[i + 1] + margin, side) : dims[i + 1] * side - margin;
    c.Require(!dims[i + 1].is_static() || dims[i + 1].factor() >= 0,
              "more is cropped than there is");
  }
  dims[0] = kToBatch ? dims[0] * Product(*block) : Quotient(c, dims[0], Product(*block));
  return Shape(dims);
}

absl::Status SpaceToBatch(KernelContext& c) {
  const Tensor& input = c.operand(0);
  if (input.size() == 0) return c.Return(Zeros(input.dtype(), c.extents()));
  const Ints block = c.operand(1).ToInts();
  const int axes = static_cast<int>(block.size());
  Ints margins = c.operand(2).ToInts();
  margins.insert(margins.begin(), 2, 0);
  margins.resize(2 * input.rank());
  // From [batch, rows, block, columns, block, rest] to [block, block, batch, rows, columns, rest].
  Ints split = {input.shape()[0]};
  Ints order(2 * axes + 2);
  for (int i = 0; i < axes; ++i) {
    split.insert(split.end(), {c.extents()[i + 1], block[i]});
    order[i] = 2 * i + 2;
    order[axes + 1 + i] = 2 * i + 1;
  }
  split.push_back(Volume(input.shape(), axes + 1));
  order.back() = 2 * axes + 1;
  const Tensor padded = Padded(input, margins, Zeros(input.dtype(), {}));
  return c.Return(Transposed(padded.Reshaped(split), order).Reshaped(c.extents()));
}

absl::Status BatchToSpace(KernelContext& c) {
  const Tensor& input = c.operand(0);
  Ints split = c.operand(1).ToInts();
  const int axes = static_cast<int>(split.size());
  Ints uncropped = c.extents();
  Ints begin(input.rank());
  Ints order = {axes};
  split.push_back(uncropped[0]);
  for (int i = 0; i < axes; ++i) {
    split.push_back(input.shape()[i + 1]);
    order.insert(order.end(), {axes + 1 + i, i});
    uncropped[i + 1] = input.shape()[i + 1] * split[i];
    begin[i + 1] = c.operand(2).IntAt(2 * i);
  }
  split.push_back(Volume(input.shape(), axes + 1));
  order.push_back(2 * axes + 1);
  const Tensor moved = Transposed(input.Reshaped(split), order).Reshaped(uncropped);
  return c.Return(Sliced(moved, begin, c.extents()));
}

template <bool kToDepth>
Shape SpaceAndDepthShape(ShapeContext& c) {
  const absl::string_view format = c.attr("data_format").as_string();
  if (format != "NHWC" && format != "NCHW") return {};
  const Dim block = c.attr("block_size").as_int();
  if (block.factor() < 2) return c.Fail("the block is too small");
  Dims dims = DimsOf(c.WithRank(0, 4));
  for (int axis = 1; axis < 4; ++axis) {
    const bool is_depth = format[axis] == 'C';
    const Dim factor = is_depth ? block * block : block;
    dims[axis] = is_depth == kToDepth ? dims[axis] * factor : Quotient(c, dims[axis], factor);
  }
  return Shape(dims);
}

template <bool kToDepth>
absl::Status SpaceAndDepth(KernelContext& c) {
  const int64_t block = c.attr("block_size").as_int();
  const bool is_nchw = c.attr("data_format").as_string() == "NCHW";
  Tensor tensor = is_nchw ? Transposed(c.operand(0), {0, 2, 3, 1}) : c.operand(0);
  const Ints in = tensor.shape();
  const Ints split = kToDepth ? Ints{in[0], in[1] / block, block, in[2] / block, block, in[3]}
                              : Ints{in[0], in[1], in[2], block, block, in[3] / block / block};
  Ints shape = c.extents();
  if (is_nchw) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  tensor = Transposed(tensor.Reshaped(split), {0, 1, 3, 2, 4, 5}).Reshaped(shape);
  return c.Return(is_nchw ? Transposed(tensor, {0, 3, 1, 2}) : tensor);
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Transpose", TransposeShape, Transpose, kRearranges | kPermutes, "perm"},
    {"ConjugateTranspose", TransposeShape, nullptr, 0, "perm"},
    {"InvertPermutation", SameShape, InvertPermutation},
    {"ReverseV2", ReverseShape, Reverse, kRearranges | kPermutes},
    {"Roll", RollShape, Roll, kRearranges | kPermutes},
    {"BroadcastTo", BroadcastToShape, BroadcastTo, kRearranges, "shape"},
    {"Tile", TileShape, Tile, kRearranges, "multiples"},
    {"Pad", PadShape, Pad, kMovesElements, "paddings"},
    {"PadV2", PadShape, Pad, kMovesElements, "paddings"},
    {"MirrorPad", PadShape, MirrorPad, kMovesElements, "paddings"},
    {"SpaceToBatchND", SpaceAndBatchShape<true>, SpaceToBatch, kMovesElements | kPermutes,
     "block_shape paddings"},
    {"BatchToSpaceND", SpaceAndBatchShape<false>, BatchToSpace, kRearranges | kPermutes,
     "block_shape crops"},
    {"SpaceToDepth", SpaceAndDepthShape<true>, SpaceAndDepth<true>, kRearranges | kPermutes},
    {"DepthToSpace", SpaceAndDepthShape<false>, SpaceAndDepth<false>, kRearranges | kPermutes},
});

}  // namespace

OpFamily LayoutOps() { return kOps; }

}  // namespace graphrw::ops
