#include "analysis/handle_classes.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

bool IsHandle(const Value& value) {
  return value.dtype() == DType::kResource || value.is_reference();
}

bool IsAssignment(const Node& node) { return node.Is("Assign") || node.Is("AssignVariableOp"); }

}  // namespace

std::string StateName(const Node& node) {
  const bool may_hold_state = node.op().role() == Op::kStateful || !node.op().is_registered();
  if (!may_hold_state || node.operand_count() > 0) return "";
  const absl::string_view shared = node.attr("shared_name").as_string();
  return absl::StrCat(node.attr("container").as_string(), "/",
                      shared.empty() || shared == kAnonymousName ? node.name() : shared);
}

bool IsVariable(const Node& node) {
  return node.Is("VarHandleOp") || node.Is("VariableV2") || node.Is("Variable");
}

const Tensor* AssignedConstant(const Node& node) {
  if (!IsAssignment(node)) return nullptr;
  const bool is_read = node.output_count() > 0 && node.output()->use_count() > 0;
  if (is_read || node.control_count() > 0 || node.is_pinned() ||
      !IsVariable(SourceOf(*node.operand(0)))) {
    return nullptr;
  }
  return SourceOf(*node.operand(1)).output()->constant();
}

absl::string_view ReaderOfValue(const Node& node) {
  if (node.Is("ReadVariableOp")) return "Identity";
  if (node.Is("ResourceGather")) return "GatherV2";
  if (node.Is("ResourceGatherNd")) return "GatherNd";
  if (node.Is("VariableShape")) return "Shape";
  if (node.Is("VarIsInitializedOp") || node.Is("IsVariableInitialized")) return "Const";
  return node.Is("DisableCopyOnRead") ? "NoOp" : "";
}

bool Forwards(const Node& node) {
  const absl::string_view op = absl::StripPrefix(node.op().name(), "Ref");
  return op == "Identity" || op == "IdentityN" || op == "Switch" || op == "Merge" ||
         op == "Enter" || op == "Exit" || op == "NextIteration";
}

void HandleClass::Absorb(const HandleClass& other) {
  const bool types_differ =
      dtype != other.dtype && dtype != DType::kUnknown && other.dtype != DType::kUnknown;
  may_change |= other.may_change || types_differ;
  may_be_assigned |= other.may_be_assigned;
  needs_value |= other.needs_value;
  enters_branch_or_loop |= other.enters_branch_or_loop;
  if (dtype == DType::kUnknown) dtype = other.dtype;
  if (other.shape) shape = !shape || *shape == *other.shape ? *other.shape : Shape();
}

HandleClasses::HandleClasses(const Module& module, const VariableValues& values)
    : module_(module), values_(values) {
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) Visit(*node, graph == &module.graph);
  }
  for (const auto& function : module.functions()) {
    for (const std::string& name : function->opaque_references) EscapeFunction(name);
  }
  for (const Module::Gradient& gradient : module.gradients) {
    if (gradient.is_registered) continue;
    EscapeFunction(gradient.function);
    EscapeFunction(gradient.gradient);
  }
}

const HandleClass* HandleClasses::Of(const Value* value) {
  if (!IsHandle(*value)) return nullptr;
  const size_t root = Root(value);
  return &classes_[root];
}

size_t HandleClasses::Root(const Value* value) {
  const auto [entry, is_new] = indices_.emplace(value, classes_.size());
  size_t index = entry->second;
  if (is_new) {
    classes_.emplace_back();
    parents_.push_back(index);
  }
  while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
  return index;
}

void HandleClasses::Note(const Value* value, const HandleClass& facts) {
  if (!IsHandle(*value)) return;
  const size_t root = Root(value);
  classes_[root].Absorb(facts);
}

void HandleClasses::Escape(const Value* value) {
  Note(value, {.may_change = true, .may_be_assigned = true});
}

// `from` flows into `to`. Where only `from` is a reference, that reads the variable.
void HandleClasses::Join(const Value* from, const Value* to) {
  if (!IsHandle(*to)) return Note(from, {.needs_value = true});
  if (!IsHandle(*from)) return Escape(to);
  const size_t a = Root(from);
  const size_t b = Root(to);
  classes_[a].Absorb(classes_[b]);
  parents_[b] = a;
}

void HandleClasses::EscapeFunction(absl::string_view name) {
  const Function* function = module_.FindFunction(name);
  if (function == nullptr || !escaped_functions_.insert(function).second) return;
  for (const auto& parameter : function->parameters) Escape(parameter.node->output());
  for (const Value* result : function->body.sink()->operands()) Escape(result);
}

void HandleClasses::Visit(const Node& node, bool is_in_main_graph) {
  for (const Value* output : node.outputs()) {
    const bool is_fetched_or_fed = is_in_main_graph && node.is_pinned();
    if (is_fetched_or_fed && output->dtype() == DType::kResource) Escape(output);
  }
  if (IsVariable(node)) return VisitVariable(node, is_in_main_graph);
  if (IsInitialAssignment(node)) return;
  if (const auto site = FindCallSite(module_, node)) return VisitCall(node, *site);
  module_.ForEachFunctionName(node, [&](absl::string_view name) { EscapeFunction(name); });
  if (node.Is("_Arg") && !is_in_main_graph) return;
  if (!Forwards(node)) return VisitUser(node);
  const bool is_switch = node.op().flow() == Flow::kSwitch;
  if (is_switch) {
    Join(node.output(0), node.output(1));
    Note(node.operand(0), {.enters_branch_or_loop = true});
  }
  for (int i = 0; i < (is_switch ? 1 : node.operand_count()); ++i) {
    Join(node.operand(i), node.output(node.Is("IdentityN") ? i : 0));
  }
}

void HandleClasses::VisitVariable(const Node& node, bool is_in_main_graph) {
  const std::string name = StateName(node);
  Join(first_handles_.emplace(name, node.output()).first->second, node.output());
  const auto value = values_.find(name);
  const bool has_value = value != values_.end();
  Note(node.output(),
       {.dtype = node.attr("dtype").as_type(), .may_change = !has_value || !is_in_main_graph});
  if (!has_value) return;
  const Tensor& tensor = value->second.tensor;
  Note(node.output(), {tensor.dtype(), Shape::Of(tensor.shape())});
}

void HandleClasses::VisitCall(const Node& node, const CallSite& site) {
  for (int index = 0; index < std::ssize(site.functions); ++index) {
    const Function& function = *site.functions[index];
    for (int i = site.first_argument; i < node.operand_count(); ++i) {
      Join(node.operand(i), function.parameters[i - site.first_argument].node->output());
      Note(node.operand(i), {.enters_branch_or_loop = site.kind != CallSite::kCall});
    }
    if (site.kind == CallSite::kLoop && index == CallSite::kCondition) continue;
    for (int port = 0; port < node.output_count(); ++port) {
      Join(function.body.sink()->operand(port), node.output(port));
      if (site.kind == CallSite::kLoop) Join(node.operand(port), node.output(port));
    }
  }
}

// For any node that does not just pass a handle on.
void HandleClasses::VisitUser(const Node& node) {
  for (const Value* output : node.outputs()) Escape(output);
  const Values operands = node.operands();
  if (absl::c_none_of(operands, [](const Value* value) { return IsHandle(*value); })) return;
  const absl::string_view reader = ReaderOfValue(node);
  if (!reader.empty() && node.is_understood() && IsHandle(*operands[0])) {
    return Note(operands[0],
                {.dtype = node.attr("dtype").as_type(), .needs_value = reader != "Const"});
  }
  const DTypes taken = node.op().InputTypes(node.attrs()).value_or(DTypes());
  // A function that the op runs, such as a dataset's, may do anything with a handle.
  const bool runs_function = absl::c_any_of(node.op().attrs(), [](const AttrSignature& attr) {
    return attr.kind == AttrValue::kFunction;
  });
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i >= taken.size() || runs_function || (i == 0 && IsAssignment(node))) {
      Escape(operands[i]);
    } else {
      const bool takes_handle = IsReference(taken[i]) || taken[i] == DType::kResource;
      Note(operands[i], {.may_change = takes_handle, .needs_value = true});
    }
  }
}

bool HandleClasses::IsInitialAssignment(const Node& node) const {
  if (AssignedConstant(node) == nullptr) return false;
  const auto value = values_.find(StateName(SourceOf(*node.operand(0))));
  return value != values_.end() && value->second.assignment == &node;
}

}  // namespace graphrw
