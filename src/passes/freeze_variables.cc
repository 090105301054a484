// A handle is passed around, and a function may be given several. So the values that may hold the
// same handle form a class, and a class that is only read holds the variable's value instead.
#include "passes/freeze_variables.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/calls.h"
#include "ir/control_edges.h"
#include "passes/bookkeeping.h"

namespace graphrw {
namespace {

struct InitialValue {
  const Node* assignment;
  Tensor tensor;
};
// By StateName.
using VariableValues = absl::flat_hash_map<std::string, InitialValue>;

bool IsHandle(const Value& value) {
  return value.dtype() == DType::kResource || value.is_reference();
}

bool IsVariable(const Node& node) {
  return node.Is("VarHandleOp") || node.Is("VariableV2") || node.Is("Variable");
}

// Does it only pass its operands on?
bool Forwards(const Node& node) {
  const absl::string_view op = absl::StripPrefix(node.op().name(), "Ref");
  return op == "Identity" || op == "IdentityN" || op == "Switch" || op == "Merge" ||
         op == "Enter" || op == "Exit" || op == "NextIteration";
}

// The op that computes from a variable's value what `node` computes from its handle; or empty.
absl::string_view ReaderOfValue(const Node& node) {
  if (node.Is("ReadVariableOp")) return "Identity";
  if (node.Is("ResourceGather")) return "GatherV2";
  if (node.Is("ResourceGatherNd")) return "GatherNd";
  if (node.Is("VariableShape")) return "Shape";
  if (node.Is("VarIsInitializedOp") || node.Is("IsVariableInitialized")) return "Const";
  return node.Is("DisableCopyOnRead") ? "NoOp" : "";
}

struct HandleClass {
  DType dtype = DType::kUnknown;  // Of the elements of its variables.
  std::optional<Shape> shape;     // Nothing until it has a variable.
  bool escapes = false;           // To a writer, or to a place that is not understood.

  bool is_frozen() const { return shape.has_value() && !escapes; }

  void Absorb(const HandleClass& other) {
    escapes = escapes || other.escapes ||
              (dtype != other.dtype && dtype != DType::kUnknown && other.dtype != DType::kUnknown);
    if (dtype == DType::kUnknown) dtype = other.dtype;
    if (other.shape) shape = !shape || *shape == *other.shape ? *other.shape : Shape();
  }
};

class HandleClasses {
 public:
  HandleClasses(Module& module, const VariableValues& values) : module_(module), values_(values) {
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

  // Null unless `value` is a handle that becomes a value.
  const HandleClass* Frozen(const Value* value) {
    if (!IsHandle(*value)) return nullptr;
    const HandleClass& found = classes_[Root(value)];
    return found.is_frozen() ? &found : nullptr;
  }

 private:
  size_t Root(const Value* value) {
    const auto [entry, is_new] = indices_.emplace(value, classes_.size());
    size_t index = entry->second;
    if (is_new) {
      classes_.emplace_back();
      parents_.push_back(index);
    }
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  void Escape(const Value* value) {
    if (IsHandle(*value)) classes_[Root(value)].escapes = true;
  }

  // `from` flows into `to`. Where only `from` is a reference, that reads the variable.
  void Join(const Value* from, const Value* to) {
    if (!IsHandle(*to)) return;
    if (!IsHandle(*from)) return Escape(to);
    const size_t a = Root(from);
    const size_t b = Root(to);
    classes_[a].Absorb(classes_[b]);
    parents_[b] = a;
  }

  void EscapeFunction(absl::string_view name) {
    const Function* function = module_.FindFunction(name);
    if (function == nullptr || !escaped_functions_.insert(function).second) return;
    for (const auto& parameter : function->parameters) Escape(parameter.node->output());
    for (const Value* result : function->body.sink()->operands()) Escape(result);
  }

  void Visit(const Node& node, bool is_in_main_graph) {
    for (const Value* output : node.outputs()) {
      const bool is_fetched_or_fed = is_in_main_graph && node.is_pinned();
      if (is_fetched_or_fed && output->dtype() == DType::kResource) Escape(output);
    }
    if (IsVariable(node)) return VisitVariable(node, is_in_main_graph);
    if (IsInitialAssignment(node)) return;
    if (const auto site = FindCallSite(module_, node)) return VisitCall(node, *site);
    module_.ForEachFunctionName(node, [&](absl::string_view name) { EscapeFunction(name); });
    if (node.Is("_Arg") && !is_in_main_graph) return;
    if (Forwards(node)) {
      if (node.Is("Switch") || node.Is("RefSwitch")) Join(node.output(0), node.output(1));
      const int count = absl::EndsWith(node.op().name(), "Switch") ? 1 : node.operand_count();
      for (int i = 0; i < count; ++i) {
        Join(node.operand(i), node.output(node.Is("IdentityN") ? i : 0));
      }
      return;
    }
    for (const Value* output : node.outputs()) Escape(output);
    const Values operands = node.operands();
    if (absl::c_none_of(operands, [](const Value* value) { return IsHandle(*value); })) return;
    if (!ReaderOfValue(node).empty() && node.is_understood() && IsHandle(*operands[0])) {
      return classes_[Root(operands[0])].Absorb({node.attr("dtype").as_type(), std::nullopt});
    }
    const DTypes taken = node.op().InputTypes(node.attrs()).value_or(DTypes());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (i >= taken.size() || IsReference(taken[i]) || taken[i] == DType::kResource) {
        Escape(operands[i]);
      }
    }
  }

  bool IsInitialAssignment(const Node& node) const {
    if (AssignedConstant(node) == nullptr) return false;
    const auto value = values_.find(StateName(HandleBehind(*node.operand(0))));
    return value != values_.end() && value->second.assignment == &node;
  }

  void VisitVariable(const Node& node, bool is_in_main_graph) {
    const std::string name = StateName(node);
    const auto value = values_.find(name);
    if (value == values_.end() || !is_in_main_graph) Escape(node.output());
    Join(first_handles_.emplace(name, node.output()).first->second, node.output());
    if (value == values_.end()) return;
    HandleClass& found = classes_[Root(node.output())];
    const Tensor& tensor = value->second.tensor;
    found.Absorb({tensor.dtype(), Shape::Of(tensor.shape())});
    found.Absorb({node.attr("dtype").as_type(), std::nullopt});
  }

  void VisitCall(const Node& node, const CallSite& site) {
    for (int index = 0; index < std::ssize(site.functions); ++index) {
      const Function& function = *site.functions[index];
      for (int i = site.first_argument; i < node.operand_count(); ++i) {
        Join(node.operand(i), function.parameters[i - site.first_argument].node->output());
      }
      if (site.kind == CallSite::kLoop && index == CallSite::kCondition) continue;
      for (int port = 0; port < node.output_count(); ++port) {
        Join(function.body.sink()->operand(port), node.output(port));
        if (site.kind == CallSite::kLoop) Join(node.operand(port), node.output(port));
      }
    }
  }

  const Module& module_;
  const VariableValues& values_;
  absl::flat_hash_map<const Value*, size_t> indices_;
  std::vector<size_t> parents_;
  std::vector<HandleClass> classes_;  // Only that of a root counts.
  absl::flat_hash_map<std::string, const Value*> first_handles_;
  absl::flat_hash_set<const Function*> escaped_functions_;
};

// What takes the place of a node.
struct Replacement {
  Node* node;
  Op op;
  Attrs attrs;
  DTypes outputs;
  DType read = DType::kUnknown;  // Where the node reads a variable, the type of that.
};

// Without the notes that describe handles, or that tie a node to a variable's device.
Attrs WithoutHandleNotes(const Attrs& attrs) {
  Attrs rest = attrs;
  for (const char* note : {"_class", "_output_shapes", "_read_only_resource_inputs",
                           "_handle_dtypes", "_handle_shapes", "_resource_arg_unique_id"}) {
    rest = rest.Without(note);
  }
  return rest;
}

// Gives each of `values` that is frozen its variable's shape in the list `name`, if there is one.
Attrs WithShapes(const Attrs& attrs, absl::string_view name, const Values& values,
                 HandleClasses& classes) {
  const AttrValue* list = attrs.Find(name);
  if (list == nullptr || list->as_list().size() != values.size()) return attrs;
  std::vector<AttrValue> shapes(list->as_list().begin(), list->as_list().end());
  for (size_t i = 0; i < values.size(); ++i) {
    if (const HandleClass* found = classes.Frozen(values[i])) {
      shapes[i] = found->shape.value_or(Shape());
    }
  }
  return attrs.With(name, AttrValue::List(std::move(shapes)));
}

Replacement ReplaceReader(Node* node, DType dtype) {
  const Op op = Op::Named(ReaderOfValue(*node));
  Attrs attrs;
  if (op.name() == "Const") {
    attrs = {{"dtype", DType::kBool}, {"value", Tensor::Scalar(true)}};
  } else if (op.name() == "Identity") {
    attrs = {{"T", dtype}};
  } else if (op.name() == "Shape") {
    attrs = {{"T", dtype}, {"out_type", node->attr("out_type")}};
  } else if (op.name() != "NoOp") {
    attrs = {{"Tparams", dtype}, {"Tindices", node->attr("Tindices")}};
  }
  if (op.name() == "GatherV2") {
    attrs = attrs.With("Taxis", DType::kI32);
    if (node->attr("batch_dims").as_int() != 0) {
      attrs = attrs.With("batch_dims", node->attr("batch_dims"));
    }
  }
  return {node, op, attrs, op.OutputTypes(attrs).value_or(DTypes()), dtype};
}

// Nothing where the node stays as it is.
std::optional<Replacement> PlanReplacement(Node* node, HandleClasses& classes,
                                           const VariableValues& values) {
  if (!ReaderOfValue(*node).empty()) {
    const HandleClass* read = classes.Frozen(node->operand(0));
    return read != nullptr ? std::optional(ReplaceReader(node, read->dtype)) : std::nullopt;
  }
  auto is_frozen = [&](const Value* value) { return classes.Frozen(value) != nullptr; };
  auto is_frozen_resource = [&](const Value* v) { return !v->is_reference() && is_frozen(v); };
  if (absl::c_none_of(node->outputs(), is_frozen) &&
      absl::c_none_of(node->operands(), is_frozen_resource)) {
    return std::nullopt;
  }
  Replacement plan{node, node->op(), WithoutHandleNotes(node->attrs()), {}};
  for (const Value* output : node->outputs()) {
    const HandleClass* found = classes.Frozen(output);
    plan.outputs.push_back(found != nullptr ? found->dtype : output->dtype());
  }
  if (IsVariable(*node)) {
    plan.op = Op::Named("Const");
    plan.attrs = {{"dtype", plan.outputs[0]}, {"value", values.at(StateName(*node)).tensor}};
  } else if (node->Is("_Arg")) {
    plan.attrs = {{"T", plan.outputs[0]}};
  } else if (node->op().is_registered()) {
    plan.op = Op::Named(absl::StripPrefix(node->op().name(), "Ref"));
    DTypes inputs = plan.op.InputTypes(plan.attrs).value_or(DTypes());
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (const HandleClass* found = classes.Frozen(node->operand(i))) inputs[i] = found->dtype;
    }
    plan.attrs = plan.op.AttrsFor(inputs, plan.attrs).value_or(plan.attrs);
    if (plan.op.FindAttr("Tout") != nullptr) {
      plan.attrs = plan.attrs.With("Tout", AttrValue::TypeList(plan.outputs));
    }
    plan.attrs = WithShapes(plan.attrs, "output_shapes", node->outputs(), classes);
  }
  return plan;
}

Node* Replace(Graph& graph, const Replacement& plan, bool has_frames) {
  Node* old = plan.node;
  Values operands = old->operands();
  Nodes controls = old->controls();
  if (plan.op.name() == "GatherV2") {
    const auto batch_dims = static_cast<int32_t>(old->attr("batch_dims").as_int());
    operands.push_back(graph.AddConstant(Tensor::Scalar(batch_dims)));
    Graph::ShareName(operands[2]->producer(), *old, Naming::kDerived);
    if (has_frames) graph.AddControl(operands[2]->producer(), operands[1]->producer());
  } else if (plan.op.is_registered() && plan.op.inputs().empty() && !operands.empty()) {
    // It must stay in its operand's branch and loop, and a Switch itself is in both branches.
    const Attrs type = {{"T", plan.read}};
    controls.push_back(graph.AddBare(Op::Named("Identity"), type, {plan.read}));
    graph.SetOperands(controls.back(), std::exchange(operands, {}));
    Graph::ShareName(controls.back(), *old, Naming::kDerived);
  }
  Node* node = graph.AddBare(plan.op, plan.attrs, plan.outputs);
  Graph::ShareName(node, *old, old->naming());
  if (!IsVariable(*old)) Graph::ShareDevice(node, *old);
  Graph::SetPinned(node, old->is_pinned());
  graph.SetOperands(node, operands);
  for (Node* control : controls) graph.AddControl(node, control);
  for (int port = 0; port < old->output_count(); ++port) {
    Graph::ReplaceAllUses(old->output(port), node->output(port));
  }
  MoveControlSuccessors(graph, old, node);
  graph.Erase(old);
  return node;
}

void RetypeSignature(Function& function, HandleClasses& classes) {
  Values parameters;
  for (Function::Parameter& parameter : function.parameters) {
    parameters.push_back(parameter.node->output());
    if (classes.Frozen(parameters.back()) == nullptr) continue;
    parameter.attrs = WithoutHandleNotes(parameter.attrs);
    parameter.extra_fields.clear();
  }
  function.attrs = WithShapes(function.attrs, "_input_shapes", parameters, classes);
  for (int i = 0; i < std::ssize(function.results); ++i) {
    if (const HandleClass* found = classes.Frozen(function.body.sink()->operand(i))) {
      function.results[i] = {function.results[i].name, found->dtype, ""};
    }
  }
}

// Returns the replacement of each node that has one.
absl::flat_hash_map<const Node*, Node*> RewriteGraph(Graph& graph, HandleClasses& classes,
                                                     const VariableValues& values) {
  std::vector<Replacement> plans;
  bool has_frames = false;
  for (Node* node : graph.AllNodes()) {
    has_frames = has_frames || node->closes_loop();
    if (auto plan = PlanReplacement(node, classes, values)) plans.push_back(*std::move(plan));
  }
  absl::flat_hash_map<const Node*, Node*> replacements;
  for (const Replacement& plan : plans) replacements[plan.node] = Replace(graph, plan, has_frames);
  return replacements;
}

}  // namespace

const Tensor* AssignedConstant(const Node& node) {
  if (!node.Is("Assign") && !node.Is("AssignVariableOp")) return nullptr;
  const bool is_read = node.output_count() > 0 && node.output()->use_count() > 0;
  if (is_read || node.control_count() > 0 || node.is_pinned() ||
      !IsVariable(HandleBehind(*node.operand(0)))) {
    return nullptr;
  }
  return HandleBehind(*node.operand(1)).output()->constant();
}

bool FreezeVariables(Module& module, const std::vector<Node*>& start_up) {
  if (absl::c_any_of(module.functions(), [](auto& function) { return HidesState(*function); })) {
    return false;
  }
  VariableValues values;
  std::vector<Node*> assignments;
  for (Node* node : start_up) {
    const Tensor* tensor = AssignedConstant(*node);
    if (tensor == nullptr) continue;
    values.try_emplace(StateName(HandleBehind(*node->operand(0))), InitialValue{node, *tensor});
    assignments.push_back(node);
  }
  if (values.empty()) return false;
  HandleClasses classes(module, values);
  std::erase_if(assignments, [&](const Node* node) { return !classes.Frozen(node->operand(0)); });
  if (assignments.empty()) return false;
  for (Node* assignment : assignments) {
    DropControlSuccessors(assignment);
    module.graph.Erase(assignment);
  }
  RewriteGraph(module.graph, classes, values);
  for (const auto& function : module.functions()) {
    RetypeSignature(*function, classes);
    const auto replacements = RewriteGraph(function->body, classes, values);
    for (Function::Parameter& parameter : function->parameters) {
      if (parameter.node->is_erased()) parameter.node = replacements.at(parameter.node);
    }
  }
  return true;
}

}  // namespace graphrw
