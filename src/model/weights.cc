#include "model/weights.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "analysis/call_graph.h"
#include "analysis/handle_classes.h"
#include "graphrw/saved_model.pb.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "ir/frames.h"
#include "ir/notes.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "support/status.h"

namespace graphrw {
namespace {

// Both of TensorFlow's loaders restore variables of these types.
bool FitsVariable(const Tensor& tensor) {
  return IsFloating(tensor.dtype()) || IsInteger(tensor.dtype()) || tensor.dtype() == DType::kBool;
}

// What a constant would take from the graph's size by leaving it.
int64_t MovableBytes(const Node& node) {
  const Tensor* tensor = node.is_constant() ? node.output()->constant() : nullptr;
  const bool is_movable = tensor != nullptr && FitsVariable(*tensor) &&
                          tensor->stored_size() == tensor->size() &&
                          tensor->stored_bytes() >= kSmallestVariableBytes && !tensor->IsSplat();
  return is_movable ? tensor->stored_bytes() : 0;
}

// The least size at which a constant moves.
int64_t LargeSize(const Module& module) {
  std::vector<int64_t> sizes;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (const int64_t bytes = MovableBytes(*node)) sizes.push_back(bytes);
    }
  }
  absl::c_sort(sizes);
  int64_t total = 0;
  const auto first = absl::c_find_if(
      sizes, [&](int64_t bytes) { return (total += bytes) > kConstantBudgetBytes; });
  return first != sizes.end() ? *first : INT64_MAX;
}

// One in a loop of TensorFlow 1 could not be given a handle from outside.
std::vector<Node*> LargeConstants(const Graph& graph, int64_t large) {
  std::vector<Node*> nodes = graph.AllNodes();
  std::erase_if(nodes, [&](const Node* node) { return MovableBytes(*node) < large; });
  if (absl::c_all_of(nodes, [](const Node* node) { return node->control_count() == 0; }))
    return nodes;
  const std::vector<int> depths = LoopDepths(graph);
  std::erase_if(nodes, [&](const Node* node) { return depths[node->id()] > 0; });
  return nodes;
}

Value* AddUniqueParameter(Function& function, const Tensor& tensor) {
  absl::flat_hash_set<absl::string_view> names;
  for (const Node* node : function.body.AllNodes()) names.insert(node->name());
  std::string name = absl::StrCat("weights_", function.parameters.size());
  while (names.contains(name)) name += '_';
  function.attrs = function.attrs.Without("_input_shapes");
  Value* parameter = function.AddParameter(name, tensor.dtype());
  function.parameters.back().attrs = {
      {"_output_shapes", AttrValue::List({Shape::Of(tensor.shape())})}};
  return parameter;
}

// Has `call` pass its functions the large constants that they hold.
absl::Status HoistConstants(Graph& graph, Node* call, const CallSite& site, int64_t large) {
  Values operands = call->operands();
  Attrs attrs = WithoutSignatureNotes(call->attrs());
  std::vector<AttrValue> shapes(call->attr("output_shapes").as_list().begin(),
                                call->attr("output_shapes").as_list().end());
  for (Function* owner : site.functions) {
    for (Node* constant : LargeConstants(owner->body, large)) {
      const Tensor tensor = *constant->output()->constant();
      operands.push_back(graph.AddConstant(tensor));
      graph.SetName(operands.back()->producer(), constant->name(), Naming::kPreferred);
      for (Function* function : site.functions) AddUniqueParameter(*function, tensor);
      const int index = static_cast<int>(owner->parameters.size()) - 1;
      ASSIGN_OR_RETURN(Node * reader,
                       owner->body.Add(Op::Named("Identity"), {ParameterOf(*owner, index)}));
      Substitute(owner->body, constant, reader);
      if (site.kind != CallSite::kLoop) continue;
      Function& body = *site.functions[CallSite::kBody];
      Values results = body.body.sink()->operands();
      results.push_back(ParameterOf(body, index));
      body.body.SetOperands(body.body.sink(), results);
      body.results.push_back(
          {absl::StrCat(results.back()->producer()->name(), "_out"), tensor.dtype(), ""});
      if (shapes.empty()) continue;
      shapes.emplace_back(Shape::Of(tensor.shape()));
      attrs = attrs.With("output_shapes", AttrValue::List(shapes));
    }
  }
  if (std::ssize(operands) == call->operand_count()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Node * wider, graph.Add(call->op(), operands, attrs));
  Graph::ShareDevice(wider, *call);
  Substitute(graph, call, wider);
  return absl::OkStatus();
}

// A function cannot find a variable by its name in both loaders, so it has to be passed the value.
absl::Status HoistConstants(Module& module, int64_t large) {
  const CallGraph calls(module);
  std::vector<Graph*> graphs;
  for (Function* function : calls.callees_first()) graphs.push_back(&function->body);
  graphs.push_back(&module.graph);
  auto is_fixed = [&](const Function* function) {
    return calls.IsShared(*function) || calls.MayRecurse(*function) ||
           calls.IsPartOfRecognizable(*function);
  };
  for (Graph* graph : graphs) {
    const std::vector<Node*> nodes = graph->AllNodes();
    if (absl::c_any_of(nodes, [](const Node* node) { return node->closes_loop(); })) continue;
    for (Node* node : nodes) {
      const std::optional<CallSite> site = FindCallSite(module, *node);
      if (!site || !node->is_understood() || absl::c_any_of(site->functions, is_fixed)) continue;
      RETURN_IF_ERROR(HoistConstants(*graph, node, *site, large));
    }
    graph->AssignNames();
  }
  return absl::OkStatus();
}

// Takes over the assignments of the initializer, which would hold each value a second time.
void TakeInitialValues(StoredModel& model, std::vector<SavedVariable>& variables) {
  Graph& graph = model.module->graph;
  std::vector<Node*> members;
  for (Node* node : graph.AllNodes()) {
    if (node->name() == model.frozen_initializer()) members = Ancestry({node});
  }
  absl::flat_hash_map<std::string, int> mentions;
  for (const Node* member : members) {
    for (const Value* operand : member->operands()) ++mentions[StateName(SourceOf(*operand))];
  }
  for (Node* member : members) {
    const Tensor* value = member->Is("AssignVariableOp") ? AssignedConstant(*member) : nullptr;
    Node* handle = value != nullptr ? member->operand(0)->producer() : nullptr;
    if (value == nullptr || !FitsVariable(*value) || !IsVariable(*handle) ||
        mentions[StateName(*handle)] > 1)
      continue;
    variables.push_back({handle, *value});
    Node* source = member->operand(1)->producer();
    Substitute(graph, member, graph.AddBare(Op::Named("NoOp"), {}, {}));
    if (source->is_unused() && !source->is_pinned()) graph.Erase(source);
  }
}

}  // namespace

bool HasLargeWeights(const Module& module) { return LargeSize(module) != INT64_MAX; }

absl::StatusOr<std::vector<SavedVariable>> MoveWeightsToVariables(StoredModel& model) {
  std::vector<SavedVariable> variables;
  TakeInitialValues(model, variables);
  Graph& graph = model.module->graph;
  const int64_t large = LargeSize(*model.module);
  RETURN_IF_ERROR(HoistConstants(*model.module, large));
  absl::flat_hash_set<std::string> states;
  for (const Node* node : graph.AllNodes()) states.insert(StateName(*node));
  for (Node* constant : LargeConstants(graph, large)) {
    const Tensor& value = *constant->output()->constant();
    std::string name = absl::StrCat(constant->name(), "/variable");
    while (!states.insert("/" + name).second) name += '_';
    Node* handle = graph.AddBare(
        Op::Named("VarHandleOp"),
        {{"dtype", value.dtype()}, {"shape", Shape::Of(value.shape())}, {"shared_name", name}},
        {DType::kResource});
    graph.SetName(handle, name, Naming::kPreferred);
    variables.push_back({handle, value});
    ASSIGN_OR_RETURN(Node * reader, graph.Add(Op::Named("ReadVariableOp"), {handle->output()},
                                              {{"dtype", value.dtype()}}));
    Substitute(graph, constant, reader);
  }
  graph.AssignNames();
  return variables;
}

std::string CheckpointKey(size_t index) {
  return absl::StrCat("variables/", index, "/.ATTRIBUTES/VARIABLE_VALUE");
}

absl::Status AddSaver(StoredModel& model, absl::Span<const SavedVariable> variables) {
  if (variables.empty()) return absl::OkStatus();
  Graph& graph = model.module->graph;
  auto named = [&](absl::string_view name, Node* node) {
    graph.SetName(node, absl::StrCat("saver/", name), Naming::kPreferred);
    return node;
  };
  auto add = [&](const char* op, const Values& operands,
                 const Attrs& attrs = {}) -> absl::StatusOr<Node*> {
    ASSIGN_OR_RETURN(Node * node, graph.Add(Op::Named(op), operands, attrs));
    return named(op, node);
  };
  auto strings = [&](const char* name, Ints shape, std::vector<std::string> items) {
    return named(name,
                 graph.AddConstant(Tensor::Strings(std::move(shape), std::move(items)))->producer())
        ->output();
  };
  std::vector<std::string> keys;
  DTypes dtypes;
  for (const SavedVariable& variable : variables) {
    model.checkpoint[keys.emplace_back(CheckpointKey(keys.size()))] = variable.value;
    dtypes.push_back(variable.value.dtype());
  }
  const Ints count = {std::ssize(keys)};
  ASSIGN_OR_RETURN(const Node* file,
                   add("PlaceholderWithDefault", {strings("default_file", {}, {"model"})},
                       {{"shape", Shape::Of({})}}));
  Values operands = {file->output(), strings("keys", count, keys), strings("slices", count, {""})};
  ASSIGN_OR_RETURN(const Node* values,
                   add("RestoreV2", operands, {{"dtypes", AttrValue::TypeList(dtypes)}}));
  Node* restore = named("restore_all", graph.AddBare(Op::Named("NoOp"), {}, {}));
  Nodes assignments;
  for (int i = 0; i < std::ssize(variables); ++i) {
    Value* handle = variables[i].handle->output();
    ASSIGN_OR_RETURN(assignments.emplace_back(),
                     add("AssignVariableOp", {handle, values->output(i)}));
    graph.AddControl(restore, assignments.back());
    ASSIGN_OR_RETURN(const Node* reader, add("ReadVariableOp", {handle}, {{"dtype", dtypes[i]}}));
    operands.push_back(reader->output());
  }
  ASSIGN_OR_RETURN(Node * save, add("SaveV2", operands));
  ASSIGN_OR_RETURN(Node * saved_file, add("Identity", {file->output()}));
  graph.AddControl(saved_file, save);
  graph.AssignNames();

  auto tensor = [](const Node* node) { return absl::StrCat(node->name(), ":0"); };
  saved::MetaGraph fields;
  saved::MetaGraph::Saver& saver = *fields.mutable_saver_def();
  saver.set_filename_tensor_name(tensor(file));
  saver.set_save_tensor_name(tensor(saved_file));
  saver.set_restore_op_name(std::string(restore->name()));
  saver.set_version(saved::MetaGraph::Saver::V2);
  // Converters freeze only the variables that this collection lists.
  saved::MetaGraph::NamedCollection& collection = *fields.add_collection_def();
  collection.set_key("variables");
  for (size_t i = 0; i < variables.size(); ++i) {
    saved::Variable variable;
    variable.set_variable_name(tensor(variables[i].handle));
    variable.set_initializer_name(std::string(assignments[i]->name()));
    variable.set_snapshot_name(
        tensor(operands[operands.size() - variables.size() + i]->producer()));
    variable.set_is_resource(true);
    collection.mutable_value()->mutable_bytes_list()->add_value(variable.SerializeAsString());
  }
  model.loader_fields += fields.SerializeAsString();
  return absl::OkStatus();
}

}  // namespace graphrw
