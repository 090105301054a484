#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "engine/folder.h"
#include "engine/rewriter.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "rules/built_in.h"
#include "support/small_set.h"

namespace graphrw {
namespace {

// Is all that `node` does for its control successors to pass on the edges into it? Handing those
// over must not multiply them, and an edge from a Switch would not choose its branch.
bool OnlyPassesOnControl(const Node& node) {
  if (!node.is_pure() || node.is_pinned()) return false;
  auto is_read = [](const Value* output) { return output->use_count() > 0; };
  if (absl::c_any_of(node.operand_uses(), IsBranch)) return false;
  if (!node.Is("Const") && absl::c_any_of(node.outputs(), is_read)) return false;
  return node.operand_count() + node.control_count() <= 1 ||
         std::next(node.control_successors().begin()) == UseList::end();
}

// The nodes that `node` waits for through its operands, as far as they are cheap to find.
SmallSet<const Node*> Upstream(const Node& node, const Rewriter& rewriter) {
  constexpr int kFewControls = 8;
  SmallSet<const Node*> upstream;
  // The sink's operands are fetched one at a time. A session may inline a call, and start each part
  // of it on its own.
  if (&node == rewriter.graph().sink() || FindCallSite(rewriter.module(), node)) return upstream;
  auto add_source = [&](const Node* source) {
    if (source != nullptr && !rewriter.calls().HasInnerEffects(*source)) upstream.Insert(source);
  };
  for (Value* operand : node.operands()) {
    const Node& producer = *operand->producer();
    add_source(&producer);
    add_source(rewriter.guards().Of(*operand).node);
    // oneDNN aborts on a convolution and a bias that have the same control inputs.
    if (producer.is_pure() &&
        producer.control_count() <= std::max(kFewControls, node.control_count())) {
      for (const Node* control : producer.controls()) upstream.Insert(control);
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

  const SmallSet<const Node*> upstream = Upstream(node, rewriter);
  auto is_needless = [&](const Node& control) {
    if (is_sink && control.is_pinned()) return rewriter.function() != nullptr;
    return rewriter.IsUnguarded(control) || upstream.Contains(&control);
  };
  auto can_go = [&](const Node* control) {
    return is_needless(*control) || OnlyPassesOnControl(*control);
  };
  const Nodes controls = node.controls();
  if (absl::c_none_of(controls, can_go))
    return Outcome::Declined("each control input has or follows an effect");
  auto rewire = [&] {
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
    DropControlInputs(&node);
    for (Node* control : wanted) rewriter.graph().AddControl(&node, control);
    rewriter.Revisit(&node);
  };
  return rewriter.Commit({.matched = {&node}, .rewire = rewire});
}

Outcome DropPassingAssertion(Node& node, Rewriter& rewriter) {
  const Tensor* condition = node.is_understood() ? node.operand(0)->constant() : nullptr;
  if (condition == nullptr || condition->rank() > 0 || condition->IntAt(0) == 0)
    return Outcome::Declined("its condition may be false");
  if (node.is_pinned()) return Outcome::Declined("it is run by name");
  return rewriter.Replace({&node}, Values());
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

  // The two have the same edges, and so wait for the same.
  return rewriter.Commit({.matched = {going, staying},
                          .old_values = going->outputs(),
                          .new_values = staying->outputs(),
                          .successor = staying,
                          .keeps_name = true});
}

}  // namespace

std::vector<Rule> GeneralRules() {
  constexpr const char* kLocation = "src/rules/general_rules.cc";
  return {
      {
          .name = "simplify-control-edges",
          .law = "A control edge matters only if an effect, a branch or a loop lies behind it that "
                 "the node does not already wait for.",
          .location = kLocation,
          .examples =
              {{.text = "x = f32[2]; a = Exp(x); Sin(x, ^a)",
                .gives = "(y: Sin) where control_inputs(y) == 0"},
               {.text =
                    "x = f32[2]; a = CheckNumerics(x) {message = \"\"}; n = NoOp(^a); Sin(x, ^n)",
                .gives = "(y: Sin) where control_inputs(y) == 1"},
               {.text = "a = CheckNumerics(f32[2]) {message = \"\"}; Sin(Exp(a), ^a)",
                .gives = "(y: Sin) where control_inputs(y) == 0"},
               {.text =
                    "x = f32[2]; a = Assert(bool[], x); b = Assert(bool[], x); Sin(Exp(x, ^a, ^b), "
                    "^a)",
                .gives = "(y: Sin) where control_inputs(y) == 0"},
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
              {{.text = "x = f32[2]; Sub(Exp(x), Exp(x))", .gives = "Sub(y, y)"},
               {.text = "x = f32[2]; y = f32[2]; Sub(Mul(x, y), Mul(y, x))", .gives = "Sub(y, y)"},
               {"Sub(Mul(f32[2], [1.0, 2.0]), [1.0, 2.0])"},
               {.text = "x = f32[2]; p = bool[]; Merge(Exp(Switch(x, p)), Sin(Switch(x, p):1))",
                .gives = "Merge(Exp(s: Switch), Sin((t: Switch@1) where t == s@1))"},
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
