// Kernels compute in four wide types only, which keeps their code small.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ir/tensor.h"

namespace graphrw::ops {

// Which of f32, f64, i64 and u64 holds every value of a real or bool `dtype`; else kUnknown.
DType WideType(DType dtype);

// The integer type whose bytes a quantized one has; else kUnknown.
DType StorageType(DType quantized);

// Converts `count` elements of `dtype`, which need not be aligned, to its wide type.
void Widen(DType dtype, const void* source, int64_t count, void* out);
// The reverse: floats are rounded, and integers wrap around.
void Narrow(DType dtype, const void* source, int64_t count, void* out);

// `tensor` in its wide type, aligned and with every element in memory, for Tensor::values.
Tensor Widened(const Tensor& tensor);
// The same, but perhaps not aligned, which spares copying weights out of a mapped file.
Tensor WidenedBytes(const Tensor& tensor);
// A tensor of the wide type of `dtype`, as `dtype`.
Tensor Narrowed(const Tensor& wide, DType dtype);

// Calls `visit` with a zero of the wide type of `dtype`, which is floating; or is real or bool.
template <typename Visitor>
auto VisitWideFloat(DType dtype, Visitor visit) {
  return dtype == DType::kF64 ? visit(double{}) : visit(float{});
}
template <typename Visitor>
auto VisitWide(DType dtype, Visitor visit) {
  if (IsFloating(dtype)) return VisitWideFloat(dtype, visit);
  return dtype == DType::kU64 ? visit(uint64_t{}) : visit(int64_t{});
}

// `value`, in a type whose arithmetic wraps around if it is an integer.
template <typename T>
constexpr auto Wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else {
    return value;
  }
}

template <typename T>
bool IsNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// These two keep a NaN.
inline constexpr auto kMaximum = []<typename T>(T a, T b) { return a < b || IsNan(b) ? b : a; };
inline constexpr auto kMinimum = []<typename T>(T a, T b) { return b < a || IsNan(b) ? b : a; };
inline constexpr auto kAdd = []<typename T>(T a, T b) { return T(Wrapping(a) + Wrapping(b)); };
inline constexpr auto kMultiply = []<typename T>(T a, T b) { return T(Wrapping(a) * Wrapping(b)); };

// Is `actual`, an element of `dtype`, how a model would write `number`?
bool IsWrittenAs(double actual, double number, DType dtype);

}  // namespace graphrw::ops
