// Runs a module without TensorFlow, on the constant folder's kernels.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/module.h"
#include "ops/compute.h"
#include "verify/results.h"

namespace graphrw {

struct EvaluatorOptions {
  ComputeOptions limits = {};
  // The most calls of functions in one run, so that a loop without end is an error.
  int64_t max_calls = 2'000'000;
  // Does RandomUniform give numbers that follow from its shape alone, and so are the same in two
  // models?
  bool repeats_random_numbers = false;
};

// The names of the values that the main graph's sink uses (see model/interface.h).
std::vector<std::string> OutputNames(const Module& module);

// The values of `outputs`, in order. Only what they and the sink's control inputs need is run, and
// any value of the main graph may be fed. A node without outputs gives an empty f32 vector. Every
// name must be exact.
//
// An error names the node. It is kInvalidArgument where TensorFlow would raise one too, kNotFound
// for a wrong name or an input that is not fed, kUnimplemented for an op that cannot be run here,
// and kResourceExhausted past a limit.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Module& module, const NamedTensors& inputs,
                                             absl::Span<const std::string> outputs,
                                             const EvaluatorOptions& options = {});

// Is this error of Evaluate that of an Assert or a CheckNumerics?
bool IsFailedAssertion(const absl::Status& status);

}  // namespace graphrw
