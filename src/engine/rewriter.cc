#include "engine/rewriter.h"

#include <array>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "ir/edits.h"
#include "ops/inference.h"
#include "support/status.h"

namespace graphrw {
namespace {

// When a value's users fall to this many, a pattern may hold them all.
constexpr int kUsersInOnePattern = 3;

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

Rewriter::Rewriter(Session& session, Function* function)
    : session_(session),
      function_(function),
      graph_(function != nullptr ? function->body : session.module.graph),
      is_compiled_(function != nullptr && session.calls.IsCompiled(*function)),
      guards_(session.module, session.calls) {}

bool Rewriter::TargetSupports(const Node& node) const {
  // XLA has no kernels for TensorFlow's private ops, and it does its own fusing.
  if (is_compiled_ && node.op().is_private() && !node.Is("_Arg")) return false;
  return target().Supports(module(), node);
}

Node* Rewriter::Enlist(Node* node) {
  Graph::ShareName(node, *root_, Naming::kDerived);
  Graph::ShareDevice(node, *root_);
  InferShapes(graph_, *node);
  return built_.emplace_back(node);
}

absl::StatusOr<Node*> Rewriter::Build(Op op, absl::Span<Value* const> operands,
                                      const Attrs& attrs) {
  ASSIGN_OR_RETURN(Node * node, graph_.Add(op, operands, attrs));
  return novel_.emplace_back(Enlist(node));
}

Value* Rewriter::BuildConstant(Tensor tensor) {
  return novel_.emplace_back(Enlist(graph_.AddConstant(std::move(tensor))->producer()))->output();
}

Node* Rewriter::BuildPassThrough(absl::Span<Value* const> values, DTypes dtypes) {
  static const std::array kOps = {Op::Named("NoOp"), Op::Named("Identity"), Op::Named("IdentityN")};
  for (const Value* value : values.subspan(dtypes.size())) dtypes.push_back(value->dtype());
  Attrs attrs;
  if (!values.empty())
    attrs = {{"T", values.size() == 1 ? dtypes[0] : AttrValue::TypeList(dtypes)}};
  Node* node = graph_.AddBare(kOps[std::min<size_t>(values.size(), 2)], attrs, dtypes);
  graph_.SetOperands(node, values);
  return Enlist(node);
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

Outcome Rewriter::Commit(const Change& change) {
  if (const char* reason = FindObstacle(change)) return Outcome::Declined(reason);
  Node& root = *change.matched[0];
  ++session_.firings[rule_];
  ++session_.rewrite_count;
  --session_.effort_left;
  if (session_.observer != nullptr) {
    const bool replaces_root = !change.old_values.empty() &&
                               change.old_values[0]->producer() == &root &&
                               std::ssize(change.old_values) == root.output_count();
    session_.observer->OnRewrite({rule_->name, graph_, root, change.matched, built_,
                                  replaces_root ? change.new_values : absl::Span<Value* const>()});
  }

  if (change.rewire) (*change.rewire)();
  KeepBuilt();
  for (size_t i = 0; i < change.old_values.size(); ++i) {
    if (change.new_values[i] != nullptr) MoveUses(*change.old_values[i], *change.new_values[i]);
  }
  if (change.successor != nullptr) HandOver(root, *change.successor, change.keeps_name);

  // What is left unused goes at once, so that the next rule does not count it as a user.
  for (const Value* old : change.old_values) {
    if (!old->producer()->is_erased() && old->producer()->is_unused()) Erase(old->producer());
  }
  if (root.output_count() == 0 && (change.successor != nullptr || !change.rewire)) Erase(&root);
  for (Node* node : revisited_) {
    if (!node->is_erased() && IsDead(*node)) Erase(node);
  }
  revisited_.clear();
  return Outcome::Applied();
}

void Rewriter::Revisit(Node* node) { MarkChanged(revisited_.emplace_back(node)); }

void Rewriter::MarkChanged(Node* node) {
  worklist_.MarkStale(*node);
  worklist_.PushBack(node);
}

void Rewriter::Supplant(Node& node, absl::Span<Value* const> values, Node& successor,
                        bool keeps_name) {
  for (Value* output : node.outputs()) {
    if (values[output->port()] != nullptr) MoveUses(*output, *values[output->port()]);
  }
  HandOver(node, successor, keeps_name);
  Erase(&node);
}

void Rewriter::MoveUses(Value& old, Value& value) {
  if (value.constant() == nullptr &&
      !(value.shape() == old.shape() && value.contents() == old.contents())) {
    MarkShapesStale();
    if (IsBuilt(*value.producer())) {
      value.set_shape(WithSymbolsOf(value.shape(), old.shape()));
      worklist_.MarkStale(*value.producer());
    }
  }
  for (const Use& use : old.uses()) MarkChanged(use.user());
  Graph::ReplaceAllUses(&old, &value);
}

void Rewriter::HandOver(Node& old, Node& successor, bool keeps_name) {
  if (!keeps_name) PassOnName(old, &successor);
  for (const Use& edge : old.control_successors()) MarkChanged(edge.user());
  MoveControlSuccessors(graph_, &old, &successor);
}

void Rewriter::Discard() {
  std::erase_if(built_, std::mem_fn(&Node::is_erased));
  graph_.EraseAll(built_);
  built_.clear();
  novel_.clear();
}

void Rewriter::KeepBuilt() {
  std::erase_if(built_, std::mem_fn(&Node::is_erased));
  // A pass-through that others wait for may have been built after them.
  for (Node* node : built_) {
    for (const Use& edge : node->control_uses()) {
      if (edge.value()->producer()->id() > node->id()) guards_.Update(*edge.value()->producer());
    }
    guards_.Update(*node);
    session_.effort_left -= 1 + node->operand_count() / 4;
  }
  for (const Node* node : novel_) session_.growth.Spend(ConstantBytes(*node));
  novel_.clear();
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
