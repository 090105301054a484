#include "model/random_tensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/compute.h"
#include "support/status.h"
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace graphrw {
namespace {

// Each repeat of a last element, which takes no room in a file, becomes an element that does.
constexpr int64_t kLongestRepeat = 1 << 26;

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  ASSIGN_OR_RETURN(const Tensors result,
                   Compute(Op::Named("Cast"), {{"DstT", dtype}}, {tensor}, {.may_defer = true}));
  return result[0];
}

Tensor Reinterpret(const Tensor& tensor, DType dtype, Ints shape) {
  const size_t bytes = tensor.size() * ElementSize(tensor.dtype());
  return Tensor::Copy(dtype, std::move(shape), {static_cast<const char*>(tensor.data()), bytes});
}

// What random floats take over from the real ones, so that the model still computes sane numbers,
// variances stay positive, and rules that test for zeros or finiteness see the same.
struct FloatProfile {
  explicit FloatProfile(const Tensor& floats) {
    double sum_of_squares = 0;
    int64_t index = 0;
    floats.ForEachPiece(floats.stored_size(), [&](absl::string_view bytes) {
      for (size_t at = 0; at < bytes.size(); at += sizeof(float), ++index) {
        float value = 0;
        std::memcpy(&value, bytes.data() + at, sizeof(value));
        if (value == 0 || !std::isfinite(value)) {
          KeepIfFirst(index, value);
          continue;
        }
        has_negative |= value < 0;
        has_positive |= value > 0;
        sum_of_squares += double{value} * value;
      }
      return true;
    });
    const double size = std::sqrt(sum_of_squares / static_cast<double>(index));
    scale = size > 0 ? std::exp2(std::clamp(std::round(std::log2(size)), -100.0, 126.0)) : 1;
  }

  void KeepIfFirst(int64_t index, float value) {
    auto is_alike = [&](auto& other) {
      return std::fpclassify(other.second) == std::fpclassify(value);
    };
    if (absl::c_none_of(kept, is_alike)) kept.emplace_back(index, value);
  }

  float scale = 1;
  bool has_negative = false;
  bool has_positive = false;
  std::vector<std::pair<int64_t, float>> kept;
};

absl::StatusOr<Tensor> RandomFloats(const Tensor& original, uint64_t stream) {
  ASSIGN_OR_RETURN(const Tensor floats, Cast(original, DType::kF32));
  const FloatProfile profile(floats);
  // Both ranges have a root mean square of about 1.
  const bool has_both_signs = profile.has_negative && profile.has_positive;
  const float scale = profile.has_negative ? -profile.scale : profile.scale;
  const float low = has_both_signs ? -1.75F : 0.5F;
  const float width = has_both_signs ? 3.5F : 1;
  auto produce = [=, kept = profile.kept](int64_t first, int64_t count, void* out) {
    auto* values = static_cast<float*>(out);
    for (int64_t i = 0; i < count; ++i) {
      // An odd multiple of 2^-22, so that no value is zero.
      const auto unit = static_cast<float>(RandomBits(stream, first + i) >> 42 | 1) * 0x1p-22F;
      values[i] = scale * (low + width * unit);
    }
    for (const auto& [index, value] : kept) {
      if (index >= first && index < first + count) values[index - first] = value;
    }
  };
  return Cast(Tensor::Deferred(DType::kF32, original.shape(), 1, produce), original.dtype());
}

// Integers stay within their bounds, since they may be indices, and positive ones stay positive,
// since they may be divisors. Quantized ones take any bits.
Tensor RandomIntegers(const Tensor& original, uint64_t stream) {
  int64_t least = std::numeric_limits<int64_t>::min();
  int64_t greatest = std::numeric_limits<int64_t>::max();
  if (IsInteger(original.dtype()) || original.dtype() == DType::kBool) {
    std::swap(least, greatest);
    for (int64_t i = 0; i < original.stored_size(); ++i) {
      const int64_t value = original.IntAt(i);
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    // The exact bounds would give two of the values away.
    least = least >= 0 ? std::min<int64_t>(least, 1)
                       : static_cast<int64_t>(-std::bit_floor(-static_cast<uint64_t>(least)));
    greatest = greatest <= 0 ? std::max<int64_t>(greatest, -1)
                             : static_cast<int64_t>(std::bit_floor<uint64_t>(greatest));
  }
  const uint64_t span = static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least) + 1;
  const size_t size = ElementSize(original.dtype());
  auto produce = [=](int64_t first, int64_t count, void* out) {
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = RandomBits(stream, first + i);
      const uint64_t value = span == 0 ? bits : static_cast<uint64_t>(least) + bits % span;
      std::memcpy(static_cast<char*>(out) + i * size, &value, size);
    }
  };
  return Tensor::Deferred(original.dtype(), original.shape(), 1, produce);
}

}  // namespace

uint64_t RandomBits(uint64_t stream, int64_t index) {
  return XXH3_64bits_withSeed(&index, sizeof(index), stream);
}

absl::StatusOr<Tensor> RandomLike(const Tensor& original, uint64_t stream) {
  const DType dtype = original.dtype();
  if (original.size() > 1 && original.IsSplat()) {
    ASSIGN_OR_RETURN(const Tensor one, RandomLike(original.Reshaped({}), stream));
    return Reinterpret(one, dtype, {}).Reshaped(original.shape());
  }
  if (original.size() - original.stored_size() > kLongestRepeat) {
    return Unsupported("its last element repeats too often for it to be scrambled");
  }
  if (IsFloating(dtype)) return RandomFloats(original, stream);
  if (!IsComplex(dtype)) return RandomIntegers(original, stream);
  const DType part = dtype == DType::kC64 ? DType::kF32 : DType::kF64;
  ASSIGN_OR_RETURN(const Tensor parts,
                   RandomFloats(Reinterpret(original, part, {2 * original.size()}), stream));
  return Reinterpret(parts, dtype, original.shape());
}

}  // namespace graphrw
