// What the values of a model look like on real inputs.
#pragma once

#include <vector>

#include "precision/scheme.h"

namespace graphrw {

struct Range {
  float low = 0;
  float high = 0;
};

struct Statistics {
  // It holds zero. Rare extremes lie outside it, where clipping them costs less than a coarser
  // grid.
  Range range;
  std::vector<double> channel_means;  // Along the last axis. Empty where its length varies.
};

// For each f32 value that `wanted` holds and that the samples reach, with finite elements only.
// With `is_symmetric`, a range either starts at zero or has zero in its middle.
absl::StatusOr<absl::flat_hash_map<const Value*, Statistics>> Calibrate(
    const Module& module, const absl::flat_hash_set<const Value*>& wanted, bool is_symmetric,
    const Meter& meter);

}  // namespace graphrw
