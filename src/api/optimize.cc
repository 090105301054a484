#include "graphrw/optimize.h"

#include <optional>
#include <utility>

#include "api/model_state.h"
#include "engine/rule_set.h"
#include "eval/shape_fitter.h"
#include "formats/files/file.h"
#include "io/files.h"
#include "ir/clone.h"
#include "ir/verifier.h"
#include "model/stripping.h"
#include "pipeline/pipeline.h"
#include "precision/narrowing.h"
#include "report/advice.h"
#include "report/census.h"
#include "report/explainer.h"
#include "report/history.h"
#include "report/page.h"
#include "support/names.h"
#include "support/units.h"
#include "verify/bisection.h"

namespace graphrw {
namespace {

// An input without a rank gets the only one that its uses accept, if there is just one.
void DeclareImpliedRanks(Module& module) {
  constexpr int kHighestRank = 6;
  for (Node* node : module.graph.AllNodes()) {
    if (!node->Is("Placeholder") || node->attr("shape").as_shape().has_rank()) continue;
    ShapeFitter fitter(module);
    Ints ranks;
    for (int rank = 0; rank <= kHighestRank; ++rank) {
      if (fitter.Accepts(*node->output(), Ints(rank, -1))) ranks.push_back(rank);
    }
    if (ranks.size() == 1)
      Graph::SetAttrs(node, node->attrs().With("shape", Shape::OfRank(static_cast<int>(ranks[0]))));
  }
}

// Prunes the model, and makes the changes that the target forces on what it computes or accepts.
absl::Status PrepareFor(const Target& target, Model& model) {
  RETURN_IF_ERROR(model.Prune());
  Internals::ModelState& state = Internals::Of(model);
  if (state.is_onnx) return Invalid("the model has already been lowered to ONNX");
  state.notes.clear();
  if (const int64_t count = target.drops_checks ? StripChecks(ModuleOf(model)) : 0) {
    state.notes.push_back(absl::StrCat("The target ", Quoted(target.name),
                                       " has no assertions or prints, so the output leaves out ",
                                       Counted(count, "such node"), "."));
  }
  if (target.writes_onnx) DeclareImpliedRanks(ModuleOf(model));
  return absl::OkStatus();
}

absl::StatusOr<Firings> RunOptimizer(Model& model, const Rules& rules, PipelineOptions options) {
  Internals::ModelState& state = Internals::Of(model);
  const RuleSet& set = Internals::Of(rules);
  const std::string initializer = state.stored.frozen_initializer();
  options.initializer = initializer;
  options.setup = SetupOf(model);
  ASSIGN_OR_RETURN(Firings firings, state.Blame(Optimize(ModuleOf(model), set, options)));
  state.write_options.expand_tensors = set.target().needs_dense_constants;
  state.is_optimized = true;
  state.is_onnx = set.target().writes_onnx;
  absl::c_move(AdviceOn(ModuleOf(model), state.interface.value_or(Interface()), set.target()),
               std::back_inserter(state.notes));
  auto is_initializer = [&](const Node* node) { return node->name() == initializer; };
  if (!initializer.empty() &&
      absl::c_none_of(ModuleOf(model).graph.sink()->controls(), is_initializer))
    state.stored.initializers.clear();
  return firings;
}

absl::StatusOr<Comparison> VerifyResult(const Model& before, const Model& model, const Rules& rules,
                                        Trial trial) {
  const Internals::ModelState& state = Internals::Of(model);
  RETURN_IF_ERROR(state.Blame(At("the result is malformed", Verify(model.module()))));
  trial.rules = &rules;
  ASSIGN_OR_RETURN(Comparison comparison, ComparePruned(before, model, trial));
  if (comparison.same()) return comparison;

  std::string message = "the result differs from the original";
  for (const auto& [name, difference] : comparison.outputs) {
    if (!difference.problem.empty())
      absl::StrAppend(&message, "\n  output ", Quoted(name), ": ", difference.problem);
  }
  for (const std::string& problem : comparison.problems) absl::StrAppend(&message, "\n  ", problem);
  const CompareOptions options = {.outputs = model.outputs(),
                                  .inputs = comparison.failing_inputs,
                                  .seed = trial.seed,
                                  .tolerance = trial.tolerance,
                                  .expected_setup = SetupOf(before),
                                  .actual_setup = SetupOf(before)};
  const absl::StatusOr<FaultyRewrite> fault =
      FindFaultyRewrite([&] { return CloneModule(before.module()); }, Internals::Of(rules), options,
                        Internals::Of(before).stored.frozen_initializer());
  if (!fault.ok()) return state.Blame(Invalid(message, "\n  ", fault.status().message()));
  return state.Blame(Invalid(message, "\n  the first rewrite to change it is number ",
                             fault->number, ": rule ", Quoted(fault->rule), " at node ",
                             Quoted(fault->node)));
}

absl::Status CheckIsEnabled(const Rules& rules, absl::string_view name) {
  ASSIGN_OR_RETURN(const Rule* rule, rules.Find(name));
  if (rules.IsEnabled(*rule)) return absl::OkStatus();
  return Invalid("rule ", Quoted(name), " is not enabled, so it is never tried");
}

absl::StatusOr<Report> OptimizeInPlace(Model& model, const Rules& rules,
                                       const OptimizeOptions& options) {
  RETURN_IF_ERROR(CheckPrecision(options.precision, Internals::Of(rules).target()));
  Report report;
  report.target = std::string(rules.target_name());
  report.before = TakeCensus(ModuleOf(model));

  RETURN_IF_ERROR(PrepareFor(Internals::Of(rules).target(), model));
  std::optional<Model> original;
  if (options.verify && options.precision.is_asked_for()) {
    Model wide = model.Clone();
    ASSIGN_OR_RETURN(
        const Report checked,
        Optimize(wide, rules, {.verify = options.verify, .restores_on_failure = false}));
    report.verification = checked.verification;
  } else if (options.verify) {
    ASSIGN_OR_RETURN(original, PrunedCopy(model, &rules));
  }
  std::optional<History> history;
  if (options.renders_html || !options.html_path.empty()) history.emplace(ModuleOf(model));
  Narrowing* narrowing = options.precision.is_asked_for() ? &report.narrowing.emplace() : nullptr;
  ASSIGN_OR_RETURN(const Firings firings, RunOptimizer(model, rules,
                                                       {.observer = history ? &*history : nullptr,
                                                        .precision = options.precision,
                                                        .narrowing = narrowing}));

  if (original && options.verify) {
    ASSIGN_OR_RETURN(report.verification, VerifyResult(*original, model, rules, *options.verify));
  }

  report.notes = Internals::Of(model).notes;
  report.inputs = model.inputs();
  report.outputs = model.outputs();
  report.after = TakeCensus(ModuleOf(model));
  for (const auto& [rule, count] : firings) report.firings.push_back({rule, count});
  Rank(report.firings);
  if (history) {
    history->Finish();
    const std::string title = Internals::Of(model).Title();
    report.html = RenderPage(title, report, *history, ModuleOf(model), Internals::Of(rules));
  }
  if (!options.html_path.empty()) {
    RETURN_IF_ERROR(CheckSpares(options.html_path, model.files()));
    RETURN_IF_ERROR(WriteFile(options.html_path, report.html));
  }
  return report;
}

}  // namespace

absl::StatusOr<Report> Optimize(Model& model, const Rules& rules, const OptimizeOptions& options) {
  std::optional<Model> backup;
  if (options.restores_on_failure) backup = model.Clone();
  absl::StatusOr<Report> report = OptimizeInPlace(model, rules, options);
  if (!report.ok() && backup) model = *std::move(backup);
  return report;
}

absl::StatusOr<Explanation> Explain(const Model& model, const Rules& rules,
                                    const Question& question) {
  Model copy = model.Clone();
  Question exact = question;
  if (!question.rule.empty()) RETURN_IF_ERROR(CheckIsEnabled(rules, question.rule));
  if (!question.node.empty()) {
    ASSIGN_OR_RETURN(const Node* node,
                     Internals::Of(copy).Blame(FindNodeAnywhere(ModuleOf(copy), question.node)));
    exact.node = std::string(node->name());
    RETURN_IF_ERROR(copy.Prune());
    if (!FindNodeAnywhere(ModuleOf(copy), exact.node).ok()) {
      return Internals::Of(copy).Blame(
          Invalid("the outputs do not need ", Quoted(exact.node), ", so no rule is tried on it"));
    }
  }
  RETURN_IF_ERROR(PrepareFor(Internals::Of(rules).target(), copy));
  Explainer explainer(ModuleOf(copy), std::move(exact));
  RETURN_IF_ERROR(RunOptimizer(copy, rules, {.observer = &explainer}).status());
  return std::move(explainer).Finish();
}

}  // namespace graphrw
