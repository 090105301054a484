#include "pipeline/finishing.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/notes.h"
#include "model/interface.h"
#include "ops/traits.h"
#include "rules/compat/shields.h"
#include "support/names.h"
#include "support/status.h"
#include "support/units.h"

namespace graphrw {
namespace {

constexpr int kMostOpsListed = 50;

// A default session expands a batch norm `bn` into nodes such as `bn/Const`, and silently takes a
// node that already has such a name for its own.
void KeepOutOfBatchNormScopes(Graph& graph, const std::vector<Node*>& nodes) {
  absl::flat_hash_set<absl::string_view> scopes;
  for (const Node* node : nodes) {
    if (HasTrait(node->op(), kBatchNorm)) scopes.insert(node->name());
  }
  if (scopes.empty()) return;
  for (Node* node : nodes) {
    if (node->naming() != Naming::kDerived || !scopes.contains(node->name())) continue;
    graph.SetName(node, absl::StrCat(node->name(), "_", node->op().name()), Naming::kPreferred);
  }
}

void NameNodes(Graph& graph, const std::vector<Node*>& nodes, const Target& target) {
  DropStaleColocation(nodes);
  if (target.runs_in_session) KeepOutOfBatchNormScopes(graph, nodes);
  graph.AssignNames();
}

void SpellOutDefaults(Node& node) {
  for (const AttrSignature& attr : node.op().attrs()) {
    if (attr.default_value.kind() == AttrValue::kNone || node.attrs().Find(attr.name) != nullptr)
      continue;
    Graph::SetAttrs(&node, node.attrs().With(attr.name, attr.default_value));
  }
}

}  // namespace

void NameComposites(Module& module, const Target& target) {
  auto lacks_name = [](const Node* node) {
    return node->op().is_internal() && node->naming() != Naming::kExact;
  };
  for (Graph* graph : module.Graphs()) {
    const std::vector<Node*> nodes = graph->AllNodes();
    if (absl::c_any_of(nodes, lacks_name)) NameNodes(*graph, nodes, target);
  }
}

void Finish(Module& module, const Target& target) {
  ExposeFedPorts(module.graph);
  for (Graph* graph : module.Graphs()) {
    const std::vector<Node*> nodes = graph->AllNodes();
    NameNodes(*graph, nodes, target);
    for (Node* node : nodes) {
      SpellOutShield(*node);
      if (target.needs_default_attrs) SpellOutDefaults(*node);
    }
  }
}

absl::Status CheckRunsOn(const Module& module, const Target& target) {
  struct Refused {
    std::vector<std::string> names;
    std::string reason;
  };
  std::map<absl::string_view, Refused> by_op;
  int64_t count = 0;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if ((target.keeps_unsupported && !node->op().is_internal()) || target.Supports(module, *node))
        continue;
      ++count;
      Refused& refused = by_op[node->op().name()];
      refused.names.emplace_back(node->name());
      if (refused.reason.empty())
        refused.reason = target.WhyUnsupported(module, *node).value_or("");
    }
  }
  if (count == 0) return absl::OkStatus();
  std::string message = absl::StrCat(Counted(count, "node"), " cannot be lowered to target ",
                                     Quoted(target.name), ":");
  int64_t listed = 0;
  for (const auto& [op, refused] : by_op) {
    if (++listed <= kMostOpsListed)
      absl::StrAppend(&message, "\n  ", QuotedList(refused.names), ", op ", Quoted(op), ": ",
                      refused.reason);
  }
  if (listed > kMostOpsListed)
    absl::StrAppend(&message, "\n  and ", Counted(listed - kMostOpsListed, "more op"));
  return absl::FailedPreconditionError(message +
                                       "\nTo leave such nodes out, name in --inputs what they "
                                       "give, or in --outputs what they read.");
}

}  // namespace graphrw
