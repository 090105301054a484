#include "report/history.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"

namespace graphrw {
namespace {

constexpr size_t kMostOriginsTraced = 40;
constexpr size_t kMostStepsTraced = 200;

bool IsConstant(const Node* node) { return node->Is("Const"); }

}  // namespace

void History::OnRewrite(const RewriteEvent& event) {
  const auto [sample, is_first] = samples_.try_emplace(std::string(event.rule));
  if (is_first) {
    sample->second.before = Draw(event.matched, event.root.outputs());
    if (!event.replacement.empty()) sample->second.after = Draw(event.built, event.replacement);
  }
  if (event.built.empty()) return;

  Makers& makers = makers_[functions_.Of(event.graph)];
  Step step;
  step.rule = &sample->first;
  auto consume = [&](const Node& node) {
    if (auto maker = makers.find(node.id()); maker != makers.end()) {
      step.earlier_steps.push_back(maker->second);
    } else {
      step.original_nodes.push_back(NodeLabel(node));
    }
  };
  // A folded constant also comes from the constants that it was computed from.
  const bool folds = absl::c_any_of(event.built, IsConstant);
  for (const Node* node : event.matched) {
    consume(*node);
    for (const Value* operand : node->operands()) {
      if (folds && IsConstant(operand->producer())) consume(*operand->producer());
    }
  }
  for (const Node* node : event.built) makers[node->id()] = steps_.size();
  steps_.push_back(std::move(step));
}

const History::Sample* History::SampleOf(const std::string& rule) const {
  const auto sample = samples_.find(rule);
  return sample != samples_.end() ? &sample->second : nullptr;
}

History::Origin History::Trace(const std::string& function, const Node& node) const {
  Origin origin;
  const auto makers = makers_.find(function);
  if (makers == makers_.end() || !makers->second.contains(node.id())) return origin;

  auto add_once = [&](absl::string_view name, std::vector<absl::string_view>& names) {
    if (!absl::c_linear_search(names, name)) names.push_back(name);
  };
  std::vector<uint32_t> steps = {makers->second.at(node.id())};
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
