#include "graphrw/optimize.h"

#include <optional>
#include <utility>

#include "api/model_state.h"
#include "io/file.h"
#include "io/files.h"
#include "ir/clone.h"
#include "optimize/optimizer.h"
#include "report/census.h"
#include "report/explainer.h"
#include "report/history.h"
#include "report/page.h"
#include "rewrite/rule_set.h"
#include "support/names.h"
#include "verify/bisection.h"

namespace graphrw {
namespace {

absl::StatusOr<Firings> RunOptimizer(Model& model, const Rules& rules, Observer* observer) {
  RETURN_IF_ERROR(model.Prune());
  OptimizerOptions options;
  options.observer = observer;

  model.state().write_options.expand_tensors = rules.set().target().needs_dense_constants;
  Firings firings;
  do {
    ASSIGN_OR_RETURN(const Firings round,
                     model.state().Blame(Optimize(model.module(), rules.set(), options)));
    for (const auto& [rule, count] : round) firings[rule] += count;
  } while (model.state().stored.FreezeUnwrittenVariables());
  return firings;
}

absl::StatusOr<Comparison> VerifyResult(const Module& original, const Model& model,
                                        const RuleSet& rules, const Trial& trial) {
  CompareOptions options = {.outputs = model.outputs(),
                            .inputs = trial.inputs,
                            .seed = trial.seed,
                            .tolerance = trial.tolerance};
  absl::StatusOr<Comparison> comparison = CompareModules(original, model.module(), options);
  if (!comparison.ok()) return At("cannot verify the result", comparison.status());
  if (comparison->same()) return comparison;

  std::string message = "the result differs from the original";
  for (const auto& [name, difference] : comparison->outputs) {
    if (difference.problem.empty()) continue;
    absl::StrAppend(&message, "\n  output ", Quoted(name), ": ", difference.problem);
  }
  options.inputs = comparison->failing_inputs;
  const absl::StatusOr<FaultyRewrite> fault =
      FindFaultyRewrite([&] { return CloneModule(original); }, rules, options);
  if (!fault.ok()) return Invalid(message, "\n  ", fault.status().message());
  return Invalid(message, "\n  the first rewrite to change it is number ", fault->number, ": rule ",
                 Quoted(fault->rule), " at node ", Quoted(fault->node));
}

absl::Status CheckIsEnabled(const Rules& rules, absl::string_view name) {
  ASSIGN_OR_RETURN(const Rule* rule, rules.Find(name));
  if (rules.IsEnabled(*rule)) return absl::OkStatus();
  return Invalid("rule ", Quoted(name), " is not enabled, so it is never tried");
}

}  // namespace

absl::StatusOr<Report> Optimize(Model& model, const Rules& rules, const OptimizeOptions& options) {
  Report report;
  report.target = std::string(rules.target_name());
  report.before = TakeCensus(model.module());

  RETURN_IF_ERROR(model.Prune());
  const std::unique_ptr<Module> original = options.verify ? CloneModule(model.module()) : nullptr;
  std::optional<History> history;
  if (options.renders_html || !options.html_path.empty()) history.emplace(model.module());
  ASSIGN_OR_RETURN(const Firings firings,
                   RunOptimizer(model, rules, history ? &*history : nullptr));

  if (options.verify) {
    ASSIGN_OR_RETURN(report.verification, model.state().Blame(VerifyResult(
                                              *original, model, rules.set(), *options.verify)));
  }

  report.inputs = model.inputs();
  report.outputs = model.outputs();
  report.after = TakeCensus(model.module());
  for (const auto& [rule, count] : firings) report.firings.push_back({rule, count});
  Rank(report.firings);
  if (history) {
    history->Finish();
    const std::string title = model.state().Title();
    report.html = RenderPage(title, report, *history, model.module(), rules.set());
  }
  if (!options.html_path.empty()) {
    RETURN_IF_ERROR(CheckSpares(options.html_path, model.files()));
    RETURN_IF_ERROR(WriteFile(options.html_path, report.html));
  }
  return report;
}

absl::StatusOr<Explanation> Explain(Model& model, const Rules& rules, const Question& question) {
  Question exact = question;
  if (!question.rule.empty()) RETURN_IF_ERROR(CheckIsEnabled(rules, question.rule));
  if (!question.node.empty()) {
    ASSIGN_OR_RETURN(const Node* node,
                     model.state().Blame(FindNodeAnywhere(model.module(), question.node)));
    exact.node = std::string(node->name());
    RETURN_IF_ERROR(model.Prune());
    if (!FindNodeAnywhere(model.module(), exact.node).ok()) {
      return model.state().Blame(
          Invalid("the outputs do not need ", Quoted(exact.node), ", so no rule is tried on it"));
    }
  }
  Explainer explainer(model.module(), std::move(exact));
  RETURN_IF_ERROR(RunOptimizer(model, rules, &explainer).status());
  return std::move(explainer).Finish();
}

}  // namespace graphrw
