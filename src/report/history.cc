#include "report/history.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/calls.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

constexpr size_t kMostOriginsTraced = 40;
constexpr size_t kMostStepsTraced = 200;

bool IsConstant(const Node* node) { return node->Is("Const"); }

}  // namespace

void History::OnRewrite(const RewriteEvent& event) {
  DrawOutcomeOfEdit(event.built);
  const std::string& function = functions_.Of(event.graph);
  uint32_t first_id = event.graph.id_bound();
  for (const Node* node : event.built) first_id = std::min(first_id, node->id());

  const auto [entry, is_first] = samples_.try_emplace(std::string(event.rule));
  if (is_first) {
    Sample& sample = entry->second;
    sample.before = Draw(event.matched, event.root.outputs());
    sample.after = Draw(event.built, event.replacement);
    if (event.replacement.empty()) {
      pending_ = {&sample, function, &event.graph, first_id, event.matched[0], {}};
      for (const Value* output : event.root.outputs()) {
        if (output->uses().empty()) continue;
        pending_->readers.emplace_back(output->uses().begin()->user(),
                                       output->uses().begin()->index());
      }
    }
  }

  std::vector<Era>& eras = eras_[function];
  Step step;
  step.rule = &entry->first;
  auto consume = [&](const Node& node) {
    if (const Era* era = EraOf(function, node)) {
      step.earlier_steps.push_back(era->step);
    } else {
      step.original_nodes.push_back(NodeLabel(node));
    }
  };
  // A folded constant also comes from the constants that it was computed from.
  bool folds = false;
  for (const Node* node : event.built) {
    if (node->naming() != Naming::kDerived) copies_.emplace(function, node->id());
    folds |= node->naming() == Naming::kDerived && IsConstant(node) && event.root.is_pure();
  }
  for (const Node* node : event.matched) {
    consume(*node);
    for (const Use& use : node->operand_uses().subspan(0, folds ? kMostOriginsTraced : 0)) {
      if (IsConstant(use.value()->producer())) consume(*use.value()->producer());
    }
  }
  eras.push_back({first_id, static_cast<uint32_t>(steps_.size())});
  steps_.push_back(std::move(step));
}

const History::Era* History::EraOf(const std::string& function, const Node& node) const {
  const auto eras = eras_.find(function);
  if (eras == eras_.end() || copies_.contains({function, node.id()})) return nullptr;
  const auto next =
      absl::c_partition_point(eras->second, [&](Era era) { return era.first_id <= node.id(); });
  return next == eras->second.begin() ? nullptr : &next[-1];
}

bool History::WantsMiss(absl::string_view rule, const Node& root) {
  auto reads_constant = [](const Use& use) { return use.value()->constant() != nullptr; };
  if (rule == "fold-constants")
    return root.is_pure() && root.operand_count() > 0 &&
           absl::c_all_of(root.operand_uses(), reads_constant);
  if (rule == "unfuse-batch-norm") return HasTrait(root.op(), kBatchNorm);
  if (rule == "scale-into-weights")
    return root.Is("Mul") && IsContraction(root.operand(0)->producer()->op());
  return rule == "inline-call" && FindCallSite(module_, root).has_value();
}

void History::OnMiss(absl::string_view rule, const Node& root, int /*progress*/,
                     const std::string& reason) {
  reasons_[{functions_.Of(root), root.id()}] =
      absl::StrCat("The rule ", rule, " does not apply: ", reason, ".");
}

const std::string* History::WhyKept(const std::string& function, const Node& node) const {
  const auto reason = reasons_.find({function, node.id()});
  return reason != reasons_.end() ? &reason->second : nullptr;
}

void History::DrawOutcomeOfEdit(absl::Span<Node* const> later) {
  const std::optional<PendingEdit> edit = std::exchange(pending_, std::nullopt);
  if (!edit) return;
  const Function* function = module_.FindFunction(edit->function);
  const bool is_gone = edit->graph != (function != nullptr ? &function->body : &module_.graph);
  if (is_gone) return;

  Nodes shown;
  Values results;
  if (!edit->root->is_erased()) {
    shown.push_back(edit->root);
    results = edit->root->outputs();
  }
  for (uint32_t id = edit->first_id; id < edit->graph->id_bound(); ++id) {
    Node* node = edit->graph->node(id);
    if (!later.empty() && node == later[0]) break;
    if (!node->is_erased()) shown.push_back(node);
  }
  for (const auto& [reader, index] : edit->readers) {
    if (index < reader->operand_count()) results.push_back(reader->operand(index));
  }
  edit->sample->after = Draw(shown, results);
}

const History::Sample* History::SampleOf(const std::string& rule) const {
  const auto sample = samples_.find(rule);
  return sample != samples_.end() ? &sample->second : nullptr;
}

History::Origin History::Trace(const std::string& function, const Node& node) const {
  Origin origin;
  const Era* era = EraOf(function, node);
  if (era == nullptr) return origin;

  auto add_once = [&](absl::string_view name, std::vector<absl::string_view>& names) {
    if (!absl::c_linear_search(names, name)) names.push_back(name);
  };
  std::vector<uint32_t> steps = {era->step};
  absl::flat_hash_set<uint32_t> seen;
  for (size_t next = 0; next < steps.size(); ++next) {
    const Step& step = steps_[steps[next]];
    add_once(*step.rule, origin.rules);
    for (const std::string& name : step.original_nodes) {
      origin.is_cut_short = origin.nodes.size() == kMostOriginsTraced;
      if (origin.is_cut_short) return origin;
      add_once(name, origin.nodes);
    }
    for (uint32_t earlier : step.earlier_steps) {
      origin.is_cut_short = steps.size() == kMostStepsTraced;
      if (origin.is_cut_short) return origin;
      if (seen.insert(earlier).second) steps.push_back(earlier);
    }
  }
  return origin;
}

}  // namespace graphrw
