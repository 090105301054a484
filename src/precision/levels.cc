#include "precision/levels.h"

#include <algorithm>
#include <cmath>

namespace graphrw {
namespace {

// A channel of zeros still needs a scale that can be divided by.
constexpr float kLeastScale = 1e-20F;

// Calls `visit(index, channel, weight)` for each element in order.
template <typename Visitor>
void ForEachWeight(const Tensor& weights, int64_t inner, int64_t channels, Visitor visit) {
  constexpr int64_t kPiece = 1 << 14;
  std::vector<float> piece(kPiece);
  int64_t channel = 0;
  int64_t within = 0;
  for (int64_t first = 0; first < weights.size(); first += kPiece) {
    const int64_t count = std::min(kPiece, weights.size() - first);
    weights.Read(first, count, piece.data());
    for (int64_t i = 0; i < count; ++i) {
      visit(first + i, channel, piece[i]);
      if (++within < inner) continue;
      within = 0;
      if (++channel == channels) channel = 0;
    }
  }
}

}  // namespace

Levels ToLevels(const Tensor& weights, int64_t inner, std::vector<float> least_scales) {
  Levels result = {Tensor::Uninitialized(DType::kI8, weights.shape()), std::move(least_scales)};
  float* scales = result.scales.data();
  const int64_t channels = std::ssize(result.scales);
  for (float& scale : result.scales) scale = std::max(scale, kLeastScale);
  ForEachWeight(weights, inner, channels, [&](int64_t, int64_t channel, float weight) {
    scales[channel] = std::max(scales[channel], std::abs(weight) / kHighestLevel);
  });
  ForEachWeight(weights, inner, channels,
                [&, levels = result.levels.mutable_values<int8_t>().data()](
                    int64_t i, int64_t channel, float weight) {
                  const float level = weight / scales[channel];
                  levels[i] = static_cast<int8_t>(level + std::copysign(0.5F, level));
                });
  return result;
}

}  // namespace graphrw
