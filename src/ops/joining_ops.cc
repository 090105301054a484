// Ops that join tensors along an axis, or split one.

#include <algorithm>
#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// A Tensor::Producer for parts whose rows, from the joined axis on, take turns.
class Interleaver {
 public:
  Interleaver(absl::Span<const Tensor> parts, int64_t rows) {
    for (const Tensor& part : parts) {
      if (part.size() == 0) continue;
      parts_.push_back(part);
      starts_.push_back(starts_.back() + part.size() / rows);
    }
  }

  void operator()(int64_t first, int64_t count, void* out) const {
    const size_t width = ElementSize(parts_[0].dtype());
    int64_t row = first / starts_.back();
    int64_t column = first % starts_.back();
    size_t part = absl::c_upper_bound(starts_, column) - starts_.begin() - 1;
    for (char* next = static_cast<char*>(out); count > 0;) {
      const int64_t length = starts_[part + 1] - starts_[part];
      const int64_t run = std::min(count, starts_[part + 1] - column);
      parts_[part].Read(row * length + column - starts_[part], run, next);
      next += run * width;
      count -= run;
      if (++part == parts_.size()) {
        part = 0;
        ++row;
      }
      column = starts_[part];
    }
  }

 private:
  absl::InlinedVector<Tensor, 4> parts_;
  Ints starts_ = {0};  // Of each part in a row of the result, and then the row's length.
};

absl::Status Join(KernelContext& c, absl::Span<const Tensor> parts, int64_t axis) {
  const DType dtype = parts[0].dtype();
  Ints shape = c.extents();
  const int64_t size = Volume(shape);
  auto is_first_splat = [&](const Tensor& part) {
    return part.stored_size() == 1 && part.stored_view() == parts[0].stored_view();
  };
  if (size == 0 || absl::c_all_of(parts, is_first_splat)) return c.Return(parts[0].Reshaped(shape));
  int depth = 1;
  int64_t stored_bytes = 0;
  for (const Tensor& part : parts) {
    depth = std::max(depth, part.deferred_depth() + 1);
    stored_bytes += part.stored_bytes();
  }
  Interleaver interleaver(parts, Volume(shape, 0, axis < 0 ? axis + std::ssize(shape) : axis));
  // Deferring must not be a way for splats and repeats to grow without bound.
  const bool is_dense = stored_bytes / static_cast<int64_t>(ElementSize(dtype)) >= size / 2;
  if (c.options().may_defer && is_dense && stored_bytes >= kMinDeferredBytes &&
      stored_bytes <= ComputeOptions().max_bytes && depth <= kMaxDeferredDepth) {
    return c.Return(Tensor::Deferred(dtype, std::move(shape), depth, std::move(interleaver)));
  }
  RETURN_IF_ERROR(c.CheckFits(dtype, shape));
  Tensor result = Tensor::Uninitialized(dtype, std::move(shape));
  interleaver(0, size, result.mutable_data());
  return c.Return(std::move(result));
}

// Concat has its axis first, and ConcatV2 has it last.
template <bool kAxisFirst>
Shape ConcatShape(ShapeContext& c) {
  const int first = kAxisFirst ? 1 : 0;
  const int end = first + c.operand_count() - 1;
  const int axis_operand = kAxisFirst ? 0 : end;
  c.Require(c.shape(axis_operand).rank() <= 1, "the axis is not a scalar");
  c.Require(first < end, "it has nothing to join");
  int rank = -1;
  for (int i = first; i < end; ++i) rank = std::max(rank, c.shape(i).rank());
  if (rank <= 0) return {};  // TensorFlow's kernel joins scalars in ways of its own.
  const std::optional<int> axis = c.Axis(c.Element(axis_operand), rank);
  if (!axis) return Shape::OfRank(rank);
  Dims dims(rank);
  dims[*axis] = 0;
  for (int i = first; i < end; ++i) {
    const Shape part = c.WithRank(i, rank);
    for (int d = 0; d < rank; ++d) {
      dims[d] = d == *axis ? dims[d] + part.dims()[d] : c.Unify(dims[d], part.dims()[d]);
    }
  }
  return Shape(dims);
}

absl::Status Concat(KernelContext& c) {
  return Join(c, c.operands().subspan(1), c.operand(0).IntAt(0));
}

absl::Status ConcatV2(KernelContext& c) {
  return Join(c, c.operands().first(c.operand_count() - 1), c.operands().back().IntAt(0));
}

Shape PackShape(ShapeContext& c) {
  Shape part = c.shape(0);
  for (int i = 1; i < c.operand_count(); ++i) part = c.Unify(part, c.shape(i));
  if (!part.has_rank()) return {};
  Dims dims = DimsOf(part);
  const int axis = c.Axis(c.attr("axis").as_int(), part.rank() + 1).value_or(0);
  dims.insert(dims.begin() + axis, c.operand_count());
  return Shape(dims);
}

absl::Status Pack(KernelContext& c) { return Join(c, c.operands(), c.attr("axis").as_int()); }

// The number of outputs, or 0 where it is out of range.
int PartCount(ShapeContext& c, absl::string_view attr) {
  const int64_t count = c.attr(attr).as_int();
  return c.Require(count >= 0 && count <= kMaxOutputs, "it has too many outputs") ? count : 0;
}

// Sets an output for each of `lengths`, and returns the first.
Shape PartShapes(ShapeContext& c, const Shape& whole, std::optional<int> axis,
                 absl::Span<const Dim> lengths) {
  if (!whole.has_rank() || lengths.empty()) return {};
  Dims dims = axis ? DimsOf(whole) : Dims(whole.rank());
  for (int port = 0; port < std::ssize(lengths); ++port) {
    if (axis) dims[*axis] = lengths[port];
    c.SetOutput(port, Shape(dims));
  }
  return c.outputs()[0];
}

Shape SplitShape(ShapeContext& c) {
  const int count = PartCount(c, "num_split");
  c.WithRank(0, 0);
  const std::optional<int> axis = c.Axis(c.Element(0), c.shape(1).rank());
  const Dim extent = axis ? c.shape(1).dim(*axis) : Dim();
  const Dim length = extent.DividedBy(count);
  c.Require(length.is_known() || !extent.is_static(), "the parts cannot be equal");
  return PartShapes(c, c.shape(1), axis, Dims(count, length));
}

Shape SplitVShape(ShapeContext& c) {
  const int count = PartCount(c, "num_split");
  const std::optional<int> axis = c.Axis(c.Element(2), c.shape(0).rank());
  Dims lengths = c.Vector(1).value_or(Dims(count));
  if (std::ssize(lengths) != count) return c.Fail("it needs a size for each part");
  Dim rest = axis ? c.shape(0).dim(*axis) : Dim();
  Dim* open = nullptr;
  for (Dim& length : lengths) {
    if (!length.is_static() && !IsNonNegative(length)) length = {};
    if (!length.Is(-1)) {
      rest = rest - length;
    } else if (std::exchange(open, &length) != nullptr) {
      return c.Fail("more than one size is -1");
    }
  }
  if (open != nullptr) *open = std::exchange(rest, 0);
  c.Require(!rest.is_static() || rest.Is(0), "the sizes do not add up");
  c.Require(c.node() != nullptr || rest.is_known(), "the sizes do not add up");
  return PartShapes(c, c.shape(0), axis, lengths);
}

Shape UnpackShape(ShapeContext& c) {
  const int count = PartCount(c, "num");
  const std::optional<int> axis = c.Axis(c.attr("axis").as_int(), c.shape(0).rank());
  if (!axis || count == 0) return {};
  Dims dims = DimsOf(c.shape(0));
  c.Unify(dims[*axis], count);
  dims.erase(dims.begin() + *axis);
  Shape part(dims);
  for (int port = 1; port < count; ++port) c.SetOutput(port, part);
  return part;
}

// Where the outputs lack the axis, each is one slice along it.
absl::Status Cut(KernelContext& c, const Tensor& tensor, int64_t axis) {
  if (axis < 0) axis += tensor.rank();
  const Tensor whole = tensor.stored_size() == 1 ? tensor : InMemory(tensor);
  Ints begin(whole.rank());
  Ints size = whole.shape();
  for (int port = 0; port < std::ssize(c.outputs()); ++port) {
    const Ints shape = c.extents(port);
    size[axis] = shape.size() == size.size() ? shape[axis] : 1;
    RETURN_IF_ERROR(c.Return(Sliced(whole, begin, size).Reshaped(shape)));
    begin[axis] += size[axis];
  }
  return absl::OkStatus();
}

absl::Status Split(KernelContext& c) { return Cut(c, c.operand(1), c.operand(0).IntAt(0)); }
absl::Status SplitV(KernelContext& c) { return Cut(c, c.operand(0), c.operand(2).IntAt(0)); }
absl::Status Unpack(KernelContext& c) { return Cut(c, c.operand(0), c.attr("axis").as_int()); }

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Concat", ConcatShape<true>, Concat, kMovesElements | kLazy, "concat_dim"},
    {"ConcatV2", ConcatShape<false>, ConcatV2, kMovesElements | kLazy, "axis"},
    {"Pack", PackShape, Pack, kMovesElements | kLazy},
    {"Split", SplitShape, Split, kMovesElements, "split_dim"},
    {"SplitV", SplitVShape, SplitV, kMovesElements, "size_splits split_dim"},
    {"Unpack", UnpackShape, Unpack, kMovesElements},
});

}  // namespace

OpFamily JoiningOps() { return kOps; }

}  // namespace graphrw::ops
