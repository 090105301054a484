#include "rewrite/folder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "ops/compute.h"
#include "rewrite/rewriter.h"

namespace graphrw {
namespace {

// About a second of work.
constexpr int64_t kMostWork = int64_t{1} << 32;
// A vector this short takes about as much room as the nodes that would decode it.
constexpr int64_t kLongestSetting = 256;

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
  if (DecodesWeights(node.op(), node.attrs(), operands) && !rewriter.MustLowerRoot()) {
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

absl::StatusOr<Tensors> Fold(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                             int64_t room) {
  return Compute(op, attrs, operands,
                 {.max_bytes = room, .max_work = kMostWork, .may_defer = true});
}

bool DecodesWeights(Op op, const Attrs& attrs, absl::Span<const Tensor> operands) {
  if (absl::StartsWith(op.name(), "FakeQuant") ||
      absl::StartsWith(op.name(), "QuantizeAndDequantize"))
    return true;
  if (operands.empty() || (operands[0].rank() < 2 && operands[0].size() <= kLongestSetting))
    return false;
  if (op.name() != "Cast") return op.name() == "Dequantize";
  if (operands[0].stored_size() <= kLongestSetting) return false;
  const DType to = op.GetAttr(attrs, "DstT").as_type();
  return IsFloating(to) && IsReal(operands[0].dtype()) && ElementSize(operands[0].dtype()) <= 2 &&
         ElementSize(operands[0].dtype()) < ElementSize(to);
}

Rule FoldConstantsRule() {
  return {
      .name = "fold-constants",
      .law =
          "An op over constants, or over the known parts of shapes, is a constant. What would "
          "raise an error, "
          "undo quantization or make the file much larger is left.",
      .location = "src/rewrite/folder.cc",
      .examples = {{"AddV2(f32[2], Exp(const f32[2]))"},
                   {"StridedSlice(Shape(f32[?,3]), [1], [2], [1])"},
                   {"Mul(f32[2], Identity(const f32[2]))"},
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
