// Element types.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"

namespace graphrw {

// Numbered as TensorFlow's DataType. Any other number is carried through unchanged.
enum class DType : int32_t {
  kUnknown = 0,
  kF32 = 1,
  kF64 = 2,
  kI32 = 3,
  kU8 = 4,
  kI16 = 5,
  kI8 = 6,
  kString = 7,
  kC64 = 8,
  kI64 = 9,
  kBool = 10,
  kQI8 = 11,
  kQU8 = 12,
  kQI32 = 13,
  kBF16 = 14,
  kQI16 = 15,
  kQU16 = 16,
  kU16 = 17,
  kC128 = 18,
  kF16 = 19,
  kResource = 20,
  kVariant = 21,
  kU32 = 22,
  kU64 = 23,
};

using DTypes = absl::InlinedVector<DType, 4>;

// "f32", "i64", "bool", ...; "dtype37" for a type without a name here.
std::string DTypeName(DType dtype);
std::optional<DType> ParseDType(absl::string_view name);

// Bytes in an element, or 0 where elements are not plain bytes: strings, handles, unknown types.
size_t ElementSize(DType dtype);

bool IsFloating(DType dtype);
bool IsSignedInteger(DType dtype);
bool IsUnsignedInteger(DType dtype);
inline bool IsInteger(DType dtype) { return IsSignedInteger(dtype) || IsUnsignedInteger(dtype); }
inline bool IsComplex(DType dtype) { return dtype == DType::kC64 || dtype == DType::kC128; }
// Floating or integer.
inline bool IsReal(DType dtype) { return IsFloating(dtype) || IsInteger(dtype); }

// TensorFlow 1 numbers a reference to a variable 100 above the type of its elements.
inline constexpr int32_t kReferenceOffset = 100;
inline bool IsReference(DType dtype) { return static_cast<int32_t>(dtype) > kReferenceOffset; }
inline DType Dereferenced(DType dtype) {
  return IsReference(dtype) ? DType{static_cast<int32_t>(dtype) - kReferenceOffset} : dtype;
}
inline DType ReferenceTo(DType dtype) {
  return IsReference(dtype) ? dtype : DType{static_cast<int32_t>(dtype) + kReferenceOffset};
}

template <typename T>
inline constexpr DType kDTypeOf = DType::kUnknown;
// clang-format off
template <> inline constexpr DType kDTypeOf<float> = DType::kF32;
template <> inline constexpr DType kDTypeOf<double> = DType::kF64;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kI8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kI16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kI64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kU16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kU32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kU64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kC64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kC128;
// clang-format on

}  // namespace graphrw
