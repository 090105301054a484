#include "pipeline/stranded_effects.h"

#include <vector>

#include "absl/algorithm/container.h"

namespace graphrw {
namespace {

// An attribute, so that it goes with each copy of the node.
constexpr absl::string_view kMark = "_graphrw_unawaited";

std::vector<Node*> UnawaitedEffects(const Graph& body, const CallGraph& calls) {
  std::vector<Node*> nodes = body.SortedNodes();
  // A control output in a branch that is not taken would make the whole call dead.
  if (absl::c_any_of(nodes, [](const Node* node) { return node->op().role() == Op::kControlFlow; }))
    return {};
  std::vector<bool> is_awaited(body.id_bound());
  auto await = [&](const Node* node) { is_awaited[node->id()] = true; };
  body.sink()->ForEachPredecessor(await);
  absl::c_reverse(nodes);
  for (const Node* node : nodes) {
    if (is_awaited[node->id()]) node->ForEachPredecessor(await);
  }
  std::erase_if(nodes, [&](const Node* node) {
    return is_awaited[node->id()] || node->op().role() == Op::kInput || !calls.HasEffects(*node);
  });
  return nodes;
}

}  // namespace

void MarkUnawaitedEffects(Module& module, const CallGraph& calls) {
  for (const auto& function : module.functions()) {
    for (Node* node : UnawaitedEffects(function->body, calls))
      Graph::SetAttrs(node, node->attrs().With(kMark, true));
  }
}

void AwaitStrandedEffects(Module& module, const CallGraph& calls) {
  for (const auto& function : module.functions()) {
    for (Node* node : UnawaitedEffects(function->body, calls)) {
      if (node->attrs().Find(kMark) == nullptr)
        function->body.AddControl(function->body.sink(), node);
    }
  }
  for (const Graph* graph : module.Graphs()) {
    for (Node* node : graph->AllNodes()) {
      if (!node->is_pure() && node->attrs().Find(kMark) != nullptr)
        Graph::SetAttrs(node, node->attrs().Without(kMark));
    }
  }
}

}  // namespace graphrw
