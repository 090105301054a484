// Ops that read a shape, change only the shape, or make a tensor of a given shape.

#include <array>
#include <cmath>
#include <limits>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

// Reading a shape

Shape ShapeOfShape(const Shape& shape) {
  return Shape({shape.has_rank() ? Dim(shape.rank()) : Dim()});
}

Shape ShapesShape(ShapeContext& c) {
  for (int i = 1; i < c.operand_count(); ++i) c.SetOutput(i, ShapeOfShape(c.shape(i)));
  return ShapeOfShape(c.shape(0));
}

std::optional<Dims> ShapeContents(ShapeContext& c, int port) { return DimsOf(c.shape(port)); }
std::optional<Dims> SizeContents(ShapeContext& c, int /*port*/) {
  return Dims{c.shape(0).element_count()};
}
std::optional<Dims> RankContents(ShapeContext& c, int /*port*/) {
  return DimsOf(ShapeOfShape(c.shape(0)));
}

template <ContentsFunction kContents>
absl::Status ReturnContents(KernelContext& c) {
  const DType dtype = c.attr("out_type").as_type() == DType::kI64 ? DType::kI64 : DType::kI32;
  for (int port = 0; port < c.operand_count(); ++port) {
    const Ints values = StaticValues(kContents(c, port).value_or(Dims())).value_or(Ints());
    Tensor result = Tensor::OfInts(dtype, c.extents(port), values);
    if (result.ToInts() != values) return Invalid("a size is too large for i32");
    RETURN_IF_ERROR(c.Return(std::move(result)));
  }
  return absl::OkStatus();
}

// Changing only the shape

// What the -1 at `open` stands for. Where `sizes` holds a zero, TensorFlow leaves the zeros out of
// both products; so a symbol cancels only against an equal dimension of the input, which is zero
// whenever it is.
Dim MissingSize(const Shape& input, absl::Span<const Dim> sizes, int open) {
  if (!input.has_rank()) return {};
  Dims rest = DimsOf(input);
  Dim divisor = 1;
  bool may_hold_zero = false;
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const Dim& size = sizes[i];
    if (i == open) continue;
    may_hold_zero |= size.Is(0) || !size.is_static();
    if (size.is_static()) {
      if (!size.Is(0)) divisor = divisor * size;
      continue;
    }
    auto* equal = absl::c_find_if(rest, [&](const Dim& dim) { return dim.SameAs(size); });
    if (equal == rest.end()) return {};
    rest.erase(equal);
  }
  if (!may_hold_zero) return Product(rest).DividedBy(divisor);
  const bool holds_zero = absl::c_any_of(sizes, [](const Dim& size) { return size.Is(0); });
  const bool input_holds_zero = absl::c_any_of(rest, [](const Dim& dim) { return dim.Is(0); });
  if (input_holds_zero && !holds_zero) return {};
  absl::c_replace(rest, Dim(0), Dim(1));
  const Dim dividend = Product(rest);
  if (!dividend.is_static() || !divisor.is_static()) return {};
  return dividend.factor() / divisor.factor();
}

// The product of the dimensions that are static.
Dim FixedPart(const Shape& shape) {
  Dim product = 1;
  for (const Dim& dim : shape.dims()) {
    if (dim.is_static()) product = product * dim;
  }
  return product;
}

Shape ReshapeShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  // TensorFlow takes a scalar for a list of one size.
  std::optional<Dims> sizes = c.shape(1).rank() == 0 ? c.Contents(1) : c.Vector(1);
  if (!sizes) return {};
  auto is_open = [](const Dim& size) { return size.Is(-1); };
  if (absl::c_count_if(*sizes, is_open) > 1) return c.Fail("more than one size is -1");
  for (Dim& size : *sizes) {
    if (size.is_static() && size.factor() < -1) return c.Fail("a size is negative");
    if (!size.is_static() && !IsNonNegative(size)) size = {};  // It could be -1.
  }
  auto is_fixed = [](const Dim& size) { return size.is_static() && size.factor() > 0; };
  auto* open = absl::c_find_if(*sizes, is_open);
  // Beside sizes that are all fixed, the last follows from the input however it is given.
  if (absl::c_count_if(*sizes, is_fixed) + 1 == std::ssize(*sizes)) {
    open = absl::c_find_if_not(*sizes, is_fixed);
  }
  if (open != sizes->end() && !open->Is(0)) {
    const Dim missing = MissingSize(input, *sizes, open - sizes->begin());
    if (missing.is_known() || is_open(*open)) *open = missing;
    const bool rest_is_fixed = absl::c_count_if(*sizes, is_fixed) + 1 >= std::ssize(*sizes);
    c.Require(open->is_known() || !input.is_static() || (c.node() != nullptr && !rest_is_fixed),
              "the sizes do not divide the number of elements");
  }
  const Dim count = Product(*sizes);
  c.Unify(input.element_count(), count);
  const Dim fixed = FixedPart(input);
  if (count.is_static() && fixed.is_static() && !fixed.Is(0))
    c.Require(count.factor() % fixed.factor() == 0, "the sizes do not fit the number of elements");
  return Shape(*sizes);
}

Shape ExpandDimsShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return {};
  const std::optional<int> axis = c.Axis(c.Element(1), input.rank() + 1);
  if (!axis) return Shape::OfRank(input.rank() + 1);
  Dims dims = DimsOf(input);
  dims.insert(dims.begin() + *axis, 1);
  return Shape(dims);
}

Shape SqueezeShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  const absl::Span<const int64_t> listed = c.attr("squeeze_dims").as_ints();
  // Without a list, the rank depends on which dimensions turn out to be 1.
  auto may_be_one = [](const Dim& dim) { return !dim.is_static() && dim.factor() <= 1; };
  if (!input.has_rank() || (listed.empty() && absl::c_any_of(input.dims(), may_be_one))) return {};
  Ints axes;
  for (int64_t axis : listed) axes.push_back(c.Axis(axis, input.rank()).value_or(0));
  Dims dims;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (listed.empty() ? input.dim(axis).Is(1) : absl::c_linear_search(axes, axis)) {
      c.Unify(input.dim(axis), 1);
    } else {
      dims.push_back(input.dim(axis));
    }
  }
  return Shape(dims);
}

Shape EnsuredShape(ShapeContext& c) { return c.Unify(c.shape(0), c.attr("shape").as_shape()); }

Shape BitcastShape(ShapeContext& c) {
  const int64_t from = ElementSize(c.dtype(0));
  const int64_t to = ElementSize(c.attr("type").as_type());
  if (from == 0 || to == 0 || !c.shape(0).has_rank()) return {};
  Dims dims = DimsOf(c.shape(0));
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    if (dims.empty()) return c.Fail("a scalar has too few bytes");
    c.Unify(dims.back(), to / from);
    dims.pop_back();
  }
  return Shape(dims);
}

absl::Status Bitcast(KernelContext& c) {
  const DType dtype = c.attr("type").as_type();
  if (dtype == DType::kBool) return Unsupported("not every byte is a bool");
  Tensor result = Tensor::Uninitialized(dtype, c.extents());
  c.operand(0).Read(0, c.operand(0).size(), result.mutable_data());
  return c.Return(std::move(result));
}

// Making a tensor

Shape FillShape(ShapeContext& c) {
  c.Require(c.shape(1).rank() <= 1, "the value is not a scalar");
  c.Unify(c.shape(1).element_count(), 1);
  c.Require(c.shape(0).rank() <= 1, "the shape is not a vector");
  const std::optional<Dims> dims = c.Contents(0);
  return dims ? Shape(*dims) : Shape();
}

absl::Status Fill(KernelContext& c) { return c.Return(c.operand(1).Reshaped(c.extents())); }

absl::Status ZerosLike(KernelContext& c) { return c.Return(Zeros(c.dtype(0), c.extents())); }

absl::Status OnesLike(KernelContext& c) {
  if (WideType(c.dtype(0)) == DType::kUnknown) return c.UnsupportedType();
  return c.Return(Tensor::Splat(c.dtype(0), c.extents(), 1));
}

template <typename T>
Dim RangeLength(ShapeContext& c, T start, T limit, T delta) {
  const bool leads_to_limit = delta > 0 ? start <= limit : delta < 0 && start >= limit;
  if (!c.Require(leads_to_limit, "the step does not lead to the limit")) return {};
  if constexpr (std::is_integral_v<T>) {
    const uint64_t span = delta > 0 ? Wrapping(limit) - start : Wrapping(start) - limit;
    const uint64_t step = delta > 0 ? Wrapping(delta) : -Wrapping(delta);
    // TensorFlow's own subtraction overflows beyond this.
    const uint64_t widest = c.dtype(0) == DType::kI64 ? INT64_MAX : INT32_MAX;
    return span > widest || step > widest - span ? Dim() : Dim((span + step - 1) / step);
  } else {
    const T length = std::ceil(std::abs((limit - start) / delta));
    return length < T(INT64_MAX) ? Dim(static_cast<int64_t>(length)) : Dim();
  }
}

Dim RangeLength(ShapeContext& c) {
  const DType dtype = c.dtype(0);
  const Dims given = {c.Element(0), c.Element(1), c.Element(2)};
  for (int i = 0; i < 3; ++i) c.Require(c.shape(i).rank() <= 1, "an operand is not a scalar");
  if (const std::optional<Ints> values = StaticValues(given)) {
    return RangeLength(c, (*values)[0], (*values)[1], (*values)[2]);
  }
  if (given[2].Is(1)) return IsNonNegative(given[1] - given[0]) ? given[1] - given[0] : Dim();
  const bool is_constant = c.constant(0) && c.constant(1) && c.constant(2);
  if (!is_constant || c.failure() != nullptr || !IsFloating(dtype) || WideType(dtype) != dtype) {
    return {};
  }
  return VisitWideFloat(dtype, [&]<typename T>(T) {
    auto at = [&](int operand) { return static_cast<T>(c.constant(operand)->RealAt(0)); };
    return RangeLength(c, at(0), at(1), at(2));
  });
}

Shape RangeShape(ShapeContext& c) { return Shape({RangeLength(c)}); }

absl::Status Range(KernelContext& c) {
  return VisitWide(c.dtype(0), [&]<typename T>(T) {
    const T start = Widened(c.operand(0)).values<T>()[0];
    const T delta = Widened(c.operand(2)).values<T>()[0];
    Tensor result = Tensor::Uninitialized(kDTypeOf<T>, c.extents());
    int64_t i = 0;
    for (T& element : result.mutable_values<T>()) {
      if constexpr (std::is_integral_v<T>) {
        element = start + i++ * delta;
      } else {
        element = std::fma(static_cast<T>(i++), delta, start);  // TensorFlow rounds once.
      }
    }
    return c.Return(Narrowed(result, c.dtype(0)));
  });
}

Shape BroadcastArgsShape(ShapeContext& c) {
  const Dim a = c.WithRank(0, 1).dim(0);
  const Dim b = c.WithRank(1, 1).dim(0);
  return Shape({a.is_static() && b.is_static() ? std::max(a.factor(), b.factor()) : Dim()});
}

std::optional<Dims> BroadcastArgsContents(ShapeContext& c, int /*port*/) {
  const std::optional<Dims> a = c.Contents(0);
  const std::optional<Dims> b = c.Contents(1);
  if (!a || !b) return std::nullopt;
  return DimsOf(c.Broadcast(Shape(*a), Shape(*b)));
}

absl::Status BroadcastArgs(KernelContext& c) {
  const Shape shape(BroadcastArgsContents(c, 0).value_or(Dims()));
  if (shape.rank() != c.extents()[0] || !ElementCount(shape.extents())) {
    return Invalid("the shapes do not broadcast");
  }
  return c.Return(Tensor::OfInts(c.dtype(0), c.extents(), shape.extents()));
}

constexpr uint32_t kReshapes = kPermutes | kTakesNoTime | kReshaping | kRearranges | kLazy;

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Shape", ShapesShape, ReturnContents<ShapeContents>, kLazy | kTakesNoTime, {}, ShapeContents},
    {"ShapeN", ShapesShape, ReturnContents<ShapeContents>, kLazy, {}, ShapeContents},
    {"Size", ScalarShape, ReturnContents<SizeContents>, kLazy, {}, SizeContents},
    {"Rank", ScalarShape, ReturnContents<RankContents>, kLazy, {}, RankContents},
    {"BroadcastArgs", BroadcastArgsShape, BroadcastArgs, 0, {}, BroadcastArgsContents},

    {"Reshape", ReshapeShape, Forward, kReshapes, "shape"},
    {"ExpandDims", ExpandDimsShape, Forward, kReshapes, "dim"},
    {"Squeeze", SqueezeShape, Forward, kReshapes},
    {"EnsureShape", EnsuredShape, Forward, kRearranges | kLazy | kPermutes},
    {"Bitcast", BitcastShape, Bitcast},

    {"Fill", FillShape, Fill, kMovesElements | kLazy, "dims"},
    {"ZerosLike", SameShape, ZerosLike, kLazy},
    {"OnesLike", SameShape, OnesLike, kLazy},
    {"Range", RangeShape, Range, 0, "start limit delta"},
    {"RandomUniform", ShapeFromOperand, nullptr, 0, "shape"},
    {"RandomUniformInt", ShapeFromOperand, nullptr, 0, "shape"},
    {"RandomStandardNormal", ShapeFromOperand, nullptr, 0, "shape"},
    {"TruncatedNormal", ShapeFromOperand, nullptr, 0, "shape"},
    {"StatelessRandomUniform", ShapeFromOperand, nullptr, 0, "shape"},
    {"StatelessRandomUniformV2", ShapeFromOperand, nullptr, 0, "shape"},
    {"StatelessRandomNormal", ShapeFromOperand, nullptr, 0, "shape"},
    {"StatelessRandomNormalV2", ShapeFromOperand, nullptr, 0, "shape"},
    {"RandomShuffle", SameShape},
});

}  // namespace

OpFamily ShapeOps() { return kOps; }

}  // namespace graphrw::ops
