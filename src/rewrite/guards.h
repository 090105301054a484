// What each node must wait for besides its data.
//
// A node is guarded if an effect or TensorFlow 1's control flow lies upstream of it. Using its
// value then does more than read it: an assertion runs, or the user becomes part of a branch or a
// loop. So a rewrite that stops reading a guarded value keeps a control edge from its guard: the
// nearest node that stands for all such things upstream.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/call_graph.h"
#include "ir/node.h"

namespace graphrw {

struct Guard {
  Node* node = nullptr;
  // Where `node` is a Switch, the branch. A control edge cannot choose one, so it has to come from
  // an Identity of this value.
  Value* branch = nullptr;

  bool exists() const { return node != nullptr; }
  bool operator==(const Guard&) const = default;
  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const Guard& guard) {
    return Hasher::combine(std::move(hasher), guard.node, guard.branch);
  }
};

// Does it send its operand to only one of its outputs?
bool IsSwitch(const Node& node);
bool IsMerge(const Node& node);

class Guards {
 public:
  explicit Guards(const CallGraph& calls) : calls_(calls) {}

  // From those of its predecessors. Returns whether anything changed.
  bool Update(Node& node);

  // A guard may since have been erased. It then still tells which values are guarded alike.
  Guard Of(const Node& node) const { return {EntryOf(node).guard}; }
  Guard Of(Value& value) const {
    return IsSwitch(*value.producer()) ? Guard{value.producer(), &value} : Of(*value.producer());
  }
  bool IsInLoop(const Node& node) const { return EntryOf(node).loop_depth > 0; }

 private:
  struct Entry {
    Node* guard = nullptr;
    int32_t loop_depth = 0;
    bool operator==(const Entry&) const = default;
  };

  Entry EntryOf(const Node& node) const {
    return node.id() < entries_.size() ? entries_[node.id()] : Entry();
  }

  const CallGraph& calls_;
  std::vector<Entry> entries_;  // By id; it stays empty while nothing is guarded.
};

}  // namespace graphrw
