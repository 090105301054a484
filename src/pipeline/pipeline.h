// The stages of an optimization, in their order.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "engine/observer.h"
#include "engine/rule_set.h"
#include "eval/evaluator.h"
#include "graphrw/precision.h"
#include "ir/module.h"
#include "rules/built_in.h"

namespace graphrw {

struct PipelineOptions {
  Observer* observer = nullptr;
  // Stops after this many rewrites, with a graph that is right but may hold internal ops.
  // Bisecting on it finds the rewrite at fault.
  int64_t max_rewrites = std::numeric_limits<int64_t>::max();
  // The name of the node that freezing left to initialize the model's state, if any. It is erased
  // once it has nothing left to do.
  std::string initializer = {};
  // For the stages that run the model.
  Setup setup = {};
  // The precision changes only if there is a place for the result.
  PrecisionOptions precision = {};
  Narrowing* narrowing = nullptr;
  // For tests: visit nodes in a random order, and verify the module after each rewrite.
  std::optional<uint32_t> shuffle_seed = {};
  bool verify_each_rewrite = false;
  // For ApplyRule: another target than that of the rules.
  const Target* target = nullptr;
};

// How often each rule fired.
using Firings = std::map<std::string, int64_t>;

// The module's interface must have been selected (model/interface.h). Every name is exact
// afterwards. It fails, listing the nodes, where the target refuses some that are left.
absl::StatusOr<Firings> Optimize(Module& module, const RuleSet& rules,
                                 const PipelineOptions& options = {});

// Applies one of `rules`, enabled or not, wherever it fits, with no other help than shape
// inference and the removal of what it leaves unused. Returns how often it fired. The result may
// hold internal ops.
absl::StatusOr<int64_t> ApplyRule(Module& module, const RuleSet& rules, const Rule& rule,
                                  const PipelineOptions& options = {});

}  // namespace graphrw
