// The nodes that the driver has yet to visit.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "ir/node.h"

namespace graphrw {

// A sweep over the graph in order, which waits whenever a rewrite asks for a node to be seen again.
class Worklist {
 public:
  // `nodes` must outlive the sweep.
  void StartSweep(absl::Span<Node* const> nodes) {
    sweep_ = nodes;
    for (const Node* node : nodes) FlagsOf(*node) |= kWaiting;
  }

  // These do nothing to a node that is waiting, which keeps its place.
  void PushFront(Node* node) {
    if (Enlist(*node)) again_.push_front(node);
  }
  // A node with very many edges waits for the end of the sweep. Were it visited after each change
  // to one of them, the time would be quadratic.
  void PushBack(Node* node) {
    const bool is_wide =
        node->operand_count() + node->control_count() + node->output_count() > kFewEdges;
    if (Enlist(*node)) (is_wide ? wide_ : again_).push_back(node);
  }
  bool IsWaiting(const Node& node) const {
    return node.id() < flags_.size() && (flags_[node.id()] & kWaiting) != 0;
  }

  // Null when none is left.
  Node* Pop() {
    Node* node = nullptr;
    if (!again_.empty()) {
      node = again_.front();
      again_.pop_front();
    } else if (!sweep_.empty()) {
      node = sweep_.front();
      sweep_.remove_prefix(1);
    } else if (!wide_.empty()) {
      node = wide_.front();
      wide_.pop_front();
    }
    if (node != nullptr) FlagsOf(*node) &= ~kWaiting;
    return node;
  }

  // What is known of a stale node may be out of date, since an edge into it has changed.
  void MarkStale(const Node& node) { FlagsOf(node) |= kStale; }
  bool TakeStale(const Node& node) {
    const bool is_stale = (FlagsOf(node) & kStale) != 0;
    FlagsOf(node) &= ~kStale;
    return is_stale;
  }

 private:
  static constexpr int kFewEdges = 32;
  static constexpr uint8_t kWaiting = 1;
  static constexpr uint8_t kStale = 2;

  uint8_t& FlagsOf(const Node& node) {
    if (node.id() >= flags_.size()) flags_.resize(2 * size_t{node.id()} + 1);
    return flags_[node.id()];
  }
  bool Enlist(const Node& node) {
    const bool is_new = !IsWaiting(node);
    FlagsOf(node) |= kWaiting;
    return is_new;
  }

  absl::Span<Node* const> sweep_;
  std::deque<Node*> again_;
  std::deque<Node*> wide_;
  std::vector<uint8_t> flags_;  // By id.
};

}  // namespace graphrw
