// Takes work out of While loops.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/loops.h"
#include "ir/edits.h"
#include "ir/traversal.h"
#include "ops/compute.h"
#include "ops/inference.h"
#include "ops/traits.h"
#include "rules/body_copier.h"
#include "rules/built_in.h"
#include "rules/call_edit.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/loop_rules.cc";

// What the condition gives for the initial values, where constants decide that.
std::optional<bool> FirstCondition(const Node& loop, const Function& condition) {
  absl::flat_hash_map<const Value*, Tensor> known;
  for (int index = 0; index < loop.operand_count(); ++index) {
    if (const Tensor* first = loop.operand(index)->constant()) {
      known[ParameterOf(condition, index)] = *first;
    }
  }
  for (const Node* node : condition.body.SortedNodes()) {
    if (!node->is_pure() || node->output_count() != 1) continue;
    std::vector<Tensor> operands;
    for (const Value* operand : node->operands()) {
      if (const auto found = known.find(operand); found != known.end())
        operands.push_back(found->second);
    }
    if (node->output()->constant() != nullptr) {
      known[node->output()] = *node->output()->constant();
    } else if (std::ssize(operands) == node->operand_count()) {
      const auto result = Compute(node->op(), node->attrs(), operands, {1 << 12, 1 << 12});
      if (result.ok()) known[node->output()] = (*result)[0];
    }
  }
  const auto result = known.find(ResultOf(condition, 0));
  if (result == known.end() || result->second.rank() > 0 ||
      result->second.dtype() != DType::kBool) {
    return std::nullopt;
  }
  return result->second.IntAt(0) != 0;
}

Outcome SkipIdleLoop(Node& loop, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(loop, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  const Function& condition = *site->functions[CallSite::kCondition];
  if (rewriter.calls().HasEffects(condition))
    return Outcome::Declined("its condition has an effect");
  if (FirstCondition(loop, condition) != std::optional(false))
    return Outcome::Declined("it may run");
  DTypes dtypes;
  for (const Value* output : loop.outputs()) dtypes.push_back(output->dtype());
  Node* end = rewriter.BuildPassThrough(loop.operands(), dtypes);
  std::vector<Function*> callees = rewriter.calls().CalleesOf(loop);
  const Outcome outcome = rewriter.Replace({&loop}, end->outputs());
  if (outcome.applied()) rewriter.calls().DropReferences(std::move(callees));
  return outcome;
}

// Only what is plain from the op and its operands' shapes.
bool CannotRaise(const Node& node) {
  if (node.Is("Shape") || node.Is("Rank")) return true;
  if (!IsFloating(node.output()->dtype())) return false;
  if (HasTrait(node.op(), kUnaryElementwise)) return node.operand(0)->dtype() != DType::kString;
  if (!HasTrait(node.op(), kBinaryElementwise)) return false;
  const Shape& a = node.operand(0)->shape();
  const Shape& b = node.operand(1)->shape();
  return a.rank() == 0 || b.rank() == 0 || a.SameAs(b);
}

// The nodes of one of a loop's functions that give the same in every iteration, in order.
std::vector<Node*> InvariantNodes(const Function& function, const std::vector<bool>& is_invariant,
                                  bool surely_runs, const Target& target) {
  std::vector<bool> is_same(function.body.id_bound());
  for (size_t index = 0; index < is_invariant.size(); ++index) {
    is_same[function.parameters[index].node->id()] = is_invariant[index];
  }
  std::vector<Node*> nodes;
  for (Node* node : function.body.SortedNodes()) {
    if (!node->is_pure() || node->control_count() > 0 || node->output_count() == 0) continue;
    const Value* needed = OperandNeededToLoad(*node, target);
    if (needed != nullptr && needed->constant() == nullptr) continue;
    auto is_constant = [](const Use& use) { return use.value()->constant() != nullptr; };
    auto is_the_same = [&](const Use& use) { return is_same[use.value()->producer()->id()]; };
    if (node->operand_count() == 0) {
      is_same[node->id()] = node->output()->constant() != nullptr;
    } else if (absl::c_all_of(node->operand_uses(), is_the_same) && !node->Is("Identity") &&
               !absl::c_all_of(node->operand_uses(), is_constant) &&
               (surely_runs || CannotRaise(*node))) {
      is_same[node->id()] = true;
      nodes.push_back(node);
    }
  }
  return nodes;
}

Outcome HoistInvariants(Node& loop, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(loop, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  std::vector<bool> is_invariant(loop.operand_count());
  for (int index = 0; index < loop.operand_count(); ++index) {
    is_invariant[index] = IsInvariant(loop, *site, index);
  }
  const Function& condition = *site->functions[CallSite::kCondition];
  // An assertion that fails must still come before the error that it guards against.
  const bool body_runs = !rewriter.calls().HasEffects(condition) &&
                         FirstCondition(loop, condition) == std::optional(true);
  auto find = [&](int which, const Function& function) {
    return InvariantNodes(function, is_invariant, which == CallSite::kCondition || body_runs,
                          rewriter.target());
  };
  const int which =
      find(CallSite::kCondition, condition).empty() ? CallSite::kBody : CallSite::kCondition;
  if (find(which, *site->functions[which]).empty()) {
    return Outcome::Declined("nothing in it is both invariant and safe to run once beforehand");
  }
  return CallEdit::Commit(rewriter, loop, *site, [&](CallEdit& edit) {
    const Function& function = *edit.functions()[which];
    const std::vector<Node*> nodes = find(which, function);
    BodyCopier copier(rewriter, loop, function, 0);
    std::vector<bool> is_copied(function.body.id_bound());
    for (const Node* node : nodes) {
      for (const Value* operand : node->operands()) {
        const Node& producer = *operand->producer();
        if (operand->constant() != nullptr && !is_copied[producer.id()]) copier.Copy(producer);
        is_copied[producer.id()] = true;
      }
      copier.Copy(*node);
      is_copied[node->id()] = true;
    }
    absl::flat_hash_set<const Node*> is_hoisted(nodes.begin(), nodes.end());
    auto stays = [&](const Use& use) { return !is_hoisted.contains(use.user()); };
    for (const Node* node : nodes) {
      for (Value* output : node->outputs()) {
        if (absl::c_none_of(output->uses(), stays)) continue;
        const int index = edit.AddInvariant(copier.ValueOf(*output));
        Graph::ReplaceAllUses(output, ParameterOf(function, index));
      }
      // It has no effect and follows none, so waiting for it meant nothing.
      DropControlSuccessors(node);
    }
  });
}

}  // namespace

std::vector<Rule> LoopRules() {
  const std::vector<Op> roots = OpsNamed({"While", "StatelessWhile"});
  auto loop = [](absl::string_view first, absl::string_view next) {
    return absl::StrCat("function c(i: i32, a: f32, b: f32) { Less(i, 3) } ",
                        "function f(i: i32, a: f32, b: f32) { return AddV2(i, 1), ", next, " } ",
                        "Neg(While(", first, ", f32[2,2], f32[2,2]) {cond = c, body = f}:1)");
  };
  return {
      {
          .name = "skip-idle-loop",
          .law = "A loop whose condition is false at once gives its initial values.",
          .location = kLocation,
          .roots = roots,
          .examples = {{.text = loop("3", "Exp(a), b"), .gives = "Neg(IdentityN(const, _, _)@1)"},
                       {loop("2", "Exp(a), b"), false},
                       {loop("i32[]", "Exp(a), b"), false}},
          .apply = SkipIdleLoop,
      },
      {
          .name = "hoist-invariants",
          .law = "Work on values that a loop never changes can be done once before it, if the loop "
                 "surely runs or the work cannot raise an error.",
          .location = kLocation,
          .roots = roots,
          .examples = {{.text = loop("0", "Mul(a, MatMul(b, b)), b"),
                        .gives = "Neg(While(const, _, _, MatMul(_, _))@1)"},
                       {.text = loop("i32[]", "Mul(a, Exp(Mul(b, 2.0))), b"),
                        .gives = "Neg(While(_, _, _, Exp(Mul(_, const)))@1)"},
                       {loop("i32[]", "Mul(a, MatMul(b, b)), b"), false},
                       {loop("0", "Mul(a, Exp(b)), Neg(b)"), false},
                       {"function c(i: i32, a: f32, b: f32, n: i32) { Less(i, 3) } "
                        "function f(i: i32, a: f32, b: f32, n: i32) { "
                        "return AddV2(i, 1), SpaceToBatchND(b, n, [[0,0]]), b, n } "
                        "While(0, f32[2,2], f32[2,2], i32[*]) {cond = c, body = f}:1",
                        false},
                       {loop("0", "Mul(a, CheckNumerics(b) {message = \"\"}), b"), false}},
          .apply = HoistInvariants,
      },
  };
}

}  // namespace graphrw
