#include "ops/numeric.h"

#include <Eigen/Core>
#include <algorithm>
#include <limits>

#include "ops/compute.h"
#include "ops/cpu.h"
#include "ops/movement.h"

namespace graphrw {
namespace ops {
namespace {

template <typename From, typename To>
void Convert(const void* source, int64_t count, void* out) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(out)[i] = static_cast<To>(Load<From>(source, i));  // NOLINT(*-char-misuse)
  }
}

// Calls `visit` with zeros of a type that is not wide, and of its wide type.
template <typename Visitor>
void VisitNarrow(DType dtype, Visitor visit) {
  switch (dtype) {
    // clang-format off
    case DType::kF16: return visit(Eigen::half(0), float{});
    case DType::kBF16: return visit(Eigen::bfloat16(0), float{});
    case DType::kI8: return visit(int8_t{}, int64_t{});
    case DType::kI16: return visit(int16_t{}, int64_t{});
    case DType::kI32: return visit(int32_t{}, int64_t{});
    case DType::kU16: return visit(uint16_t{}, int64_t{});
    case DType::kU32: return visit(uint32_t{}, int64_t{});
    default: return visit(uint8_t{}, int64_t{});
      // clang-format on
  }
}

// Without their signs, floats are in the order of their bits, with infinities and NaNs on top.
template <typename Bits>
double LargestByBits(const Tensor& tensor) {
  Bits largest = 0;
  tensor.ForEachPiece(tensor.stored_size(), [&](absl::string_view piece) {
    Vectorized([&] {
      Bits so_far = largest;
      for (size_t i = 0; i < piece.size() / sizeof(Bits); ++i) {
        so_far =
            std::max<Bits>(so_far, Load<Bits>(piece.data(), i) & std::numeric_limits<Bits>::max());
      }
      largest = so_far;
    });
    return true;
  });
  const absl::string_view bytes(reinterpret_cast<const char*>(&largest), sizeof(Bits));
  return Tensor::Copy(tensor.dtype(), {}, bytes).RealAt(0);
}

}  // namespace

DType WideType(DType dtype) {
  if (dtype == DType::kF32 || dtype == DType::kF64 || dtype == DType::kU64) return dtype;
  if (IsFloating(dtype)) return DType::kF32;
  return IsInteger(dtype) || dtype == DType::kBool ? DType::kI64 : DType::kUnknown;
}

DType StorageType(DType quantized) {
  switch (quantized) {
    // clang-format off
    case DType::kQI8: return DType::kI8;
    case DType::kQU8: return DType::kU8;
    case DType::kQI16: return DType::kI16;
    case DType::kQU16: return DType::kU16;
    case DType::kQI32: return DType::kI32;
    default: return DType::kUnknown;
      // clang-format on
  }
}

void Widen(DType dtype, const void* source, int64_t count, void* out) {
  VisitNarrow(dtype,
              [&]<typename T, typename Wide>(T, Wide) { Convert<T, Wide>(source, count, out); });
}

void Narrow(DType dtype, const void* source, int64_t count, void* out) {
  VisitNarrow(dtype,
              [&]<typename T, typename Wide>(T, Wide) { Convert<Wide, T>(source, count, out); });
}

Tensor Widened(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (WideType(dtype) == dtype) return Aligned(tensor);
  Tensor wide = Tensor::Uninitialized(WideType(dtype), tensor.shape());
  Widen(dtype, BytesOf(InMemory(tensor)), tensor.size(), wide.mutable_data());
  return wide;
}

Tensor WidenedBytes(const Tensor& tensor) {
  return WideType(tensor.dtype()) == tensor.dtype() ? InMemory(tensor) : Widened(tensor);
}

Tensor Narrowed(const Tensor& wide, DType dtype) {
  if (wide.dtype() == dtype) return wide;
  Tensor narrow = Tensor::Uninitialized(dtype, wide.shape());
  Narrow(dtype, BytesOf(InMemory(wide)), wide.size(), narrow.mutable_data());
  return narrow;
}

bool IsWrittenAs(double actual, double number, DType dtype) {
  // A short binary fraction such as 1 or 0.5 has one spelling; 1/6 has many.
  const bool is_exact = number * 1024 == std::floor(number * 1024);
  if (is_exact || !IsFloating(dtype)) return actual == number;
  const double tolerance = dtype == DType::kF64 ? 1e-15 : 1e-6;
  return std::abs(actual - number) <= tolerance * std::abs(number) ||
         actual == Tensor::Splat(dtype, {}, number).RealAt(0);
}

}  // namespace ops

double MaxMagnitude(const Tensor& tensor) {
  if (!IsFloating(tensor.dtype())) return std::numeric_limits<double>::infinity();
  const size_t width = ElementSize(tensor.dtype());
  const double largest = width == 2   ? ops::LargestByBits<int16_t>(tensor)
                         : width == 4 ? ops::LargestByBits<int32_t>(tensor)
                                      : ops::LargestByBits<int64_t>(tensor);
  return std::isnan(largest) ? std::numeric_limits<double>::infinity() : largest;
}

}  // namespace graphrw
