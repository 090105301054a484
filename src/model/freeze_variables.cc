#include "model/freeze_variables.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "analysis/handle_classes.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "ir/notes.h"
#include "ir/traversal.h"
#include "model/bookkeeping.h"

namespace graphrw {
namespace {

// What takes the place of a node.
struct Plan {
  Node* node;
  Op op;
  Attrs attrs;
  DTypes outputs;
  DType read = DType::kUnknown;  // Where the node reads a variable, the type of that.
};

// Without the notes that describe handles, or that tie a node to a variable's device.
Attrs WithoutHandleNotes(const Attrs& attrs) {
  return WithoutPlaceNotes(attrs)
      .Without("_read_only_resource_inputs")
      .Without("_handle_dtypes")
      .Without("_handle_shapes")
      .Without("_resource_arg_unique_id");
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

Plan ReplaceReader(Node* node, DType dtype) {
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
std::optional<Plan> PlanFor(Node* node, HandleClasses& classes, const VariableValues& values) {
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
  Plan plan{node, node->op(), WithoutHandleNotes(node->attrs()), {}};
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

Node* Replace(Graph& graph, const Plan& plan, bool has_frames) {
  Node* old = plan.node;
  Values operands = old->operands();
  Nodes controls;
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
  if (!IsVariable(*old)) Graph::ShareDevice(node, *old);
  graph.SetOperands(node, operands);
  Substitute(graph, old, node);
  for (Node* control : controls) graph.AddControl(node, control);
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
  std::vector<Plan> plans;
  bool has_frames = false;
  for (Node* node : graph.AllNodes()) {
    has_frames = has_frames || node->closes_loop();
    if (auto plan = PlanFor(node, classes, values)) plans.push_back(*std::move(plan));
  }
  absl::flat_hash_map<const Node*, Node*> replacements;
  for (const Plan& plan : plans) replacements[plan.node] = Replace(graph, plan, has_frames);
  return replacements;
}

}  // namespace

bool FreezeVariables(Module& module, const std::vector<Node*>& start_up) {
  if (absl::c_any_of(module.functions(), [](auto& function) { return HidesState(*function); })) {
    return false;
  }
  VariableValues values;
  std::vector<Node*> assignments;
  for (Node* node : start_up) {
    const Tensor* tensor = AssignedConstant(*node);
    if (tensor == nullptr) continue;
    values.try_emplace(StateName(SourceOf(*node->operand(0))), InitialValue{node, *tensor});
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
