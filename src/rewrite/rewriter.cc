#include "rewrite/rewriter.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "ops/inference.h"
#include "support/status.h"

namespace graphrw {
namespace {

// When a value's users fall to this many, a pattern may hold them all.
constexpr int kUsersInOnePattern = 3;

}  // namespace

Rewriter::Rewriter(Session& session, Function* function)
    : session_(session),
      function_(function),
      graph_(function != nullptr ? function->body : session.module.graph),
      is_compiled_(function != nullptr && session.calls.IsCompiled(*function)),
      guards_(session.calls) {}

bool Rewriter::TargetSupports(const Node& node) const {
  // XLA has no kernels for TensorFlow's private ops, and it does its own fusing.
  if (is_compiled_ && absl::StartsWith(node.op().name(), "_") && !node.Is("_Arg")) return false;
  return target().Supports(module(), node);
}

absl::StatusOr<Node*> Rewriter::Build(Op op, absl::Span<Value* const> operands,
                                      const Attrs& attrs) {
  ASSIGN_OR_RETURN(Node * node, graph_.Add(op, operands, attrs));
  Graph::ShareName(node, *root_, Naming::kDerived);
  Graph::ShareDevice(node, *root_);
  InferShapes(graph_, *node);
  built_.push_back(node);
  return node;
}

Value* Rewriter::BuildConstant(Tensor tensor) {
  Value* value = graph_.AddConstant(std::move(tensor));
  Graph::ShareName(value->producer(), *root_, Naming::kDerived);
  Graph::ShareDevice(value->producer(), *root_);
  built_.push_back(value->producer());
  return value;
}

void Rewriter::Adopt(Node* node) {
  if (node->name().empty()) Graph::ShareName(node, *root_, Naming::kDerived);
  InferShapes(graph_, *node);
  built_.push_back(node);
  if (node->naming() != Naming::kDerived) AllowEffortFor(1);
}

bool Rewriter::MustLowerRoot() const {
  if (target().keeps_unsupported || TargetSupports(*root_)) return false;
  return session_.is_lowering || !target().Lowers(module(), *root_);
}

int64_t Rewriter::GrowthAllowance() const {
  constexpr int64_t kLargestFile = int64_t{1} << 31;
  return MustLowerRoot() ? kLargestFile : session_.growth.allowance();
}

Outcome Rewriter::ReplaceValues(absl::Span<Node* const> matched,
                                absl::Span<Value* const> old_values,
                                absl::Span<Value* const> new_values) {
  auto runs = [&](const Node* node) { return TargetSupports(*node) || node->op().is_internal(); };
  if (!absl::c_all_of(built_, runs)) return Outcome::Declined("the target does not run the result");
  Announce(matched, {});
  KeepBuilt();
  for (size_t i = 0; i < old_values.size(); ++i) MoveUses(*old_values[i], *new_values[i]);
  for (const Value* old : old_values) {
    if (old->producer()->is_unused()) Erase(old->producer());
  }
  return Outcome::Applied();
}

Outcome Rewriter::BeginEdit(absl::Span<Node* const> matched) {
  Announce(matched, {});
  return Outcome::Applied();
}

void Rewriter::Revisit(Node* node) {
  MarkChanged(node);
  edited_.push_back(node);
}

void Rewriter::MarkChanged(Node* node) {
  worklist_.MarkStale(*node);
  worklist_.PushBack(node);
}

void Rewriter::EraseLeftovers() {
  for (Node* node : edited_) {
    if (!node->is_erased() && IsDead(*node)) Erase(node);
  }
  edited_.clear();
}

void Rewriter::Redirect(Node& node, Node& twin) {
  for (int port = 0; port < node.output_count(); ++port)
    MoveUses(*node.output(port), *twin.output(port));
  MoveControlSuccessors(node, &twin);
  Erase(&node);
}

void Rewriter::Supplant(Node& node, absl::Span<Value* const> values, Node& heir) {
  Graph::ShareName(&heir, node, node.naming());
  Graph::SetPinned(&heir, node.is_pinned());
  for (int port = 0; port < node.output_count(); ++port) {
    if (values[port] != nullptr) MoveUses(*node.output(port), *values[port]);
  }
  MoveControlSuccessors(node, &heir);
  Erase(&node);
}

void Rewriter::MoveUses(Value& old, Value& value) {
  for (const Use& use : old.uses()) MarkChanged(use.user());
  Graph::ReplaceAllUses(&old, &value);
}

void Rewriter::MoveControlSuccessors(Node& old, Node* node) {
  while (!old.control_successors().empty()) {
    const Use& edge = *old.control_successors().begin();
    Node* successor = edge.user();
    Graph::RemoveControl(successor, edge.index());
    graph_.AddControl(successor, node);
    MarkChanged(successor);
  }
}

void Rewriter::Discard() {
  graph_.EraseAll(built_);
  built_.clear();
}

void Rewriter::Announce(absl::Span<Node* const> matched, absl::Span<Value* const> replacement) {
  ++session_.firings[rule_];
  --session_.rewrites_left;
  --session_.effort_left;
  if (session_.observer != nullptr) {
    session_.observer->OnRewrite({rule_->name, graph_, *matched[0], matched, built_, replacement});
  }
}

void Rewriter::KeepBuilt() {
  std::erase_if(built_, std::mem_fn(&Node::is_erased));
  for (Node* node : built_) {
    guards_.Update(*node);
    session_.effort_left -= 1 + node->operand_count() / 4;
    if (node->naming() == Naming::kDerived) session_.growth.Spend(ConstantBytes(*node));
  }
  for (; !built_.empty(); built_.pop_back()) worklist_.PushFront(built_.back());
}

void Rewriter::Refresh(Node& node) {
  const bool shapes_changed = InferShapes(graph_, node);
  if (guards_.Update(node) || shapes_changed)
    node.ForEachSuccessor([&](Node* user) { MarkChanged(user); });
}

bool Rewriter::StaysUnused(const Node& node) const {
  // A session runs only what its fetches need, but a function may run each of its effects.
  const bool runs_anyway =
      function_ != nullptr && node.op().role() != Op::kControlFlow && calls().HasEffects(node);
  return node.is_pinned() || runs_anyway;
}

void Rewriter::Erase(Node* node) {
  doomed_.push_back(node);
  while (!doomed_.empty()) {
    Node* next = doomed_.back();
    doomed_.pop_back();
    if (next->is_erased()) continue;
    const Values operands = next->operands();
    const Nodes controls = next->controls();
    session_.growth.Spend(-ConstantBytes(*next));
    graph_.Erase(next);
    auto lost_a_user = [&](Node* producer, const Value* value) {
      if (IsDead(*producer)) return doomed_.push_back(producer);
      if (value != nullptr && value->use_count() > kUsersInOnePattern) return;
      if (value == nullptr) return worklist_.PushBack(producer);
      for (const Use& use : value->uses()) worklist_.PushBack(use.user());
    };
    for (Value* operand : operands) lost_a_user(operand->producer(), operand);
    for (Node* control : controls) lost_a_user(control, nullptr);
  }
}

}  // namespace graphrw
