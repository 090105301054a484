// Rewriter::Replace: the checks that every rewrite passes, and the edits that follow them.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "rewrite/rewriter.h"

namespace graphrw {
namespace {

// A set that is nearly always tiny, but must stay linear where it is not. It keeps its order.
template <typename T>
class SmallSet {
 public:
  bool Contains(const T& item) const {
    return items_.size() <= kSmall ? absl::c_linear_search(items_, item) : index_.contains(item);
  }
  void Insert(const T& item) {
    if (Contains(item)) return;
    items_.push_back(item);
    if (items_.size() > kSmall) index_.insert(items_.begin() + index_.size(), items_.end());
  }
  absl::Span<const T> items() const { return items_; }

 private:
  static constexpr size_t kSmall = 16;

  absl::InlinedVector<T, 8> items_;
  absl::flat_hash_set<T> index_;
};

bool IsConstant(const Node& node) {
  return node.output_count() == 1 && node.output()->constant() != nullptr;
}

// What `fresh` knows, with the symbols of `old`, which users' shapes already hold.
Shape WithSymbolsOf(const Shape& fresh, const Shape& old) {
  if (fresh == old || !old.has_rank() || fresh.is_static()) return fresh;
  if (!fresh.has_rank()) return old;
  Dims dims(fresh.dims().begin(), fresh.dims().end());
  for (int axis = 0; axis < fresh.rank(); ++axis) {
    if (!dims[axis].is_static() && old.dim(axis).is_known()) dims[axis] = old.dim(axis);
  }
  return Shape(dims);
}

}  // namespace

class Rewriter::Replacement {
 public:
  Replacement(Rewriter& rewriter, absl::Span<Node* const> matched, absl::Span<Value* const> values)
      : rewriter_(rewriter),
        graph_(rewriter.graph_),
        built_(rewriter.built_),
        matched_(matched),
        root_(*matched[0]),
        values_(values.begin(), values.end()) {}

  Outcome Make() {
    if (const char* reason = CheckValues()) return Outcome::Declined(reason);
    if (const char* reason = CheckDevices()) return Outcome::Declined(reason);
    DropUnusedBuilt();
    if (BuiltReadsRoot()) return Outcome::Declined("the result reads the root that it replaces");
    if (!TargetAllowsBuilt()) return Outcome::Declined("the target does not run the result");
    if (GrowsTooMuch()) {
      return Outcome::Declined("the result would make the file too much larger");
    }
    FindLostGuards();
    heir_ = FindHeir();
    const bool needs_carrier = NeedsCarrier();
    if (needs_carrier && IsCarrier()) {
      return Outcome::Declined("it is needed for its name or its control edges");
    }

    const Nodes anchors = BuildAnchors();
    if (needs_carrier) BuildCarrier();
    AddControls(anchors);
    rewriter_.Announce(matched_, values_);
    Commit();
    return Outcome::Applied();
  }

 private:
  bool IsBuilt(const Value* value) const { return rewriter_.IsBuilt(*value->producer()); }

  // Forgets the values that nothing will read.
  const char* CheckValues() {
    if (values_.size() == 1 && values_[0] == nullptr && root_.output()->use_count() > 0)
      return "the result cannot be built";
    if (std::ssize(values_) != root_.output_count())
      return "the result has another number of outputs";
    for (int port = 0; port < root_.output_count(); ++port) {
      const Value& old = *root_.output(port);
      Value*& value = values_[port];
      if (old.use_count() == 0 && values_.size() > 1) value = nullptr;
      if (value == nullptr) {
        if (old.use_count() > 0) return "another of its outputs is used";
      } else if (value->producer() == &root_) {
        return "the result is the root itself";
      } else if (value->dtype() != old.dtype() || (value->is_reference() && !old.is_reference())) {
        return "the result has another type";
      } else if (!value->shape().CompatibleWith(old.shape())) {
        return "the result has another shape";
      }
    }
    return nullptr;
  }

  // Does the result only stand between the root and its operands, which all stay as they are?
  bool RewritesRootAlone() const {
    SmallSet<const Value*> operands;
    for (const Value* operand : root_.operands()) operands.Insert(operand);
    auto is_at_hand = [&](const Use& use) {
      return IsBuilt(use.value()) || operands.Contains(use.value());
    };
    return absl::c_all_of(values_, [&](const Value* v) { return v == nullptr || IsBuilt(v); }) &&
           absl::c_all_of(built_, [&](const Node* node) {
             return !IsConstant(*node) && absl::c_all_of(node->operand_uses(), is_at_hand);
           });
  }

  const char* CheckDevices() const {
    auto is_elsewhere = [&](const Node* node) {
      return node->device() != root_.device() && !IsConstant(*node);
    };
    auto is_copied_here = [&](const Value* value) {
      return value != nullptr && !root_.device().empty() && !IsBuilt(value) &&
             is_elsewhere(value->producer());
    };
    const bool crosses = (absl::c_any_of(matched_, is_elsewhere) && !RewritesRootAlone()) ||
                         (root_.Is("Identity") && absl::c_any_of(values_, is_copied_here));
    return crosses ? "it would cross a device boundary" : nullptr;
  }

  void DropUnusedBuilt() {
    for (const Value* value : values_) {
      if (value != nullptr) givers_.Insert(value->producer());
    }
    std::for_each(built_.rbegin(), built_.rend(), [&](Node* node) {
      if (node->is_unused() && node->is_pure() && !givers_.Contains(node)) graph_.Erase(node);
    });
    std::erase_if(built_, std::mem_fn(&Node::is_erased));
  }

  bool BuiltReadsRoot() const {
    return absl::c_any_of(built_, [&](const Node* node) {
      return absl::c_any_of(node->operand_uses(),
                            [&](const Use& use) { return use.value()->producer() == &root_; });
    });
  }

  bool TargetAllowsBuilt() const {
    const Session& session = rewriter_.session_;
    return absl::c_all_of(built_, [&](const Node* node) {
      // A copy, which has a name of its own, was in the model before.
      if (node->naming() != Naming::kDerived || rewriter_.TargetSupports(*node)) return true;
      auto was_no_better = [&](const Node* old) {
        // Whatever ran the old fused op need not run it with more fused into it.
        return old->op() == node->op() && !rewriter_.TargetSupports(*old) &&
               old->attr("fused_ops") == node->attr("fused_ops");
      };
      if (absl::c_any_of(matched_, was_no_better)) return true;
      if (session.is_lowering && node->op().is_internal()) return false;
      // While lowering, such a node may only be a step on the way from another that has to go.
      return (!session.is_lowering || !rewriter_.TargetSupports(root_)) &&
             session.target.Lowers(session.module, *node);
    });
  }

  // Counts the constants that come, less those that go with the matched nodes.
  bool GrowsTooMuch() const {
    int64_t growth = 0;
    for (const Node* node : built_)
      growth += node->naming() == Naming::kDerived ? ConstantBytes(*node) : 0;
    if (growth == 0) return false;
    growth -= rewriter_.GrowthAllowance();
    if (growth <= 0) return false;
    SmallSet<const Node*> going;
    going.Insert(&root_);
    auto goes = [&](const Value& value) {
      return !value.producer()->is_pinned() && !givers_.Contains(value.producer()) &&
             absl::c_all_of(value.uses(),
                            [&](const Use& use) { return going.Contains(use.user()); });
    };
    for (const Node* node : matched_) {
      if (node->output_count() == 1 && goes(*node->output())) going.Insert(node);
    }
    SmallSet<const Value*> seen;
    for (const Node* node : going.items()) {
      for (const Use& use : node->operand_uses()) {
        const Value* operand = use.value();
        if (operand->constant() == nullptr || seen.Contains(operand)) continue;
        seen.Insert(operand);
        if (goes(*operand)) growth -= operand->constant()->stored_bytes();
      }
    }
    return growth > 0;
  }

  // What the matched nodes waited for, and the replacement would not.
  void FindLostGuards() {
    const Guards& guards = rewriter_.guards_;
    if (!guards.Of(root_).exists()) return;
    SmallSet<Guard> kept;
    auto keep = [&](Value* value) {
      kept.Insert(guards.Of(*value));
      kept.Insert({value->producer()});
    };
    for (const Node* node : built_) {
      for (Value* operand : node->operands()) {
        if (!IsBuilt(operand)) keep(operand);
      }
    }
    // Of several values that are passed on, each user gets only one.
    const auto present =
        absl::c_count_if(values_, [](const Value* value) { return value != nullptr; });
    for (Value* value : values_) {
      if (value != nullptr && !IsBuilt(value) && (present == 1 || givers_.items().size() == 1))
        keep(value);
    }

    SmallSet<const Node*> matched;
    for (const Node* node : matched_) matched.Insert(node);
    for (Node* node : matched_) {
      // A matched node that the replacement reads goes on waiting for its own inputs.
      const bool stays = node != &root_ && kept.Contains({node});
      for (Value* operand : node->operands()) {
        if (matched.Contains(operand->producer())) continue;
        const Guard guard = guards.Of(*operand);
        if (!guard.exists()) continue;
        const Guard usable = guard.node->is_erased() ? Guard{operand->producer()} : guard;
        if (!stays && !kept.Contains(guard)) lost_.Insert(usable);
        OfferAsFrame(usable, operand->producer());
      }
      for (Node* control : node->controls()) {
        if (!guards.Of(*control).exists() || matched.Contains(control)) continue;
        const bool is_kept =
            kept.Contains({control}) && !rewriter_.calls().HasInnerEffects(*control);
        if (!stays && !is_kept) lost_.Insert({control});
        OfferAsFrame({control}, control);
      }
    }
  }

  // A new constant in a loop needs an edge from inside it. A constant's own edge is the best: it
  // comes from the loop's pivot, which no other rewrite wants to be rid of.
  void OfferAsFrame(const Guard& guard, const Node* from) {
    if (!rewriter_.IsInLoop(root_)) return;
    if (!frame_.exists() ||
        (guard.branch == nullptr && (frame_.branch != nullptr || IsConstant(*from))))
      frame_ = guard;
  }

  // The node that has each value at the root's port for it, and can take the root's name.
  Node* FindHeir() const {
    if (givers_.items().size() != 1) return nullptr;
    Node* giver = givers_.items()[0];
    for (size_t port = 0; port < values_.size(); ++port) {
      if (values_[port] != nullptr && values_[port]->port() != static_cast<int>(port))
        return nullptr;
    }
    if (!giver->is_pure() || giver->is_pinned()) return nullptr;
    if (rewriter_.IsBuilt(*giver)) return giver;
    // An output's name may also pass to the node before it, which spares an Identity.
    return root_.is_pinned() && root_.output_count() == 1 && lost_.items().empty() ? giver
                                                                                   : nullptr;
  }

  bool PassesOnOldValue() const {
    return absl::c_any_of(values_,
                          [&](const Value* value) { return value != nullptr && !IsBuilt(value); });
  }

  bool NeedsCarrier() const {
    if (heir_ != nullptr) return false;
    if (root_.is_pinned()) return true;
    const bool has_successors = !root_.control_successors().empty();
    if (has_successors && (givers_.items().size() != 1 || IsSwitch(*givers_.items()[0])))
      return true;
    if (lost_.items().empty() || !PassesOnOldValue()) return false;
    // The users can wait for the guards themselves, unless that multiplies the edges.
    int users = 0;
    bool can_wait = true;
    root_.ForEachSuccessor([&](const Node* user) {
      ++users;
      can_wait &= user->is_understood() && !IsMerge(*user) && user->op().role() != Op::kInput;
    });
    return !can_wait || (users > 1 && lost_.items().size() > 1);
  }

  // Is the root already what BuildCarrier would make?
  bool IsCarrier() const {
    if (!built_.empty() || !(root_.Is("Identity") || root_.Is("IdentityN") || root_.Is("NoOp")))
      return false;
    for (int port = 0; port < root_.output_count(); ++port) {
      if (values_[port] != nullptr && values_[port] != root_.operand(port)) return false;
    }
    return true;
  }

  Node* BuildPassThrough(absl::Span<Value* const> operands) {
    static const std::array kOps = {Op::Named("NoOp"), Op::Named("Identity"),
                                    Op::Named("IdentityN")};
    // Given here, since Build cannot infer the type of what an unknown op gives.
    DTypes dtypes;
    for (const Value* operand : operands) dtypes.push_back(operand->dtype());
    Attrs attrs;
    if (!operands.empty())
      attrs = {{"T", operands.size() == 1 ? dtypes[0] : AttrValue::TypeList(dtypes)}};
    return *rewriter_.Build(kOps[std::min<size_t>(operands.size(), 2)], operands, attrs);
  }

  void BuildCarrier() {
    while (!values_.empty() && values_.back() == nullptr) values_.pop_back();
    // An output that nothing reads only holds its place.
    Values operands = values_;
    absl::c_replace(operands, static_cast<Value*>(nullptr),
                    operands.empty() ? nullptr : operands.back());
    heir_ = BuildPassThrough(operands);
    values_ = heir_->outputs();
    values_.resize(root_.output_count(), nullptr);
  }

  Node* AnchorOf(const Guard& guard) {
    if (guard.branch == nullptr) return guard.node;
    for (const Use& use : guard.branch->uses()) {
      Node* user = use.user();
      if (user->Is("Identity") && user->control_count() == 0 && user != &root_ &&
          !rewriter_.IsBuilt(*user))
        return user;
    }
    Node* anchor = BuildPassThrough({guard.branch});
    anchors_built_.Insert(anchor);
    return anchor;
  }

  Nodes BuildAnchors() {
    Nodes anchors;
    for (const Guard& guard : lost_.items()) anchors.push_back(AnchorOf(guard));
    return anchors;
  }

  // The first nodes to do work wait for the lost guards, and so all the others do.
  bool MustWait(Node& node) const {
    if (IsConstant(node)) return givers_.Contains(&node);
    // A carrier may pass an old value on beside the new ones.
    if (&node == heir_ && node.Is("IdentityN")) return true;
    return absl::c_none_of(node.operand_uses(), [&](const Use& use) {
      return IsBuilt(use.value()) && use.value()->constant() == nullptr;
    });
  }

  void AddControls(const Nodes& anchors) {
    if (anchors.empty() && !frame_.exists()) return;
    auto wait = [&](Node* node) {
      for (Node* anchor : anchors) graph_.AddControl(node, anchor);
    };
    Node* frame = nullptr;
    for (Node* node : std::vector(built_)) {  // A copy, since the frame's anchor may join them.
      if (anchors_built_.Contains(node)) continue;
      if (MustWait(*node)) wait(node);
      if (node->operand_count() + node->control_count() > 0 || !frame_.exists()) continue;
      if (frame == nullptr) frame = AnchorOf(frame_);
      graph_.AddControl(node, frame);
    }
    if (heir_ == nullptr && PassesOnOldValue()) root_.ForEachSuccessor(wait);
  }

  void Commit() {
    // Anchors come first, since guards are worked out in this order.
    absl::c_stable_partition(built_,
                             [&](const Node* node) { return anchors_built_.Contains(node); });
    rewriter_.KeepBuilt();
    if (heir_ != nullptr) {
      Graph::ShareName(heir_, root_, root_.naming());
      Graph::SetPinned(heir_, root_.is_pinned());
    }
    for (int port = 0; port < root_.output_count(); ++port) {
      if (values_[port] != nullptr) MoveUses(*root_.output(port), *values_[port]);
    }
    if (!root_.control_successors().empty()) {
      rewriter_.MoveControlSuccessors(root_, heir_ != nullptr ? heir_ : givers_.items()[0]);
    }
    rewriter_.Erase(&root_);
  }

  void MoveUses(Value& old, Value& value) {
    if (IsBuilt(&value) && value.constant() == nullptr && !(value.shape() == old.shape())) {
      value.set_shape(WithSymbolsOf(value.shape(), old.shape()));
      rewriter_.worklist_.MarkStale(*value.producer());
    }
    rewriter_.MoveUses(old, value);
  }

  Rewriter& rewriter_;
  Graph& graph_;
  std::vector<Node*>& built_;
  const absl::Span<Node* const> matched_;
  Node& root_;
  Values values_;
  SmallSet<Node*> givers_;  // The producers of the values.
  SmallSet<Guard> lost_;
  Guard frame_;
  SmallSet<const Node*> anchors_built_;
  Node* heir_ = nullptr;
};

Outcome Rewriter::Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement) {
  return Replacement(*this, matched, replacement).Make();
}

Outcome Rewriter::Replace(absl::Span<Node* const> matched, Value* replacement) {
  return Replace(matched, absl::MakeConstSpan(&replacement, 1));
}

}  // namespace graphrw
