#include "eval/activation.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/cord.h"
#include "eval/evaluator.h"
#include "ir/frames.h"
#include "ir/tensor_name.h"
#include "ops/purposes.h"
#include "support/names.h"

namespace graphrw {
namespace {

// Marks on a status: that it is an assertion's, and that it already names a node.
constexpr absl::string_view kAssertionMark = "graphrw/assertion";
constexpr absl::string_view kLocatedMark = "graphrw/located";

absl::Status Located(const Node& node, const absl::Status& status) {
  if (status.ok() || status.GetPayload(kLocatedMark)) return status;
  absl::Status located =
      At(absl::StrCat("node ", Quoted(node.name()), " of op ", Quoted(node.op().name())), status);
  located.SetPayload(kLocatedMark, {});
  if (IsCheck(node.op()) && absl::IsInvalidArgument(status)) located.SetPayload(kAssertionMark, {});
  return located;
}

}  // namespace

bool IsFailedAssertion(const absl::Status& status) {
  return status.GetPayload(kAssertionMark).has_value();
}

namespace eval {

absl::StatusOr<int64_t> ScalarOf(const Datum& datum) {
  const Tensor* tensor = std::get_if<Tensor>(&datum);
  if (tensor == nullptr || tensor->rank() != 0 ||
      (!IsInteger(tensor->dtype()) && tensor->dtype() != DType::kBool)) {
    return Invalid("its condition is not a scalar");
  }
  return tensor->IntAt(0);
}

void Activation::Feed(const Value& value, Datum datum) {
  const size_t slot = schedule_.SlotOf(value);
  slots_[slot] = std::move(datum);
  is_fed_[slot] = true;
  if (value.port() == 0) slots_[slot - 1] = Tensor();
}

absl::Status Activation::RunFrame(int index) {
  const Schedule::Frame& frame = schedule_.frames[index];
  for (const Node* exit : frame.exits) SetOutputs(*exit, std::nullopt);
  while (true) {
    std::vector<std::pair<const Node*, std::optional<Data>>> carried;
    for (const Schedule::Step& step : frame.steps) {
      if (step.node == nullptr) {
        RETURN_IF_ERROR(RunFrame(step.loop));
        continue;
      }
      absl::StatusOr<std::optional<Data>> outputs = RunNode(*step.node, /*frees=*/index == 0);
      if (!outputs.ok()) return Located(*step.node, outputs.status());
      if (step.node->closes_loop()) {
        carried.emplace_back(step.node, *std::move(outputs));
      } else if (outputs->has_value() || !IsFlow(*step.node, Flow::kExit)) {
        SetOutputs(*step.node, *std::move(outputs));
      }
    }
    const bool repeats =
        absl::c_any_of(carried, [](const auto& next) { return next.second.has_value(); });
    for (auto& [node, outputs] : carried) SetOutputs(*node, std::move(outputs));
    if (!repeats) return absl::OkStatus();
    RETURN_IF_ERROR(runner_.Spend());
    for (const Node* enter : frame.enters) {
      if (!enter->attr("is_constant").as_bool()) SetOutputs(*enter, std::nullopt);
    }
  }
}

absl::StatusOr<Datum> Activation::Read(const Value& value, bool frees) {
  const size_t slot = schedule_.SlotOf(value);
  const Tensor* tensor = std::get_if<Tensor>(&slots_[slot]);
  if (tensor != nullptr && tensor->dtype() == DType::kUnknown) {
    return Unsupported(Quoted(NameOf(value)), " is an output that is not computed here");
  }
  return frees && --reads_[slot] == 0 ? std::exchange(slots_[slot], Dead()) : slots_[slot];
}

absl::StatusOr<std::optional<Data>> Activation::RunNode(const Node& node, bool frees) {
  Data operands;
  for (const Use& use : node.operand_uses()) {
    ASSIGN_OR_RETURN(operands.emplace_back(), Read(*use.value(), frees));
  }
  if (IsFlow(node, Flow::kMerge)) {
    auto* live = absl::c_find_if_not(operands, IsDead);
    if (live == operands.end()) return std::nullopt;
    return Data{std::move(*live), Tensor::Scalar(static_cast<int32_t>(live - operands.begin()))};
  }
  if (IsFlow(node, Flow::kControlTrigger)) return Data();
  auto did_not_run = [&](const Use& use) { return IsDead(slots_[schedule_.SlotOf(*use.value())]); };
  if (absl::c_any_of(operands, IsDead) || absl::c_any_of(node.control_uses(), did_not_run)) {
    return std::nullopt;
  }
  if (IsFlow(node, Flow::kSwitch)) {
    ASSIGN_OR_RETURN(const int64_t taken, ScalarOf(operands[1]));
    Data outputs(std::max(node.output_count(), 1));
    outputs[std::min<uint64_t>(taken, outputs.size() - 1)] = std::move(operands[0]);
    return outputs;
  }
  if (node.op().role() == Op::kControlFlow && operands.size() == 1) return operands;
  return runner_.Run(node, std::move(operands));
}

void Activation::SetOutputs(const Node& node, std::optional<Data> outputs) {
  const size_t token = schedule_.first_slots[node.id()];
  slots_[token] = outputs ? Datum(Tensor()) : Datum();
  for (int port = 0; port < node.output_count(); ++port) {
    const size_t slot = token + 1 + port;
    if (is_fed_[slot] || reads_[slot] == 0) continue;
    const bool is_given = outputs && port < std::ssize(*outputs);
    slots_[slot] = is_given ? std::move((*outputs)[port]) : slots_[token];
  }
}

}  // namespace eval
}  // namespace graphrw
