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
  // The rules that declare the custom ops of the models, if any.
  const Rules* rules = nullptr;
};

// Computes the outputs() of the model. An error names the node that cannot be run. `rules`, if any,
// declare its custom ops.
absl::StatusOr<std::vector<Tensor>> Run(const Model& model, const NamedTensors& inputs,
                                        const Rules* rules = nullptr);

// Returns `trial.inputs` with random values for those that it lacks.
absl::StatusOr<NamedTensors> RandomInputs(const Model& model, const Trial& trial = {});

// Runs the outputs of `expected` in both on the same inputs, with two sizes for
// each unknown dimension. Where nothing could be compared it fails.
absl::StatusOr<Comparison> Compare(const Model& expected, const Model& actual,
                                   const Trial& trial = {});

// Tests `rule`, one of rules.all(), on its examples and on variations of them.
RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed = 0);

}  // namespace graphrw
