// Makes up the outputs of a node that cannot be run.
#pragma once

#include <random>

#include "absl/status/statusor.h"
#include "eval/datum.h"
#include "eval/inputs.h"

namespace graphrw {

// Each has a type and a shape that the op or else its users call for. Handles are opaque, and are
// numbered from `first_id` on.
absl::StatusOr<eval::Data> SeededOutputs(const Node& node, const eval::Data& operands,
                                         int64_t first_id, const InputOptions& options,
                                         ShapeFitter& fitter, std::mt19937& random);

}  // namespace graphrw
