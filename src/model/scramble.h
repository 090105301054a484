// Random weights in place of a model's own.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

// kScrambleKeeps states the contract. `common_numbers` are those that rules look for.
absl::StatusOr<Scrambling> ScrambleWeights(Module& module, uint64_t seed,
                                           absl::Span<const double> common_numbers);

}  // namespace graphrw
