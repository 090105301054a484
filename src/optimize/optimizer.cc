#include "optimize/optimizer.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/inference.h"
#include "optimize/finishing.h"
#include "optimize/shields.h"
#include "passes/control_flow.h"
#include "passes/dataflow_rules.h"
#include "passes/interface.h"
#include "passes/stranded_effects.h"
#include "rewrite/driver.h"
#include "support/status.h"

namespace graphrw {
namespace {

Session StartSession(Module& module, const RuleSet& rules, const OptimizerOptions& options) {
  for (Graph* graph : module.Graphs()) InferShapes(*graph);
  Session session(module, options.target != nullptr ? *options.target : rules.target());
  session.observer = options.observer;
  session.rewrites_left = options.max_rewrites;
  return session;
}

void SurveyFunctions(Session& session) {
  RemoveUnusedFunctions(session.module);
  session.calls = CallGraph(session.module);
}

// Runs `rules` over the main graph and the functions that it reaches, until none of them changes.
// The main graph comes first, so that a function which is inlined is never optimized by itself.
absl::Status RunToFixpoint(Session& session, std::vector<const Rule*> rules,
                           const OptimizerOptions& options) {
  Module& module = session.module;
  Driver driver(session, std::move(rules), {options.shuffle_seed, options.verify_each_rewrite});
  for (int round = 0;; ++round) {
    const bool is_simplified = session.is_lowering && round == 0;
    int64_t before = session.rewrites_left;
    RETURN_IF_ERROR(driver.Run(nullptr, is_simplified));
    // What the main graph does with a function depends on its other callers, which may have gone.
    if (module.functions().empty()) before = session.rewrites_left;
    SurveyFunctions(session);
    // Constants move inward and unused arguments outward, each all the way in one round.
    std::vector<Function*> functions = session.calls.callees_first();
    if (round % 2 == 0) absl::c_reverse(functions);
    for (Function* function : functions) {
      if (!session.Preserves(*function)) RETURN_IF_ERROR(driver.Run(function, is_simplified));
    }
    SurveyFunctions(session);
    const bool shapes_changed = RefineShapesAcrossFunctions(module);
    if (session.rewrites_left <= 0 || (!shapes_changed && session.rewrites_left == before))
      return absl::OkStatus();
  }
}

// A size that only an erased op implied can hide that two dimensions are equal, which optimizing
// the output would then find. So the rules also get the shapes that follow from their own result.
absl::Status Simplify(Session& session, const std::vector<const Rule*>& rules,
                      const OptimizerOptions& options) {
  // The rare gain is not worth another sweep over a huge graph.
  constexpr size_t kMostNodesInferredAgain = 20'000;
  while (true) {
    const int64_t before = session.rewrites_left;
    RETURN_IF_ERROR(RunToFixpoint(session, rules, options));
    if (session.rewrites_left == before || session.rewrites_left <= 0 ||
        session.module.graph.node_count() > kMostNodesInferredAgain) {
      return absl::OkStatus();
    }
    for (Graph* graph : session.module.Graphs()) {
      ForgetShapes(*graph);
      InferShapes(*graph);
    }
  }
}

std::vector<const Rule*> RulesToRun(const RuleSet& rules, bool is_lowering) {
  auto is_wanted = [&](const Rule& rule) {
    if (rule.stage != Rule::kAlways) return is_lowering == (rule.stage == Rule::kLower);
    const bool is_for_every_op = rule.body == nullptr && rule.roots.empty();
    return !is_lowering || is_for_every_op || rules.target().simplifies_lowered;
  };
  std::vector<const Rule*> wanted;
  for (const Rule& rule : rules.rules()) {
    if (rules.IsEnabled(rule) && is_wanted(rule)) wanted.push_back(&rule);
  }
  return wanted;
}

// Where lowered nodes are not simplified in place, they may still merge with their neighbours and
// be lowered anew. That is repeated while it leaves fewer nodes.
absl::Status SimplifyAndLower(Session& session, const RuleSet& rules,
                              const OptimizerOptions& options) {
  for (size_t fewest = SIZE_MAX;;) {
    session.is_lowering = false;
    RETURN_IF_ERROR(Simplify(session, RulesToRun(rules, false), options));
    PrepareToLower(session.module);
    session.is_lowering = true;
    RETURN_IF_ERROR(RunToFixpoint(session, RulesToRun(rules, true), options));
    const size_t left = session.module.graph.node_count();
    if (rules.target().simplifies_lowered || left >= fewest) return absl::OkStatus();
    fewest = left;
  }
}

}  // namespace

absl::StatusOr<RuleSet> LoadRules(RuleSetOptions options) {
  std::vector<Rule> built_in;
  for (auto* family : {ConcatRules, SiblingRules, SortRules, ControlFlowRules})
    absl::c_move(family(), std::back_inserter(built_in));
  return RuleSet::Load(std::move(options), std::move(built_in));
}

absl::StatusOr<Firings> Optimize(Module& module, const RuleSet& rules,
                                 const OptimizerOptions& options) {
  RemoveUnusedFunctions(module);
  Session session = StartSession(module, rules, options);
  const StrandedEffects stranded(module, session.calls);
  RecognizeShields(session);
  RETURN_IF_ERROR(SimplifyAndLower(session, rules, options));
  stranded.Await(module, session.calls);
  ShieldChecks(session);
  ExposeFedPorts(module.graph);
  Finish(module, rules.target());
  SpellOutShields(module);
  if (session.rewrites_left > 0) RETURN_IF_ERROR(CheckRunsOn(module, rules.target()));

  Firings firings;
  for (const auto& [rule, count] : session.firings) firings[rule->name] = count;
  return firings;
}

absl::StatusOr<int64_t> ApplyRule(Module& module, const RuleSet& rules, const Rule& rule,
                                  const OptimizerOptions& options) {
  Session session = StartSession(module, rules, options);
  session.is_lowering = rule.stage == Rule::kLower;
  RETURN_IF_ERROR(RunToFixpoint(session, {&rule}, options));
  for (Graph* graph : module.Graphs()) graph->AssignNames();
  return session.firings[&rule];
}

}  // namespace graphrw
