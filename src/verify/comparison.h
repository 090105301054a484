// Do two modules compute the same?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "eval/evaluator.h"
#include "ir/module.h"

namespace graphrw {

inline constexpr double kLeastMagnitude = 1e-30;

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
  Setup expected_setup = {};
  Setup actual_setup = {};
};

// Runs both on the same inputs, with two sizes for each unknown dimension where `expected` accepts
// two. That `actual` raises an error where `expected` does not is a difference. It fails where
// `expected` accepts none of the inputs, where there was no element to compare, and where a node
// that cannot be run is not alike in both.
absl::StatusOr<Comparison> CompareModules(const Module& expected, const Module& actual,
                                          const CompareOptions& options = {});

}  // namespace graphrw
