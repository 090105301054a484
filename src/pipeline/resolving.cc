#include "pipeline/resolving.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/shape_refinement.h"
#include "ir/edits.h"
#include "pipeline/pipeline.h"
#include "rules/built_in.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr std::array kResolvingRules = {"drop-pass-through", "fold-constants", "inline-call",
                                        "take-known-branch"};

// It runs anything, and keeps no function for a consumer's sake.
constexpr const char* kResolvingTarget =
    "target any\nset runs_public_ops = true\nset keeps_unsupported = true";

}  // namespace

absl::Status InlineCalls(Module& module) {
  if (module.functions().empty()) return absl::OkStatus();
  absl::flat_hash_set<std::string> pinned;
  for (Node* node : module.graph.AllNodes()) {
    if (node->is_pinned()) pinned.emplace(node->name());
    SetPinned(node, true);
  }
  ASSIGN_OR_RETURN(const RuleSet rules, LoadRules());
  const absl::Span<const Rule> all = rules.rules();
  const auto* rule =
      absl::c_find_if(all, [](const Rule& one) { return one.name == "inline-call"; });
  RETURN_IF_ERROR(ApplyRule(module, rules, *rule).status());
  for (Node* node : module.graph.AllNodes()) SetPinned(node, pinned.contains(node->name()));
  for (Graph* graph : module.Graphs()) ForgetShapes(*graph);
  return absl::OkStatus();
}

absl::Status ResolveCalls(Module& module) {
  if (module.functions().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RuleSet all, LoadRules({.target = Source{"<inspect>", kResolvingTarget}}));
  RuleSetOptions options = {.target = Source{"<inspect>", kResolvingTarget}};
  for (const Rule& rule : all.rules()) {
    if (!absl::c_linear_search(kResolvingRules, rule.name)) options.disable.push_back(rule.name);
  }
  ASSIGN_OR_RETURN(const RuleSet resolving, LoadRules(std::move(options)));
  return Optimize(module, resolving).status();
}

}  // namespace graphrw
