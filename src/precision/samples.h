// The inputs on which a model is calibrated and its error is measured.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "eval/evaluator.h"

namespace graphrw {

// The inputs of each run: a row of each of `samples`, or as many rows as an input's fixed batch
// holds. Without samples, they are seeded. An error says what is wrong with them.
absl::StatusOr<std::vector<NamedTensors>> RunsOf(const Module& module, const Setup& setup,
                                                 const NamedTensors& samples);

}  // namespace graphrw
