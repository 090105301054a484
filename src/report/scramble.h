// Random weights in place of a model's own.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

// kScrambleKeeps states the contract.
absl::StatusOr<Scrambling> ScrambleWeights(Module& module, uint64_t seed);

}  // namespace graphrw
