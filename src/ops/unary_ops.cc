// Elementwise ops on one operand: functions, activations and Cast.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

template <const auto& kFunction>
struct UnaryLoops {
  template <typename T>
  static Loop For() {
    auto run = [](const Block& block) {
      FillBlock(block, [x = block.operands[0]](int64_t i) { return kFunction(Load<T>(x, i)); });
    };
    return {run, kDTypeOf<decltype(kFunction(T{}))>};
  }
};

template <const auto& kFunction, TypeSet kTypes>
absl::Status Unary(KernelContext& c) {
  return RunElementwise<UnaryLoops<kFunction>, kTypes>(c);
}

// A function that the C library computes. Rounded from f64, its f32 result all but never depends on
// which of the library's variants the processor runs.
template <typename T, double (*kFunction)(double)>
void RunInDouble(const Block& block) {
  for (int64_t i = 0; i < block.size; ++i) {
    static_cast<T*>(block.out)[i] = static_cast<T>(kFunction(Load<T>(block.operands[0], i)));
  }
}

template <double (*kFunction)(double)>
absl::Status Precise(KernelContext& c) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  const Loop loop = VisitWideFloat(c.dtype(0), []<typename T>(T) {
    return Loop{RunInDouble<T, kFunction>, kDTypeOf<T>};
  });
  return c.Return(MapElements(c, loop, c.dtype(0), c.operands()));
}

constexpr auto kNeg = []<typename T>(T x) { return T(-Wrapping(x)); };
constexpr auto kAbs = []<typename T>(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x > 0 ? x : kNeg(x);
  } else {
    return std::abs(x);
  }
};
constexpr auto kSign = []<typename T>(T x) {
  return x > 0 ? T(1) : x == 0 ? T(0) : IsNan(x) ? x : T(-1);
};
constexpr auto kSquare = [](auto x) { return kMultiply(x, x); };
constexpr auto kReciprocal = [](auto x) { return 1 / x; };
constexpr auto kSqrt = [](auto x) { return std::sqrt(x); };
constexpr auto kRsqrt = [](auto x) { return 1 / std::sqrt(x); };
constexpr auto kFloor = [](auto x) { return std::floor(x); };
constexpr auto kCeil = [](auto x) { return std::ceil(x); };
constexpr auto kRound = [](auto x) { return std::nearbyint(x); };  // Halves go to the even side.
constexpr auto kIsNan = [](auto x) { return std::isnan(x); };
constexpr auto kIsInf = [](auto x) { return std::isinf(x); };
constexpr auto kIsFinite = [](auto x) { return std::isfinite(x); };
constexpr auto kNot = [](auto x) { return x == 0; };
constexpr auto kInvert = [](auto x) { return ~x; };
constexpr auto kRelu = []<typename T>(T x) { return kMaximum(x, T(0)); };
constexpr auto kRelu6 = []<typename T>(T x) { return kMinimum(kRelu(x), T(6)); };
constexpr auto kHardSwish = []<typename T>(T x) { return x * kRelu6(x + 3) * (T(1) / 6); };
constexpr auto kSoftsign = [](auto x) { return x / (1 + std::abs(x)); };

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Swish(double x) { return x * Sigmoid(x); }
double Softplus(double x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }
double Mish(double x) { return x * std::tanh(Softplus(x)); }
double Elu(double x) { return x < 0 ? std::expm1(x) : x; }
double Selu(double x) {
  return x < 0 ? 1.7580993408473768 * std::expm1(x) : 1.0507009873554805 * x;
}
double ExactGelu(double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); }
double ApproximateGelu(double x) {
  return x *
         Sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x));
}

absl::Status Gelu(KernelContext& c) {
  return c.attr("approximate").as_bool() ? Precise<ApproximateGelu>(c) : Precise<ExactGelu>(c);
}

struct LeakyReluLoops {
  template <typename T>
  static Loop For() {
    auto run = [](const Block& block) {
      FillBlock(block, [in = block.operands[0], alpha = T(block.parameter)](int64_t i) {
        const T x = Load<T>(in, i);
        return x * (x > 0 ? 1 : alpha);
      });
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
  for (int64_t i = 0; i < block.size; ++i) {
    static_cast<To*>(block.out)[i] = static_cast<To>(Load<From>(block.operands[0], i));
  }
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
constexpr uint32_t kPassesThrough = kMap | kRearranges;

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Identity", SameShape, Forward, kPassesThrough},
    {"StopGradient", SameShape, Forward, kPassesThrough},
    {"PreventGradient", SameShape, Forward, kPassesThrough},
    // No rule may look through a Shield or move it, so it has none of Identity's traits.
    {"Shield", SameShape, Forward, kLazy},
    {"Snapshot", SameShape, Forward, kLazy},
    {"GuaranteeConst", SameShape, Forward, kLazy},
    {"DeepCopy", SameShape, Forward, kLazy},
    {"CheckNumerics", SameShape, CheckNumerics, kLazy},
    {"CheckNumericsV2", SameShape, CheckNumerics, kLazy},
    {"Cast", SameShape, Cast, kMap, {}, CastContents},

    {"Neg", SameShape, Unary<kNeg, kReals>, kMap, {}, NegContents},
    {"Abs", SameShape, Unary<kAbs, kReals>, kMap},
    {"Sign", SameShape, Unary<kSign, kReals>, kMap},
    {"Square", SameShape, Unary<kSquare, kReals>, kMap},
    {"Reciprocal", SameShape, Unary<kReciprocal, kFloats>, kMap},
    {"Inv", SameShape, Unary<kReciprocal, kFloats>, kMap},
    {"Sqrt", SameShape, Unary<kSqrt, kFloats>, kMap},
    {"Rsqrt", SameShape, Unary<kRsqrt, kFloats>, kMap},
    {"Floor", SameShape, Unary<kFloor, kFloats>, kMap},
    {"Ceil", SameShape, Unary<kCeil, kFloats>, kMap},
    {"Round", SameShape, Unary<kRound, kFloats>, kMap},  // TensorFlow rounds every integer to 0.
    {"Rint", SameShape, Unary<kRound, kFloats>, kMap},
    {"IsNan", SameShape, Unary<kIsNan, kFloats>, kMap},
    {"IsInf", SameShape, Unary<kIsInf, kFloats>, kMap},
    {"IsFinite", SameShape, Unary<kIsFinite, kFloats>, kMap},
    {"LogicalNot", SameShape, Unary<kNot, kBools>, kMap},
    {"Invert", SameShape, Unary<kInvert, kIntegers>, kMap},

    {"Exp", SameShape, Precise<std::exp>, kMap},
    {"Expm1", SameShape, Precise<std::expm1>, kMap},
    {"Log", SameShape, Precise<std::log>, kMap},
    {"Log1p", SameShape, Precise<std::log1p>, kMap},
    {"Sin", SameShape, Precise<std::sin>, kMap},
    {"Cos", SameShape, Precise<std::cos>, kMap},
    {"Tan", SameShape, Precise<std::tan>, kMap},
    {"Asin", SameShape, Precise<std::asin>, kMap},
    {"Acos", SameShape, Precise<std::acos>, kMap},
    {"Atan", SameShape, Precise<std::atan>, kMap},
    {"Sinh", SameShape, Precise<std::sinh>, kMap},
    {"Cosh", SameShape, Precise<std::cosh>, kMap},
    {"Tanh", SameShape, Precise<std::tanh>, kMap},
    {"Asinh", SameShape, Precise<std::asinh>, kMap},
    {"Acosh", SameShape, Precise<std::acosh>, kMap},
    {"Atanh", SameShape, Precise<std::atanh>, kMap},
    {"Erf", SameShape, Precise<std::erf>, kMap},
    {"Erfc", SameShape, Precise<std::erfc>, kMap},

    {"Relu", SameShape, Unary<kRelu, kReals>, kMap},
    {"Relu6", SameShape, Unary<kRelu6, kReals>, kMap},
    {"LeakyRelu", SameShape, LeakyRelu, kMap},
    {"Elu", SameShape, Precise<Elu>, kMap},
    {"Selu", SameShape, Precise<Selu>, kMap},
    {"Sigmoid", SameShape, Precise<Sigmoid>, kMap},
    {"Softplus", SameShape, Precise<Softplus>, kMap},
    {"Softsign", SameShape, Unary<kSoftsign, kFloats>, kMap},
    {"Gelu", SameShape, Gelu, kMap},
    {"Swish", SameShape, Precise<Swish>, kMap},
    {"HardSwish", SameShape, Unary<kHardSwish, kFloats>, kMap},
    {"_MklSwish", SameShape, Precise<Swish>, kMap},
    {"_MklFusedMish", SameShape, Precise<Mish>, kMap},

    {"Lgamma", SameShape, nullptr, kMap},
    {"Digamma", SameShape, nullptr, kMap},
    {"Erfinv", SameShape, nullptr, kMap},
    {"Real", SameShape, nullptr, kMap},
    {"Imag", SameShape, nullptr, kMap},
    {"Conj", SameShape, nullptr, kMap},
    {"Angle", SameShape, nullptr, kMap},
    {"ComplexAbs", SameShape, nullptr, kMap},
});

}  // namespace

OpFamily UnaryOps() { return kOps; }

}  // namespace graphrw::ops
