#include "engine/folder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "engine/rewriter.h"
#include "ops/compute.h"

namespace graphrw {
namespace {

// Shape inference has worked out each output that is used, without the values of the operands.
bool HasKnownContents(const Node& node) {
  for (int port = 0; port < node.output_count(); ++port) {
    const Value& output = *node.output(port);
    if (output.use_count() > 0 && !(output.contents().is_static() && output.shape().is_static()))
      return false;
  }
  return node.control_successors().empty() || node.output()->use_count() > 0;
}

Outcome FoldContents(Node& node, Rewriter& rewriter) {
  Values values;
  for (const Value* output : node.outputs()) {
    values.push_back(output->use_count() == 0 ? nullptr
                                              : rewriter.BuildConstant(Tensor::OfInts(
                                                    output->dtype(), output->shape().extents(),
                                                    output->contents().extents())));
  }
  return rewriter.Replace({&node}, values);
}

Outcome FoldNode(Node& node, Rewriter& rewriter) {
  if (node.operand_count() == 0 || node.output_count() == 0)
    return Outcome::Declined("it computes nothing");
  auto is_constant = [](const Use& use) { return use.value()->constant() != nullptr; };
  const bool has_constant_operands = absl::c_all_of(node.operand_uses(), is_constant);
  if (!has_constant_operands && !HasKnownContents(node))
    return Outcome::Declined("an operand is not constant");
  if (!node.is_pure()) return Outcome::Declined("it has an effect or an unknown attribute");
  if (node.Is("Shield") && (rewriter.is_lowering() || !node.controls().empty()))
    return Outcome::Declined("it hides its constant on purpose");
  // A node with several ports that is named or waited for is folded to an IdentityN of constants,
  // and no further.
  const bool is_needed = node.is_pinned() || !node.control_successors().empty();
  if (has_constant_operands && is_needed && node.Is("IdentityN"))
    return Outcome::Declined("it gives constants a name, or stands for them in a control edge");
  if (!has_constant_operands) return FoldContents(node, rewriter);
  if (node.Is("Identity") && !node.is_pinned()) {
    // Passing the constant on spares a copy of it. That fails only for a control edge's sake.
    if (const Outcome outcome = rewriter.Replace({&node}, node.operand(0)); outcome.applied())
      return outcome;
  }

  absl::InlinedVector<Tensor, 4> operands;
  int64_t room = rewriter.GrowthAllowance();
  for (const Use& use : node.operand_uses()) {
    operands.push_back(*use.value()->constant());
    if (use.value()->use_count() <= node.operand_count()) room += operands.back().stored_bytes();
  }
  const bool must_decode =
      rewriter.MustLowerRoot() && !rewriter.target().Lowers(rewriter.module(), node);
  if (DecodesWeights(node.op(), node.attrs(), operands) && !must_decode) {
    return Outcome::Declined("it keeps weights quantized");
  }
  absl::StatusOr<Tensors> outputs = Fold(node.op(), node.attrs(), operands, room);
  if (!outputs.ok()) {
    return Outcome::Declined(absl::IsInvalidArgument(outputs.status()) ? "it would raise an error"
                             : absl::IsResourceExhausted(outputs.status())
                                 ? "the result would be too large"
                                 : "there is no kernel for it");
  }
  Values values;
  for (Tensor& output : *outputs) values.push_back(rewriter.BuildConstant(std::move(output)));
  values.resize(node.output_count());  // A kernel leaves out scratch outputs.
  return rewriter.Replace({&node}, values);
}

}  // namespace

Rule FoldConstantsRule() {
  return {
      .name = "fold-constants",
      .law =
          "An op over constants, or over the known parts of shapes, is a constant. It is not "
          "folded if running it would fail, if it decodes quantized weights, or if its result "
          "would make the file much larger.",
      .location = "src/engine/folder.cc",
      .examples = {{.text = "AddV2(f32[2], Exp(const f32[2]))", .gives = "AddV2(_, const)"},
                   {.text = "StridedSlice(Shape(f32[?,3]), [1], [2], [1])", .gives = "const"},
                   {.text = "Mul(f32[2], Identity(const f32[2]))", .gives = "Mul(_, const)"},
                   {"Exp(f32[2])", false},
                   {"n = IdentityN(1.0, 2.0, ^Assert(bool[], 1)); AddN(f32[], n, n:1, ^n)", false},
                   {"Shape(f32[?,3])", false},
                   {"RandomUniform([2]) {dtype = f32}", false},
                   {"FloorDiv(1, 0)", false},
                   {"Range(0, 1000000, 1)", false},
                   {"Cast(const i8[1000]) {DstT = f32}", false},
                   {"FakeQuantWithMinMaxVars(const f32[4], -1.0, 1.0)", false}},
      .apply = FoldNode,
  };
}

}  // namespace graphrw
