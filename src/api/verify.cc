#include "graphrw/verify.h"

#include "api/model_state.h"
#include "eval/evaluator.h"
#include "eval/inputs.h"
#include "report/labels.h"
#include "verify/comparison.h"
#include "verify/rule_check.h"

namespace graphrw {

absl::StatusOr<std::vector<Tensor>> Run(const Model& model, const NamedTensors& inputs,
                                        const Rules* rules) {
  ASSIGN_OR_RETURN(const Model pruned, PrunedCopy(model, rules));
  return Internals::Of(model).Blame(Evaluate(pruned.module(), inputs, pruned.outputs()));
}

absl::StatusOr<NamedTensors> RandomInputs(const Model& model, const Trial& trial) {
  ASSIGN_OR_RETURN(const Model pruned, PrunedCopy(model, trial.rules));
  return Internals::Of(model).Blame(
      MakeInputs(pruned.module(), pruned.outputs(), trial.inputs, {.seed = trial.seed}));
}

absl::StatusOr<Comparison> Compare(const Model& expected, const Model& actual, const Trial& trial) {
  ASSIGN_OR_RETURN(const Model first, PrunedCopy(expected, trial.rules));
  Model alike = actual.Clone();
  ModelOptions& options = Internals::Of(alike).options;
  options.outputs = first.outputs();
  // An input that was made constant when `actual` was optimized is gone from it.
  std::erase_if(options.constants, [&](const auto& constant) {
    return !FindNodeAnywhere(actual.module(), constant.first).ok();
  });
  ASSIGN_OR_RETURN(const Model second, PrunedCopy(alike, trial.rules));
  return Internals::Of(expected).Blame(CompareModules(first.module(), second.module(),
                                                      {.outputs = first.outputs(),
                                                       .inputs = trial.inputs,
                                                       .seed = trial.seed,
                                                       .tolerance = trial.tolerance}));
}

RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed) {
  return CheckRule(Internals::Of(rules), rule, seed);
}

}  // namespace graphrw
