// Workarounds for graphs that a TensorFlow session refuses to load, or optimizes wrongly.
#include "engine/waits.h"
#include "ir/traversal.h"
#include "ops/context.h"
#include "ops/definition.h"
#include "rules/body_copier.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/compat/session_rules.cc";

Outcome SplitJoin(Node& join, Rewriter& rewriter) {
  if (!join.is_pure() || join.is_pinned()) return Outcome::Declined("it is needed as it is");
  if (rewriter.IsUnguarded(join)) return Outcome::Declined("it waits for no branch or effect");
  Waits waits(rewriter);
  waits.AddEdgesOf(join);
  for (Value* operand : join.operands()) waits.AddRead(*operand);
  Node* gate = rewriter.BuildPassThrough({});
  waits.ImposeOn(gate);
  Values values(join.output_count());
  for (const Value* output : join.outputs()) {
    if (output->use_count() == 0) continue;
    Node* part = rewriter.BuildPassThrough({join.operand(output->port())}, {output->dtype()});
    rewriter.graph().AddControl(part, gate);
    values[output->port()] = part->output();
  }
  return rewriter.Commit({{&join}, join.outputs(), values, gate});
}

Outcome MultiplyRepeatedBranchValue(Node& sum, Rewriter& rewriter) {
  Value* term = sum.operand_count() > 1 ? sum.operand(0) : nullptr;
  // A default session bypasses an Identity that is kept for its control inputs.
  const Value* source = term != nullptr ? &SkipIdentities(*term) : nullptr;
  auto is_term = [&](const Use& use) { return &SkipIdentities(*use.value()) == source; };
  if (source == nullptr || !IsSwitch(*source->producer()) ||
      !absl::c_all_of(sum.operand_uses(), is_term)) {
    return Outcome::Declined("its terms are not all one output of a Switch");
  }
  if (!sum.is_pure() || !IsReal(term->dtype())) return Outcome::Declined("it is no plain sum");
  Value* count = rewriter.BuildConstant(Tensor::Splat(term->dtype(), {}, sum.operand_count()));
  return rewriter.Replace({&sum}, Builder(rewriter).Op("Mul", {term, count}));
}

bool AlwaysFails(const Node& node) {
  const ops::OpDefinition* definition = node.is_pure() ? ops::FindDefinition(node.op()) : nullptr;
  if (definition == nullptr) return false;
  ops::ShapeContext context(node);
  definition->shape(context);
  return context.failure() != nullptr;
}

// The kernel gives an empty result for a window that just overhangs its input, but shape inference
// refuses it.
bool HasOverhangingWindow(const Node& node) {
  if (node.output_count() == 0) return false;
  const Shape& result = node.output()->shape();
  if (absl::c_none_of(result.dims(), [](const Dim& dim) { return dim.Is(0); })) return false;
  const absl::string_view padding = node.attr("padding").as_string();
  if (!node.is_pure() || padding.empty() || padding == "SAME") return false;
  const bool is_channels_first = IsChannelsFirst(node.attr("data_format"));
  for (int axis = 1; axis < result.rank() - 1; ++axis) {
    if (result.dim(is_channels_first ? axis + 1 : axis).Is(0)) return true;
  }
  return false;
}

Outcome HideOperands(Node& node, Rewriter& rewriter) {
  if (rewriter.function() != nullptr)
    return Outcome::Declined("a session infers no shapes in a function");
  Values operands = node.operands();
  for (Value*& operand : operands) {
    if (operand->producer()->Is("PlaceholderWithDefault")) continue;
    const bool shows_shape =
        operand == OperandNeededToLoad(node, rewriter.target()) && operand->shape().is_static();
    Value* hidden = Builder(rewriter).Op("PlaceholderWithDefault", {operand},
                                         {{"shape", shows_shape ? operand->shape() : Shape()}});
    if (hidden != nullptr) operand = hidden;
  }
  if (operands == node.operands()) return Outcome::Declined("its operands are hidden already");
  auto rewire = [&] {
    rewriter.graph().SetOperands(&node, operands);
    rewriter.MarkShapesStale();
  };
  return rewriter.Commit({.matched = {&node}, .rewire = rewire});
}

Outcome HideFailingOperands(Node& node, Rewriter& rewriter) {
  if (rewriter.IsUnguarded(node) || !AlwaysFails(node))
    return Outcome::Declined("it is in no branch, or it can run");
  return HideOperands(node, rewriter);
}

Outcome HideOverhang(Node& node, Rewriter& rewriter) {
  return HasOverhangingWindow(node) ? HideOperands(node, rewriter)
                                    : Outcome::Declined("its window fits its input");
}

}  // namespace

std::vector<Rule> SessionRules() {
  const std::string checked = "n = IdentityN(f32[2], CheckNumerics(f32[2]) {message = \"\"}); ";
  const std::string pool = ") {ksize = [1,3,3,1], strides = [1,2,2,1], padding = \"VALID\"}";
  return {
      {
          .name = "split-join",
          .law =
              "Each output of an IdentityN, such as one that stands for a call, waits for all its "
              "operands. A default session bypasses it and loses that, so control edges say it.",
          .location = kLocation,
          .roots = OpsNamed({"IdentityN"}),
          .examples = {{.text = checked + "Sub(n, n:1)",
                        .gives = "Sub(Identity(_), Identity(CheckNumerics))"},
                       {checked + "output n, n:1", false},
                       {"n = IdentityN(f32[2], f32[2]); Sub(n, n:1)", false}},
          .apply = SplitJoin,
      },
      {
          .name = "multiply-repeated-branch-value",
          .law = "A sum of one value is a product. A default session makes the same change, but "
                 "where the value comes from a Switch it puts the factor in the wrong branch.",
          .location = kLocation,
          .roots = OpsNamed({"Add", "AddV2", "AddN"}),
          .examples = {{.text = "s = Switch(f32[2], bool[]); Merge(s, AddN(s:1, s:1, s:1))",
                        .gives = "Merge(Switch(_, _), Mul(Switch@1, const))"},
                       {.text = "s = Switch(f32[2], bool[]); Merge(s, AddV2(s:1, Identity(s:1)))",
                        .gives = "Merge(Switch(_, _), Mul(Switch@1, const))"},
                       {"s = Switch(f32[2], bool[]); Merge(s, AddV2(s:1, 1.0))", false},
                       {"s = Switch(string[2], bool[]); Merge(s, Add(s:1, s:1))", false},
                       {"x = f32[2]; AddV2(x, x)", false}},
          .apply = MultiplyRepeatedBranchValue,
      },
      {
          .name = "hide-failing-operands",
          .law = "A branch that is never taken may hold an op that cannot run. A session refuses "
                 "the whole graph if it can see that, so the op's operands are hidden from it.",
          .location = kLocation,
          .stage = Rule::kLower,
          .examples = {{.text = "s = Switch(f32[2], false); Merge(s, Reshape(s:1, [3]))",
                        .gives =
                            "Merge(Switch(_, const), Reshape(PlaceholderWithDefault(Switch@1), "
                            "PlaceholderWithDefault(const)))"},
                       {"s = Switch(f32[2], false); Merge(s, Reshape(s:1, [2]))", false},
                       {"Reshape(f32[2], [3])", false}},
          .apply = HideFailingOperands,
      },
      {
          .name = "hide-overhanging-window",
          .law = "A window that is a little larger than its input gives an empty result. A session "
                 "refuses the graph if it can see that, so the operands are hidden from it.",
          .location = kLocation,
          .stage = Rule::kLower,
          .roots = OpsNamed({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "_FusedConv2D",
                             "_FusedConv3D", "_FusedDepthwiseConv2dNative", "MaxPool", "MaxPool3D",
                             "AvgPool", "AvgPool3D"}),
          .examples = {{.text = "Shape(AvgPool(f32[1,4,2,1]" + pool + ")",
                        .gives = "Shape(AvgPool(PlaceholderWithDefault(_)))"},
                       {"AvgPool(f32[1,4,4,1]" + pool, false}},
          .apply = HideOverhang,
      },
  };
}

}  // namespace graphrw
