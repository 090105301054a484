#include "passes/splice.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ir/device.h"

namespace graphrw {
namespace {

// Guards past this many share a bit that no operand has, so only the gate stands for them.
constexpr size_t kGuardsToldApart = 63;

}  // namespace

Node* BuildPassThrough(Rewriter& rewriter, absl::Span<Value* const> values,
                       absl::Span<const DType> dtypes) {
  static const std::array kOps = {Op::Named("NoOp"), Op::Named("Identity"), Op::Named("IdentityN")};
  Attrs attrs;
  if (!values.empty())
    attrs = {{"T", values.size() == 1 ? dtypes[0] : AttrValue::TypeList(dtypes)}};
  Node* node = rewriter.graph().AddBare(kOps[std::min<size_t>(values.size(), 2)], attrs, dtypes);
  rewriter.graph().SetOperands(node, values);
  rewriter.Adopt(node);
  return node;
}

Node* AnchorOf(Rewriter& rewriter, Value* value, DType dtype) {
  return IsSwitch(*value->producer()) ? BuildPassThrough(rewriter, {value}, {dtype})
                                      : value->producer();
}

const Value* OperandNeededToLoad(const Node& node) {
  if (node.Is("SpaceToBatchND") || node.Is("BatchToSpaceND")) return node.operand(1);
  return node.Is("SplitV") ? node.operand(2) : nullptr;
}

Splice::Splice(Rewriter& rewriter, const Node& call, const Function& function, int first_argument)
    : rewriter_(rewriter), call_(call), images_(function.body.id_bound()) {
  for (Node* control : call.controls()) {
    if (rewriter.IsUnguarded(*control)) continue;
    // The edge is then a guard of its own, which no operand stands for.
    const bool is_apart = rewriter.calls().HasInnerEffects(*control);
    AddGuard({control, is_apart ? control->control_successors().begin()->value() : nullptr},
             control);
  }
  for (int i = 0; i < call.operand_count(); ++i) {
    Value* value = call.operand(i);
    const Node* parameter =
        i < first_argument ? nullptr : function.parameters[i - first_argument].node;
    const DType dtype = (parameter != nullptr ? parameter->output() : value)->dtype();
    const Guard guard = rewriter.guards().Of(*value);
    // A call reads a variable once, as it starts.
    if (value->is_reference()) {
      value = BuildPassThrough(rewriter, {value}, {dtype})->output();
      for (Node* control : call.controls()) rewriter.graph().AddControl(value->producer(), control);
    }
    const uint64_t awaited = guard.exists() ? AddGuard(guard, AnchorOf(rewriter, value, dtype)) : 0;
    if (parameter != nullptr) images_[parameter->id()] = {nullptr, value, awaited};
  }
  if (anchors_.size() == 1) gate_ = anchors_[0];
  if (anchors_.size() <= 1) return;
  gate_ = BuildPassThrough(rewriter, {}, {});
  for (Node* anchor : anchors_) rewriter.graph().AddControl(gate_, anchor);
}

uint64_t Splice::AddGuard(const Guard& guard, Node* anchor) {
  const size_t index = absl::c_find(guards_, guard) - guards_.begin();
  all_guards_ |= uint64_t{1} << index;
  if (index == guards_.size()) anchors_.push_back(anchor);
  if (index == kGuardsToldApart) return 0;
  if (index == guards_.size()) guards_.push_back(guard);
  return uint64_t{1} << index;
}

Node* Splice::Copy(const Node& inner) {
  uint64_t awaited = 0;
  inner.ForEachPredecessor([&](const Node* from) {
    const Image& image = images_[from->id()];
    // A control edge from a parameter is not copied.
    if (image.node != nullptr) awaited |= image.awaited;
  });
  Values operands;
  for (const Value* operand : inner.operands()) {
    operands.push_back(ValueOf(*operand));
    awaited |= images_[operand->producer()->id()].awaited;
  }
  // In a loop of TensorFlow 1, even a constant needs an edge from inside.
  const bool is_harmless =
      inner.is_pure() &&
      (inner.Is("Identity") || (inner.operand_count() == 0 && !rewriter_.IsInLoop(call_)));
  // A session may inline a call or lower a branch, and start each part of it on its own.
  if (FindCallSite(rewriter_.module(), inner)) awaited = 0;
  const bool needs_gate = awaited != all_guards_ && !is_harmless;

  Graph& graph = rewriter_.graph();
  Node* copy = graph.AddCopyOf(inner);
  // These two speak of the function's own nodes, and of all its callers.
  Graph::SetAttrs(copy, copy->attrs().Without("_class").Without("_output_shapes"));
  graph.SetDevice(copy, DeviceOutsideCall(inner, call_.device()));
  graph.SetOperands(copy, operands);
  for (const Node* control : inner.controls()) {
    if (Node* image = images_[control->id()].node) graph.AddControl(copy, image);
  }
  if (needs_gate) Gate(copy);
  rewriter_.Adopt(copy);
  images_[inner.id()] = {copy, nullptr, needs_gate ? all_guards_ : awaited};
  return copy;
}

Value* Splice::ValueOf(const Value& inner) const {
  const Image& image = images_[inner.producer()->id()];
  return image.node != nullptr ? image.node->output(inner.port()) : image.argument;
}

void Splice::Gate(Node* node) {
  if (gate_ != nullptr) rewriter_.graph().AddControl(node, gate_);
}

}  // namespace graphrw
