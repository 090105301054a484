// Do two modules compute the same?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "verify/evaluator.h"

namespace graphrw {

inline constexpr double kDefaultTolerance = 1e-4;
inline constexpr double kLeastMagnitude = 1e-30;

struct Difference {
  // The largest error, as a share of the largest magnitude that was expected. Infinity where the
  // types, the shapes, a NaN or an infinity, or any element that is not a float differ.
  double error = 0;
  // Empty where they agree; else like "element [0,3] is 0.52, not 0.5".
  std::string problem = {};
};

// 16-bit floats are allowed an error of at least 1%. A smaller magnitude counts as
// `least_magnitude`.
Difference CompareTensors(const Tensor& expected, const Tensor& actual,
                          double tolerance = kDefaultTolerance,
                          double least_magnitude = kLeastMagnitude);

struct CompareOptions {
  // By default, OutputNames of the first module.
  std::vector<std::string> outputs = {};
  // The other inputs are seeded.
  NamedTensors inputs = {};
  uint32_t seed = 0;
  double tolerance = kDefaultTolerance;
  double least_magnitude = kLeastMagnitude;
  EvaluatorOptions evaluator = {};
};

struct Comparison {
  struct Output {
    std::string name;
    Difference difference;  // The worst of all runs.
  };

  bool same() const;

  std::vector<Output> outputs;
  // The inputs of each run that was compared, like "x = f32[1,224,224,3]". There is at least one.
  std::vector<std::string> runs;
  // Those on which an output differs; empty where none does.
  NamedTensors failing_inputs;
};

// Runs both on the same inputs, with two sizes for each unknown dimension where `expected` accepts
// two. That `actual` raises an error where `expected` does not is a difference. It fails where an
// op cannot be run, where `expected` accepts none of the inputs, and where there was no element to
// compare.
absl::StatusOr<Comparison> CompareModules(const Module& expected, const Module& actual,
                                          const CompareOptions& options = {});

}  // namespace graphrw
