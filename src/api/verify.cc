#include "graphrw/verify.h"

#include "absl/strings/cord.h"
#include "analysis/shape_refinement.h"
#include "api/model_state.h"
#include "eval/evaluator.h"
#include "eval/inputs.h"
#include "ir/tensor_name.h"
#include "report/labels.h"
#include "support/names.h"
#include "verify/comparison.h"
#include "verify/rule_check.h"

namespace graphrw {

namespace {

constexpr absl::string_view kNotComparedMark = "graphrw/not-compared";

// A node that the target refuses would keep the model from running, unless the original had it too.
std::vector<std::string> NewlyUnsupported(const Module& expected, const Module& actual,
                                          const Target& target) {
  auto refused = [&](const Module& module) {
    std::map<absl::string_view, std::string> by_op;
    for (const Graph* graph : module.Graphs()) {
      for (const Node* node : graph->AllNodes()) {
        if (by_op.contains(node->op().name())) continue;
        if (const std::optional<std::string> reason = target.WhyUnsupported(module, *node))
          by_op[node->op().name()] =
              absl::StrCat("node ", Quoted(node->name()), " will not run on ", Quoted(target.name),
                           ": ", *reason);
      }
    }
    return by_op;
  };
  const auto before =
      target.keeps_unsupported ? refused(expected) : std::map<absl::string_view, std::string>();
  std::vector<std::string> problems;
  for (const auto& [op, problem] : refused(actual)) {
    if (!before.contains(op)) problems.push_back(problem);
  }
  return problems;
}

}  // namespace

Setup SetupOf(const Model& model) {
  const Internals::ModelState& state = Internals::Of(model);
  Setup setup = {.initializers = state.interface.value_or(Interface()).initializers};
  for (const Asset& asset : state.stored.assets) {
    if (asset.tensor.empty()) continue;
    Setup::Asset& fed = setup.assets.emplace_back(Setup::Asset{asset.tensor, asset.file_name, {}});
    for (const auto& [path, file] : state.stored.side_files) {
      if (file != nullptr && path == "assets/" + asset.file_name) fed.contents = file->bytes();
    }
  }
  return setup;
}

absl::StatusOr<Comparison> ComparePruned(const Model& expected, const Model& actual,
                                         const Trial& trial) {
  absl::StatusOr<Comparison> comparison = CompareModules(expected.module(), actual.module(),
                                                         {.outputs = expected.outputs(),
                                                          .inputs = trial.inputs,
                                                          .seed = trial.seed,
                                                          .tolerance = trial.tolerance,
                                                          .expected_setup = SetupOf(expected),
                                                          .actual_setup = SetupOf(actual)});
  if (absl::IsCancelled(comparison.status())) return comparison;
  if (!comparison.ok()) {
    // A wrong name among the inputs is the caller's mistake.
    const bool is_mistake = absl::IsNotFound(comparison.status());
    absl::Status status =
        Internals::Of(expected).Blame(At("the models could not be compared", comparison.status()));
    if (!is_mistake) status.SetPayload(kNotComparedMark, {});
    return status;
  }
  if (trial.rules != nullptr) {
    absl::c_move(
        NewlyUnsupported(expected.module(), actual.module(), Internals::Of(*trial.rules).target()),
        std::back_inserter(comparison->problems));
  }
  return comparison;
}

bool CouldNotCompare(const absl::Status& status) {
  return status.GetPayload(kNotComparedMark).has_value();
}

absl::StatusOr<std::vector<Tensor>> Run(const Model& model, const NamedTensors& inputs,
                                        const Rules* rules, const ValueObserver& observer) {
  ASSIGN_OR_RETURN(const Model pruned, PrunedCopy(model, rules));
  EvaluatorOptions options;
  if (observer != nullptr)
    options.observer = [&](const Value& value, const Tensor& tensor) {
      observer(NameOf(value), tensor);
    };
  return Internals::Of(model).Blame(
      Evaluator(pruned.module(), options, SetupOf(pruned)).Run(inputs, pruned.outputs()));
}

absl::StatusOr<NamedTensors> RandomInputs(const Model& model, const Trial& trial) {
  ASSIGN_OR_RETURN(const Model pruned, PrunedCopy(model, trial.rules));
  const Setup setup = SetupOf(pruned);
  return Internals::Of(model).Blame(MakeInputs(pruned.module(), pruned.outputs(), trial.inputs,
                                               {.seed = trial.seed, .assets = setup.assets}));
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
  ASSIGN_OR_RETURN(Model second, PrunedCopy(alike, trial.rules));
  // The target's conditions may ask about shapes.
  if (trial.rules != nullptr) InferAllShapes(ModuleOf(second));
  return ComparePruned(first, second, trial);
}

RuleCheck CheckRule(const Rules& rules, const Rule& rule, uint32_t seed) {
  return CheckRule(Internals::Of(rules), rule, seed);
}

}  // namespace graphrw
