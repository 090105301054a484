#include "pipeline/pipeline.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/call_graph.h"
#include "analysis/shape_refinement.h"
#include "engine/driver.h"
#include "language/declared_op.h"
#include "language/definitions.h"
#include "model/freeze.h"
#include "ops/inference.h"
#include "pipeline/constant_tables.h"
#include "pipeline/finishing.h"
#include "pipeline/functional_control_flow.h"
#include "pipeline/stranded_effects.h"
#include "precision/narrowing.h"
#include "rules/compat/deconvolutions.h"
#include "rules/compat/shields.h"
#include "support/status.h"

namespace graphrw {
namespace {

class Pipeline {
 public:
  Pipeline(Module& module, const RuleSet& rules, const PipelineOptions& options)
      : module_(module),
        rules_(rules),
        options_(options),
        target_(options.target != nullptr ? *options.target : rules.target()),
        session_(module, target_) {
    session_.observer = options.observer;
    session_.most_rewrites = options.max_rewrites;
  }

  absl::StatusOr<Firings> RunAll() {
    for (const auto stage : {
             &Pipeline::Prepare,
             &Pipeline::Simplify,
             &Pipeline::FreezeUnwrittenVariables,
             &Pipeline::RemoveWhatTheTargetLacks,
             &Pipeline::ChoosePrecision,
             &Pipeline::Lower,
             &Pipeline::SimplifyLoweredNodes,
             &Pipeline::TakeDetours,
             &Pipeline::Finish,
         }) {
      RETURN_IF_ERROR((this->*stage)());
    }
    Firings firings;
    for (const auto& [rule, count] : session_.firings) firings[rule->name] = count;
    return firings;
  }

  absl::StatusOr<int64_t> RunOnly(const Rule& rule) {
    RETURN_IF_ERROR(RecognizeDeclaredOps(module_, rules_.definitions()));
    for (Graph* graph : module_.Graphs()) InferShapes(*graph);
    session_.is_lowering = rule.stage == Rule::kLower;
    RETURN_IF_ERROR(RunToFixpoint({&rule}));
    for (Graph* graph : module_.Graphs()) graph->AssignNames();
    return session_.firings[&rule];
  }

 private:
  absl::Status Prepare() {
    RETURN_IF_ERROR(RecognizeDeclaredOps(module_, rules_.definitions()));
    MarkUnawaitedEffects(module_, session_.calls);
    if (target_.Lists(Op::Named("Shield"))) {
      RecognizeShields(module_.graph);
      for (const auto& function : module_.functions()) {
        if (!session_.Preserves(*function)) RecognizeShields(function->body);
      }
    }
    for (Graph* graph : module_.Graphs()) InferShapes(*graph);
    return absl::OkStatus();
  }

  // Applies the rules that make a model simpler on any target.
  absl::Status Simplify() {
    session_.is_lowering = false;
    return RunToFixpoint(RulesToRun());
  }

  // Simplifying may remove the last writer of a variable, as with a branch that only trains.
  absl::Status FreezeUnwrittenVariables() {
    while (!options_.initializer.empty() && !session_.is_halted() &&
           FreezeAgain(module_, options_.initializer)) {
      SurveyFunctions();
      InferShapesAfresh();
      RETURN_IF_ERROR(Simplify());
    }
    return absl::OkStatus();
  }

  // These change whole regions of a graph, or read its assets, which no rule can.
  absl::Status RemoveWhatTheTargetLacks() {
    if (session_.is_halted()) return absl::OkStatus();
    bool has_changed = target_.needs_functional_control_flow && MakeControlFlowFunctional(module_);
    if (target_.needs_constant_tables && !options_.setup.initializers.empty()) {
      RETURN_IF_ERROR(MakeTablesConstant(module_, options_.setup,
                                         rules_.definitions()->OpNamed("OnnxLabelEncoder")));
      has_changed = true;
    }
    if (!has_changed) return absl::OkStatus();
    SurveyFunctions();
    InferShapesAfresh();
    return Simplify();
  }

  absl::Status ChoosePrecision() {
    if (options_.narrowing == nullptr) return absl::OkStatus();
    auto simplify = [this] {
      InferShapesAfresh();
      return Simplify();
    };
    ASSIGN_OR_RETURN(*options_.narrowing, ChangePrecision(module_, options_.precision, target_,
                                                          options_.setup, simplify));
    // It has made nodes without the rewriter, which grants effort only for those that it knows.
    session_.effort_left +=
        Session::kEffortPerNode * static_cast<int64_t>(module_.graph.node_count());
    return absl::OkStatus();
  }

  // Applies the target's own rules, and its workarounds.
  absl::Status Lower() {
    NameComposites(module_, target_);
    session_.is_lowering = true;
    return RunToFixpoint(RulesToRun());
  }

  // Where the two kinds of rule cannot run together, they take turns while that leaves fewer nodes.
  absl::Status SimplifyLoweredNodes() {
    for (size_t fewest = SIZE_MAX;
         !target_.simplifies_lowered && module_.graph.node_count() < fewest;) {
      fewest = module_.graph.node_count();
      RETURN_IF_ERROR(Simplify());
      RETURN_IF_ERROR(Lower());
    }
    return absl::OkStatus();
  }

  // A node that the target refuses may still go by way of others that it refuses too. A batch norm
  // becomes a product and a sum, for example, and those fold into the convolution before it.
  absl::Status TakeDetours() {
    if (target_.keeps_unsupported || session_.is_halted() || CheckRunsOn(module_, target_).ok())
      return absl::OkStatus();
    for (Graph* graph : module_.Graphs()) graph->AssignNames();
    absl::Status refusal = CheckRunsOn(module_, target_);
    session_.takes_detours = true;
    absl::Status status = Simplify();
    session_.takes_detours = false;
    if (status.ok()) status = Lower();
    if (status.ok() && !session_.is_halted()) status = CheckRunsOn(module_, target_);
    // The user is told of the model's own nodes, and not of those on the way.
    return status.ok() ? status : refusal;
  }

  absl::Status Finish() {
    if (has_functions_) AwaitStrandedEffects(module_, session_.calls);
    graphrw::Finish(module_, target_);
    if (session_.is_halted()) return absl::OkStatus();
    RETURN_IF_ERROR(CheckRunsOn(module_, target_));
    return target_.needs_keras_deconvolutions ? SpellOutDeconvolutions(module_.graph)
                                              : absl::OkStatus();
  }

  std::vector<const Rule*> RulesToRun() const {
    auto is_wanted = [&](const Rule& rule) {
      if (rule.stage != Rule::kAlways) return session_.is_lowering == (rule.stage == Rule::kLower);
      const bool is_for_every_op = rule.body == nullptr && rule.roots.empty();
      return !session_.is_lowering || is_for_every_op || target_.simplifies_lowered;
    };
    std::vector<const Rule*> wanted;
    for (const Rule& rule : rules_.rules()) {
      if (rules_.IsEnabled(rule) && is_wanted(rule)) wanted.push_back(&rule);
    }
    return wanted;
  }

  // Runs `rules` over the main graph and the functions that it reaches, until none of them changes.
  // The main graph comes first, so that a function which is inlined is never optimized by itself.
  absl::Status RunToFixpoint(std::vector<const Rule*> rules) {
    Driver driver(session_, std::move(rules),
                  {options_.shuffle_seed, options_.verify_each_rewrite});
    for (int round = 0; !session_.is_halted(); ++round) {
      const bool is_simplified = session_.is_lowering && round == 0;
      const int64_t before = session_.rewrite_count;
      RETURN_IF_ERROR(driver.Run(nullptr, is_simplified));
      const bool had_functions = !module_.functions().empty();
      SurveyFunctions();
      // Constants move inward and unused arguments outward, each all the way in one round.
      std::vector<Function*> functions = session_.calls.callees_first();
      if (round % 2 == 0) absl::c_reverse(functions);
      for (Function* function : functions) {
        if (!session_.Preserves(*function)) RETURN_IF_ERROR(driver.Run(function, is_simplified));
      }
      SurveyFunctions();

      // What one graph does with a function depends on its other callers, which may have gone.
      if (RefineShapesAcrossFunctions(module_) ||
          (had_functions && session_.rewrite_count > before))
        continue;
      // A size that only an erased op implied can hide that two dimensions are equal, which a
      // second run would then find. So the rules also get the shapes that follow from their own
      // result.
      if (!session_.has_stale_shapes) break;
      InferShapesAfresh();
    }
    return absl::OkStatus();
  }

  void SurveyFunctions() {
    RemoveUnusedFunctions(module_);
    session_.calls = CallGraph(module_);
  }

  void InferShapesAfresh() {
    for (Graph* graph : module_.Graphs()) {
      ForgetShapes(*graph);
      InferShapes(*graph);
    }
    session_.has_stale_shapes = false;
  }

  Module& module_;
  const RuleSet& rules_;
  const PipelineOptions& options_;
  const Target& target_;
  const bool has_functions_ = !module_.functions().empty();
  Session session_;
};

}  // namespace

absl::StatusOr<Firings> Optimize(Module& module, const RuleSet& rules,
                                 const PipelineOptions& options) {
  RemoveUnusedFunctions(module);
  return Pipeline(module, rules, options).RunAll();
}

absl::StatusOr<int64_t> ApplyRule(Module& module, const RuleSet& rules, const Rule& rule,
                                  const PipelineOptions& options) {
  return Pipeline(module, rules, options).RunOnly(rule);
}

}  // namespace graphrw
