#include "model/idle_counters.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/handle_classes.h"
#include "ir/edits.h"

namespace graphrw {
namespace {

bool IsWrite(const Node& node) {
  return node.Is("AssignVariableOp") || node.Is("AssignAddVariableOp");
}

// The handle and all that is computed from it; or nothing, where any of that is seen elsewhere.
std::vector<Node*> IdleNodesOf(Node* handle) {
  std::vector<Node*> nodes = {handle};
  absl::flat_hash_set<const Node*> seen = {handle};
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    const Node& node = *nodes[next];
    const bool is_access =
        (IsWrite(node) || node.Is("ReadVariableOp")) && node.operand(0) == handle->output();
    if (node.is_pinned() || !(&node == handle || is_access || node.is_pure())) return {};
    for (const Value* output : node.outputs()) {
      for (const Use& use : output->uses()) {
        if (seen.insert(use.user()).second) nodes.push_back(use.user());
      }
    }
  }
  auto is_own = [&](const Value* value) {
    return seen.contains(value->producer()) || value->constant() != nullptr;
  };
  const bool is_closed = absl::c_all_of(
      nodes, [&](const Node* node) { return absl::c_all_of(node->operands(), is_own); });
  return is_closed ? nodes : std::vector<Node*>();
}

}  // namespace

bool DropIdleCounters(Module& module) {
  if (absl::c_any_of(module.functions(), [](auto& function) { return HidesState(*function); }))
    return false;
  absl::flat_hash_map<std::string, int> handle_counts;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (IsVariable(*node)) ++handle_counts[StateName(*node)];
    }
  }
  Graph& graph = module.graph;
  bool has_dropped = false;
  for (Node* handle : graph.AllNodes()) {
    if (handle->is_erased() || !handle->Is("VarHandleOp") ||
        !IsInteger(handle->attr("dtype").as_type()) || handle_counts[StateName(*handle)] > 1)
      continue;
    const std::vector<Node*> nodes = IdleNodesOf(handle);
    // Their data edges become control edges, so that what followed them still waits as it did.
    for (Node* node : nodes) {
      for (const Value* operand : node->operands()) graph.AddControl(node, operand->producer());
      graph.SetOperands(node, {});
    }
    for (Node* node : nodes) {
      Node* stand_in = graph.AddBare(Op::Named("NoOp"), {}, {});
      PassOnName(*node, stand_in);
      for (Node* control : node->controls()) graph.AddControl(stand_in, control);
      MoveControlSuccessors(graph, node, stand_in);
      graph.Erase(node);
      has_dropped = true;
    }
  }
  return has_dropped;
}

}  // namespace graphrw
