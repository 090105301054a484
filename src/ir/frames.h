// The control flow of TensorFlow 1, whose loops are frames of nodes between Enter and Exit.
#pragma once

#include <optional>
#include <vector>

#include "absl/strings/strip.h"
#include "ir/graph.h"

namespace graphrw {

inline bool IsFlow(const Node& node, Flow flow) { return node.op().flow() == flow; }
// Does it send its operand to only one of its outputs?
inline bool IsSwitch(const Node& node) { return IsFlow(node, Flow::kSwitch); }
inline bool IsMerge(const Node& node) { return IsFlow(node, Flow::kMerge); }
inline bool IsBranch(const Use& use) { return IsSwitch(*use.value()->producer()); }

// Is it an Enter that gives its operand to every iteration?
inline bool EntersInvariant(const Node& node) {
  return node.Is("Enter") && node.is_understood() && node.attr("is_constant").as_bool() &&
         !node.operand(0)->is_reference();
}

// Is it a Merge of an Enter and a NextIteration?
bool HeadsLoop(const Node& node);

// By id, how many loops the outputs of each node lie in.
std::vector<int> LoopDepths(const Graph& graph);

struct Frame {
  struct Variable {
    Node* enter = nullptr;
    Node* merge = nullptr;
    Node* step = nullptr;  // The Switch: port 0 leaves the loop, and port 1 goes on.
    Node* next = nullptr;
  };

  std::vector<Variable> variables;  // Oldest first.
  std::vector<Node*> invariants;    // Its other Enters, of those that EntersInvariant accepts.
  // The Merge of a variable that the condition reads, and so one that stays. It runs once in each
  // iteration, as the invariants do. Null where the condition reads none.
  Node* head = nullptr;
};

// The loop of a LoopCond; nothing where it is not built as TensorFlow builds one.
std::optional<Frame> FrameOf(const Node& condition);

}  // namespace graphrw
