#include "report/explainer.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"

namespace graphrw {

bool Explainer::IsAbout(absl::string_view rule) const {
  return question_.rule.empty() || rule == question_.rule;
}

bool Explainer::IsAbout(const Node& node) const {
  return question_.node.empty() ||
         (node.name() == question_.node && node.naming() != Naming::kDerived);
}

void Explainer::OnRewrite(const RewriteEvent& event) {
  const std::string& function = functions_.Of(event.graph);
  for (const Node* node : event.matched) {
    if (attempts_at_.empty()) break;
    const auto tried = attempts_at_.find(std::pair(function, NodeLabel(*node)));
    if (tried == attempts_at_.end()) continue;
    for (size_t index : tried->second) {
      Explanation::Miss& miss = attempts_[index].miss;
      if (miss.later_rule != miss.rule) miss.later_rule = std::string(event.rule);
    }
  }

  if (!IsAbout(event.rule)) return;
  if (absl::c_none_of(event.matched, [&](const Node* node) { return IsAbout(*node); })) return;
  Explanation::Firing& firing = firings_.emplace_back();
  firing.rule = std::string(event.rule);
  firing.root = {function, NodeLabel(event.root)};
  for (const Node* node : event.matched.subspan(1)) firing.matched.push_back(NodeLabel(*node));
}

bool Explainer::WantsMiss(absl::string_view rule, const Node& root) {
  // A node may be why a rule fails at its user.
  auto reads_it = [&](const Use& use) { return IsAbout(*use.value()->producer()); };
  return IsAbout(rule) && (IsAbout(root) || absl::c_any_of(root.operand_uses(), reads_it));
}

void Explainer::OnMiss(absl::string_view rule, const Node& root, int progress,
                       const std::string& reason) {
  const bool is_asked_about = !question_.rule.empty() && !question_.node.empty();
  if (progress == 0 && !is_asked_about) return;
  if (!IsAbout(root) && !absl::StrContains(reason, question_.node)) return;

  Place place = {functions_.Of(root), NodeLabel(root)};
  std::vector<size_t>& tried = attempts_at_[std::pair(place.function, place.node)];
  auto earlier = absl::c_find_if(tried, [&](size_t i) { return attempts_[i].miss.rule == rule; });
  if (earlier == tried.end()) {
    earlier = tried.insert(earlier, attempts_.size());
    attempts_.emplace_back();
  }
  attempts_[*earlier] = {{std::string(rule), std::move(place), reason, ""}, progress};
}

Explanation Explainer::Finish() && {
  // A rule that fired in the end did not miss.
  std::erase_if(attempts_, [](const Attempt& at) { return at.miss.later_rule == at.miss.rule; });
  absl::c_stable_sort(attempts_, [](const Attempt& a, const Attempt& b) {
    return std::pair(a.miss.later_rule.empty(), a.progress) >
           std::pair(b.miss.later_rule.empty(), b.progress);
  });
  Explanation explanation;
  explanation.firings = std::move(firings_);
  for (Attempt& attempt : attempts_) explanation.misses.push_back(std::move(attempt.miss));
  return explanation;
}

}  // namespace graphrw
