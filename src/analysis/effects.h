// What each node waits for besides its data. This is graphrw's one model of effects.
//
// A node is *guarded* if an effect or TensorFlow 1's control flow lies upstream of it. Reading its
// value then does more than read it: an assertion runs, or the reader becomes part of a branch or a
// loop. Its *guard* is the nearest node that stands for all such things upstream.
//
// The invariant: after a rewrite, each node still depends on every effect, branch and loop that it
// depended on before. engine/waits.h keeps it, by a control edge from each guard that would be
// lost.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/call_graph.h"
#include "ir/frames.h"

namespace graphrw {

struct Guard {
  Node* node = nullptr;
  // Where `node` is a Switch, the branch. A control edge cannot choose one, so it has to come from
  // an Identity of this value.
  Value* branch = nullptr;
  // Will only a control edge do? A session that inlines a call or lowers a branch runs the effects
  // inside it for the sake of such an edge, and not for a node that reads its results.
  bool needs_edge = false;

  bool exists() const { return node != nullptr; }
  bool operator==(const Guard&) const = default;
  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const Guard& guard) {
    return Hasher::combine(std::move(hasher), guard.node, guard.branch, guard.needs_edge);
  }
};

// The guards of one graph's nodes.
class Guards {
 public:
  Guards(const Module& module, const CallGraph& calls) : module_(module), calls_(calls) {}

  // Works out what is known of `node` from its predecessors. Returns whether anything changed.
  bool Update(Node& node);

  // A guard may since have been erased. It then still tells which values are guarded alike.
  Guard Of(const Node& node) const { return {EntryOf(node).guard}; }
  Guard Of(Value& value) const {
    return IsSwitch(*value.producer()) ? Guard{value.producer(), &value} : Of(*value.producer());
  }
  // What a control edge from `node` waits for.
  Guard OfEdge(Node& node) const {
    return Of(node).exists() ? Guard{&node, nullptr, calls_.HasInnerEffects(node)} : Guard();
  }
  bool IsInLoop(const Node& node) const { return EntryOf(node).loop_depth > 0; }
  // Is it, or does it follow, an effect that only control edges keep running, such as an assertion?
  bool FollowsCheck(const Node& node) const { return EntryOf(node).follows_check; }

 private:
  struct Entry {
    Node* guard = nullptr;
    int32_t loop_depth = 0;
    bool follows_check = false;

    bool operator==(const Entry&) const = default;
  };

  Entry EntryOf(const Node& node) const {
    return node.id() < entries_.size() ? entries_[node.id()] : Entry();
  }
  bool RunsForControlEdges(const Node& node) const;

  const Module& module_;
  const CallGraph& calls_;
  std::vector<Entry> entries_;  // By id; it stays empty while nothing is guarded.
};

}  // namespace graphrw
