// Keeps the invariant of analysis/effects.h: whatever takes over from other nodes waits for all
// that they did.
#pragma once

#include "engine/rewriter.h"
#include "support/small_set.h"

namespace graphrw {

// A set of guards, which a rule gathers from the old nodes and imposes on the new ones.
class Waits {
 public:
  explicit Waits(Rewriter& rewriter) : rewriter_(rewriter) {}

  // Each of these adds nothing for what is not guarded, and the first two return what they added.
  Guard AddRead(Value& value);
  Guard AddEdge(Node& control);
  void AddEdgesOf(const Node& node);
  void Add(const Guard& guard) { guards_.Insert(guard); }

  absl::Span<const Guard> guards() const { return guards_.items(); }
  bool empty() const { return guards().empty(); }

  // These two are called once the set is complete.
  // Gives `node` a control edge for each guard.
  void ImposeOn(Node* node);
  // One node that waits for all the guards, for many others to wait for. Null where there are none.
  Node* Gate();

 private:
  const Nodes& Sources();

  Rewriter& rewriter_;
  SmallSet<Guard> guards_;
  Nodes sources_;
  Node* gate_ = nullptr;
};

// The guard that reading `value` waits for, or its producer where that guard has been erased.
Guard LiveGuardOf(Value& value, const Guards& guards);

// The node from which a control edge waits for `guard`. For a branch it may have to be built.
Node* EdgeSourceOf(const Guard& guard, Rewriter& rewriter);

// The same for `value` itself, which also places the waiting node in the value's branch and loop.
inline Node* EdgeSourceOf(Value& value, Rewriter& rewriter) {
  return EdgeSourceOf({value.producer(), IsSwitch(*value.producer()) ? &value : nullptr}, rewriter);
}

}  // namespace graphrw
