// Rewriter::Replace, which turns a root's new values into a whole Change.
//
// Two things are missing from the values alone. The new nodes must wait for the guards that only
// the matched nodes had. And some node must succeed the root, by taking its name and its control
// successors. That is the node that gives the values if it can be, and else a pass-through.
#include <algorithm>
#include <functional>

#include "engine/rewriter.h"
#include "engine/waits.h"

namespace graphrw {

class Replacement {
 public:
  Replacement(Rewriter& rewriter, absl::Span<Node* const> matched, absl::Span<Value* const> values)
      : rewriter_(rewriter),
        matched_(matched),
        root_(*matched[0]),
        values_(values.begin(), values.end()),
        lost_(rewriter) {}

  Outcome Make() {
    if (values_.size() == 1 && values_[0] == nullptr && root_.output()->use_count() > 0)
      return Outcome::Declined("the result cannot be built");
    if (std::ssize(values_) != root_.output_count())
      return Outcome::Declined("the result has another number of outputs");
    DropUnused();
    if (CopiesBetweenDevices()) return Outcome::Declined("it would cross a device boundary");
    FindLostGuards();
    const Values outputs = root_.outputs();
    Change change = {matched_, outputs, values_, FindSuccessor()};
    if (change.successor == nullptr && NeedsPassThrough()) {
      if (IsPassThroughAlready())
        return Outcome::Declined("it is needed for its name or its control edges");
      if (const char* reason = rewriter_.FindObstacle(change)) return Outcome::Declined(reason);
      change.successor = BuildPassThrough();
      change.new_values = values_;
    }
    MakeNewNodesWait(change.successor);

    auto make_users_wait = [&] {
      root_.ForEachSuccessor([&](Node* user) { lost_.ImposeOn(user); });
    };
    if (change.successor == nullptr && !lost_.empty() && PassesOnOldValue())
      change.rewire.emplace(make_users_wait);
    if (change.successor == nullptr && !root_.control_successors().empty()) {
      change.successor = producers_.items()[0];
      change.keeps_name = true;
    }
    return rewriter_.Commit(change);
  }

 private:
  // Were any number of guards handed on to the users, a chain of checks would gather them all.
  static constexpr size_t kMostGuardsHandedOn = 8;

  bool IsBuilt(const Value* value) const { return rewriter_.IsBuilt(*value->producer()); }

  bool PassesOnOldValue() const {
    return absl::c_any_of(values_,
                          [&](const Value* value) { return value != nullptr && !IsBuilt(value); });
  }

  // Forgets the values and the new nodes that nothing will read.
  void DropUnused() {
    for (int port = 0; port < root_.output_count(); ++port) {
      if (root_.output(port)->use_count() == 0 && values_.size() > 1) values_[port] = nullptr;
      if (values_[port] != nullptr) producers_.Insert(values_[port]->producer());
    }
    std::for_each(rewriter_.built_.rbegin(), rewriter_.built_.rend(), [&](Node* node) {
      if (node->is_unused() && node->is_pure() && !producers_.Contains(node))
        rewriter_.graph().Erase(node);
    });
    std::erase_if(rewriter_.built_, std::mem_fn(&Node::is_erased));
    std::erase_if(rewriter_.novel_, std::mem_fn(&Node::is_erased));
  }

  // An Identity on a device is how a graph asks for its operand to be copied there.
  bool CopiesBetweenDevices() const {
    if (root_.device().empty() || !root_.Is("Identity") || !PassesOnOldValue()) return false;
    return values_[0]->producer()->device() != root_.device() && values_[0]->constant() == nullptr;
  }

  // The guards and the nodes that the replacement waits for by reading them.
  SmallSet<Guard> KeptGuards() const {
    SmallSet<Guard> kept;
    auto keep = [&](Value* value) {
      if (value == nullptr || IsBuilt(value)) return;
      kept.Insert(rewriter_.guards().Of(*value));
      kept.Insert({value->producer()});
    };
    for (const Node* node : rewriter_.built_) absl::c_for_each(node->operands(), keep);
    // Of values from several nodes, each user gets only one.
    if (producers_.items().size() == 1) absl::c_for_each(values_, keep);
    return kept;
  }

  void FindLostGuards() {
    const Guards& guards = rewriter_.guards();
    if (!guards.Of(root_).exists()) return;
    const SmallSet<Guard> kept = KeptGuards();
    SmallSet<const Node*> matched;
    for (const Node* node : matched_) matched.Insert(node);
    for (Node* node : matched_) {
      // A matched node that the replacement reads goes on waiting for its own inputs.
      const bool stays = node != &root_ && kept.Contains({node});
      for (Value* operand : node->operands()) {
        if (matched.Contains(operand->producer()) || !guards.Of(*operand).exists()) continue;
        if (!stays && !kept.Contains(guards.Of(*operand))) lost_.AddRead(*operand);
        OfferAsPlaceInLoop(LiveGuardOf(*operand, guards), *operand->producer());
      }
      for (Node* control : node->controls()) {
        if (matched.Contains(control) || !guards.Of(*control).exists()) continue;
        if (!stays && !kept.Contains(guards.OfEdge(*control))) lost_.AddEdge(*control);
        OfferAsPlaceInLoop({control}, *control);
      }
    }
  }

  // A new constant in a loop needs an edge from inside it. A constant's own edge is the best: it
  // comes from the loop's pivot, which no other rewrite wants to be rid of.
  void OfferAsPlaceInLoop(const Guard& guard, const Node& from) {
    if (!rewriter_.IsInLoop(root_)) return;
    if (!in_loop_.exists() ||
        (guard.branch == nullptr && (in_loop_.branch != nullptr || from.is_constant())))
      in_loop_ = guard;
  }

  // The node that has each value at the root's port for it, and can take the root's name.
  Node* FindSuccessor() const {
    if (producers_.items().size() != 1) return nullptr;
    Node* producer = producers_.items()[0];
    for (size_t port = 0; port < values_.size(); ++port) {
      if (values_[port] != nullptr && values_[port]->port() != static_cast<int>(port))
        return nullptr;
    }
    if (producer->is_pinned()) return nullptr;
    if (rewriter_.IsBuilt(*producer))
      return producer->is_pure() || producer->op().declaration() != nullptr ? producer : nullptr;
    // An output's name may also pass to the node before it, which spares an Identity.
    return producer->is_pure() && root_.is_pinned() && root_.output_count() == 1 && lost_.empty()
               ? producer
               : nullptr;
  }

  bool NeedsPassThrough() const {
    if (root_.is_pinned()) return true;
    const bool has_successors = !root_.control_successors().empty();
    if (has_successors && (producers_.items().size() != 1 || IsSwitch(*producers_.items()[0])))
      return true;
    if (lost_.empty() || !PassesOnOldValue()) return false;
    // The users can wait for the guards themselves, unless that multiplies the edges.
    int users = 0;
    bool can_wait = true;
    root_.ForEachSuccessor([&](const Node* user) {
      ++users;
      can_wait &= user->is_understood() && !IsMerge(*user) && user->op().role() != Op::kInput;
    });
    return !can_wait || lost_.guards().size() > (users > 1 ? 1 : kMostGuardsHandedOn);
  }

  bool IsPassThroughAlready() const {
    if (!rewriter_.built_.empty() ||
        !(root_.Is("Identity") || root_.Is("IdentityN") || root_.Is("NoOp")))
      return false;
    for (int port = 0; port < root_.output_count(); ++port) {
      if (values_[port] != nullptr && values_[port] != root_.operand(port)) return false;
    }
    return true;
  }

  Node* BuildPassThrough() {
    Values operands = values_;
    while (!operands.empty() && operands.back() == nullptr) operands.pop_back();
    // An output that nothing reads only holds its place.
    absl::c_replace(operands, static_cast<Value*>(nullptr),
                    operands.empty() ? nullptr : operands.back());
    Node* node = rewriter_.BuildPassThrough(operands);
    for (int port = 0; port < node->output_count(); ++port) {
      if (values_[port] != nullptr) values_[port] = node->output(port);
    }
    return node;
  }

  // The first nodes to do work wait for the lost guards, and so all the others do.
  bool MustWait(Node& node, const Node* successor) const {
    if (node.is_constant()) return producers_.Contains(&node);
    // A pass-through may hand an old value on beside the new ones.
    if (&node == successor && node.Is("IdentityN")) return true;
    return absl::c_none_of(node.operand_uses(), [&](const Use& use) {
      return IsBuilt(use.value()) && use.value()->constant() == nullptr;
    });
  }

  void MakeNewNodesWait(const Node* successor) {
    if (lost_.empty() && !in_loop_.exists()) return;
    Node* in_loop = nullptr;
    for (Node* node : std::vector(rewriter_.built_)) {  // A copy, since waiting may build more.
      if (MustWait(*node, successor)) lost_.ImposeOn(node);
      if (node->operand_count() + node->control_count() > 0 || !in_loop_.exists()) continue;
      if (in_loop == nullptr) in_loop = EdgeSourceOf(in_loop_, rewriter_);
      rewriter_.graph().AddControl(node, in_loop);
    }
  }

  Rewriter& rewriter_;
  const absl::Span<Node* const> matched_;
  Node& root_;
  Values values_;
  SmallSet<Node*> producers_;  // Of the values.
  Waits lost_;
  Guard in_loop_;
};

Outcome Rewriter::Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement) {
  return Replacement(*this, matched, replacement).Make();
}

}  // namespace graphrw
