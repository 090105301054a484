// Plain edits that several parts of graphrw make. Rules do not call these, but go through a
// Rewriter.
#pragma once

#include "ir/graph.h"

namespace graphrw {

struct Pins {
  static void Set(Node* node, bool is_pinned) { node->is_pinned_ = is_pinned; }
};

inline void SetPinned(Node* node, bool is_pinned) { Pins::Set(node, is_pinned); }

// Gives `heir` the name of `node`, and its place in the model's interface.
inline void PassOnName(const Node& node, Node* heir) {
  Graph::ShareName(heir, node, node.naming());
  SetPinned(heir, node.is_pinned());
}

inline void DropControlInputs(Node* node) {
  while (node->control_count() > 0) Graph::RemoveControl(node, node->control_count() - 1);
}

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

// Erases `old`, whose name, control edges and users go to `node`, port by port.
inline void Substitute(Graph& graph, Node* old, Node* node) {
  PassOnName(*old, node);
  for (Node* control : old->controls()) graph.AddControl(node, control);
  for (Value* output : old->outputs()) Graph::ReplaceAllUses(output, node->output(output->port()));
  MoveControlSuccessors(graph, old, node);
  graph.Erase(old);
}

}  // namespace graphrw
