// Edits to all of a node's outgoing control edges.
#pragma once

#include "ir/graph.h"

namespace graphrw {

inline void DropControlSuccessors(const Node* node) {
  while (!node->control_successors().empty()) {
    const Use& edge = *node->control_successors().begin();
    Graph::RemoveControl(edge.user(), edge.index());
  }
}

// What waited for `from` waits for `to` instead.
inline void MoveControlSuccessors(Graph& graph, const Node* from, Node* to) {
  while (!from->control_successors().empty()) {
    const Use& edge = *from->control_successors().begin();
    Node* successor = edge.user();
    Graph::RemoveControl(successor, edge.index());
    graph.AddControl(successor, to);
  }
}

}  // namespace graphrw
