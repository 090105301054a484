#include "graphrw/verify.h"

#include "api/model_state.h"
#include "report/labels.h"
#include "verify/comparison.h"
#include "verify/evaluator.h"
#include "verify/inputs.h"
#include "verify/rule_check.h"

namespace graphrw {

absl::StatusOr<std::vector<Tensor>> Run(Model& model, const NamedTensors& inputs) {
  RETURN_IF_ERROR(model.Prune());
  return model.state().Blame(Evaluate(model.module(), inputs, model.outputs()));
}

absl::StatusOr<NamedTensors> RandomInputs(Model& model, const Trial& trial) {
  RETURN_IF_ERROR(model.Prune());
  return model.state().Blame(
      MakeInputs(model.module(), model.outputs(), trial.inputs, {.seed = trial.seed}));
}

absl::StatusOr<Comparison> Compare(Model& expected, Model& actual, const Trial& trial) {
  RETURN_IF_ERROR(expected.Prune());
  ModelOptions& options = actual.state().options;
  options.outputs = expected.outputs();
  // An input that was made constant when `actual` was optimized is gone from it.
  std::erase_if(options.constants, [&](const auto& constant) {
    return !FindNodeAnywhere(actual.module(), constant.first).ok();
  });
  RETURN_IF_ERROR(actual.Prune());
  return expected.state().Blame(CompareModules(expected.module(), actual.module(),
                                               {.outputs = expected.outputs(),
                                                .inputs = trial.inputs,
                                                .seed = trial.seed,
                                                .tolerance = trial.tolerance}));
}

RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed) {
  return CheckRule(rules.set(), rule, seed);
}

}  // namespace graphrw
