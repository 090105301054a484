// Ops that take part of a tensor, by a range along each axis.

#include <algorithm>
#include <array>
#include <bit>

#include "ops/definition.h"
#include "ops/inference.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

Shape SliceShape(ShapeContext& c) {
  const std::optional<Dims> begin = c.Vector(1);
  const std::optional<Dims> size = c.Vector(2);
  const int rank = size ? static_cast<int>(size->size()) : c.shape(0).rank();
  if (rank < 0 || rank > kMaxRank) return {};
  if (begin && std::ssize(*begin) != rank) return c.Fail("it needs a start for each axis");
  const Shape input = c.WithRank(0, rank);
  Dims dims(rank);
  for (int axis = 0; size && axis < rank; ++axis) {
    const Dim start = begin ? (*begin)[axis] : Dim();
    const Dim rest = input.dim(axis) - start;
    const Dim& given = (*size)[axis];
    dims[axis] = given.Is(-1) ? rest : given.is_static() || IsNonNegative(given) ? given : Dim();
    for (const Dim& margin : {start, rest - dims[axis]}) {
      c.Require(!margin.is_static() || margin.factor() >= 0, "the slice is out of range");
    }
    c.Require(c.node() != nullptr || rest.is_known(), "the slice is out of range");
  }
  return Shape(dims);
}

absl::Status Slice(KernelContext& c) {
  return c.Return(Sliced(c.operand(0), c.operand(1).ToInts(), c.extents()));
}

// What a StridedSlice takes along one axis of its input.
struct Range {
  Dim start = 0;
  Dim length;
  int64_t step = 1;
};

// `begin` and `end` are absent where they are masked.
Range ResolveRange(const Dim& extent, const std::optional<Dim>& begin,
                   const std::optional<Dim>& end, int64_t step) {
  if (!extent.is_static() || (begin && !begin->is_static()) || (end && !end->is_static())) {
    const bool is_whole = step == 1 ? (!begin || begin->Is(0)) && (!end || end->SameAs(extent))
                                    : step == -1 && !begin && !end;
    return {.start = {}, .length = is_whole ? extent : Dim()};
  }
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = extent.factor() + lowest;
  auto resolve = [&](const std::optional<Dim>& bound, int64_t if_masked) {
    if (!bound) return if_masked;
    const int64_t given = bound->factor();
    return std::clamp(given < 0 ? given + extent.factor() : given, lowest, highest);
  };
  const int64_t start = resolve(begin, step > 0 ? lowest : highest);
  const int64_t span = resolve(end, step > 0 ? highest : lowest) - start;
  if (span == 0 || (span < 0) != (step < 0)) return {.length = 0};
  const int64_t length = span / step + (span % step != 0 ? 1 : 0);
  return {start, length, length > 1 ? step : 1};
}

Range ResolveIndex(ShapeContext& c, const Dim& extent, const Dim& index, const Dim& step) {
  c.Require(!step.is_static() || step.factor() > 0, "an index has a step that is not positive");
  if (!extent.is_static() || !index.is_static()) return {.start = {}, .length = 1};
  const int64_t start = index.factor() + (index.factor() < 0 ? extent.factor() : 0);
  c.Require(start >= 0 && start < extent.factor(), "an index is out of range");
  return {start, 1};
}

struct ResolvedSlice {
  absl::InlinedVector<Range, 4> ranges;  // One for each axis of the input.
  Dims dims;                             // Of the output.
};

std::optional<ResolvedSlice> ResolveStridedSlice(ShapeContext& c) {
  const Shape& input = c.shape(0);
  const std::optional<Dims> begin = c.Vector(1);
  const std::optional<Dims> end = c.Vector(2);
  const std::optional<Dims> steps = c.Vector(3);
  if (!input.has_rank() || !begin || !end || !steps) return std::nullopt;
  const int count = static_cast<int>(begin->size());
  auto mask = [&](absl::string_view name) { return static_cast<uint32_t>(c.attr(name).as_int()); };
  if (!c.Require(count < 32 && end->size() == begin->size() && steps->size() == begin->size(),
                 "its bounds differ in length") ||
      !c.Require(std::popcount(mask("ellipsis_mask")) <= 1, "it has two ellipses")) {
    return std::nullopt;
  }
  const uint32_t used = (uint32_t{1} << count) - 1;
  const uint32_t ellipsis = mask("ellipsis_mask") & used;
  const uint32_t new_axes = mask("new_axis_mask") & used & ~ellipsis;
  const uint32_t indices = mask("shrink_axis_mask");
  const uint32_t open_begins = mask("begin_mask");
  const uint32_t open_ends = mask("end_mask");
  const int skipped = input.rank() - (count - std::popcount(ellipsis | new_axes));
  if (!c.Require(skipped >= 0, "it slices more axes than there are")) return std::nullopt;

  ResolvedSlice slice;
  auto next_extent = [&] { return input.dim(std::ssize(slice.ranges)); };
  auto keep = [&](const Range& range) {
    slice.ranges.push_back(range);
    slice.dims.push_back(range.length);
  };
  for (int i = 0; i < count; ++i) {
    auto is_in = [i](uint32_t bits) { return (bits >> i & 1) != 0; };
    const Dim& step = (*steps)[i];
    if (is_in(ellipsis)) {
      for (int n = 0; n < skipped; ++n) keep({.length = next_extent()});
    } else if (is_in(new_axes)) {
      slice.dims.push_back(1);
    } else if (is_in(indices)) {
      slice.ranges.push_back(ResolveIndex(c, next_extent(), (*begin)[i], step));
    } else if (!c.Require(!step.Is(0), "a step is zero") || !step.is_static()) {
      keep({.start = {}, .length = {}});
    } else {
      keep(ResolveRange(next_extent(),
                        is_in(open_begins) ? std::nullopt : std::optional((*begin)[i]),
                        is_in(open_ends) ? std::nullopt : std::optional((*end)[i]), step.factor()));
    }
  }
  while (std::ssize(slice.ranges) < input.rank()) keep({.length = next_extent()});
  return slice;
}

std::optional<ResolvedSlice> ResolveUnitSlice(ShapeContext& c) {
  const bool has_unit_steps = c.constant(3) != nullptr && c.constant(3)->SplatValue() == 1.0;
  return has_unit_steps ? ResolveStridedSlice(c) : std::nullopt;
}

std::optional<ResolvedSlice> ResolveSlice(ShapeContext& c) {
  const Shape shape = SliceShape(c);
  const std::optional<Dims> begin = c.Vector(1);
  if (!begin || std::ssize(*begin) != shape.rank()) return std::nullopt;
  ResolvedSlice slice = {{}, DimsOf(shape)};
  for (int axis = 0; axis < shape.rank(); ++axis)
    slice.ranges.push_back({(*begin)[axis], shape.dim(axis)});
  return slice;
}

Shape StridedSliceShape(ShapeContext& c) {
  const std::optional<ResolvedSlice> slice = ResolveStridedSlice(c);
  return slice ? Shape(slice->dims) : Shape();
}

absl::Status StridedSlice(KernelContext& c) {
  const ResolvedSlice slice = ResolveStridedSlice(c).value_or(ResolvedSlice());
  Ints strides = RowMajorStrides(c.operand(0).shape());
  Ints extents;
  int64_t offset = 0;
  for (size_t axis = 0; axis < slice.ranges.size(); ++axis) {
    offset += slice.ranges[axis].start.factor() * strides[axis];
    strides[axis] *= slice.ranges[axis].step;
    extents.push_back(slice.ranges[axis].length.factor());
  }
  return c.Return(StridedView(extents, strides, offset).Apply(c.operand(0), c.extents()));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Slice", SliceShape, Slice, kRearranges | kPicks, "begin size"},
    {"StridedSlice", StridedSliceShape, StridedSlice, kRearranges | kPicks, "begin end strides"},
});

}  // namespace

OpFamily SlicingOps() { return kOps; }

}  // namespace graphrw::ops

std::optional<graphrw::SliceBox> graphrw::BoxOf(const Node& node) {
  if (!node.Is("Slice") && !node.Is("StridedSlice")) return std::nullopt;
  ops::ShapeContext c(node);
  const std::optional<ops::ResolvedSlice> slice =
      node.Is("Slice") ? ops::ResolveSlice(c) : ops::ResolveUnitSlice(c);
  if (!slice || c.failure() != nullptr) return std::nullopt;
  SliceBox box;
  for (const ops::Range& range : slice->ranges) {
    const bool is_whole = range.length.SameAs(c.shape(0).dim(std::ssize(box.begin)));
    if (!is_whole && !(range.start.is_static() && range.length.is_static())) return std::nullopt;
    box.begin.push_back(is_whole ? 0 : range.start.factor());
    box.size.push_back(range.length.is_static() ? range.length.factor() : -1);
  }
  return box;
}
