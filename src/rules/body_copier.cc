#include "rules/body_copier.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ir/device.h"
#include "ir/notes.h"

namespace graphrw {
namespace {

// Guards past this many share a bit that no operand has, so only the gate stands for them.
constexpr size_t kGuardsToldApart = 63;

}  // namespace

const Value* OperandNeededToLoad(const Node& node, const Target& target) {
  if (!target.runs_in_session) return nullptr;
  if (node.Is("SpaceToBatchND") || node.Is("BatchToSpaceND")) return node.operand(1);
  return node.Is("SplitV") ? node.operand(2) : nullptr;
}

BodyCopier::BodyCopier(Rewriter& rewriter, const Node& call, const Function& function,
                       int first_argument)
    : rewriter_(rewriter), call_(call), images_(function.body.id_bound()), waits_(rewriter) {
  waits_.AddEdgesOf(call);
  for (int i = 0; i < call.operand_count(); ++i) {
    Value* value = call.operand(i);
    Guard guard;
    if (value->is_reference()) {
      // A call reads a variable once, as it starts.
      guard.node = rewriter.BuildPassThrough({value});
      for (Node* control : call.controls()) rewriter.graph().AddControl(guard.node, control);
      waits_.Add(guard);
      value = guard.node->output();
    } else {
      guard = waits_.AddRead(*value);
    }
    if (i >= first_argument)
      images_[function.parameters[i - first_argument].node->id()] = {nullptr, value, BitOf(guard)};
  }
  for (size_t i = 0; i < std::min(waits_.guards().size(), kGuardsToldApart + 1); ++i)
    all_guards_ |= uint64_t{1} << i;
  waits_.Gate();  // It is built before the copies that wait for it.
}

uint64_t BodyCopier::BitOf(const Guard& guard) const {
  const absl::Span<const Guard> told_apart = waits_.guards().subspan(0, kGuardsToldApart);
  const auto* found = absl::c_find(told_apart, guard);
  return found != told_apart.end() ? uint64_t{1} << (found - told_apart.begin()) : 0;
}

Node* BodyCopier::Copy(const Node& inner) {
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
  Graph::SetAttrs(copy, WithoutPlaceNotes(copy->attrs()));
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

Value* BodyCopier::ValueOf(const Value& inner) const {
  const Image& image = images_[inner.producer()->id()];
  return image.node != nullptr ? image.node->output(inner.port()) : image.argument;
}

void BodyCopier::Gate(Node* node) {
  if (!waits_.empty()) rewriter_.graph().AddControl(node, waits_.Gate());
}

}  // namespace graphrw
