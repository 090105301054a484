// Rounds weights to 8 bits, with a scale for each channel.
#pragma once

#include <vector>

#include "ir/tensor.h"

namespace graphrw {

inline constexpr float kHighestLevel = 127;

struct Levels {
  Tensor levels;  // Of type i8, from -127 to 127.
  std::vector<float> scales;
};

// The channel of element `i` is `i / inner % least_scales.size()`. No channel gets a smaller scale
// than `least_scales` gives it. The weights are finite, and are read a piece at a time.
Levels ToLevels(const Tensor& weights, int64_t inner, std::vector<float> least_scales);

}  // namespace graphrw
