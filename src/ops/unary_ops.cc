// Elementwise ops on one operand: functions, activations and Cast.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// `kFunction` takes an Eigen array, and gives an expression of it.
template <const auto& kFunction>
struct UnaryLoops {
  template <typename T>
  static Loop For() {
    using Result = decltype(kFunction(Block().Operand<T>(0)));
    return {[](const Block& block) { block.Assign(kFunction(block.Operand<T>(0))); },
            kDTypeOf<typename Result::Scalar>};
  }
};

template <const auto& kFunction, TypeSet kTypes>
absl::Status Unary(KernelContext& c) {
  return RunElementwise<UnaryLoops<kFunction>, kTypes>(c);
}

// Eigen computes some functions, such as the transcendental ones, in one way for whole vectors, and
// in another for the elements left over. These loops leave none over, so that no result depends on
// where a block ends.
template <const auto& kFunction>
struct WholeVectorLoops {
  template <typename T>
  static Loop For() {
    auto run = [](const Block& block) {
      Eigen::Array<T, 64, 1> x = Eigen::Array<T, 64, 1>::Ones();
      for (int64_t first = 0; first < block.size; first += x.size()) {
        const int64_t count = std::min<int64_t>(x.size(), block.size - first);
        x.head(count) = block.Operand<T>(0).segment(first, count);
        x = kFunction(x);
        ArrayAt(static_cast<T*>(block.out) + first, count) = x.head(count);
      }
    };
    return {run, kDTypeOf<T>};
  }
};

template <const auto& kFunction>
absl::Status InWholeVectors(KernelContext& c) {
  return RunElementwise<WholeVectorLoops<kFunction>, kFloats>(c);
}

// Eigen has no vector form of these functions, and leaves them to the C library. Rounded from f64,
// a result all but never depends on which of that library's variants the processor runs.
template <double (*kFunction)(double)>
constexpr auto kInDouble = []<typename X>(const X& x) {
  return x.unaryExpr([](typename X::Scalar element) {
    return static_cast<typename X::Scalar>(kFunction(element));
  });
};

// Eigen's square root of floats starts from an estimate that differs between processors.
constexpr auto kSqrt = [](const auto& x) {
  return x.unaryExpr([](auto element) { return std::sqrt(element); });
};
constexpr auto kRsqrt = [](const auto& x) { return kSqrt(x).inverse(); };
constexpr auto kNeg = [](const auto& x) { return -x; };
constexpr auto kAbs = [](const auto& x) {
  return x.unaryExpr(
      []<typename T>(T element) { return element <= 0 ? T(0 - Wrapping(element)) : element; });
};
constexpr auto kSign = [](const auto& x) {
  return x.unaryExpr([]<typename T>(T element) {
    return IsNan(element) ? element : T(T(element > 0) - T(!(element >= T(0))));
  });
};
constexpr auto kSquare = [](const auto& x) { return x.square(); };
constexpr auto kReciprocal = [](const auto& x) { return x.inverse(); };
constexpr auto kFloor = [](const auto& x) { return x.floor(); };
constexpr auto kCeil = [](const auto& x) { return x.ceil(); };
constexpr auto kRound = [](const auto& x) { return x.rint(); };  // Halves go to the even side.
constexpr auto kIsNan = [](const auto& x) { return x.isNaN(); };
constexpr auto kIsInf = [](const auto& x) { return x.isInf(); };
constexpr auto kIsFinite = [](const auto& x) { return x.isFinite(); };
constexpr auto kNot = [](const auto& x) { return x == 0; };
constexpr auto kInvert = [](const auto& x) { return x.unaryExpr(std::bit_not<uint64_t>()); };

constexpr auto kExp = [](const auto& x) { return x.exp(); };
constexpr auto kExpm1 = [](const auto& x) { return x.expm1(); };
constexpr auto kLog = [](const auto& x) { return x.log(); };
constexpr auto kLog1p = [](const auto& x) { return x.log1p(); };
constexpr auto kSin = [](const auto& x) { return x.sin(); };
constexpr auto kCos = [](const auto& x) { return x.cos(); };
constexpr auto kTanh = [](const auto& x) { return x.tanh(); };
constexpr auto kErf = [](const auto& x) { return x.erf(); };

// Eigen's `max` and `min` keep a NaN in the array that they are called on.
constexpr auto kRelu = []<typename X>(const X& x) { return x.max(typename X::Scalar(0)); };
constexpr auto kRelu6 = []<typename X>(const X& x) { return kRelu(x).min(typename X::Scalar(6)); };
constexpr auto kBelowZero = []<typename X>(const X& x) { return x.min(typename X::Scalar(0)); };
constexpr auto kHardSwish = [](const auto& x) { return x * kRelu6(x + 3) * (1.0 / 6); };
constexpr auto kSoftsign = [](const auto& x) { return x / (1 + x.abs()); };
constexpr auto kSigmoid = [](const auto& x) { return (1 + (-x).exp()).inverse(); };
constexpr auto kSwish = [](const auto& x) { return x * kSigmoid(x); };
constexpr auto kSoftplus = [](const auto& x) { return kRelu(x) + (-x.abs()).exp().log1p(); };
constexpr auto kMish = [](const auto& x) { return x * kSoftplus(x).tanh(); };
constexpr auto kElu = [](const auto& x) { return kRelu(x) + kBelowZero(x).expm1(); };
constexpr auto kSelu = [](const auto& x) {
  return 1.0507009873554805 * kRelu(x) + 1.7580993408473768 * kBelowZero(x).expm1();
};
constexpr auto kExactGelu = [](const auto& x) {
  return 0.5 * x * (1 + (x * (1 / std::numbers::sqrt2)).erf());
};
constexpr auto kApproximateGelu = [](const auto& x) {
  return x *
         kSigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x.cube()));
};

absl::Status Gelu(KernelContext& c) {
  return c.attr("approximate").as_bool() ? InWholeVectors<kApproximateGelu>(c)
                                         : InWholeVectors<kExactGelu>(c);
}

struct LeakyReluLoops {
  template <typename T>
  static Loop For() {
    auto run = [](const Block& block) {
      const auto x = block.Operand<T>(0);
      block.Assign((x > 0).select(x, x * T(block.parameter)));
    };
    return {run, kDTypeOf<T>};
  }
};

absl::Status LeakyRelu(KernelContext& c) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  const double alpha = Tensor::Splat(c.dtype(0), {}, c.attr("alpha").as_float()).RealAt(0);
  return RunElementwise<LeakyReluLoops, kFloats>(c, alpha);
}

template <typename From, typename To>
void CastBlock(const Block& block) {
  block.Assign(block.Operand<From>(0).template cast<To>());
}

// Is each element of the floating `tensor`, without its fraction, a value of the integer `dtype`?
bool FitsIn(DType dtype, const Tensor& tensor) {
  const bool is_signed = IsSignedInteger(dtype);
  const double end = std::ldexp(1, 8 * ElementSize(dtype) - (is_signed ? 1 : 0));
  for (int64_t i = 0; i < tensor.stored_size(); ++i) {
    const double whole = std::trunc(tensor.RealAt(i));
    if (!(whole >= (is_signed ? -end : 0) && whole < end)) return false;
  }
  return true;
}

absl::Status Cast(KernelContext& c) {
  const DType from = c.dtype(0);
  const DType to = c.attr("DstT").as_type();
  if (from == to) return Forward(c);
  const bool truncates = c.attr("Truncate").as_bool() && IsFloating(to);
  if (WideType(from) == DType::kUnknown || WideType(to) == DType::kUnknown || truncates) {
    return Unsupported("there is no kernel for this cast to ", DTypeName(to));
  }
  if (IsFloating(from) && IsInteger(to) && !FitsIn(to, c.operand(0))) {
    return Unsupported("a value is no ", DTypeName(to), ", so the result depends on the processor");
  }
  const Loop loop = VisitWide(from, [&]<typename From>(From) {
    if (to == DType::kBool) return Loop{CastBlock<From, bool>, to};
    return VisitWide(to, []<typename To>(To) { return Loop{CastBlock<From, To>, kDTypeOf<To>}; });
  });
  return c.Return(MapElements(c, loop, to, c.operands()));
}

std::optional<Dims> CastContents(ShapeContext& c, int /*port*/) {
  return c.attr("DstT").as_type() == DType::kBool ? std::nullopt : c.Contents(0);
}

std::optional<Dims> NegContents(ShapeContext& c, int /*port*/) {
  std::optional<Dims> contents = c.Contents(0);
  if (contents) {
    for (Dim& element : *contents) element = element * -1;
  }
  return contents;
}

absl::Status CheckNumerics(KernelContext& c) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  if (std::isinf(MaxMagnitude(c.operand(0)))) return Invalid("its operand holds NaN or infinity");
  return Forward(c);
}

constexpr uint32_t kMap = kUnaryElementwise | kLazy;
constexpr uint32_t kPassesThrough = kMap | kRearranges | kPermutes | kTakesNoTime;

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Identity", SameShape, Forward, kPassesThrough},
    {"StopGradient", SameShape, Forward, kPassesThrough},
    {"PreventGradient", SameShape, Forward, kPassesThrough},
    // No rule may look through a Shield or move it, so it has none of Identity's traits.
    {"Shield", SameShape, Forward, kLazy | kTakesNoTime},
    {"Snapshot", SameShape, Forward, kLazy | kPermutes},
    {"GuaranteeConst", SameShape, Forward, kLazy},
    {"DeepCopy", SameShape, Forward, kLazy},
    {"CheckNumerics", SameShape, CheckNumerics, kLazy | kPermutes},
    {"CheckNumericsV2", SameShape, CheckNumerics, kLazy},
    {"Cast", SameShape, Cast, kMap, {}, CastContents},

    {"Neg", SameShape, Unary<kNeg, kWrappingReals>, kMap, {}, NegContents},
    {"Abs", SameShape, Unary<kAbs, kReals>, kMap},
    {"Sign", SameShape, Unary<kSign, kReals>, kMap},
    {"Square", SameShape, Unary<kSquare, kWrappingReals>, kMap},
    {"Reciprocal", SameShape, Unary<kReciprocal, kFloats>, kMap},
    {"Inv", SameShape, Unary<kReciprocal, kFloats>, kMap},
    {"Sqrt", SameShape, Unary<kSqrt, kFloats>, kMap},
    {"Rsqrt", SameShape, Unary<kRsqrt, kFloats>, kMap},
    {"Floor", SameShape, InWholeVectors<kFloor>, kMap},
    {"Ceil", SameShape, InWholeVectors<kCeil>, kMap},
    {"Round", SameShape, InWholeVectors<kRound>, kMap},  // TensorFlow rounds every integer to 0.
    {"Rint", SameShape, InWholeVectors<kRound>, kMap},
    {"IsNan", SameShape, Unary<kIsNan, kFloats>, kMap},
    {"IsInf", SameShape, Unary<kIsInf, kFloats>, kMap},
    {"IsFinite", SameShape, Unary<kIsFinite, kFloats>, kMap},
    {"LogicalNot", SameShape, Unary<kNot, kBools>, kMap},
    {"Invert", SameShape, Unary<kInvert, kIntegers>, kMap},

    {"Exp", SameShape, InWholeVectors<kExp>, kMap},
    {"Expm1", SameShape, InWholeVectors<kExpm1>, kMap},
    {"Log", SameShape, InWholeVectors<kLog>, kMap},
    {"Log1p", SameShape, InWholeVectors<kLog1p>, kMap},
    {"Sin", SameShape, InWholeVectors<kSin>, kMap},
    {"Cos", SameShape, InWholeVectors<kCos>, kMap},
    {"Tan", SameShape, Unary<kInDouble<std::tan>, kFloats>, kMap},
    {"Asin", SameShape, Unary<kInDouble<std::asin>, kFloats>, kMap},
    {"Acos", SameShape, Unary<kInDouble<std::acos>, kFloats>, kMap},
    {"Atan", SameShape, Unary<kInDouble<std::atan>, kFloats>, kMap},
    {"Sinh", SameShape, Unary<kInDouble<std::sinh>, kFloats>, kMap},
    {"Cosh", SameShape, Unary<kInDouble<std::cosh>, kFloats>, kMap},
    {"Tanh", SameShape, InWholeVectors<kTanh>, kMap},
    {"Asinh", SameShape, Unary<kInDouble<std::asinh>, kFloats>, kMap},
    {"Acosh", SameShape, Unary<kInDouble<std::acosh>, kFloats>, kMap},
    {"Atanh", SameShape, Unary<kInDouble<std::atanh>, kFloats>, kMap},
    {"Erf", SameShape, InWholeVectors<kErf>, kMap},
    {"Erfc", SameShape, Unary<kInDouble<std::erfc>, kFloats>, kMap},

    {"Relu", SameShape, Unary<kRelu, kReals>, kMap},
    {"Relu6", SameShape, Unary<kRelu6, kReals>, kMap},
    {"LeakyRelu", SameShape, LeakyRelu, kMap},
    {"Elu", SameShape, InWholeVectors<kElu>, kMap},
    {"Selu", SameShape, InWholeVectors<kSelu>, kMap},
    {"Sigmoid", SameShape, InWholeVectors<kSigmoid>, kMap},
    {"Softplus", SameShape, InWholeVectors<kSoftplus>, kMap},
    {"Softsign", SameShape, Unary<kSoftsign, kFloats>, kMap},
    {"Gelu", SameShape, Gelu, kMap},
    {"Swish", SameShape, InWholeVectors<kSwish>, kMap},
    {"HardSwish", SameShape, Unary<kHardSwish, kFloats>, kMap},
    {"_MklSwish", SameShape, InWholeVectors<kSwish>, kMap},
    {"_MklFusedMish", SameShape, InWholeVectors<kMish>, kMap},

    {"Lgamma", SameShape, nullptr, kMap},
    {"Digamma", SameShape, nullptr, kMap},
    {"Erfinv", SameShape, nullptr, kMap},
});

}  // namespace

OpFamily UnaryOps() { return kOps; }

}  // namespace graphrw::ops
