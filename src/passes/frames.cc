#include "passes/frames.h"

#include <algorithm>

namespace graphrw {

std::vector<int> LoopDepths(const Graph& graph) {
  std::vector<int> depths(graph.id_bound());
  for (const Node* node : graph.SortedNodes()) {
    int& depth = depths[node->id()];
    node->ForEachPredecessor(
        [&](const Node* from) { depth = std::max(depth, depths[from->id()]); });
    depth += (IsFlow(*node, "Enter") ? 1 : 0) - (IsFlow(*node, "Exit") ? 1 : 0);
  }
  return depths;
}

}  // namespace graphrw
