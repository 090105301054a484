// Ops that combine or order the elements along some axes.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

// A tensor as [outer, extent, inner], around some neighbouring axes.
struct Fibres {
  Fibres(const Ints& shape, int first, int last)
      : outer(Volume(shape, 0, first)),
        extent(Volume(shape, first, last + 1)),
        inner(Volume(shape, last + 1)) {}

  // Where the `index`th run of `extent` elements, `inner` apart, starts.
  int64_t StartOf(int64_t index) const { return index / inner * extent * inner + index % inner; }

  int64_t outer;
  int64_t extent;
  int64_t inner;
};

bool HoldsNan(const Tensor& wide) {
  return IsFloating(wide.dtype()) && VisitWideFloat(wide.dtype(), [&]<typename T>(T) {
           return ArrayAt(wide.values<T>().data(), wide.size()).hasNaN();
         });
}

// Reductions

// Sorted, and counted from the front.
std::optional<Ints> ReducedAxes(ShapeContext& c) {
  std::optional<Ints> axes = c.StaticContents(1);
  if (!axes || !c.shape(0).has_rank()) return std::nullopt;
  for (int64_t& axis : *axes) axis = c.Axis(axis, c.shape(0).rank()).value_or(0);
  absl::c_sort(*axes);
  c.Require(absl::c_adjacent_find(*axes) == axes->end(), "an axis is listed twice");
  return axes;
}

Shape ReductionShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  const bool keeps_dims = c.attr("keep_dims").as_bool();
  const std::optional<Ints> axes = ReducedAxes(c);
  if (!axes) return keeps_dims && input.has_rank() ? Shape::OfRank(input.rank()) : Shape();
  Dims dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!absl::c_binary_search(*axes, axis)) {
      dims.push_back(input.dim(axis));
    } else if (keeps_dims) {
      dims.push_back(1);
    }
  }
  return Shape(dims);
}

enum class Reduction { kSum, kMean, kProduct, kMax, kMin, kAll, kAny };

// The result for no elements.
template <typename T>
T Neutral(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kProduct || reduction == Reduction::kAll) return 1;
  if (reduction != Reduction::kMax && reduction != Reduction::kMin) return 0;
  const bool is_max = reduction == Reduction::kMax;
  if constexpr (std::is_floating_point_v<T>) {
    return (is_max ? -1 : 1) * std::numeric_limits<T>::infinity();
  } else {
    const bool is_signed = IsSignedInteger(dtype);
    const uint64_t highest = UINT64_MAX >> (64 - 8 * ElementSize(dtype) + (is_signed ? 1 : 0));
    return static_cast<T>(!is_max ? highest : is_signed ? ~highest : 0);
  }
}

template <typename T, typename Total, typename Combine>
void Accumulate(const T* x, const Fibres& fibres, std::vector<Total>& totals, Combine combine) {
  for (int64_t outer = 0; outer < fibres.outer && fibres.extent > 0; ++outer) {
    auto row = ArrayAt(&totals[outer * fibres.inner], fibres.inner);
    const T* slab = x + outer * fibres.extent * fibres.inner;
    if (fibres.inner == 1) {
      row[0] = combine(row[0], ArrayAt(slab, fibres.extent).template cast<Total>().redux(combine));
      continue;
    }
    for (int64_t i = 0; i < fibres.extent; ++i) {
      row = row.binaryExpr(ArrayAt(slab + i * fibres.inner, fibres.inner).template cast<Total>(),
                           combine);
    }
  }
}

// Floats are added in f64, so that the order matters little.
template <typename T>
Tensor Reduced(Reduction reduction, DType dtype, const Tensor& input, const Fibres& fibres) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  std::vector<Total> totals(fibres.outer * fibres.inner, Neutral<Total>(reduction, dtype));
  const T* x = input.values<T>().data();
  if (reduction == Reduction::kProduct) {
    Accumulate(x, fibres, totals, kMultiply);
  } else if (reduction == Reduction::kMax || reduction == Reduction::kAny) {
    Accumulate(x, fibres, totals, kMaximum);
  } else if (reduction == Reduction::kMin || reduction == Reduction::kAll) {
    Accumulate(x, fibres, totals, kMinimum);
  } else {
    Accumulate(x, fibres, totals, kAdd);
  }
  const bool divides = reduction == Reduction::kMean && (fibres.extent > 0 || IsFloating(dtype));
  Tensor result = Tensor::Uninitialized(kDTypeOf<T>, {std::ssize(totals)});
  absl::c_transform(totals, result.mutable_values<T>().begin(), [&](Total total) {
    return static_cast<T>(divides ? total / static_cast<Total>(fibres.extent) : total);
  });
  return Narrowed(result, dtype);
}

absl::Status Reduce(KernelContext& c, Reduction reduction) {
  const DType dtype = c.dtype(0);
  const bool is_logical = reduction == Reduction::kAll || reduction == Reduction::kAny;
  if (!IsReal(dtype) && !is_logical) return c.UnsupportedType();
  const Ints axes = ReducedAxes(c).value_or(Ints());
  if (axes.empty() || Volume(c.extents()) == 0) return Forward(c);
  // Bring the axes together, before the others that lie among them.
  Ints order(c.operand(0).rank());
  absl::c_iota(order, 0);
  std::stable_partition(order.begin() + axes[0], order.end(),
                        [&](int64_t axis) { return absl::c_binary_search(axes, axis); });
  const Tensor input = Widened(Transposed(c.operand(0), order));
  const Fibres fibres(input.shape(), axes[0], axes[0] + axes.size() - 1);
  return VisitWide(dtype, [&]<typename T>(T) {
    return c.Return(Reduced<T>(reduction, dtype, input, fibres).Reshaped(c.extents()));
  });
}

template <Reduction kReduction>
absl::Status Reduce(KernelContext& c) {
  return Reduce(c, kReduction);
}

// Where the result is one element, it takes in all of the operand's.
std::optional<Dims> ProductContents(ShapeContext& c, int /*port*/) {
  const std::optional<Dims> contents = c.Contents(0);
  return contents ? std::optional(Dims{Product(*contents)}) : std::nullopt;
}
std::optional<Dims> SumContents(ShapeContext& c, int /*port*/) {
  const std::optional<Dims> contents = c.Contents(0);
  return contents ? std::optional(Dims{absl::c_accumulate(*contents, Dim(0))}) : std::nullopt;
}

// Running totals

Shape ScanShape(ShapeContext& c) {
  c.WithRank(1, 0);
  c.Axis(c.Element(1), c.shape(0).rank());
  return c.shape(0);
}

template <bool kMultiplies>
absl::Status Scan(KernelContext& c) {
  const std::optional<int> axis = c.Axis(c.Element(1), c.operand(0).rank());
  // TensorFlow rounds a running total of 16-bit floats in ways that depend on its version.
  if (!axis || !IsReal(c.dtype(0)) || (IsFloating(c.dtype(0)) && ElementSize(c.dtype(0)) == 2)) {
    return c.UnsupportedType();
  }
  if (c.operand(0).size() == 0) return Forward(c);
  const bool is_exclusive = c.attr("exclusive").as_bool();
  const bool is_reversed = c.attr("reverse").as_bool();
  const Tensor input = Widened(c.operand(0));
  const Fibres fibres(input.shape(), *axis, *axis);
  Tensor result = Tensor::Uninitialized(input.dtype(), input.shape());
  VisitWide(input.dtype(), [&]<typename T>(T) {
    const absl::Span<const T> x = input.values<T>();
    const absl::Span<T> out = result.mutable_values<T>();
    for (int64_t fibre = 0; fibre < fibres.outer * fibres.inner; ++fibre) {
      T total = kMultiplies ? 1 : 0;
      for (int64_t i = 0; i < fibres.extent; ++i) {
        const int64_t at =
            fibres.StartOf(fibre) + (is_reversed ? fibres.extent - 1 - i : i) * fibres.inner;
        const T before =
            std::exchange(total, kMultiplies ? kMultiply(total, x[at]) : kAdd(total, x[at]));
        out[at] = is_exclusive ? before : total;
      }
    }
  });
  return c.Return(Narrowed(result, c.dtype(0)));
}

// Ordering

Shape ArgShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  c.WithRank(1, 0);
  const std::optional<int> axis = c.Axis(c.Element(1), input.rank());
  if (!axis) return input.rank() > 0 ? Shape::OfRank(input.rank() - 1) : Shape();
  c.Require(!input.dim(*axis).Is(0), "the axis is empty");
  Dims dims = DimsOf(input);
  dims.erase(dims.begin() + *axis);
  return Shape(dims);
}

// The indices of the first `count` of each fibre, when it is sorted; of equals, the earlier wins.
absl::StatusOr<Ints> Ranked(const KernelContext& c, int axis, int64_t count, bool descends) {
  if (WideType(c.dtype(0)) == DType::kUnknown) return c.UnsupportedType();
  const Tensor input = Widened(c.operand(0));
  if (HoldsNan(input)) return Unsupported("TensorFlow gives NaN no certain place in an order");
  const Fibres fibres(input.shape(), axis, axis);
  Ints ranked;
  if (input.size() == 0) return ranked;
  std::vector<int64_t> order(fibres.extent);
  for (int64_t fibre = 0; fibre < fibres.outer * fibres.inner; ++fibre) {
    absl::c_iota(order, 0);
    VisitWide(input.dtype(), [&]<typename T>(T) {
      const T* x = input.values<T>().data() + fibres.StartOf(fibre);
      absl::c_partial_sort(order, order.begin() + count, [&](int64_t i, int64_t j) {
        const T a = x[i * fibres.inner];
        const T b = x[j * fibres.inner];
        return a == b ? i < j : (a > b) == descends;
      });
    });
    ranked.insert(ranked.end(), order.begin(), order.begin() + count);
  }
  return ranked;
}

template <bool kLargest>
absl::Status Arg(KernelContext& c) {
  const std::optional<int> axis = c.Axis(c.Element(1), c.operand(0).rank());
  const DType index_type = c.attr("output_type").as_type();
  if (!axis || !IsInteger(index_type)) return Invalid("its axis or its result is not an integer");
  ASSIGN_OR_RETURN(const Ints indices, Ranked(c, *axis, 1, kLargest));
  return c.Return(Tensor::OfInts(index_type, c.extents(), indices));
}

Shape TopKShape(ShapeContext& c) {
  c.WithRank(1, 0);
  if (!c.shape(0).has_rank()) return {};
  if (c.shape(0).rank() == 0) return c.Fail("its operand is a scalar");
  Dims dims = DimsOf(c.shape(0));
  const Dim spare = dims.back() - c.Element(1);
  c.Require(!spare.is_static() || spare.factor() >= 0, "there are fewer than k elements");
  dims.back() = c.Element(1);
  c.SetOutput(1, Shape(dims));
  return c.outputs()[1];
}

absl::Status TopK(KernelContext& c) {
  const DType index_type = c.attr("index_type").as_type();
  if (!c.attr("sorted").as_bool() || !IsInteger(index_type)) {
    return Unsupported("the order of its results is not certain");
  }
  const Ints shape = c.extents();
  const int axis = c.operand(0).rank() - 1;
  ASSIGN_OR_RETURN(Ints indices, Ranked(c, axis, shape.back(), /*descends=*/true));
  Tensor places = Tensor::OfInts(index_type, shape, indices);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    indices[i] += i / shape.back() * c.operand(0).shape().back();
  }
  const Tensor flat = c.operand(0).Reshaped({c.operand(0).size()});
  RETURN_IF_ERROR(c.Return(TakenAlong(flat, 0, indices).Reshaped(shape)));
  return c.Return(std::move(places));
}

constexpr absl::string_view kAxes = "reduction_indices";

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Sum", ReductionShape, Reduce<Reduction::kSum>, kReduction, kAxes, SumContents},
    {"Prod", ReductionShape, Reduce<Reduction::kProduct>, kReduction, kAxes, ProductContents},
    {"Mean", ReductionShape, Reduce<Reduction::kMean>, kReduction, kAxes},
    {"Max", ReductionShape, Reduce<Reduction::kMax>, kReduction, kAxes},
    {"Min", ReductionShape, Reduce<Reduction::kMin>, kReduction, kAxes},
    {"All", ReductionShape, Reduce<Reduction::kAll>, kReduction, kAxes},
    {"Any", ReductionShape, Reduce<Reduction::kAny>, kReduction, kAxes},
    {"EuclideanNorm", ReductionShape, nullptr, 0, kAxes},
    {"Cumsum", ScanShape, Scan<false>},
    {"Cumprod", ScanShape, Scan<true>},
    {"ArgMax", ArgShape, Arg<true>, 0, "dimension"},
    {"ArgMin", ArgShape, Arg<false>, 0, "dimension"},
    {"TopKV2", TopKShape, TopK, 0, "k"},
    {"L2Loss", ScalarShape},
});

}  // namespace

OpFamily ReductionOps() { return kOps; }

}  // namespace graphrw::ops
