#include "ir/dtype.h"

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace graphrw {
namespace {

enum class Family { kOther, kFloating, kSigned, kUnsigned };

struct Traits {
  absl::string_view name;
  size_t size = 0;
  Family family = Family::kOther;
};

// Indexed by DType.
constexpr std::array<Traits, 24> kTraits = {{
    {"unknown"},
    {"f32", 4, Family::kFloating},
    {"f64", 8, Family::kFloating},
    {"i32", 4, Family::kSigned},
    {"u8", 1, Family::kUnsigned},
    {"i16", 2, Family::kSigned},
    {"i8", 1, Family::kSigned},
    {"string"},
    {"c64", 8},
    {"i64", 8, Family::kSigned},
    {"bool", 1},
    {"qi8", 1},
    {"qu8", 1},
    {"qi32", 4},
    {"bf16", 2, Family::kFloating},
    {"qi16", 2},
    {"qu16", 2},
    {"u16", 2, Family::kUnsigned},
    {"c128", 16},
    {"f16", 2, Family::kFloating},
    {"resource"},
    {"variant"},
    {"u32", 4, Family::kUnsigned},
    {"u64", 8, Family::kUnsigned},
}};

Traits TraitsOf(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kTraits.size() ? kTraits[index] : Traits{};
}

}  // namespace

std::string DTypeName(DType dtype) {
  const absl::string_view name = TraitsOf(Dereferenced(dtype)).name;
  if (name.empty()) return absl::StrCat("dtype", static_cast<int32_t>(dtype));
  return absl::StrCat(name, IsReference(dtype) ? "_ref" : "");
}

std::optional<DType> ParseDType(absl::string_view name) {
  int32_t number = 0;
  if (absl::ConsumePrefix(&name, "dtype")) {
    return absl::SimpleAtoi(name, &number) ? std::optional(DType{number}) : std::nullopt;
  }
  const bool reference = absl::ConsumeSuffix(&name, "_ref");
  for (const Traits& traits : kTraits) {
    if (traits.name == name) return reference ? ReferenceTo(DType{number}) : DType{number};
    ++number;
  }
  return std::nullopt;
}

size_t ElementSize(DType dtype) { return TraitsOf(dtype).size; }
bool IsFloating(DType dtype) { return TraitsOf(dtype).family == Family::kFloating; }
bool IsSignedInteger(DType dtype) { return TraitsOf(dtype).family == Family::kSigned; }
bool IsUnsignedInteger(DType dtype) { return TraitsOf(dtype).family == Family::kUnsigned; }

}  // namespace graphrw
