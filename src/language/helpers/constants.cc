// Helpers on types, and on the elements of constants.
#include <cmath>
#include <limits>
#include <string>

#include "language/helpers/families.h"
#include "ops/compute.h"

namespace graphrw {
namespace {

// A rule reads the elements one at a time only of a tensor this small.
constexpr int64_t kMostElementsRead = 1 << 20;

std::optional<DType> TypeOf(const Term& term) {
  if (const Value* value = term.ToValue()) return value->dtype();
  return term.ToTensor() != nullptr ? std::optional(term.ToTensor()->dtype()) : std::nullopt;
}

// The bits of magnitude that a type holds exactly, and for a floating one its largest exponent.
struct Precision {
  int digits = 0;
  int exponent = 0;
};

Precision PrecisionOf(DType dtype) {
  const int bits = 8 * static_cast<int>(ElementSize(dtype));
  switch (dtype) {
    case DType::kBool:
      return {1, 0};
    case DType::kF16:
      return {11, 16};
    case DType::kBF16:
      return {8, 128};
    case DType::kF32:
      return {24, 128};
    case DType::kF64:
      return {53, 1024};
    default:
      return {IsSignedInteger(dtype) ? bits - 1 : bits, 0};
  }
}

bool Holds(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (!IsReal(wide) || !(IsReal(narrow) || narrow == DType::kBool)) return false;
  if (IsUnsignedInteger(wide) && IsSignedInteger(narrow)) return false;
  return PrecisionOf(wide).digits >= PrecisionOf(narrow).digits &&
         PrecisionOf(wide).exponent >= PrecisionOf(narrow).exponent;
}

std::optional<double> Largest(const Tensor& c) {
  return IsFloating(c.dtype()) ? std::optional(MaxMagnitude(c)) : std::nullopt;
}

std::optional<double> Smallest(const Tensor& c) {
  if (!IsFloating(c.dtype()) || c.stored_size() > kMostElementsRead) return std::nullopt;
  double smallest = std::numeric_limits<double>::infinity();
  for (int64_t i = 0; i < c.stored_size(); ++i) {
    if (const double magnitude = std::abs(c.RealAt(i)); magnitude != 0)
      smallest = std::min(smallest, magnitude);
  }
  return smallest;
}

bool HasFiniteProduct(const Tensor& a, const Tensor& b) {
  if (!IsFloating(a.dtype()) || !IsFloating(b.dtype())) return false;
  const double limit = std::ldexp(1.0, PrecisionOf(a.dtype()).exponent - 1);
  const double factor = MaxMagnitude(b);
  // A factor that enlarges nothing spares a pass over the weights.
  return factor <= 1 || (std::isfinite(factor) && factor * MaxMagnitude(a) < limit);
}

bool IsPowerOfTwo(double value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 100;
}

std::optional<Tensor> Scalar(const Tensor& c) {
  return c.is_plain() && c.IsSplat() ? std::optional(c.Reshaped({})) : std::nullopt;
}

}  // namespace

std::vector<Helper> ConstantHelpers() {
  return {
      MakeHelper(
          "op_name(x): the name of the op that gives x",
          +[](const Node& x) { return std::string(x.op().name()); }),
      MakeHelper("dtype(x): the type of its elements", TypeOf),
      MakeHelper(
          "is_floating(x): are its elements floating?",
          +[](const Value& x) { return IsFloating(x.dtype()); }),
      MakeHelper("holds(wide, narrow): does one type hold each value of the other?", Holds),
      MakeHelper(
          "is_const(x): is it a constant?", +[](const Term& x) { return x.ToTensor() != nullptr; }),
      MakeHelper("largest(c): its largest magnitude, or infinity if an element is not finite",
                 Largest),
      MakeHelper("smallest(c): its smallest magnitude other than 0", Smallest),
      MakeHelper("finite_product(a, b): is b finite, and can no element of a overflow when "
                 "multiplied by one of it?",
                 HasFiniteProduct),
      MakeHelper(
          "all_of(c): is each element of a bool constant true?",
          +[](const Tensor& c) { return c.SplatValue() == 1.0; }),
      MakeHelper("is_power_of_two(c): is the splat one, with a reciprocal in range?", IsPowerOfTwo),
      MakeHelper("scalar(c): the one value of a splat, at rank 0", Scalar),
      MakeHelper(
          "simplest(c): the same if c is a splat, else c",
          +[](const Tensor& c) { return Scalar(c).value_or(c); }),
  };
}

}  // namespace graphrw
