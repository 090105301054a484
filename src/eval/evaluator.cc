#include "eval/evaluator.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/cord.h"
#include "eval/handles.h"
#include "eval/inputs.h"
#include "eval/request.h"
#include "eval/schedule.h"
#include "ir/calls.h"
#include "ir/frames.h"
#include "ir/tensor_name.h"
#include "ops/purposes.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using eval::Data;
using eval::Datum;
using eval::Dead;
using eval::Schedule;

// Each call takes a level of the stack.
constexpr int kMaxCallDepth = 100;
// Marks on a status: that it is an assertion's, and that it already names a node.
constexpr absl::string_view kAssertionMark = "graphrw/assertion";
constexpr absl::string_view kLocatedMark = "graphrw/located";

bool IsDead(const Datum& datum) { return std::holds_alternative<Dead>(datum); }

absl::Status Located(const Node& node, const absl::Status& status) {
  if (status.ok() || status.GetPayload(kLocatedMark)) return status;
  absl::Status located =
      At(absl::StrCat("node ", Quoted(node.name()), " of op ", Quoted(node.op().name())), status);
  located.SetPayload(kLocatedMark, {});
  if (IsCheck(node.op()) && absl::IsInvalidArgument(status)) located.SetPayload(kAssertionMark, {});
  return located;
}

// As If and While read a condition: a scalar by its value, and anything else by having elements.
absl::StatusOr<bool> IsTrue(const Datum& condition) {
  const Tensor* tensor = std::get_if<Tensor>(&condition);
  if (tensor == nullptr) return Invalid("its condition is not a tensor");
  if (tensor->rank() > 0) return tensor->size() > 0;
  if (tensor->dtype() == DType::kString) return !tensor->string_at(0).empty();
  if (!IsReal(tensor->dtype()) && tensor->dtype() != DType::kBool) {
    return Unsupported("its condition is of type ", DTypeName(tensor->dtype()));
  }
  return tensor->RealAt(0) != 0;
}

absl::StatusOr<int64_t> ScalarOf(const Datum& datum) {
  const Tensor* tensor = std::get_if<Tensor>(&datum);
  if (tensor == nullptr || tensor->rank() != 0 ||
      (!IsInteger(tensor->dtype()) && tensor->dtype() != DType::kBool)) {
    return Invalid("its condition is not a scalar");
  }
  return tensor->IntAt(0);
}

absl::StatusOr<Data> Draw(const Node& node, const Datum& shape) {
  const Tensor* sizes = std::get_if<Tensor>(&shape);
  if (sizes == nullptr || sizes->rank() != 1 || sizes->size() > kMaxRank ||
      !IsInteger(sizes->dtype()) || !ElementCount(sizes->ToInts())) {
    return Invalid("its operand is not a shape");
  }
  // These stay below 1 in any type, also in a sum with 1.
  constexpr double kLargest = 0.98;
  std::mt19937 random;
  ASSIGN_OR_RETURN(Tensor numbers,
                   RandomTensor(node.output()->dtype(), sizes->ToInts(), 0, kLargest, random));
  return Data{std::move(numbers)};
}

// What all the graphs of one run share.
class Session {
 public:
  Session(const Module& module, const EvaluatorOptions& options)
      : module_(module), options_(options), handle_ops_(options.limits) {}

  // A node that is not control flow of TensorFlow 1, on operands that are all live.
  absl::StatusOr<Data> Run(const Node& node, Data operands);
  // Counts a call, or an iteration of a loop.
  absl::Status Spend();

 private:
  absl::StatusOr<Data> RunKernel(const Node& node, Data& operands) const;
  absl::StatusOr<Data> RunFunctions(const Node& node, const CallSite& site, Data operands);
  absl::StatusOr<Data> Call(const Function& function, Data arguments);

  const Module& module_;
  const EvaluatorOptions& options_;
  eval::HandleOps handle_ops_;
  absl::node_hash_map<const Function*, Schedule> schedules_;
  int64_t calls_ = 0;
  int depth_ = 0;
};

// One run of one graph.
class Activation {
 public:
  Activation(Session& session, const Schedule& schedule)
      : session_(session),
        schedule_(schedule),
        slots_(schedule.reads.size()),
        reads_(schedule.reads),
        is_fed_(slots_.size()) {}

  void Feed(const Value& value, Datum datum) {
    const size_t slot = schedule_.SlotOf(value);
    slots_[slot] = std::move(datum);
    is_fed_[slot] = true;
    if (value.port() == 0) slots_[slot - 1] = Tensor();
  }

  absl::Status RunFrame(int index) {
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
      RETURN_IF_ERROR(session_.Spend());
      for (const Node* enter : frame.enters) {
        if (!enter->attr("is_constant").as_bool()) SetOutputs(*enter, std::nullopt);
      }
    }
  }

  // With `frees`, the last read takes the value out of its slot.
  absl::StatusOr<Datum> Read(const Value& value, bool frees = false) {
    const size_t slot = schedule_.SlotOf(value);
    const Tensor* tensor = std::get_if<Tensor>(&slots_[slot]);
    if (tensor != nullptr && tensor->dtype() == DType::kUnknown) {
      return Unsupported(Quoted(NameOf(value)), " is an output that is not computed here");
    }
    return frees && --reads_[slot] == 0 ? std::exchange(slots_[slot], Dead()) : slots_[slot];
  }

 private:
  // Nothing where the node is dead.
  absl::StatusOr<std::optional<Data>> RunNode(const Node& node, bool frees) {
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
    auto did_not_run = [&](const Use& use) {
      return IsDead(slots_[schedule_.SlotOf(*use.value())]);
    };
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
    return session_.Run(node, std::move(operands));
  }

  // An empty Tensor stands for a live control token, and for an output that a kernel left out.
  void SetOutputs(const Node& node, std::optional<Data> outputs) {
    const size_t token = schedule_.first_slots[node.id()];
    slots_[token] = outputs ? Datum(Tensor()) : Datum();
    for (int port = 0; port < node.output_count(); ++port) {
      const size_t slot = token + 1 + port;
      if (is_fed_[slot] || reads_[slot] == 0) continue;
      const bool is_given = outputs && port < std::ssize(*outputs);
      slots_[slot] = is_given ? std::move((*outputs)[port]) : slots_[token];
    }
  }

  Session& session_;
  const Schedule& schedule_;
  std::vector<Datum> slots_;
  std::vector<int> reads_;
  std::vector<bool> is_fed_;
};

absl::StatusOr<Data> Session::Run(const Node& node, Data operands) {
  if (node.output_count() > 0 && node.output()->constant() != nullptr) {
    return Data{*node.output()->constant()};
  }
  if (node.Is("Placeholder") || node.Is("PlaceholderV2")) {
    return absl::NotFoundError("this input needs a value");
  }
  if (const std::optional<CallSite> site = FindCallSite(module_, node)) {
    return RunFunctions(node, *site, std::move(operands));
  }
  if (!node.is_understood())
    return Unsupported("graphrw does not know this op, or one of its attributes");
  // These pass handles on too. Print's message is no result.
  for (absl::string_view op :
       {"Identity", "IdentityN", "NoOp", "PlaceholderWithDefault", "Print", "PrintV2"}) {
    if (node.Is(op)) return operands;
  }
  if (node.Is("Assert")) {
    ASSIGN_OR_RETURN(const int64_t holds, ScalarOf(operands[0]));
    return holds != 0 ? absl::StatusOr<Data>(Data()) : Invalid("the assertion failed");
  }
  if (node.Is("RandomUniform") && options_.repeats_random_numbers) return Draw(node, operands[0]);
  if (HasKernel(node.op())) return RunKernel(node, operands);
  return handle_ops_.Run(node, operands).value_or(Unsupported("graphrw cannot run this op"));
}

absl::Status Session::Spend() {
  if (++calls_ <= options_.max_calls) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the run takes over ", options_.max_calls, " calls and iterations"));
}

absl::StatusOr<Data> Session::RunKernel(const Node& node, Data& operands) const {
  absl::InlinedVector<Tensor, 4> tensors;
  for (Datum& operand : operands) {
    if (!std::holds_alternative<Tensor>(operand)) return Unsupported("an operand is not a tensor");
    tensors.push_back(std::move(std::get<Tensor>(operand)));
  }
  ComputeOptions options = options_.limits;
  options.may_approximate = true;
  ASSIGN_OR_RETURN(Tensors results, Compute(node.op(), node.attrs(), tensors, options));
  return Data(std::make_move_iterator(results.begin()), std::make_move_iterator(results.end()));
}

absl::StatusOr<Data> Session::RunFunctions(const Node& node, const CallSite& site, Data operands) {
  if (site.kind == CallSite::kCall) return Call(*site.functions[0], std::move(operands));
  if (site.kind == CallSite::kBranch) {
    int64_t branch = 0;
    if (node.op().FindAttr("branches") != nullptr) {
      ASSIGN_OR_RETURN(branch, ScalarOf(operands[0]));
      if (branch < 0 || branch >= std::ssize(site.functions))
        branch = std::ssize(site.functions) - 1;
    } else {
      ASSIGN_OR_RETURN(const bool is_true, IsTrue(operands[0]));
      branch = is_true ? 0 : 1;
    }
    operands.erase(operands.begin());
    return Call(*site.functions[branch], std::move(operands));
  }
  while (true) {
    ASSIGN_OR_RETURN(const Data condition, Call(*site.functions[CallSite::kCondition], operands));
    if (condition.size() != 1) return Invalid("its condition does not give one result");
    ASSIGN_OR_RETURN(const bool goes_on, IsTrue(condition[0]));
    if (!goes_on) return operands;
    ASSIGN_OR_RETURN(operands, Call(*site.functions[CallSite::kBody], std::move(operands)));
  }
}

absl::StatusOr<Data> Session::Call(const Function& function, Data arguments) {
  RETURN_IF_ERROR(Spend());
  if (depth_ >= kMaxCallDepth) {
    return absl::ResourceExhaustedError(absl::StrCat("calls nest over ", kMaxCallDepth, " deep"));
  }
  if (arguments.size() != function.parameters.size()) {
    return Invalid("function ", Quoted(function.name), " takes another number of arguments");
  }
  const Values results = function.body.sink()->operands();
  if (!schedules_.contains(&function)) {
    eval::Request request = {{}, results, function.body.sink()->controls()};
    for (const Function::Parameter& parameter : function.parameters)
      request.fed.push_back(parameter.node->output());
    ASSIGN_OR_RETURN(schedules_[&function], eval::MakeSchedule(function.body, request));
  }
  Activation activation(*this, schedules_[&function]);
  for (size_t i = 0; i < arguments.size(); ++i) {
    activation.Feed(*function.parameters[i].node->output(), std::move(arguments[i]));
  }
  ++depth_;
  const absl::Status status = activation.RunFrame(0);
  --depth_;
  RETURN_IF_ERROR(status);
  Data outputs;
  for (const Value* result : results) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), activation.Read(*result));
  }
  return outputs;
}

absl::Status CheckInput(const Value& value, const Tensor& tensor) {
  const Node& node = *value.producer();
  const Shape declared = node.op().role() == Op::kInput ? node.attr("shape").as_shape() : Shape();
  const Shape given = Shape::Of(tensor.shape());
  const bool has_type = value.dtype() == tensor.dtype() || value.dtype() == DType::kUnknown;
  if (has_type && declared.CompatibleWith(given)) return absl::OkStatus();
  return Invalid("input ", Quoted(NameOf(value)), " is ", DTypeName(value.dtype()),
                 declared.ToString(), ", but was given ", DTypeName(tensor.dtype()),
                 given.ToString());
}

}  // namespace

std::vector<std::string> OutputNames(const Module& module) {
  std::vector<std::string> names;
  for (const Value* value : module.graph.sink()->operands()) names.push_back(NameOf(*value));
  return names;
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Module& module, const NamedTensors& inputs,
                                             absl::Span<const std::string> outputs,
                                             const EvaluatorOptions& options) {
  ASSIGN_OR_RETURN(const eval::Request request,
                   eval::ResolveRequest(module.graph, inputs, outputs));
  ASSIGN_OR_RETURN(const Schedule schedule, eval::MakeSchedule(module.graph, request));
  Session session(module, options);
  Activation activation(session, schedule);
  auto input = inputs.begin();
  for (const Value* value : request.fed) {
    RETURN_IF_ERROR(CheckInput(*value, input->second));
    activation.Feed(*value, (input++)->second);
  }
  RETURN_IF_ERROR(activation.RunFrame(0));
  std::vector<Tensor> results;
  for (const Value* value : request.results) {
    if (value == nullptr) {
      results.push_back(Tensor::Uninitialized(DType::kF32, {0}));
      continue;
    }
    const std::string name = NameOf(*value);
    ASSIGN_OR_RETURN(Datum result, activation.Read(*value));
    if (IsDead(result))
      return Invalid("output ", Quoted(name), " is in a branch that was not taken");
    if (!std::holds_alternative<Tensor>(result))
      return Unsupported("output ", Quoted(name), " is not a tensor");
    results.push_back(std::move(std::get<Tensor>(result)));
  }
  return results;
}

bool IsFailedAssertion(const absl::Status& status) {
  return status.GetPayload(kAssertionMark).has_value();
}

}  // namespace graphrw
