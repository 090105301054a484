#include "ir/frames.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"

namespace graphrw {

bool HeadsLoop(const Node& node) {
  return IsFlow(node, Flow::kMerge) && node.operand_count() == 2 &&
         IsFlow(*node.operand(0)->producer(), Flow::kEnter) &&
         node.operand(1)->producer()->closes_loop();
}

std::vector<int> LoopDepths(const Graph& graph) {
  std::vector<int> depths(graph.id_bound());
  for (const Node* node : graph.SortedNodes()) {
    int& depth = depths[node->id()];
    node->ForEachPredecessor(
        [&](const Node* from) { depth = std::max(depth, depths[from->id()]); });
    depth += (IsFlow(*node, Flow::kEnter) ? 1 : 0) - (IsFlow(*node, Flow::kExit) ? 1 : 0);
  }
  return depths;
}

std::optional<Frame> FrameOf(const Node& condition) {
  Frame frame;
  absl::flat_hash_set<const Node*> merges;
  for (const Use& use : condition.output()->uses()) {
    Node* step = use.user();
    if (!IsFlow(*step, Flow::kSwitch) || use.index() != 1) return std::nullopt;
    Node* merge = step->operand(0)->producer();
    if (!HeadsLoop(*merge) || !merges.insert(merge).second) return std::nullopt;
    frame.variables.push_back(
        {merge->operand(0)->producer(), merge, step, merge->operand(1)->producer()});
  }
  if (frame.variables.empty()) return std::nullopt;
  absl::c_sort(frame.variables,
               [](const auto& a, const auto& b) { return a.merge->id() < b.merge->id(); });

  const AttrValue& name = frame.variables[0].enter->attr("frame_name");
  absl::flat_hash_set<const Node*> seen;
  std::vector<const Node*> pending;
  auto reach = [&](Node* node) {
    if (!seen.insert(node).second) return;
    if (merges.contains(node)) {
      if (frame.head == nullptr) frame.head = node;
    } else if (!IsFlow(*node, Flow::kEnter) || node->attr("frame_name") != name) {
      pending.push_back(node);
    } else if (EntersInvariant(*node)) {
      frame.invariants.push_back(node);
    }
  };
  auto walk_back_from = [&](const Node* start) {
    for (pending = {start}; !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      node->ForEachPredecessor(reach);
    }
  };
  walk_back_from(&condition);
  Node* const head = frame.head;
  for (const Frame::Variable& variable : frame.variables) walk_back_from(variable.next);
  frame.head = head;
  return frame;
}

}  // namespace graphrw
