// Running models, comparing them and testing rules, all without TensorFlow.
#pragma once

#include <cstdint>
#include <functional>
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

// Sees a tensor as it is computed, under the name of its node: "conv", or "split:1".
using ValueObserver = std::function<void(const std::string& name, const Tensor& value)>;

// Computes the outputs() of the model, after its initializers. An error names the node that cannot
// be run. `rules`, if any, declare its custom ops.
absl::StatusOr<std::vector<Tensor>> Run(const Model& model, const NamedTensors& inputs,
                                        const Rules* rules = nullptr,
                                        const ValueObserver& observer = nullptr);

// Reads values for inputs from files, each given as {name, path}. A .npy file holds one array, and
// its name may be empty if the model has one input. An .npz archive names its arrays itself. For an
// input of strings, any other file is one string of its bytes.
absl::StatusOr<NamedTensors> ReadInputs(
    const Model& model, const std::vector<std::pair<std::string, std::string>>& files);

// Returns `trial.inputs` with random values for those that it lacks.
absl::StatusOr<NamedTensors> RandomInputs(const Model& model, const Trial& trial = {});

// Runs the outputs of `expected` in both on the same inputs, with two sizes for each unknown
// dimension. With `trial.rules`, it is also a difference if `actual` has an op that their target
// does not run and `expected` has none such.
absl::StatusOr<Comparison> Compare(const Model& expected, const Model& actual,
                                   const Trial& trial = {});

// Is this the error of Compare, or of Optimize with `verify`, for models that could not be
// compared? It shows neither that they agree nor that they differ.
bool CouldNotCompare(const absl::Status& status);

// Tests `rule`, one of rules.all(), on its examples and on variations of them.
RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed = 0);

}  // namespace graphrw
