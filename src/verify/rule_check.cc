#include "verify/rule_check.h"

#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "engine/observer.h"
#include "eval/inputs.h"
#include "ir/clone.h"
#include "ir/text/parser.h"
#include "ir/text_form.h"
#include "language/matcher.h"
#include "language/rule_parser.h"
#include "ops/movement.h"
#include "ops/purposes.h"
#include "pipeline/pipeline.h"
#include "support/names.h"
#include "support/status.h"
#include "verify/comparison.h"
#include "verify/variations.h"

namespace graphrw {
namespace {

// The outputs of a small example can all be near zero by cancellation.
constexpr double kTypicalMagnitude = 0.5;
constexpr double kTypicalLaunchCost = 1e5;
constexpr int64_t kMaxInputElements = 1 << 16;
// A variation that cannot be run is most often one that TensorFlow refuses too, so only random ops
// may be left out.
absl::StatusOr<Comparison> CompareFully(const Module& before, const Module& after,
                                        const NamedTensors& inputs) {
  const EvaluatorOptions small = {.limits = {.max_bytes = 1 << 24, .max_work = 1 << 28},
                                  .max_calls = 2000};
  ASSIGN_OR_RETURN(
      Comparison comparison,
      CompareModules(before, after,
                     {.inputs = inputs, .least_magnitude = kTypicalMagnitude, .evaluator = small}));
  for (const auto& [node, op] : comparison.cuts) {
    if (!IsRandom(Op::Named(op)))
      return Unsupported("graphrw cannot run node ", Quoted(node), " of op ", Quoted(op));
  }
  return comparison;
}

// One way to choose the inputs.
struct Trial {
  // For unknown dimensions. Those that the example itself declares are used where there is none.
  std::optional<int64_t> size;
  double low = -4;
  double high = 4;
  bool mixes_sizes = false;            // Each unknown dimension may be 1 instead.
  std::optional<double> special = {};  // A few floats have this value.
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
const auto kTrials = std::to_array<Trial>({
    {.size = {}},
    {.size = {}, .low = 0, .high = 2},
    {.size = 4, .low = -8, .high = 8},
    {.size = 1},
    {.size = 0},
    {.size = 2, .mixes_sizes = true},
    {.size = {}, .mixes_sizes = true},
    {.size = {}, .special = 0},
    {.size = {}, .special = std::numeric_limits<double>::quiet_NaN()},
    {.size = {}, .special = kInfinity},
    {.size = {}, .special = -kInfinity},
});

Tensor Sprinkled(const Tensor& tensor, double special, std::mt19937& random) {
  if (!IsFloating(tensor.dtype()) || tensor.size() == 0) return tensor;
  std::vector<int64_t> indices(tensor.size());
  absl::c_iota(indices, 0);
  for (int i = 0; i < 2; ++i) indices[random() % indices.size()] = -1;
  const Tensor fill = Tensor::Splat(tensor.dtype(), {}, special);
  return ops::TakenAlong(tensor.Reshaped({tensor.size()}), 0, indices, &fill)
      .Reshaped(tensor.shape());
}

std::string PrintInputs(const NamedTensors& inputs) {
  std::string text;
  for (const auto& [name, tensor] : inputs) {
    absl::StrAppend(&text, name, " = ",
                    PrintAttrValue(tensor, nullptr, {.abbreviate_weights = true}), "\n");
  }
  return text;
}

class Checker {
 public:
  Checker(const RuleSet& rules, const Rule& rule, uint32_t seed)
      : rules_(rules), rule_(rule), random_(seed) {
    any_target_.runs_public_ops = any_target_.keeps_unsupported = any_target_.runs_in_session =
        true;
    any_target_.launch_cost = kTypicalLaunchCost;
  }

  RuleCheck Run() && {
    // The examples themselves come first, since they make the plainest counterexamples.
    for (size_t i = 0; i < rule_.examples.size() && check_.passed(); ++i) CheckExample(i);
    for (size_t i = 0; i < rule_.examples.size() && check_.passed(); ++i) CheckVariations(i);
    if (check_.passed() && check_.firings == 0)
      check_.problem = "it has no example on which it fires";
    if (check_.passed() && check_.compared == 0) {
      check_.problem = absl::StrCat("no example could be run: ", obstacle_.message());
    }
    return std::move(check_);
  }

 private:
  absl::StatusOr<std::unique_ptr<Module>> Parse(absl::string_view text,
                                                absl::string_view label = "variation") const {
    return ParseModule(text, label,
                       [&](absl::string_view name) { return rules_.definitions()->OpNamed(name); });
  }

  // Do the outputs of `after` fit the patterns that follow `gives`?
  absl::Status CheckResult(const Module& after, absl::string_view gives) const {
    const std::string query =
        absl::StrCat("\"", after.graph.sink()->op().name(), "\"(", gives, "\n)");
    ASSIGN_OR_RETURN(const Clause clause, ParseQuery(query, *rules_.definitions()));
    Miss miss;
    if (Matcher(after, Matcher::kToLook).Match(clause, *after.graph.sink(), &miss, [] {
          return true;
        }))
      return absl::OkStatus();
    return Invalid("it does not give `", gives, "`: ", miss.reason);
  }

  std::string WhyNot(const Module& example) const {
    struct NearestMiss : Observer {
      bool WantsMiss(absl::string_view /*rule*/, const Node& /*root*/) override { return true; }
      void OnMiss(absl::string_view /*rule*/, const Node& root, int progress,
                  const std::string& reason) override {
        if (progress > furthest) why = absl::StrCat("at ", Quoted(root.name()), ", ", reason);
        furthest = std::max(furthest, progress);
      }

      int furthest = -1;
      std::string why = "no node has the op that its pattern starts with";
    } nearest;
    ApplyRule(*CloneModule(example), rules_, rule_, {.observer = &nearest, .target = target_})
        .IgnoreError();
    return nearest.why;
  }

  void CheckExample(size_t index) {
    const Example& example = rule_.examples[index];
    const std::string label = absl::StrCat("example ", index + 1);
    const absl::StatusOr<std::unique_ptr<Module>> module = Parse(example.text, label);
    if (!module.ok()) {
      check_.problem = std::string(module.status().message());
      return;
    }
    NoteShapes(**module);
    target_ = nullptr;
    bool fired = CheckGraph(example.text, **module, &example);
    if (check_.passed() && fired != example.fires) {
      // The target may lack what the rule makes, or force its hand. That is not the rule's fault.
      target_ = &any_target_;
      fired = CheckGraph(example.text, **module, &example);
    }
    targets_.push_back(target_);
    if (!check_.passed() || fired == example.fires) return;
    check_.problem = absl::StrCat(fired ? "it fires on " : "it does not fire on ", label);
    if (!fired) absl::StrAppend(&check_.problem, ": ", WhyNot(**module));
    check_.counterexample = PrintModule(**module);
  }

  void CheckVariations(size_t index) {
    const absl::StatusOr<std::unique_ptr<Module>> example = Parse(rule_.examples[index].text);
    if (!example.ok()) return;
    NoteShapes(**example);
    target_ = targets_[index];
    for (const std::string& text : verify::VariationsOf(**example)) {
      const absl::StatusOr<std::unique_ptr<Module>> module = Parse(text);
      if (module.ok()) CheckGraph(text, **module, nullptr);
      if (!check_.passed()) return;
    }
  }

  void NoteShapes(const Module& example) {
    example_shapes_.clear();
    for (const Node* node : example.graph.AllNodes()) {
      if (node->op().role() == Op::kInput)
        example_shapes_[std::string(node->name())] = node->attr("shape").as_shape();
    }
  }

  // `before` is `text`, parsed, and `example` is null for a variation. Returns whether the rule
  // fires on it.
  bool CheckGraph(const std::string& text, const Module& before, const Example* example) {
    ++check_.graphs;
    absl::StatusOr<std::unique_ptr<Module>> after = Parse(text);
    if (!after.ok()) return false;
    const absl::StatusOr<int64_t> firings =
        ApplyRule(**after, rules_, rule_,
                  {.shuffle_seed = {}, .verify_each_rewrite = true, .target = target_});
    if (!firings.ok()) {
      if (example != nullptr || Runs(before))
        Report(firings.status().message(), before, nullptr, {});
      return false;
    }
    if (*firings == 0) return false;
    ++check_.firings;
    bool was_compared = false;
    for (size_t i = 0; i < kTrials.size() && check_.passed(); ++i)
      was_compared |= Compare(before, **after, kTrials[i]);
    if (was_compared) ++check_.compared;
    if (check_.passed() && example != nullptr && !example->gives.empty()) {
      if (const absl::Status status = CheckResult(**after, example->gives); !status.ok())
        Report(status.message(), before, after->get(), {});
    }
    return true;
  }

  bool Runs(const Module& module) {
    const absl::StatusOr<NamedTensors> inputs = InputsFor(module, kTrials[0]);
    return inputs.ok() && CompareFully(module, module, *inputs).ok();
  }

  // Returns whether both sides ran.
  bool Compare(const Module& before, const Module& after, const Trial& trial) {
    if (rule_.assumes_finite && !std::isfinite(trial.special.value_or(0))) return false;
    const absl::StatusOr<NamedTensors> inputs = InputsFor(before, trial);
    obstacle_.Update(inputs.status());
    if (!inputs.ok()) return false;
    const absl::StatusOr<Comparison> comparison = CompareFully(before, after, *inputs);
    obstacle_.Update(comparison.status());
    if (!comparison.ok()) return false;
    for (const auto& [name, difference] : comparison->outputs) {
      if (difference.problem.empty()) continue;
      Report(absl::StrCat("output ", Quoted(name), " differs: ", difference.problem), before,
             &after, *inputs);
      return true;
    }
    if (!comparison->problems.empty()) Report(comparison->problems[0], before, &after, *inputs);
    return true;
  }

  absl::StatusOr<NamedTensors> InputsFor(const Module& module, const Trial& trial) {
    NamedTensors inputs;
    for (const Node* node : module.graph.AllNodes()) {
      if (node->op().role() != Op::kInput) continue;
      const std::string name(node->name());
      const Shape& usual = example_shapes_[name];
      Shape declared = node->attr("shape").as_shape();
      if (!declared.has_rank()) declared = Shape::OfRank(usual.has_rank() ? usual.rank() : 2);
      Ints extents = declared.extents();
      for (int axis = 0; axis < declared.rank(); ++axis) {
        if (extents[axis] >= 0) continue;
        const int64_t fallback = usual.dim(axis).is_static() ? usual.dim(axis).factor() : 3;
        extents[axis] = trial.mixes_sizes && random_() % 2 == 0 ? 1 : trial.size.value_or(fallback);
      }
      // A large example is run once, and its variations are not.
      const bool is_first_run = check_.compared == 0 && &trial == kTrials.data();
      if (!is_first_run && ElementCount(extents).value_or(INT64_MAX) > kMaxInputElements)
        return absl::ResourceExhaustedError("an input is too large");
      ASSIGN_OR_RETURN(const Tensor tensor, RandomTensor(node->output()->dtype(), extents,
                                                         trial.low, trial.high, random_));
      inputs[name] = trial.special ? Sprinkled(tensor, *trial.special, random_) : tensor;
    }
    return inputs;
  }

  void Report(absl::string_view problem, const Module& before, const Module* after,
              const NamedTensors& inputs) {
    check_.problem = std::string(problem);
    check_.counterexample = absl::StrCat("# Before\n", PrintModule(before));
    if (after != nullptr) absl::StrAppend(&check_.counterexample, "# After\n", PrintModule(*after));
    if (!inputs.empty()) absl::StrAppend(&check_.counterexample, "# Inputs\n", PrintInputs(inputs));
  }

  const RuleSet& rules_;
  const Rule& rule_;
  std::mt19937 random_;
  Target any_target_;
  const Target* target_ = nullptr;      // Null for that of the rules.
  std::vector<const Target*> targets_;  // For each example.
  std::map<std::string, Shape> example_shapes_;
  absl::Status obstacle_;  // The first reason why a comparison could not be made.
  RuleCheck check_;
};

}  // namespace

RuleCheck CheckRule(const RuleSet& rules, const Rule& rule, uint32_t seed) {
  return Checker(rules, rule, seed).Run();
}

}  // namespace graphrw
