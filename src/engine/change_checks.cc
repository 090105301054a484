// The checks that every rewrite passes before it is made.
#include "engine/rewriter.h"
#include "support/small_set.h"

namespace graphrw {
namespace {

const char* CheckValues(const Change& change) {
  for (size_t i = 0; i < change.old_values.size(); ++i) {
    const Value& old = *change.old_values[i];
    const Value* value = change.new_values[i];
    if (value == nullptr) {
      if (old.use_count() > 0) return "another of its outputs is used";
    } else if (value->producer() == old.producer()) {
      return "the result is the root itself";
    } else if (value->dtype() != old.dtype() || (value->is_reference() && !old.is_reference())) {
      return "the result has another type";
    } else if (!change.changes_shapes && !value->shape().CompatibleWith(old.shape())) {
      return "the result has another shape";
    }
  }
  return nullptr;
}

// Does the result only stand between the root and its operands, which all stay as they are?
bool RewritesRootAlone(const Change& change, absl::Span<Node* const> novel,
                       const Rewriter& rewriter) {
  SmallSet<const Value*> operands;
  for (const Value* operand : change.matched[0]->operands()) operands.Insert(operand);
  auto is_new = [&](const Value* value) {
    return value == nullptr || rewriter.IsBuilt(*value->producer());
  };
  auto is_at_hand = [&](const Use& use) {
    return is_new(use.value()) || operands.Contains(use.value());
  };
  return absl::c_all_of(change.new_values, is_new) && absl::c_all_of(novel, [&](const Node* node) {
           return !node->is_constant() && absl::c_all_of(node->operand_uses(), is_at_hand);
         });
}

bool CrossesDevices(const Change& change, absl::Span<Node* const> novel, const Rewriter& rewriter) {
  const Node& root = *change.matched[0];
  auto is_elsewhere = [&](const Node* node) {
    return node->device() != root.device() && !node->is_constant();
  };
  return absl::c_any_of(change.matched, is_elsewhere) &&
         !RewritesRootAlone(change, novel, rewriter);
}

// The bytes of the constants that only the matched nodes read, and that go with them.
int64_t FreedBytes(const Change& change) {
  SmallSet<const Node*> going;
  going.Insert(change.matched[0]);
  for (const Value* old : change.old_values) going.Insert(old->producer());
  auto goes = [&](Value* value) {
    return !value->producer()->is_pinned() && !absl::c_linear_search(change.new_values, value) &&
           absl::c_all_of(value->uses(),
                          [&](const Use& use) { return going.Contains(use.user()); });
  };
  // A rule may list a chain of nodes from either end.
  for (size_t i = 0; i < 2 * change.matched.size(); ++i) {
    const Node* node = change.matched[std::min(i, 2 * change.matched.size() - 1 - i)];
    if (node->output_count() == 1 && goes(node->output())) going.Insert(node);
  }
  int64_t bytes = 0;
  SmallSet<const Value*> seen;
  for (const Node* node : going.items()) {
    for (Value* operand : node->operands()) {
      if (operand->constant() == nullptr || seen.Contains(operand)) continue;
      seen.Insert(operand);
      if (goes(operand)) bytes += operand->constant()->stored_bytes();
    }
  }
  return bytes;
}

// The bytes of the constants in the functions that only `node` calls.
int64_t OwnFunctionBytes(const Node& node, const CallGraph& calls) {
  int64_t bytes = 0;
  for (const Function* function : calls.CalleesOf(node)) {
    if (calls.IsShared(*function)) continue;
    for (const Node* inner : function->body.AllNodes()) bytes += ConstantBytes(*inner);
  }
  return bytes;
}

}  // namespace

bool Rewriter::TargetAllows(const Node& node, const Change& change) const {
  if (TargetSupports(node)) return true;
  auto is_refused = [&](const Node* old) { return !TargetSupports(*old); };
  auto was_no_better = [&](const Node* old) {
    // Whatever ran the old fused op need not run it with more fused into it.
    return old->op() == node.op() && is_refused(old) &&
           old->attr("fused_ops") == node.attr("fused_ops");
  };
  if (absl::c_any_of(change.matched, was_no_better)) return true;
  if (node.op().is_internal()) return !is_lowering() && target().Lowers(module(), node);
  if (session_.takes_detours && absl::c_any_of(change.matched, is_refused)) return true;
  // While lowering, such a node may only be a step on the way from another that has to go.
  return (!is_lowering() || is_refused(change.matched[0])) && target().Lowers(module(), node);
}

const char* Rewriter::FindObstacle(const Change& change) const {
  if (const char* reason = CheckValues(change)) return reason;
  if (CrossesDevices(change, novel_, *this)) return "it would cross a device boundary";
  int64_t growth = 0;
  for (const Node* node : novel_) {
    auto reads_root = [&](const Use& use) { return use.value()->producer() == change.matched[0]; };
    if (!change.old_values.empty() && absl::c_any_of(node->operand_uses(), reads_root))
      return "the result reads the root that it replaces";
    if (!TargetAllows(*node, change)) return "the target does not run the result";
    growth += ConstantBytes(*node);
  }
  if (growth > 0) growth -= GrowthAllowance();
  // Where plain ops replace a loop or a call, the weights in its functions go with it.
  auto calls_any = [&](const Node* node) { return !calls().CalleesOf(*node).empty(); };
  if (growth > 0 && !change.old_values.empty() && absl::c_none_of(novel_, calls_any))
    growth -= OwnFunctionBytes(*change.matched[0], calls());
  return growth > 0 && growth > FreedBytes(change)
             ? "the result would make the file too much larger"
             : nullptr;
}

}  // namespace graphrw
