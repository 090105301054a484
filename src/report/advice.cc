#include "report/advice.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/device.h"
#include "ir/traversal.h"
#include "ops/definition.h"
#include "ops/purposes.h"
#include "support/names.h"
#include "support/units.h"

namespace graphrw {
namespace {

// The first of the nodes that have something in common.
struct Finding {
  void Add(const Node* node) {
    if (count++ == 0) first = node;
  }
  std::string Subject() const {
    return count == 1 ? "The node " + Quoted(first->name())
                      : absl::StrCat(count, " nodes, such as ", Quoted(first->name()), ",");
  }

  const Node* first = nullptr;
  int64_t count = 0;
};

// Does it take the variance of each feature over the batch, as Keras 3 spells a batch norm out?
bool IsBatchVariance(const Node& node) {
  const Tensor* axes = node.operand(1)->constant();
  const Value& squares = *node.operand(0);
  return axes != nullptr && squares.producer()->Is("SquaredDifference") &&
         axes->size() < squares.shape().rank() && absl::c_linear_search(axes->ToInts(), 0) &&
         squares.shape().extents()[0] != 1;
}

// Keras 2 also makes a layer norm of this op, with a batch of 1 and channels first.
bool NormalizesOverBatch(const Node& node) {
  const Shape& shape = node.operand(0)->shape();
  return node.attr("is_training").as_bool() && !(node.attr("data_format").as_string() == "NCHW" &&
                                                 shape.rank() > 0 && shape.extents()[0] == 1);
}

// Does it choose between a value and zero at random, as dropout does?
bool DropsOut(const Node& node) {
  const Node& mask = *node.operand(0)->producer();
  const Tensor* other = node.operand(2)->constant();
  return mask.Is("GreaterEqual") &&
         absl::StrContains(mask.operand(0)->producer()->op().name(), "RandomUniform") &&
         other != nullptr && other->SplatValue() == 0.0;
}

bool ShowsTraining(const Node& node) {
  static const Op mean = Op::Named("Mean");
  static const Op select = Op::Named("SelectV2");
  if (node.op() == mean) return IsBatchVariance(node);
  if (node.op() == select) return DropsOut(node);
  return node.operand_count() == 5 && HasTrait(node.op(), kBatchNorm) && NormalizesOverBatch(node);
}

}  // namespace

std::vector<std::string> AdviceOn(const Module& module, const Interface& interface,
                                  const Target& target) {
  Finding training;
  Finding unsupported;
  Finding placed;
  Finding unranked;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (target.keeps_unsupported && !target.Supports(module, *node)) unsupported.Add(node);
      // In a function, a device is only a wish, and a branch may be for training.
      if (graph != &module.graph) continue;
      if (ShowsTraining(*node)) training.Add(node);
      if (node->is_pinned() && node->output_count() > 0 && !node->output()->shape().has_rank())
        unranked.Add(node);
      if (!node->device().empty() && !IsOnEveryMachine(node->device())) placed.Add(node);
    }
  }
  std::vector<std::string> notes;
  if (training.count > 0) {
    notes.push_back(
        absl::StrCat("The model seems to have been exported in training mode, since ",
                     Quoted(training.first->name()),
                     " drops values at random or normalizes over the batch. Export it with "
                     "training=False, or pass --set for the input that switches training."));
  }
  if (unsupported.count > 0) {
    notes.push_back(absl::StrCat(unsupported.Subject(), " may not run on the target ",
                                 Quoted(target.name), " (op ",
                                 Quoted(unsupported.first->op().name()), ": ",
                                 target.WhyUnsupported(module, *unsupported.first).value_or(""),
                                 "). `graphrw inspect --target` lists such nodes."));
  }
  if (placed.count > 0) {
    notes.push_back(absl::StrCat(placed.Subject(), " must run on a certain device, here ",
                                 Quoted(placed.first->device()),
                                 ". Pass --clear-devices to let the model run anywhere."));
  }
  if (unranked.count > 0 && target.writes_onnx) {
    notes.push_back(absl::StrCat(
        "The rank of ", Quoted(unranked.first->name()),
        " is not known, so ONNX declares it as an optional tensor. ONNX Runtime takes and gives ",
        "that as any other. For another runtime, give the inputs' shapes with --shape."));
  }
  if (!interface.unread_constants.empty()) {
    notes.push_back(absl::StrCat("The output leaves out the constants that no node reads: ",
                                 QuotedList(interface.unread_constants),
                                 ". Name one in --outputs to keep it."));
  }
  return notes;
}

}  // namespace graphrw
