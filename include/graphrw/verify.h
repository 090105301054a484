// Running models, comparing them and testing rules, all without TensorFlow.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphrw/io/npy.h"
#include "graphrw/model.h"
#include "graphrw/rules.h"
#include "graphrw/verify/results.h"

namespace graphrw {

struct Trial {
  // Values for inputs, or for any other tensor of the main graph.
  NamedTensors inputs = {};
  // For the random values of the other inputs.
  uint32_t seed = 0;
  // The largest error that is allowed, as a share of the output's largest magnitude.
  double tolerance = kDefaultTolerance;
};

// Prunes the model, and computes its outputs(). An error names the node that cannot be run.
absl::StatusOr<std::vector<Tensor>> Run(Model& model, const NamedTensors& inputs);

// Prunes the model, and returns `trial.inputs` with random values for those that it lacks.
absl::StatusOr<NamedTensors> RandomInputs(Model& model, const Trial& trial = {});

// Prunes both, and runs the outputs of `expected` in both on the same inputs, with two sizes for
// each unknown dimension. Where nothing could be compared it fails.
absl::StatusOr<Comparison> Compare(Model& expected, Model& actual, const Trial& trial = {});

// Tests `rule`, one of rules.all(), on its examples and on variations of them.
RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed = 0);

}  // namespace graphrw
