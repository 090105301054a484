// Resolves the branches of TensorFlow 1. A Switch makes one of its outputs dead, a node with a dead
// input is dead, and a Merge passes on the operand that is not.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "ir/frames.h"
#include "rules/building.h"
#include "rules/built_in.h"
#include "rules/call_edit.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/switch_rules.cc";
// How many nodes are looked through for a predicate's value.
constexpr int kLongestTrail = 64;

// What `predicate` holds wherever it is not dead.
std::optional<bool> KnownPredicate(const Value* predicate) {
  for (int steps = 0; steps < kLongestTrail; ++steps) {
    if (const Tensor* constant = predicate->constant()) {
      return constant->rank() == 0 ? std::optional(constant->IntAt(0) != 0) : std::nullopt;
    }
    const Node& node = *predicate->producer();
    if (node.Is("Switch") && node.operand(0) == node.operand(1)) return predicate->port() == 1;
    if (!node.Is("Switch") && !node.Is("Identity") && !node.Is("Enter")) break;
    predicate = node.operand(0);
  }
  return std::nullopt;
}

// The nodes that never run if a value is dead, and the Merges at which that ends.
class DeadRegion {
 public:
  explicit DeadRegion(const Value& start) : start_(start) {
    for (const Use& use : start.uses()) Reach(*use.user(), true);
    for (size_t i = 0; i < dead_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      const Node& node = *dead_[i];
      for (const Value* output : node.outputs()) {
        for (const Use& use : output->uses()) Reach(*use.user(), !node.closes_loop());
      }
      for (const Use& use : node.control_successors()) Reach(*use.user(), false);
    }
    std::erase_if(survivors_, [&](const Node* node) { return IsDead(*node); });
  }

  bool IsDead(const Node& node) const { return is_dead_.contains(&node); }
  bool IsDead(const Value& value) const { return &value == &start_ || IsDead(*value.producer()); }
  const std::vector<Node*>& dead() const { return dead_; }
  const std::vector<Node*>& survivors() const { return survivors_; }

  // Null where the region can be erased.
  const char* Obstacle() const {
    for (const Node* node : dead_) {
      if (node->is_pinned()) return "the model's interface depends on its dead branch";
      if (!node->op().is_registered()) return "an unknown op lies in its dead branch";
      auto is_live = [&](const Value* operand) { return !IsDead(*operand); };
      if (IsMerge(*node) && absl::c_any_of(node->operands(), is_live)) return kPartOfLoop;
    }
    for (const Node* node : survivors_) {
      auto closes_loop = [](const Value* operand) { return operand->producer()->closes_loop(); };
      if (absl::c_any_of(node->operands(), closes_loop)) return kPartOfLoop;
    }
    return nullptr;
  }

 private:
  static constexpr const char* kPartOfLoop = "only a part of a loop lies in its dead branch";

  // `counts` tells whether the edge is one of those that a Merge needs to be all dead.
  void Reach(Node& node, bool counts) {
    if (IsMerge(node) || node.Is("ControlTrigger")) {
      const auto [entry, is_new] = live_operands_.try_emplace(&node);
      if (is_new) {
        survivors_.push_back(&node);
        for (const Value* operand : node.operands()) {
          entry->second += operand->producer()->closes_loop() ? 0 : 1;
        }
      }
      if (!counts || --entry->second > 0) return;
    }
    if (is_dead_.insert(&node).second) dead_.push_back(&node);
  }

  const Value& start_;
  std::vector<Node*> dead_;
  std::vector<Node*> survivors_;
  absl::flat_hash_set<const Node*> is_dead_;
  absl::flat_hash_map<const Node*, int> live_operands_;
};

int EdgesOutOf(const Node& node) {
  const UseList edges = node.control_successors();
  int count = edges.empty() ? 0 : edges.begin()->value()->use_count();
  for (const Value* output : node.outputs()) count += output->use_count();
  return count;
}

// A session runs all that feeds a branch, taken or not. Is there an effect that only the dead
// branch keeps running?
bool OrphansEffect(const Value& start, const DeadRegion& region, const Rewriter& rewriter) {
  absl::flat_hash_map<const Node*, int> lost_edges;
  absl::flat_hash_set<const Node*> orphans;
  // Each with whether a loop follows it, whose cycles would keep it from losing all its edges.
  std::vector<std::pair<const Node*, bool>> pending;
  auto lose_edge = [&](const Node* from, bool feeds_loop) {
    const bool is_fetched = from->is_pinned() && from->op().role() != Op::kInput;
    if (region.IsDead(*from) || is_fetched || rewriter.IsUnguarded(*from)) return;
    if (!feeds_loop && ++lost_edges[from] < EdgesOutOf(*from)) return;
    if (orphans.insert(from).second)
      pending.emplace_back(from, feeds_loop || IsFlow(*from, Flow::kExit));
  };
  for (const Use& use : start.uses()) {
    if (!region.IsDead(*use.user())) lose_edge(start.producer(), false);
  }
  for (const Node* node : region.dead()) {
    node->ForEachPredecessor([&](const Node* from) { lose_edge(from, false); });
  }
  while (!pending.empty()) {
    const std::pair<const Node*, bool> orphan = pending.back();
    pending.pop_back();
    if (rewriter.calls().IsObservable(*orphan.first)) return true;
    orphan.first->ForEachPredecessor([&](const Node* from) { lose_edge(from, orphan.second); });
  }
  return false;
}

// Its `value_index` goes on counting the operands that it had.
void KeepLiveOperands(Node& merge, const DeadRegion& region, Rewriter& rewriter) {
  Values live;
  Ints indices;
  for (int i = 0; i < merge.operand_count(); ++i) {
    if (region.IsDead(*merge.operand(i))) continue;
    live.push_back(merge.operand(i));
    indices.push_back(i);
  }
  Graph& graph = rewriter.graph();
  if (std::ssize(live) == merge.operand_count()) return;
  const Attrs attrs = merge.attrs().With("N", std::ssize(live));
  if (merge.output(1)->use_count() == 0) {
    Graph::SetAttrs(&merge, attrs);
    graph.SetOperands(&merge, live);
    return;
  }
  Node* smaller = graph.AddCopyOf(merge);
  Graph::ShareName(smaller, merge, Naming::kDerived);
  Graph::SetAttrs(smaller, attrs);
  graph.SetOperands(smaller, live);
  for (Node* control : merge.controls()) graph.AddControl(smaller, control);
  rewriter.Adopt(smaller);
  Builder build(rewriter);
  Value* index = build.Op("GatherV2", {build.Vector(indices), smaller->output(1), build.Scalar(0)});
  for (int constant : {0, 2})
    graph.AddControl(index->producer()->operand(constant)->producer(), smaller);
  Node* end = rewriter.BuildPassThrough({smaller->output(), index});
  rewriter.Supplant(merge, end->outputs(), *end);
}

void EraseRegion(const DeadRegion& region, Rewriter& rewriter) {
  std::vector<Node*> bereft;
  for (const Node* node : region.dead()) {
    node->ForEachPredecessor([&](Node* from) { bereft.push_back(from); });
  }
  for (Node* survivor : region.survivors()) {
    for (int i = survivor->control_count() - 1; i >= 0; --i) {
      if (region.IsDead(*survivor->control(i))) Graph::RemoveControl(survivor, i);
    }
    rewriter.Revisit(survivor);
  }
  for (Node* survivor : region.survivors()) {
    if (!survivor->is_erased() && IsMerge(*survivor)) KeepLiveOperands(*survivor, region, rewriter);
  }
  for (Node* node : region.dead()) {
    if (!node->is_erased()) rewriter.graph().Erase(node);
  }
  for (Node* node : bereft) rewriter.Revisit(node);
}

Outcome ResolveSwitch(Node& root, Rewriter& rewriter) {
  const std::optional<bool> predicate = KnownPredicate(root.operand(1));
  if (!predicate) return Outcome::Declined("its predicate is not known");
  if (!root.is_understood()) return Outcome::Declined("it has an unknown attribute");
  Value* live = root.output(*predicate ? 1 : 0);
  const Value& dead = *root.output(*predicate ? 0 : 1);
  if (dead.use_count() == 0) {
    Values values(2);
    values[live->port()] = root.operand(0);
    if (root.operand(0)->is_reference() && !live->is_reference()) {
      values[live->port()] =
          rewriter.BuildPassThrough({root.operand(0)}, {live->dtype()})->output();
    }
    return rewriter.Replace({&root}, values);
  }

  const DeadRegion region(dead);
  if (const char* reason = region.Obstacle()) return Outcome::Declined(reason);
  if (OrphansEffect(dead, region, rewriter)) {
    return Outcome::Declined("an effect outside its dead branch runs only for that branch's sake");
  }
  return rewriter.Commit({.matched = {&root}, .rewire = [&] { EraseRegion(region, rewriter); }});
}

Outcome DropTrivialMerge(Node& merge, Rewriter& rewriter) {
  if (!merge.is_understood()) return Outcome::Declined("it has an unknown attribute");
  auto is_guarded = [&](const Node* control) { return !rewriter.IsUnguarded(*control); };
  if (absl::c_any_of(merge.controls(), is_guarded)) {
    return Outcome::Declined("it waits for a node that may be dead, as no other op can");
  }
  if (merge.operand_count() == 0) return Outcome::Declined("it has no operand");
  Value* value = merge.operand(0);
  Node* first = value->producer();
  if (merge.operand_count() == 2 && first->Is("Switch") && merge.operand(1)->producer() == first &&
      merge.operand(1) != value && merge.output(1)->use_count() == 0) {
    return rewriter.Replace({&merge, first}, {first->operand(0), nullptr});
  }
  if (merge.operand_count() != 1 || first->closes_loop()) {
    return Outcome::Declined("it chooses between different values");
  }
  if (merge.output(1)->use_count() == 0) return rewriter.Replace({&merge}, {value, nullptr});
  return rewriter.Replace({&merge}, {value, rewriter.BuildConstant(Tensor::Scalar(0))});
}

}  // namespace

std::vector<Rule> SwitchRules() {
  return {
      {
          .name = "resolve-switch",
          .law = "A Switch on a known predicate passes its operand to one side, and nothing on the "
                 "other side runs.",
          .location = kLocation,
          .roots = OpsNamed({"Switch", "RefSwitch"}),
          .examples =
              {{.text = "s = Switch(f32[2], true); Merge(Exp(s), Sin(s:1))",
                .gives = "Merge(Sin(_))"},
               {.text = "s = Switch(f32[2], true); m = Merge(Exp(s), Sin(s:1)); output m, m:1",
                .gives = "IdentityN(Merge(Sin), GatherV2(const, Merge@1, const)), "
                         "IdentityN(Merge(Sin), GatherV2(const, Merge@1, const))@1"},
               {.text = "p = bool[]; o = Switch(p, p); s = Switch(Switch(f32[2], p):1, o:1); "
                        "Merge(Merge(Exp(s), Sin(s:1)), Const(^Identity(o)) {value = [1.0, 2.0]})",
                .gives = "Merge(Merge(Sin), const)"},
               {"s = Switch(f32[2], bool[]); Merge(Exp(s), Sin(s:1))", false},
               {"s = Switch(CheckNumerics(f32[]) {message = \"\"}, true); Merge(s, f32[])", false},
               {"s = Switch(f32[2], true); Exp(s)", false}},
          .apply = ResolveSwitch,
      },
      {
          .name = "drop-trivial-merge",
          .law = "A Merge of one value, or of the two sides of one Switch, is that value.",
          .location = kLocation,
          .roots = OpsNamed({"Merge", "RefMerge"}),
          .examples = {{.text = "Exp(Merge(f32[2]))", .gives = "Exp(_)"},
                       {.text = "s = Switch(f32[2], bool[]); Exp(Merge(s, s:1))",
                        .gives = "Exp(_)"},
                       {"s = Switch(f32[2], bool[]); Neg(Merge(s, s:1):1)", false},
                       {"p = bool[]; Exp(Merge(f32[2], ^Identity(Switch(p, p))))", false},
                       {"s = Switch(f32[2], bool[]); Exp(Merge(s, Neg(s:1)))", false}},
          .apply = DropTrivialMerge,
      },
  };
}

}  // namespace graphrw
