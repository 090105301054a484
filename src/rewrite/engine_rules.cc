#include "rewrite/engine_rules.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/calls.h"
#include "rewrite/folder.h"
#include "rewrite/rewriter.h"

namespace graphrw {
namespace {

// Is all that `node` does for its control successors to pass on the edges into it? Handing those
// over must not multiply them, and an edge from a Switch would not choose its branch.
bool OnlyPassesOnControl(const Node& node) {
  if (!node.is_pure() || node.is_pinned()) return false;
  auto is_read = [](const Value* output) { return output->use_count() > 0; };
  auto is_branch = [](const Use& use) { return IsSwitch(*use.value()->producer()); };
  if (absl::c_any_of(node.operand_uses(), is_branch)) return false;
  if (!node.Is("Const") && absl::c_any_of(node.outputs(), is_read)) return false;
  return node.operand_count() + node.control_count() <= 1 ||
         std::next(node.control_successors().begin()) == UseList::end();
}

// The nodes that `node` waits for through its operands, as far as they are cheap to find.
absl::flat_hash_set<const Node*> Upstream(const Node& node, const Rewriter& rewriter) {
  constexpr int kFewControls = 8;
  absl::flat_hash_set<const Node*> upstream;
  // The sink's operands are fetched one at a time. A session may inline a call, and start each part
  // of it on its own.
  if (&node == rewriter.graph().sink() || FindCallSite(rewriter.module(), node)) return upstream;
  auto add_source = [&](const Node* source) {
    if (source != nullptr && !rewriter.calls().HasInnerEffects(*source)) upstream.insert(source);
  };
  for (Value* operand : node.operands()) {
    const Node& producer = *operand->producer();
    add_source(&producer);
    add_source(rewriter.guards().Of(*operand).node);
    // oneDNN aborts on a convolution and a bias that have the same control inputs.
    if (producer.is_pure() &&
        producer.control_count() <= std::max(kFewControls, node.control_count())) {
      for (const Node* control : producer.controls()) upstream.insert(control);
    }
  }
  return upstream;
}

Outcome SimplifyControlEdges(Node& node, Rewriter& rewriter) {
  if (node.control_count() == 0) return Outcome::Declined("it has no control input");
  const bool is_sink = &node == rewriter.graph().sink();
  // A Merge does not wait for its inputs as other nodes do.
  if (!is_sink && (!node.is_understood() || IsMerge(node)))
    return Outcome::Declined("its op gives them another meaning");

  const absl::flat_hash_set<const Node*> upstream = Upstream(node, rewriter);
  auto is_needless = [&](const Node& control) {
    if (is_sink && control.is_pinned()) return rewriter.function() != nullptr;
    return rewriter.IsUnguarded(control) || upstream.contains(&control);
  };
  auto can_go = [&](const Node* control) {
    return is_needless(*control) || OnlyPassesOnControl(*control);
  };
  const Nodes controls = node.controls();
  if (absl::c_none_of(controls, can_go))
    return Outcome::Declined("each control input has or follows an effect");
  if (const Outcome outcome = rewriter.BeginEdit({&node}); !outcome.applied()) return outcome;

  Nodes wanted;
  for (Node* control : controls) {
    if (!can_go(control)) {
      wanted.push_back(control);
      continue;
    }
    if (!is_needless(*control))
      control->ForEachPredecessor([&](Node* before) { wanted.push_back(before); });
    rewriter.Revisit(control);
  }
  while (node.control_count() > 0) Graph::RemoveControl(&node, node.control_count() - 1);
  for (Node* control : wanted) rewriter.graph().AddControl(&node, control);
  rewriter.Revisit(&node);
  return Outcome::Applied();
}

Outcome DropPassingAssertion(Node& node, Rewriter& rewriter) {
  const Tensor* condition = node.is_understood() ? node.operand(0)->constant() : nullptr;
  if (condition == nullptr || condition->rank() > 0 || condition->IntAt(0) == 0)
    return Outcome::Declined("its condition may be false");
  // A NoOp keeps its place among the control edges.
  const absl::StatusOr<Node*> nothing = rewriter.Build(Op::Named("NoOp"), {});
  if (!nothing.ok() || node.is_pinned()) return Outcome::Declined("it is run by name");
  auto is_branch = [](const Use& use) { return IsSwitch(*use.value()->producer()); };
  if (absl::c_any_of(node.operand_uses(), is_branch))
    return Outcome::Declined("it reads a branch of a Switch");
  if (const Outcome outcome = rewriter.BeginEdit({&node}); !outcome.applied()) return outcome;
  node.ForEachPredecessor([&](Node* before) { rewriter.graph().AddControl(*nothing, before); });
  rewriter.Redirect(node, **nothing);
  return Outcome::Applied();
}

// A loop's Switch belongs to one of its variables.
bool StartsBranch(const Node& node) {
  return node.Is("Switch") && node.is_understood() && !node.operand(0)->is_reference() &&
         !node.operand(1)->is_reference() && !node.operand(1)->producer()->Is("LoopCond");
}

// tf2onnx finds the counters of a recurrent TensorFlow 1 loop by the names of their first values.
bool StartsLoopCounter(const Node& node) {
  const Tensor* first = node.output()->constant();
  auto is_variable = [](const Use& use) {
    return use.user()->Is("Enter") && !use.user()->attr("is_constant").as_bool();
  };
  return first != nullptr && first->rank() == 0 && IsInteger(first->dtype()) &&
         absl::c_any_of(node.output()->uses(), is_variable);
}

Outcome MergeWithTwin(Node& node, Rewriter& rewriter) {
  if ((!node.is_pure() && !StartsBranch(node)) || node.output_count() == 0)
    return Outcome::Declined("it has an effect or an unknown attribute");
  // A list with two writers is copied at run time, and tf2onnx cannot give it to two loops.
  if (node.Is("TensorListReserve")) return Outcome::Declined("each loop fills a list of its own");
  if (rewriter.target().keeps_loop_variables && StartsLoopCounter(node)) {
    return Outcome::Declined("a converter knows the loop counter that it starts by its name");
  }
  Node* twin = rewriter.FindTwin(node);
  if (twin == nullptr) return Outcome::Declined("no other node is the same");
  if (node.is_pinned() && twin->is_pinned())
    return Outcome::Declined("both are outputs of the model");
  auto [going, staying] = node.is_pinned() ? std::pair(twin, &node) : std::pair(&node, twin);

  // The two have the same edges, so none of Replace's care is needed.
  if (const Outcome outcome = rewriter.BeginEdit({going, staying}); !outcome.applied())
    return outcome;
  rewriter.Redirect(*going, *staying);
  return Outcome::Applied();
}

}  // namespace

std::vector<Rule> EngineRules() {
  constexpr const char* kLocation = "src/rewrite/engine_rules.cc";
  return {
      {
          .name = "simplify-control-edges",
          .law = "A control edge matters only if an effect, a branch or a loop lies behind it that "
                 "the node does not already wait for.",
          .location = kLocation,
          .examples =
              {{"x = f32[2]; a = Exp(x); Sin(x, ^a)"},
               {"x = f32[2]; a = CheckNumerics(x) {message = \"\"}; n = NoOp(^a); Sin(x, ^n)"},
               {"a = CheckNumerics(f32[2]) {message = \"\"}; Sin(Exp(a), ^a)"},
               {"x = f32[2]; a = Assert(bool[], x); b = Assert(bool[], x); Sin(Exp(x, ^a, ^b), "
                "^a)"},
               {"x = f32[2]; a = CheckNumerics(x) {message = \"\"}; Sin(x, ^a)", false},
               {"p = bool[]; s = Switch(p, p); t = Identity(s:1); f = Identity(s); x = f32[2]; "
                "Merge(Sin(x, ^t), Exp(x, ^f))",
                false}},
          .apply = SimplifyControlEdges,
      },
      {
          .name = "drop-passing-assertion",
          .law = "An assertion of a constant truth does nothing.",
          .location = kLocation,
          .roots = {Op::Named("Assert")},
          .examples = {{"x = f32[2]; a = Assert(true, x); Sin(x, ^a)"},
                       {"x = f32[2]; a = Assert(false, x); Sin(x, ^a)", false},
                       {"x = f32[2]; a = Assert(bool[], x); Sin(x, ^a)", false}},
          .apply = DropPassingAssertion,
      },
      FoldConstantsRule(),
      {
          .name = "merge-duplicates",
          .law = "Pure nodes with the same op, attributes, edges and device compute the same, and "
                 "so do the Switches of a branch.",
          .location = kLocation,
          .examples =
              {{"x = f32[2]; Sub(Exp(x), Exp(x))"},
               {"x = f32[2]; y = f32[2]; Sub(Mul(x, y), Mul(y, x))"},
               {"Sub(Mul(f32[2], [1.0, 2.0]), [1.0, 2.0])"},
               {"x = f32[2]; p = bool[]; Merge(Exp(Switch(x, p)), Sin(Switch(x, p):1))"},
               {"x = f32[2]; Merge(Exp(Switch(x, bool[])), Sin(Switch(x, bool[]):1))", false},
               {"x = f32[2]; y = f32[2]; Mul(Sub(x, y), Sub(y, x))", false},
               {"x = f32[2]; Sub(LeakyRelu(x), LeakyRelu(x) {alpha = 0.5})", false},
               {"x = string[2]; y = string[2]; Equal(Add(x, y), Add(y, x))", false},
               {"s = [2]; n = 3; a = TensorListReserve(s, n) {element_dtype = f32}; "
                "b = TensorListReserve(s, n) {element_dtype = f32}; "
                "Sub(TensorListLength(a), TensorListLength(b))",
                false},
               {"s = [2]; Sub(RandomUniform(s) {dtype = f32}, RandomUniform(s) {dtype = f32})",
                false}},
          .apply = MergeWithTwin,
      },
  };
}

}  // namespace graphrw
