// Finds the rewrite at fault, where an optimized module differs from its original.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/rule_set.h"
#include "ir/module.h"
#include "verify/comparison.h"

namespace graphrw {

struct FaultyRewrite {
  int64_t number = 0;  // From 1, in the order in which the optimizer makes them.
  std::string rule;
  std::string node;
};

// Each call of `load` gives a fresh copy of the original, with its interface selected. Give
// `options` the `failing_inputs` of the comparison that failed. The modules agree before the
// rewrite that is returned, and differ after it; it fails if they never differ. `initializer` is as
// for the pipeline.
absl::StatusOr<FaultyRewrite> FindFaultyRewrite(
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<Module>>()> load, const RuleSet& rules,
    const CompareOptions& options, const std::string& initializer = "");

}  // namespace graphrw
