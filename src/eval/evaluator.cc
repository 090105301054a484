#include "eval/evaluator.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "eval/activation.h"
#include "eval/request.h"
#include "eval/schedule.h"
#include "ir/calls.h"
#include "ir/tensor_name.h"
#include "ops/definition.h"
#include "ops/purposes.h"
#include "support/activity.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace eval {
namespace {

// Each call takes a level of the stack.
constexpr size_t kMaxCallDepth = 100;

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

// A reference to a variable becomes its value, unless it is wanted as a reference.
absl::Status Dereference(const Value& value, Datum& datum) {
  const VariableHandle* handle = std::get_if<VariableHandle>(&datum);
  if (handle == nullptr || value.dtype() == DType::kResource || value.dtype() == DType::kUnknown)
    return absl::OkStatus();
  std::optional<Tensor> held = (*handle)->value;
  if (!held)
    return Unsupported("the variable ", Quoted(NameOf(value)),
                       " has no value; give one with --checkpoint");
  datum = *std::move(held);
  return absl::OkStatus();
}

}  // namespace

// What all the graphs and all the runs of one model share.
class Session : public NodeRunner {
 public:
  Session(const Module& module, EvaluatorOptions options, Setup setup);

  absl::Status Initialize(const NamedTensors& inputs);
  absl::StatusOr<std::vector<Tensor>> RunMain(NamedTensors inputs,
                                              absl::Span<const std::string> outputs,
                                              bool initializes);
  absl::StatusOr<Data> Run(const Node& node, Data operands) override;
  absl::Status Spend() override;
  const State& state() const { return state_; }

 private:
  absl::StatusOr<Data> RunOp(const Node& node, Data& operands);
  absl::StatusOr<Data> RunKernel(const Node& node, const Data& operands) const;
  absl::StatusOr<Data> RunFunctions(const Node& node, const CallSite& site, Data operands);
  absl::StatusOr<Data> Call(const Function& function, Data arguments);

  const Module& module_;
  EvaluatorOptions options_;
  Setup setup_;
  State state_;
  bool is_initialized_ = false;
  absl::node_hash_map<const Function*, Schedule> schedules_;
  std::vector<absl::string_view> callers_;
  Activity* activity_ = nullptr;
  int64_t calls_ = 0;
};

Session::Session(const Module& module, EvaluatorOptions options, Setup setup)
    : module_(module), options_(std::move(options)), setup_(std::move(setup)) {
  options_.limits.may_approximate = true;
  auto is_gone = [&](const std::string& name) {
    return !ResolveRequest(module.graph, {}, {name}).ok();
  };
  std::erase_if(setup_.initializers, is_gone);
  std::erase_if(setup_.assets, [&](const Setup::Asset& asset) { return is_gone(asset.tensor); });
  for (const Setup::Asset& asset : setup_.assets) state_.files[asset.file_name] = asset.contents;
}

absl::Status Session::Initialize(const NamedTensors& inputs) {
  if (!is_initialized_ && !setup_.initializers.empty())
    RETURN_IF_ERROR(RunMain(inputs, {}, /*initializes=*/true).status());
  is_initialized_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Session::RunMain(NamedTensors inputs,
                                                     absl::Span<const std::string> outputs,
                                                     bool initializes) {
  for (const Setup::Asset& asset : setup_.assets)
    inputs[std::string(absl::StripSuffix(asset.tensor, ":0"))] =
        Tensor::Strings({}, {asset.file_name});
  ASSIGN_OR_RETURN(Request request, ResolveRequest(module_.graph, inputs, outputs));
  auto is_for_later = [&](const Node* node) {
    auto names_it = [&](const std::string& name) {
      return ParseTensorName(name).node == node->name();
    };
    return absl::c_any_of(setup_.initializers, names_it) != initializes;
  };
  request.targets.erase(
      std::remove_if(request.targets.begin(), request.targets.end(), is_for_later),
      request.targets.end());
  ASSIGN_OR_RETURN(const Schedule schedule, MakeSchedule(module_.graph, request));
  Activation activation(*this, schedule);
  auto input = inputs.begin();
  for (const Value* value : request.fed) {
    RETURN_IF_ERROR(CheckInput(*value, input->second));
    activation.Feed(*value, (input++)->second);
  }
  Activity activity("running", std::ssize(schedule.frames[0].steps));
  activity_ = &activity;
  calls_ = 0;
  const absl::Status status = activation.RunFrame(0);
  activity_ = nullptr;
  RETURN_IF_ERROR(status);

  std::vector<Tensor> results;
  for (const Value* value : request.results) {
    if (value == nullptr) {
      results.push_back(Tensor::Uninitialized(DType::kF32, {0}));
      continue;
    }
    const std::string name = NameOf(*value);
    ASSIGN_OR_RETURN(Datum result, activation.Read(*value));
    RETURN_IF_ERROR(Dereference(*value, result));
    if (IsDead(result))
      return Invalid("output ", Quoted(name), " is in a branch that was not taken");
    if (!std::holds_alternative<Tensor>(result))
      return Unsupported("output ", Quoted(name), " is not a tensor");
    results.push_back(std::move(std::get<Tensor>(result)));
  }
  return results;
}

absl::StatusOr<Data> Session::Run(const Node& node, Data operands) {
  if (callers_.empty()) activity_->CountStep();
  if (node.is_constant() && options_.observer == nullptr) return Data{*node.output()->constant()};
  RETURN_IF_ERROR(Activity::Report());
  for (int i = 0; i < node.operand_count(); ++i) {
    if (!std::holds_alternative<VariableHandle>(operands[i])) continue;
    const ArgSignature* input = ops::InputAt(node.op(), i, node.operand_count());
    if (input == nullptr || !input->is_reference)
      RETURN_IF_ERROR(Dereference(*node.operand(i), operands[i]));
  }
  absl::StatusOr<Data> outputs;
  if (const std::optional<CallSite> site = FindCallSite(module_, node)) {
    callers_.push_back(node.name());
    outputs = RunFunctions(node, *site, std::move(operands));
    callers_.pop_back();
  } else {
    outputs = RunOp(node, operands);
    // Seeded text is no WAV file, so a decoder that refuses it is left out too.
    const bool is_cut =
        absl::IsUnimplemented(outputs.status()) || (!outputs.ok() && IsDecoder(node.op()));
    if (is_cut && options_.stand_ins != nullptr)
      outputs = options_.stand_ins->Outputs(
          node,
          absl::StrCat(absl::StrJoin(callers_, "/"), callers_.empty() ? "" : "/", node.name()),
          operands);
  }
  if (!outputs.ok() || options_.observer == nullptr) return outputs;
  for (int port = 0; port < std::min<int64_t>(node.output_count(), std::ssize(*outputs)); ++port) {
    if (Tensor* tensor = std::get_if<Tensor>(&(*outputs)[port]))
      options_.observer(*node.output(port), *tensor);
  }
  return outputs;
}

absl::StatusOr<Data> Session::RunOp(const Node& node, Data& operands) {
  if (node.is_constant()) return Data{*node.output()->constant()};
  if (node.Is("Placeholder") || node.Is("PlaceholderV2"))
    return absl::NotFoundError("this input needs a value");
  if (!node.is_understood())
    return Unsupported("graphrw does not know this op, or one of its attributes");
  // These pass handles on too. Print's message is no result.
  for (absl::string_view op : {"Identity", "IdentityN", "RefIdentity", "NoOp",
                               "PlaceholderWithDefault", "Print", "PrintV2"}) {
    if (node.Is(op)) return std::move(operands);
  }
  if (node.Is("Assert")) {
    ASSIGN_OR_RETURN(const int64_t holds, ScalarOf(operands[0]));
    return holds != 0 ? absl::StatusOr<Data>(Data()) : Invalid("the assertion failed");
  }
  if (HasKernel(node.op())) return RunKernel(node, operands);
  ASSIGN_OR_RETURN(Data outputs, RunHandler({node, operands, options_.limits, state_}));
  if (is_initialized_ && operands.empty() && options_.stand_ins != nullptr &&
      std::holds_alternative<VariableHandle>(outputs[0])) {
    // One that has no seeded value may still be assigned before it is read.
    std::optional<Tensor>& value = std::get<VariableHandle>(outputs[0])->value;
    if (!value) {
      if (absl::StatusOr<Tensor> seeded = options_.stand_ins->InitialValue(node); seeded.ok())
        value = *std::move(seeded);
    }
  }
  return outputs;
}

absl::Status Session::Spend() {
  if (++calls_ <= options_.max_calls) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the run takes over ", options_.max_calls, " calls and iterations"));
}

absl::StatusOr<Data> Session::RunKernel(const Node& node, const Data& operands) const {
  absl::InlinedVector<Tensor, 4> tensors;
  for (const Datum& operand : operands) {
    if (!std::holds_alternative<Tensor>(operand)) return Unsupported("an operand is not a tensor");
    tensors.push_back(std::get<Tensor>(operand));
  }

  ASSIGN_OR_RETURN(Tensors results, Compute(node.op(), node.attrs(), tensors, options_.limits));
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
  if (callers_.size() > kMaxCallDepth) {
    return absl::ResourceExhaustedError(absl::StrCat("calls nest over ", kMaxCallDepth, " deep"));
  }
  if (arguments.size() != function.parameters.size()) {
    return Invalid("function ", Quoted(function.name), " takes another number of arguments");
  }
  const Values results = function.body.sink()->operands();
  if (!schedules_.contains(&function)) {
    Request request = {{}, results, function.body.sink()->controls()};
    for (const Function::Parameter& parameter : function.parameters)
      request.fed.push_back(parameter.node->output());
    ASSIGN_OR_RETURN(schedules_[&function], MakeSchedule(function.body, request));
  }
  Activation activation(*this, schedules_[&function]);
  for (size_t i = 0; i < arguments.size(); ++i) {
    activation.Feed(*function.parameters[i].node->output(), std::move(arguments[i]));
  }
  RETURN_IF_ERROR(activation.RunFrame(0));
  Data outputs;
  for (const Value* result : results) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), activation.Read(*result));
  }
  return outputs;
}

}  // namespace eval

std::vector<std::string> OutputNames(const Module& module) {
  std::vector<std::string> names;
  for (const Value* value : module.graph.sink()->operands()) names.push_back(NameOf(*value));
  return names;
}

Evaluator::Evaluator(const Module& module, EvaluatorOptions options, Setup setup)
    : session_(std::make_unique<eval::Session>(module, std::move(options), std::move(setup))) {}
Evaluator::Evaluator(Evaluator&& other) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&& other) noexcept = default;
Evaluator::~Evaluator() = default;

absl::StatusOr<std::vector<Tensor>> Evaluator::Run(const NamedTensors& inputs,
                                                   absl::Span<const std::string> outputs) {
  RETURN_IF_ERROR(Initialize(inputs));
  return session_->RunMain(inputs, outputs, /*initializes=*/false);
}

absl::Status Evaluator::Initialize(const NamedTensors& inputs) {
  return session_->Initialize(inputs);
}

const eval::State& Evaluator::state() const { return session_->state(); }

}  // namespace graphrw
