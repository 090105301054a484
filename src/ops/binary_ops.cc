// Elementwise ops on two or more operands: arithmetic, comparisons and selection.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

Shape Broadcast(ShapeContext& c) { return c.Broadcast(c.shape(0), c.shape(1)); }

// `kFunction` takes two Eigen arrays, and gives an expression of them.
template <const auto& kFunction>
struct BinaryLoops {
  template <typename T>
  static Loop For() {
    using Result = decltype(kFunction(Block().Operand<T>(0), Block().Operand<T>(1)));
    return {[](const Block& block) {
              block.Assign(kFunction(block.Operand<T>(0), block.Operand<T>(1)));
            },
            kDTypeOf<typename Result::Scalar>};
  }
};

// Such a function, from one of two elements.
template <const auto& kFunction>
constexpr auto kEach = [](const auto& a, const auto& b) { return a.binaryExpr(b, kFunction); };

template <const auto& kFunction, TypeSet kTypes>
absl::Status Binary(KernelContext& c) {
  return RunElementwise<BinaryLoops<kFunction>, kTypes>(c);
}

// Applies `kFunction` to the contents of the operands, where one has a single element or both have
// the same shape.
template <Dim (*kFunction)(const Dim&, const Dim&)>
std::optional<Dims> Pairwise(ShapeContext& c, int /*port*/) {
  const std::optional<Dims> a = c.Contents(0);
  const std::optional<Dims> b = c.Contents(1);
  if (!a || !b || a->empty() || b->empty()) return std::nullopt;
  if (a->size() > 1 && b->size() > 1 && !c.shape(0).SameAs(c.shape(1))) return std::nullopt;
  Dims result;
  for (size_t i = 0; i < std::max(a->size(), b->size()); ++i) {
    result.push_back(kFunction((*a)[i % a->size()], (*b)[i % b->size()]));
  }
  return result;
}

// Arithmetic

constexpr auto kSum = [](const auto& a, const auto& b) { return a + b; };
constexpr auto kDifference = [](const auto& a, const auto& b) { return a - b; };
constexpr auto kProduct = [](const auto& a, const auto& b) { return a * b; };
constexpr auto kQuotient = [](const auto& a, const auto& b) { return a / b; };
constexpr auto kSquaredDifference = [](const auto& a, const auto& b) { return (a - b).square(); };
constexpr auto kMulNoNan = []<typename T>(T a, T b) { return b == 0 ? T(0) : a * b; };
constexpr auto kDivNoNan = []<typename T>(T a, T b) { return b == 0 ? T(0) : a / b; };
constexpr auto kXdivy = []<typename T>(T a, T b) { return a == 0 ? a : a / b; };
constexpr auto kXlogy = []<typename T>(T a, T b) {
  return a == 0 ? a : T(a * std::log(double{b}));
};
constexpr auto kAtan2 = []<typename T>(T a, T b) { return T(std::atan2(double{a}, double{b})); };
constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kOr = [](auto a, auto b) { return a | b; };
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };

Dim AddDims(const Dim& a, const Dim& b) { return a + b; }
Dim SubtractDims(const Dim& a, const Dim& b) { return a - b; }
Dim MultiplyDims(const Dim& a, const Dim& b) { return a * b; }

// Calls `visit` with each pair of strings that broadcasting brings together, until it fails.
absl::Status ForEachStringPair(
    const KernelContext& c,
    absl::FunctionRef<absl::Status(const std::string&, const std::string&)> visit) {
  RETURN_IF_ERROR(c.CheckFits(DType::kString, c.extents()));
  if (Volume(c.extents()) == 0) return absl::OkStatus();
  const Tensor a = BroadcastIndices(c.operand(0).shape(), c.extents());
  const Tensor b = BroadcastIndices(c.operand(1).shape(), c.extents());
  for (int64_t i = 0; i < a.size(); ++i) {
    RETURN_IF_ERROR(visit(c.operand(0).string_at(a.IntAt(i)), c.operand(1).string_at(b.IntAt(i))));
  }
  return absl::OkStatus();
}

absl::Status Add(KernelContext& c) {
  if (c.dtype(0) != DType::kString) return Binary<kSum, kWrappingReals>(c);
  std::vector<std::string> joined;
  int64_t bytes = 0;
  RETURN_IF_ERROR(ForEachStringPair(c, [&](const std::string& a, const std::string& b) {
    bytes += std::ssize(joined.emplace_back(a + b));
    return c.CheckFits(DType::kU8, {bytes});
  }));
  return c.Return(Tensor::Strings(c.extents(), std::move(joined)));
}

// A 16-bit float is rounded after each step.
bool IsHalf(DType dtype) { return IsFloating(dtype) && ElementSize(dtype) == 2; }

absl::Status SquaredDifference(KernelContext& c) {
  if (!IsHalf(c.dtype(0))) return Binary<kSquaredDifference, kWrappingReals>(c);
  ASSIGN_OR_RETURN(const Tensor difference, c.Call("Sub", c.operands()));
  return c.Return(c.Call("Square", {difference}));
}

Shape AddNShape(ShapeContext& c) {
  Shape shape = c.shape(0);
  for (int i = 1; i < c.operand_count(); ++i) shape = c.Unify(shape, c.shape(i));
  return shape;
}

absl::Status AddN(KernelContext& c) {
  Tensor sum = c.operand(0);
  for (const Tensor& term : c.operands().subspan(1)) {
    ASSIGN_OR_RETURN(sum, c.Call("AddV2", {sum, term}));
  }
  return c.Return(std::move(sum));
}

// Division

// The least integer divided by -1 wraps around, where the processor would trap.
template <typename T>
bool IsMinusOne(T value) {
  return std::is_signed_v<T> && value == T(-1);
}
constexpr auto kDivide = []<typename T>(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (IsMinusOne(b)) return T(-Wrapping(a));
  }
  return a / b;
};
constexpr auto kTruncateMod = []<typename T>(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return IsMinusOne(b) ? T(0) : a % b;
  } else {
    return std::fmod(a, b);
  }
};
constexpr auto kFloorMod = []<typename T>(T a, T b) {
  const T rest = kTruncateMod(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
};
constexpr auto kFloorDiv = []<typename T>(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return kDivide(a, b) - T(kFloorMod(a, b) != kTruncateMod(a, b));
  } else {
    return std::floor(a / b);
  }
};
constexpr auto kPow = []<typename T>(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    T power = 1;
    for (; exponent > 0; exponent /= 2, base = kMultiply(base, base)) {
      if (exponent % 2 == 1) power = kMultiply(power, base);
    }
    return power;
  } else {
    return T(std::pow(double{base}, double{exponent}));
  }
};

// Does the second operand hold an integer that the kernel would use and must refuse?
bool HasBadOperand(const KernelContext& c, bool (*is_bad)(int64_t)) {
  const Tensor& operand = c.operand(1);
  if (!IsInteger(operand.dtype()) || c.operand(0).size() == 0) return false;
  for (int64_t i = 0; i < operand.stored_size(); ++i) {
    if (is_bad(operand.IntAt(i))) return true;
  }
  return false;
}

template <const auto& kFunction, TypeSet kTypes>
absl::Status Division(KernelContext& c) {
  if (HasBadOperand(c, [](int64_t divisor) { return divisor == 0; })) {
    return Invalid("it divides an integer by zero");
  }
  return Binary<kEach<kFunction>, kTypes>(c);
}

absl::Status FloorDiv(KernelContext& c) {
  if (!IsHalf(c.dtype(0))) return Division<kFloorDiv, kReals>(c);
  ASSIGN_OR_RETURN(const Tensor quotient, c.Call("RealDiv", c.operands()));
  return c.Return(c.Call("Floor", {quotient}));
}

absl::Status Pow(KernelContext& c) {
  if (HasBadOperand(c, [](int64_t exponent) { return exponent < 0; })) {
    return Invalid("it raises an integer to a negative power");
  }
  return Binary<kEach<kPow>, kReals>(c);
}

// Where the division is exact, every way of rounding agrees.
template <const auto& kFunction>
Dim DivideDims(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static() && !b.Is(0)) return kFunction(a.factor(), b.factor());
  return b.Is(-1) ? a * -1 : a.DividedBy(b);
}

template <const auto& kFunction>
Dim RemainderOfDims(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static() && !b.Is(0)) return kFunction(a.factor(), b.factor());
  return b.Is(1) || a.DividedBy(b).is_known() ? 0 : Dim();
}

// Comparison

constexpr auto kLess = [](const auto& a, const auto& b) { return a < b; };
constexpr auto kLessEqual = [](const auto& a, const auto& b) { return a <= b; };
constexpr auto kGreater = [](const auto& a, const auto& b) { return a > b; };
constexpr auto kGreaterEqual = [](const auto& a, const auto& b) { return a >= b; };
constexpr auto kEqual = [](const auto& a, const auto& b) { return a == b; };
constexpr auto kNotEqual = [](const auto& a, const auto& b) { return a != b; };

// Is `a` provably at most `b`? Symbols are never negative.
bool IsAtMost(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return false;
  return (a.factor() <= 0 && b.factor() >= 0) || IsNonNegative(b - a);
}
bool IsBelow(const Dim& a, const Dim& b) {
  const bool has_strict_bound =
      (a.is_static() && a.factor() < 0) || (b.is_static() && b.factor() > 0);
  return IsAtMost(a, b) && (a.is_static() && b.is_static() ? a != b : has_strict_bound);
}
Dim Decided(bool is_true, bool is_false) { return is_true ? Dim(1) : is_false ? Dim(0) : Dim(); }

Dim LessDims(const Dim& a, const Dim& b) { return Decided(IsBelow(a, b), IsAtMost(b, a)); }
Dim LessEqualDims(const Dim& a, const Dim& b) { return Decided(IsAtMost(a, b), IsBelow(b, a)); }
Dim GreaterDims(const Dim& a, const Dim& b) { return LessDims(b, a); }
Dim GreaterEqualDims(const Dim& a, const Dim& b) { return LessEqualDims(b, a); }
Dim EqualDims(const Dim& a, const Dim& b) {
  return Decided(a.SameAs(b), IsBelow(a, b) || IsBelow(b, a));
}
Dim NotEqualDims(const Dim& a, const Dim& b) { return Dim(1) - EqualDims(a, b); }
Dim MaximumOfDims(const Dim& a, const Dim& b) {
  return IsAtMost(a, b) ? b : IsAtMost(b, a) ? a : Dim();
}
Dim MinimumOfDims(const Dim& a, const Dim& b) {
  return IsAtMost(a, b) ? a : IsAtMost(b, a) ? b : Dim();
}

// An equality may be asked to give one scalar for shapes that do not broadcast.
Shape EqualityShape(ShapeContext& c) {
  const bool always_broadcasts = c.attr("incompatible_shape_error").as_bool() ||
                                 c.shape(0).SameAs(c.shape(1)) || c.shape(0).rank() == 0 ||
                                 c.shape(1).rank() == 0;
  return always_broadcasts ? Broadcast(c) : Shape();
}

template <const auto& kFunction>
absl::Status Equality(KernelContext& c) {
  if (c.dtype(0) != DType::kString) return Binary<kFunction, kRealsAndBools>(c);
  Ints answers;
  RETURN_IF_ERROR(ForEachStringPair(c, [&](absl::string_view a, absl::string_view b) {
    answers.push_back(kFunction(a, b) ? 1 : 0);
    return absl::OkStatus();
  }));
  return c.Return(Tensor::OfInts(DType::kBool, c.extents(), answers));
}

// Selection

Shape ClipShape(ShapeContext& c) {
  for (int bound : {1, 2}) {
    const Shape& shape = c.shape(bound);
    c.Require(shape.rank() == 0 || shape.CompatibleWith(c.shape(0)), "a bound has the wrong shape");
  }
  return c.shape(0);
}

absl::Status Clip(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor capped, c.Call("Minimum", {c.operand(0), c.operand(2)}));
  return c.Return(c.Call("Maximum", {capped, c.operand(1)}));
}

// The condition is a scalar, has an element for each row, or has one for each element.
Shape SelectShape(ShapeContext& c) {
  const Shape& condition = c.shape(0);
  Shape shape = c.Unify(c.shape(1), c.shape(2));
  if (condition.rank() > 1) return c.Unify(shape, condition);
  if (condition.rank() == 1) {
    c.Require(shape.rank() != 0, "the condition has more dimensions than the values");
    c.Unify(shape.dim(0), condition.dim(0));
  }
  return shape;
}

Shape SelectV2Shape(ShapeContext& c) { return c.Broadcast(Broadcast(c), c.shape(2)); }

absl::Status SelectBy(KernelContext& c, const Tensor& condition) {
  const Ints shape = c.extents();
  auto expanded = [&](const Tensor& operand) {
    return InMemory(StridedView::Broadcasting(operand.shape(), shape).Apply(operand, shape));
  };
  const Tensor mask = expanded(condition);
  const Tensor chosen = expanded(c.operand(1));
  Tensor result = Tensor::Uninitialized(chosen.dtype(), shape);
  expanded(c.operand(2)).Read(0, result.size(), result.mutable_data());
  const size_t width = ElementSize(result.dtype());
  const char* takes = BytesOf(mask);
  const char* source = BytesOf(chosen);
  char* out = static_cast<char*>(result.mutable_data());
  for (int64_t i = 0; i < result.size(); ++i) {
    if (takes[i] != 0) std::memcpy(out + i * width, source + i * width, width);
  }
  return c.Return(std::move(result));
}

absl::Status Select(KernelContext& c) {
  Ints by_row = c.operand(0).shape();
  by_row.resize(c.operand(1).rank(), 1);
  return SelectBy(c, c.operand(0).Reshaped(by_row));
}

absl::Status SelectV2(KernelContext& c) { return SelectBy(c, c.operand(0)); }

constexpr uint32_t kMap = kBinaryElementwise | kLazy;
constexpr uint32_t kSymmetric = kMap | kCommutative;

// clang-format off
constexpr auto kOps = std::to_array<OpDefinition>({
    {"Add", Broadcast, Add, kSymmetric, {}, Pairwise<AddDims>},
    {"AddV2", Broadcast, Add, kSymmetric, {}, Pairwise<AddDims>},
    {"Sub", Broadcast, Binary<kDifference, kWrappingReals>, kMap, {}, Pairwise<SubtractDims>},
    {"Mul", Broadcast, Binary<kProduct, kWrappingReals>, kSymmetric, {}, Pairwise<MultiplyDims>},
    {"Maximum", Broadcast, Binary<kEach<kMaximum>, kReals>, kSymmetric, {}, Pairwise<MaximumOfDims>},
    {"Minimum", Broadcast, Binary<kEach<kMinimum>, kReals>, kSymmetric, {}, Pairwise<MinimumOfDims>},
    {"SquaredDifference", Broadcast, SquaredDifference, kSymmetric},
    {"MulNoNan", Broadcast, Binary<kEach<kMulNoNan>, kFloats>, kMap},
    {"Xlogy", Broadcast, Binary<kEach<kXlogy>, kFloats>, kMap},
    {"Atan2", Broadcast, Binary<kEach<kAtan2>, kFloats>, kMap},
    {"Pow", Broadcast, Pow, kMap},
    {"AddN", AddNShape, AddN, kLazy},

    {"RealDiv", Broadcast, Binary<kQuotient, kFloats>, kMap},
    {"DivNoNan", Broadcast, Binary<kEach<kDivNoNan>, kFloats>, kMap},
    {"Xdivy", Broadcast, Binary<kEach<kXdivy>, kFloats>, kMap},
    {"Div", Broadcast, Division<kDivide, kReals>, kMap, {}, Pairwise<DivideDims<kDivide>>},
    {"TruncateDiv", Broadcast, Division<kDivide, kIntegers>, kMap, {}, Pairwise<DivideDims<kDivide>>},
    {"FloorDiv", Broadcast, FloorDiv, kMap, {}, Pairwise<DivideDims<kFloorDiv>>},
    {"Mod", Broadcast, Division<kTruncateMod, kReals>, kMap, {}, Pairwise<RemainderOfDims<kTruncateMod>>},
    {"TruncateMod", Broadcast, Division<kTruncateMod, kReals>, kMap},
    {"FloorMod", Broadcast, Division<kFloorMod, kReals>, kMap, {}, Pairwise<RemainderOfDims<kFloorMod>>},

    {"Less", Broadcast, Binary<kLess, kReals>, kMap, {}, Pairwise<LessDims>},
    {"LessEqual", Broadcast, Binary<kLessEqual, kReals>, kMap, {}, Pairwise<LessEqualDims>},
    {"Greater", Broadcast, Binary<kGreater, kReals>, kMap, {}, Pairwise<GreaterDims>},
    {"GreaterEqual", Broadcast, Binary<kGreaterEqual, kReals>, kMap, {}, Pairwise<GreaterEqualDims>},
    {"Equal", EqualityShape, Equality<kEqual>, kSymmetric, {}, Pairwise<EqualDims>},
    {"NotEqual", EqualityShape, Equality<kNotEqual>, kSymmetric, {}, Pairwise<NotEqualDims>},

    {"LogicalAnd", Broadcast, Binary<kEach<kAnd>, kBools>, kSymmetric},
    {"LogicalOr", Broadcast, Binary<kEach<kOr>, kBools>, kSymmetric},
    {"BitwiseAnd", Broadcast, Binary<kEach<kAnd>, kIntegers>, kSymmetric},
    {"BitwiseOr", Broadcast, Binary<kEach<kOr>, kIntegers>, kSymmetric},
    {"BitwiseXor", Broadcast, Binary<kEach<kXor>, kIntegers>, kSymmetric},
    {"LeftShift", Broadcast, nullptr, kMap},
    {"RightShift", Broadcast, nullptr, kMap},
    {"Xlog1py", Broadcast, nullptr, kMap},

    {"ClipByValue", ClipShape, Clip, kLazy},
    {"Select", SelectShape, Select, kMovesElements},
    {"SelectV2", SelectV2Shape, SelectV2, kMovesElements},
});
// clang-format on

}  // namespace

OpFamily BinaryOps() { return kOps; }

}  // namespace graphrw::ops
