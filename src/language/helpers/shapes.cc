// Helpers on shapes, reshapes and transposes.
#include <functional>

#include "absl/algorithm/container.h"
#include "analysis/costs.h"
#include "language/helpers/families.h"
#include "ops/context.h"
#include "ops/inference.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

using MaybeInts = std::optional<Ints>;

// A search among a value's users gives up after this many, to stay linear.
constexpr int kMostUsersSearched = 16;

bool IsPositive(const Dim& dim) { return dim.is_static() && dim.factor() > 0; }

MaybeInts Axes(const Ints& given, const Shape& shape) {
  Ints axes;
  for (int64_t axis : given) {
    if (axis < -shape.rank() || axis >= shape.rank()) return std::nullopt;
    axes.push_back(axis < 0 ? axis + shape.rank() : axis);
  }
  absl::c_sort(axes);
  return absl::c_adjacent_find(axes) == axes.end() ? MaybeInts(axes) : std::nullopt;
}

MaybeInts ConstantShape(const Shape& shape) {
  const bool has_one_unknown = absl::c_count_if(shape.dims(), IsPositive) + 1 == shape.rank();
  return shape.is_static() || (shape.has_rank() && has_one_unknown) ? MaybeInts(shape.extents())
                                                                    : std::nullopt;
}

bool DependsOnSizeAlone(const Node& reshape) {
  if (!reshape.Is("Reshape")) return false;
  if (IsPositive(reshape.operand(0)->shape().element_count())) return true;
  const std::optional<Dims> sizes = ContentsOf(*reshape.operand(1));
  if (!sizes) return false;
  auto is_size = [](const Dim& size) { return size.is_known() && size.factor() >= 0; };
  return absl::c_all_of(*sizes, is_size) ||
         absl::c_count_if(*sizes, IsPositive) + 1 >= std::ssize(*sizes);
}

MaybeInts NonemptyShape(const Node& reshape) {
  std::optional<Dims> sizes =
      reshape.Is("Reshape") ? ContentsOf(*reshape.operand(1)) : std::nullopt;
  if (!sizes || absl::c_count(*sizes, Dim(-1)) != 1) return std::nullopt;
  auto* open = absl::c_find(*sizes, Dim(-1));
  *open = 1;
  *open = reshape.operand(0)->shape().element_count().DividedBy(Product(*sizes));
  auto is_size = [](const Dim& size) { return size.is_known() && size.factor() > 0; };
  return absl::c_all_of(*sizes, is_size) ? ConstantShape(Shape(*sizes)) : std::nullopt;
}

MaybeInts OrderBeforeReshape(const Node& reshape, const Ints& order) {
  if (!reshape.Is("Reshape")) return std::nullopt;
  const Shape& fine = reshape.operand(0)->shape();
  const Shape& coarse = reshape.output()->shape();
  if (std::ssize(order) != coarse.rank() || !Axes(order, coarse) ||
      absl::c_any_of(order, [](int64_t axis) { return axis < 0; }))
    return std::nullopt;
  // Output axis i joins the input axes from starts[i] up to starts[i + 1].
  Ints starts = {0};
  for (const Dim& dim : coarse.dims()) {
    int64_t end = starts.back();
    for (Dim joined = 1; !joined.SameAs(dim); joined = joined * fine.dim(end++)) {
      if (end >= fine.rank()) return std::nullopt;
    }
    starts.push_back(end);
  }
  if (starts.back() != fine.rank()) return std::nullopt;
  Ints fine_order;
  for (int64_t axis : order) {
    for (int64_t part = starts[axis]; part < starts[axis + 1]; ++part) fine_order.push_back(part);
  }
  return fine_order;
}

bool HaveSameRows(const Shape& a, const Shape& b) { return a.dim(-1).SameAs(b.dim(-1)); }

bool KeepsRows(const Node& op, const Shape& input) {
  if (op.operand_count() == 0 || ChannelAxis(op) != -1) return false;
  // BiasAdd takes these ranks in every version.
  return input.rank() >= 2 && input.rank() <= 5 && HaveSameRows(op.operand(0)->shape(), input);
}

std::optional<Tensor> BeneathReshape(const Tensor& c, const Value& reshaped) {
  if (reshaped.producer()->operand_count() == 0 || !c.is_plain()) return std::nullopt;
  if (c.rank() == 0) return c;
  if (!BroadcastsInto(Shape::Of(c.shape()), reshaped.shape())) return std::nullopt;
  if (c.size() == 1) return c.Reshaped({});
  // It must vary along all of the last axes, and those must be cut from the source's last one.
  int64_t covered = 1;
  for (int axis = -1; covered < c.size(); --axis) {
    if (!reshaped.shape().dim(axis).Is(c.shape().end()[axis])) return std::nullopt;
    covered *= c.shape().end()[axis];
  }
  const bool is_row = reshaped.producer()->operand(0)->shape().dim(-1).Is(c.size());
  return is_row ? std::optional(c.Reshaped({c.size()})) : std::nullopt;
}

bool IsReshapedLater(const Value& value, const Shape& shape) {
  auto reshapes = [&](const Node& node) {
    return HasTrait(node.op(), kReshaping) && node.output()->shape().SameAs(shape);
  };
  int searched = 0;
  for (const Use& use : value.uses()) {
    if (++searched > kMostUsersSearched) break;
    const Node& user = *use.user();
    if (reshapes(user)) return true;
    const bool is_row_wise = user.Is("LayerNorm") || user.Is("Softmax");
    if (is_row_wise && user.output()->use_count() == 1 &&
        reshapes(*user.output()->uses().begin()->user()))
      return true;
  }
  return false;
}

std::optional<Value*> ReshapedLike(const Value& value, const Shape& shape) {
  // Its own operands and edges must not make it wait for anything that `value` does not.
  auto is_plain_reshape = [&](const Node& node) {
    return HasTrait(node.op(), kReshaping) && node.is_pure() && node.control_count() == 0 &&
           node.device() == value.producer()->device() &&
           (node.operand_count() == 1 || node.operand(1)->constant() != nullptr);
  };
  const Node& producer = *value.producer();
  if (HasTrait(producer.op(), kReshaping) && producer.is_pure() &&
      producer.operand(0)->shape().SameAs(shape)) {
    return producer.operand(0);
  }
  int searched = 0;
  for (const Use& use : value.uses()) {
    if (++searched > kMostUsersSearched) break;
    const Node& user = *use.user();
    const bool fits =
        use.index() == 0 && is_plain_reshape(user) && user.output()->shape().SameAs(shape);
    if (fits && (user.operand_count() == 1 || user.operand(1)->producer()->control_count() == 0))
      return user.output();
  }
  return std::nullopt;
}

bool MovesNoElement(const Shape& shape, const Ints& order) {
  if (shape.rank() != std::ssize(order) || !Axes(order, shape)) return false;
  Ints long_axes;
  absl::c_copy_if(order, std::back_inserter(long_axes),
                  [&](int64_t axis) { return !shape.dim(axis).Is(1); });
  return absl::c_is_sorted(long_axes);
}

std::optional<Tensor> WithRank(const Tensor& c, int64_t rank) {
  if (rank < c.rank() || rank > kMaxRank) return std::nullopt;
  Ints shape = c.shape();
  shape.insert(shape.begin(), rank - c.rank(), 1);
  return c.Reshaped(std::move(shape));
}

template <Ints SliceBox::*kPart>
MaybeInts BoxPart(const Node& slice) {
  const std::optional<SliceBox> box = BoxOf(slice);
  return box ? MaybeInts((*box).*kPart) : std::nullopt;
}

bool StartsInside(const Shape& shape, const Value& begin, const Ints& steps) {
  const Dims starts = ContentsOf(begin).value_or(Dims(steps.size()));
  for (int axis = 0; axis < std::ssize(steps) && starts.size() == steps.size(); ++axis) {
    if (steps[axis] > 0 || starts[axis].Is(-1) || ops::IsNonNegative(starts[axis])) continue;
    if (!ops::IsNonNegative(starts[axis] + shape.dim(axis))) return false;
  }
  return true;
}

bool Satisfies(const Shape& shape, const Shape& declared) {
  auto fits = [](const Dim& dim, const Dim& wanted) {
    return !wanted.is_static() || dim == wanted;
  };
  return !declared.has_rank() ||
         (shape.has_rank() && absl::c_equal(shape.dims(), declared.dims(), fits));
}

}  // namespace

std::vector<Helper> ShapeHelpers() {
  using MaybeInt = std::optional<int64_t>;
  return {
      MakeHelper(
          "shape(x): its symbolic shape; `==` on shapes asks whether they are provably equal",
          +[](const Shape& x) { return x; }),
      MakeHelper(
          "rank(x): how many axes it has",
          +[](const Shape& x) { return x.has_rank() ? MaybeInt(x.rank()) : std::nullopt; }),
      MakeHelper(
          "dim(x, axis): the length of an axis, if that is static",
          +[](const Shape& x, int64_t axis) { return StaticValue(x.dim(axis)); }),
      MakeHelper(
          "size(x): its number of elements, if that is static",
          +[](const Shape& x) { return StaticValue(x.element_count()); }),
      MakeHelper(
          "elements(x): the same for costs, with 1 for an unknown dimension",
          +[](const Shape& x) { return EstimateSize(x); }),
      MakeHelper(
          "work(x): the default cost of the node that gives x",
          +[](const Node& x) { return EstimateWork(x); }),
      MakeHelper(
          "extents(x): its dimensions, with -1 for those that are not static",
          +[](const Shape& x) { return x.has_rank() ? MaybeInts(x.extents()) : std::nullopt; }),
      MakeHelper(
          "static_shape(x): its dimensions, if all are static",
          +[](const Shape& x) { return x.is_static() ? MaybeInts(x.extents()) : std::nullopt; }),
      MakeHelper("constant_shape(x): a constant for Reshape that gives its shape", ConstantShape),
      MakeHelper("axes(list, x): those axes of x, counted from the front and sorted", Axes),
      MakeHelper("satisfies(x, shape): has x provably the static dimensions of the shape?",
                 Satisfies),
      MakeHelper("broadcast(a, b): the shape to which they broadcast", BroadcastShapes),
      MakeHelper("broadcasts_into(a, b): does broadcasting with a provably leave the shape of b?",
                 BroadcastsInto),
      MakeHelper("with_rank(c, n): the constant, with axes of length 1 in front up to rank n",
                 WithRank),
      MakeHelper(
          "depends_on_size_alone(r): would the Reshape give its shape to any operand of that size?",
          DependsOnSizeAlone),
      MakeHelper(
          "nonempty_shape(r): a constant that gives the shape of the Reshape, unless that is empty",
          NonemptyShape),
      MakeHelper(
          "order_before_reshape(r, order): the same transpose before r, if r only joins axes",
          OrderBeforeReshape),
      MakeHelper(
          "is_reshaped_later(y, x): is y given the shape of x, at once or after an op on rows?",
          IsReshapedLater),
      MakeHelper(
          "keeps_rows(f, x): does f work on the last axis of its operand, and has x the same one?",
          KeepsRows),
      MakeHelper(
          "beneath_reshape(c, r): what to broadcast with the operand of r, in place of c with r",
          BeneathReshape),
      MakeHelper("reshaped_like(y, x): a value in the graph that is y in the shape of x",
                 ReshapedLike),
      MakeHelper(
          "slice_start(s): where a slice with steps of 1 starts along each axis of its input",
          BoxPart<&SliceBox::begin>),
      MakeHelper("slice_size(s): how far it goes, as Slice would say it", BoxPart<&SliceBox::size>),
      MakeHelper("starts_inside(x, begin, steps): does no backward slice start before the front of "
                 "its axis?",
                 StartsInside),
      MakeHelper("moves_no_element(x, order): does that transpose of x only move axes of length 1?",
                 MovesNoElement),
  };
}

}  // namespace graphrw
