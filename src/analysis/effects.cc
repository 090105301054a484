#include "analysis/effects.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ir/calls.h"

namespace graphrw {

// An op that reads a table or an array is needed for its result, and not through a control edge.
bool Guards::RunsForControlEdges(const Node& node) const {
  auto is_handle = [](const Use& use) { return use.value()->dtype() == DType::kResource; };
  return calls_.IsObservable(node) && (node.output_count() == 0 || FindCallSite(module_, node) ||
                                       absl::c_none_of(node.operand_uses(), is_handle));
}

bool Guards::Update(Node& node) {
  Entry entry;
  bool guards_itself = node.op().role() != Op::kInput && calls_.HasEffects(node);
  if (entries_.empty() && !guards_itself) return false;
  entry.follows_check = guards_itself && RunsForControlEdges(node);
  node.ForEachPredecessor([&](const Node* predecessor) {
    if (predecessor->closes_loop()) return;
    const Entry before = EntryOf(*predecessor);
    entry.loop_depth = std::max(entry.loop_depth, before.loop_depth);
    entry.follows_check |= before.follows_check;
    if (before.guard == nullptr) return;
    guards_itself |=
        IsSwitch(*predecessor) || (entry.guard != nullptr && entry.guard != before.guard);
    entry.guard = before.guard;
  });
  for (const Use& edge : node.control_uses())
    guards_itself |= calls_.HasInnerEffects(*edge.value()->producer());
  if (guards_itself) entry.guard = &node;
  entry.loop_depth += IsFlow(node, Flow::kEnter) ? 1 : IsFlow(node, Flow::kExit) ? -1 : 0;

  // What comes before a TensorFlow 1 branch or loop runs for the sake of the whole.
  if (IsSwitch(node) || IsFlow(node, Flow::kEnter)) entry.follows_check = false;
  if (entry == EntryOf(node)) return false;
  if (node.id() >= entries_.size()) entries_.resize(2 * size_t{node.id()} + 1);
  entries_[node.id()] = entry;
  return true;
}

}  // namespace graphrw
