#include "model/python_objects.h"

#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/handle_classes.h"
#include "formats/saved_model/python_values.h"
#include "graphrw/checkpoint.pb.h"
#include "ir/edits.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "model/endpoints.h"
#include "model/outlining.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;
using Bindings = std::vector<Binding>;

constexpr int kRoot = 0;

// `bindings` in the order of `keys`; nothing unless those are just their keys.
std::optional<Bindings> InOrder(const Bindings& bindings, const std::vector<std::string>& keys) {
  absl::flat_hash_map<absl::string_view, const Binding*> by_key;
  for (const Binding& binding : bindings) by_key[binding.key] = &binding;
  Bindings ordered;
  for (const std::string& key : keys) {
    if (by_key.contains(key)) ordered.push_back(*by_key.extract(key).mapped());
  }
  return by_key.empty() && ordered.size() == keys.size() ? std::optional(ordered) : std::nullopt;
}

// Python takes a dict's values in this order.
Bindings ByKey(Bindings bindings) {
  absl::c_sort(bindings, [](const Binding& a, const Binding& b) { return a.key < b.key; });
  return bindings;
}

// The signature that computes an endpoint's trace. It is null once one of its inputs has been set.
const Signature* SignatureOf(const std::vector<Signature>& signatures, const Trace& trace) {
  const auto found = absl::c_find_if(
      signatures, [&](const Signature& one) { return one.name == trace.signature; });
  return found != signatures.end() && InOrder(found->inputs, trace.inputs) ? &*found : nullptr;
}

bool IsSignature(const Endpoint& endpoint) {
  return endpoint.path.size() == 2 && endpoint.path[0] == "signatures";
}

class ObjectBuilder {
 public:
  explicit ObjectBuilder(StoredModel& model)
      : model_(model),
        module_(*model.module),
        graph_(module_.graph),
        signatures_(model.CurrentSignatures()) {
    for (Node* node : graph_.AllNodes()) nodes_[node->name()] = node;
    AddPlain("_generic_user_object");
  }

  absl::Status Build(absl::Span<const SavedVariable> variables) {
    AddVariables(variables);
    AddAssets();

    OutlineSignatures();
    RETURN_IF_ERROR(OutlineInitializer());
    ContainerAt({"signatures"}, "signature_map");
    for (const Signature& signature : signatures_) {
      if (!signature.is_endpoint) RETURN_IF_ERROR(AddSignature(signature));
    }
    for (const Endpoint& endpoint : model_.python->endpoints) {
      if (!IsSignature(endpoint)) RETURN_IF_ERROR(AddEndpoint(endpoint));
    }
    std::erase_if(model_.signatures,
                  [](const Signature& signature) { return signature.is_endpoint; });
    EraseOutlined(variables);
    Store();
    return absl::OkStatus();
  }

 private:
  // The function that computes the signatures with certain inputs.
  struct Body {
    Region region;
    const Function* function = nullptr;
    absl::flat_hash_map<std::string, int> ports = {};  // By the name of the tensor.
  };

  Value* ValueOf(absl::string_view tensor) const {
    const TensorName name = ParseTensorName(tensor);
    const Node& node = *nodes_.at(name.node);
    return name.port < node.output_count() ? node.output(name.port) : nullptr;
  }

  Values ValuesOf(const Bindings& bindings) const {
    Values values;
    for (const Binding& binding : bindings) values.push_back(ValueOf(binding.tensor));
    return values;
  }

  int Add(saved::Object object) {
    // In a copy of one of the input's objects, those name others by ids that no longer hold.
    object.DiscardUnknownFields();
    *objects_.add_nodes() = std::move(object);
    return objects_.nodes_size() - 1;
  }

  int AddPlain(const char* identifier) {
    saved::Object object;
    object.mutable_user_object()->set_identifier(identifier);
    object.mutable_user_object()->mutable_version()->set_producer(1);
    object.mutable_user_object()->mutable_version()->set_min_consumer(1);
    return Add(object);
  }

  int Attach(int parent, const std::string& name, int child) {
    saved::Object::Child& edge = *objects_.mutable_nodes(parent)->add_children();
    edge.set_local_name(name);
    edge.set_node_id(child);
    return child;
  }

  int ContainerAt(std::vector<std::string> path, const char* identifier = "_generic_user_object") {
    if (path.empty()) return kRoot;
    if (!containers_.contains(path)) {
      const int parent = ContainerAt({path.begin(), path.end() - 1});
      containers_[path] = Attach(parent, path.back(), AddPlain(identifier));
    }
    return containers_[path];
  }

  int Append(const char* list_name, int item) {
    const int list = ContainerAt({list_name}, "trackable_list_wrapper");
    return Attach(list, absl::StrCat(objects_.nodes(list).children_size()), item);
  }

  // An object is known by the name of its state, or else by that of its node.
  static std::string KeyOf(const Node& node) {
    return node.operand_count() == 0 && IsSharedState(node) ? StateName(node)
                                                            : std::string(node.name());
  }

  void AddVariables(absl::Span<const SavedVariable> variables) {
    for (const char* list : {"variables", "trainable_variables"})
      ContainerAt({list}, "trackable_list_wrapper");
    for (const SavedVariable& variable : variables) {
      saved::Object object;
      object.mutable_variable()->set_dtype(static_cast<graph::DType>(variable.value.dtype()));
      *object.mutable_variable()->mutable_shape() =
          ShapeMessage(variable.handle->attr("shape").as_shape());
      object.mutable_variable()->set_name(std::string(variable.handle->name()));
      ids_[KeyOf(*variable.handle)] = Append("variables", Add(object));
    }
  }

  void AddAssets() {
    for (int index = 0; index < std::ssize(model_.assets); ++index) {
      if (model_.assets[index].tensor.empty()) continue;
      saved::Object object;
      object.mutable_asset()->set_asset_file_def_index(index);
      const Node* path = ValueOf(model_.assets[index].tensor)->producer();
      assets_.insert(path);
      ids_[KeyOf(*path)] = Append("_assets", Add(object));
    }
  }

  void FindCapturesOf(Region& region) const {
    region.captures = FindCaptures(
        region, [&](const Node& node) { return assets_.contains(&node) || IsSharedState(node); });
  }

  void Register(const Function& function, saved::Trace trace, const Values& captures) {
    trace.clear_bound_inputs();
    for (const Value* capture : captures) trace.add_bound_inputs(IdOf(*capture->producer()));
    saved::ObjectGraph::NamedTrace& entry = *objects_.add_concrete_functions();
    entry.set_key(function.name);
    *entry.mutable_value() = std::move(trace);
  }

  // Gives a resource a method that takes no arguments and returns one scalar.
  void AddMethod(int resource, const char* name, const Function& function, const Values& captures) {
    saved::Trace trace;
    *trace.mutable_canonicalized_input_signature() = KeywordArguments({});
    *trace.mutable_output_signature() =
        TensorValue({"", "", function.results[0].dtype, Shape::Of({})});
    Register(function, trace, captures);
    saved::Object object;
    object.mutable_function()->add_concrete_functions(function.name);
    *object.mutable_function()->mutable_function_spec() = NoParameters();
    Attach(resource, name, Add(object));
  }

  int AddResource(Value* handle) {
    saved::Object object;
    object.mutable_resource();
    const int id = Append("_resources", Add(object));
    AddMethod(id, "_create_resource", Outline(module_, "create", {.results = {handle}}), {});
    return id;
  }

  int IdOf(const Node& captured) {
    const std::string key = KeyOf(captured);
    if (!ids_.contains(key)) ids_[key] = AddResource(captured.output());
    return ids_[key];
  }

  void OutlineSignatures() {
    std::map<std::vector<std::string>, std::shared_ptr<Body>> by_inputs;
    std::vector<Body*> bodies;
    for (const Signature& signature : signatures_) {
      std::vector<std::string> inputs;
      inputs.reserve(signature.inputs.size());
      for (const Binding& input : signature.inputs) inputs.push_back(input.tensor);
      absl::c_sort(inputs);
      // Signatures have the same inputs only if they compute the same, or if they have none.
      if (inputs.empty()) inputs = {"", signature.name};
      std::shared_ptr<Body>& body = by_inputs[inputs];
      if (body == nullptr) {
        body = std::make_shared<Body>(Body{{.arguments = ValuesOf(signature.inputs)}});
        bodies.push_back(body.get());
      }
      bodies_[signature.name] = body;
      for (const Binding& output : signature.outputs) {
        Value* value = ValueOf(output.tensor);
        if (value == nullptr) {
          body->region.effects.push_back(nodes_.at(ParseTensorName(output.tensor).node));
        } else if (body->ports.emplace(output.tensor, body->region.results.size()).second) {
          body->region.results.push_back(value);
        }
      }
    }
    for (Body* body : bodies) {
      FindCapturesOf(body->region);
      body->function = &Outline(module_, "model", body->region);
    }
  }

  absl::Status OutlineInitializer() {
    if (model_.initializers.empty()) return absl::OkStatus();
    Region region = {.results = {graph_.AddConstant(Tensor::Scalar(1))}};
    for (const std::string& name : model_.initializers) region.effects.push_back(nodes_.at(name));
    if (absl::c_all_of(Ancestry(region.effects),
                       [](const Node* node) { return node->Is("NoOp"); })) {
      model_.initializers.clear();
      return absl::OkStatus();
    }
    FindCapturesOf(region);
    const Function& function = Outline(module_, "initialize", region);
    AddMethod(AddResource(region.results[0]), "_initialize", function, region.captures);
    ASSIGN_OR_RETURN(Node * call, AddCall(module_, function, region));
    for (const std::string& name : model_.initializers) Redirect(name, call, 0);
    return absl::OkStatus();
  }

  // From now on, `tensor` comes from that port of `call`, or else waits for it.
  void Redirect(const std::string& tensor, Node* call, int port) {
    if (redirected_.contains(tensor)) return;
    const Value* value = ValueOf(tensor);
    Node* node = value != nullptr ? graph_.AddBare(Op::Named("Identity"), {{"T", value->dtype()}},
                                                   {value->dtype()})
                                  : graph_.AddBare(Op::Named("NoOp"), {}, {});
    value != nullptr ? graph_.SetOperands(node, {call->output(port)})
                     : graph_.AddControl(node, call);
    redirected_[tensor] = node;
  }

  // Makes the function that Python calls, which passes its arguments on to the body.
  absl::StatusOr<const Function*> AddTrace(const Signature& signature, const Bindings& inputs,
                                           const Bindings& outputs, saved::Trace trace) {
    const Body& body = *bodies_.at(signature.name);
    ASSIGN_OR_RETURN(Node * inner, AddCall(module_, *body.function, body.region));
    Region region = {
        .arguments = ValuesOf(inputs), .captures = body.region.captures, .effects = {inner}};
    std::vector<Shape> shapes;
    for (const Binding& output : outputs) {
      region.results.push_back(inner->output(body.ports.at(output.tensor)));
      shapes.push_back(output.shape);
    }
    // The caller may have narrowed an input's shape.
    const auto specs = TensorSpecsIn(*trace.mutable_canonicalized_input_signature());
    for (size_t i = 0; specs.size() == inputs.size() && i < specs.size(); ++i) {
      if (inputs[i].shape.has_rank()) *specs[i]->mutable_shape() = ShapeMessage(inputs[i].shape);
    }
    const Function& function = Outline(module_, "call", region, shapes);
    Register(function, std::move(trace), region.captures);
    if (signature.is_endpoint) return &function;
    // graphrw, and TensorFlow's converters, find a signature's objects by this call.
    ASSIGN_OR_RETURN(Node * call, AddCall(module_, function, region));
    for (int port = 0; port < std::ssize(outputs); ++port)
      Redirect(outputs[port].tensor, call, port);
    for (const Binding& output : signature.outputs) Redirect(output.tensor, call, 0);
    return &function;
  }

  Bindings Typed(Bindings bindings) const {
    std::erase_if(bindings,
                  [&](const Binding& binding) { return ValueOf(binding.tensor) == nullptr; });
    for (Binding& binding : bindings) binding.dtype = ValueOf(binding.tensor)->dtype();
    return bindings;
  }

  // It keeps its structure and its defaults, unless an option has changed its keys.
  absl::Status AddSignature(const Signature& signature) {
    const auto& endpoints = model_.python->endpoints;
    const auto known = absl::c_find_if(endpoints, [&](const Endpoint& one) {
      return IsSignature(one) && one.path[1] == signature.name;
    });
    Trace trace = known != endpoints.end() ? known->traces[0] : Trace();
    saved::Object object;
    saved::Object::BareFunction& bare = *object.mutable_bare_concrete_function();
    std::optional<Bindings> inputs = InOrder(signature.inputs, trace.inputs);
    if (inputs && known != endpoints.end()) {
      bare = known->object.bare_concrete_function();
    } else {
      inputs = ByKey(Typed(signature.inputs));
      *trace.structure.mutable_canonicalized_input_signature() = KeywordArguments(*inputs);
      for (const Binding& input : *inputs) bare.add_argument_keywords(input.key);
      bare.set_allowed_positional_arguments(inputs->size() == 1 ? 1 : 0);
    }
    std::optional<Bindings> outputs = InOrder(signature.outputs, trace.outputs);
    if (!outputs || known == endpoints.end()) {
      outputs = ByKey(Typed(signature.outputs));
      *trace.structure.mutable_output_signature() = TensorDict(*outputs);
    }
    ASSIGN_OR_RETURN(const Function* function,
                     AddTrace(signature, *inputs, *outputs, trace.structure));
    bare.set_concrete_function_name(function->name);
    Attach(ContainerAt({"signatures"}), signature.name, Add(object));
    return absl::OkStatus();
  }

  absl::Status AddEndpoint(const Endpoint& endpoint) {
    saved::Object object = endpoint.object;
    object.clear_children();
    std::vector<std::string> functions;
    for (const Trace& trace : endpoint.traces) {
      const Signature* signature = SignatureOf(signatures_, trace);
      if (signature == nullptr) continue;
      ASSIGN_OR_RETURN(
          const Function* function,
          AddTrace(*signature, signature->inputs, Typed(signature->outputs), trace.structure));
      functions.push_back(function->name);
    }
    if (functions.empty()) return absl::OkStatus();
    if (object.has_function()) {
      object.mutable_function()->mutable_concrete_functions()->Assign(functions.begin(),
                                                                      functions.end());
    } else {
      object.mutable_bare_concrete_function()->set_concrete_function_name(functions[0]);
    }
    const int parent = ContainerAt({endpoint.path.begin(), endpoint.path.end() - 1});
    Attach(parent, endpoint.path.back(), Add(object));
    return absl::OkStatus();
  }

  // Leaves in the main graph the calls, and what they are passed.
  void EraseOutlined(absl::Span<const SavedVariable> variables) {
    std::vector<Node*> kept;
    for (const std::string& name : model_.DeclaredInputs())
      kept.push_back(ValueOf(name)->producer());
    for (const SavedVariable& variable : variables) kept.push_back(variable.handle);
    for (const auto& [tensor, node] : redirected_) {
      Node* old = nodes_.at(ParseTensorName(tensor).node);
      // An output that is an input too, or one port of several, needs a name of its own.
      const bool takes_name = old->output_count() <= 1 && old->op().role() != Op::kInput;
      graph_.SetName(kept.emplace_back(node), old->name(),
                     takes_name ? Naming::kExact : Naming::kPreferred);
      if (takes_name) Graph::ShareName(old, *old, Naming::kDerived);
    }
    graph_.SetOperands(graph_.sink(), {});
    DropControlInputs(graph_.sink());
    KeepOnly(graph_, kept);
    graph_.AssignNames();
    for (Signature& signature : model_.signatures) {
      for (Binding& output : signature.outputs) {
        output.tensor = std::string(redirected_.at(output.tensor)->name());
      }
    }
  }

  // The checkpoint has an object graph too, by which Python's loader finds each variable's entry.
  void Store() {
    checkpoint::ObjectGraph keys;
    size_t variable_count = 0;
    for (const saved::Object& object : objects_.nodes()) {
      checkpoint::ObjectGraph::Object& node = *keys.add_nodes();
      for (const saved::Object::Child& child : object.children()) {
        checkpoint::ObjectGraph::Object::Child& edge = *node.add_children();
        edge.set_node_id(child.node_id());
        edge.set_local_name(child.local_name());
      }
      if (!object.has_variable()) continue;
      checkpoint::ObjectGraph::Object::Value& value = *node.add_attributes();
      value.set_name("VARIABLE_VALUE");
      value.set_checkpoint_key(CheckpointKey(variable_count++));
    }
    model_.checkpoint[kObjectGraphKey] = Tensor::Strings({}, {keys.SerializeAsString()});
    saved::MetaGraph fields;
    *fields.mutable_object_graph_def() = std::move(objects_);
    model_.loader_fields += fields.SerializeAsString();
  }

  StoredModel& model_;
  Module& module_;
  Graph& graph_;
  const std::vector<Signature> signatures_;
  absl::flat_hash_map<std::string, Node*> nodes_;  // As they were named at the start.
  absl::flat_hash_set<const Node*> assets_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Body>>
      bodies_;  // By the signature's name.
  std::map<std::string, Node*> redirected_;
  saved::ObjectGraph objects_;
  absl::flat_hash_map<std::string, int> ids_;  // By KeyOf.
  std::map<std::vector<std::string>, int> containers_;
};

}  // namespace

bool CanKeepPythonObjects(const StoredModel& model) {
  if (model.python == nullptr) return false;
  const std::vector<std::string> inputs = model.DeclaredInputs();
  absl::flat_hash_set<absl::string_view> unmet(inputs.begin(), inputs.end());
  for (const Node* node : model.module->graph.AllNodes()) {
    auto has_no_form = [](const Value* value) {
      return value->is_reference() || value->dtype() == DType::kUnknown;
    };
    const bool is_input =
        node->output_count() == 1 &&
        unmet.erase(node->name()) + unmet.erase(absl::StrCat(node->name(), ":0")) > 0;
    if (node->op().role() == Op::kControlFlow || absl::c_any_of(node->outputs(), has_no_form) ||
        (node->Is("Placeholder") && !is_input))
      return false;
  }
  return unmet.empty();
}

std::vector<std::string> LostEndpoints(const StoredModel& model) {
  if (model.python == nullptr) return {};
  std::vector<std::string> lost = model.python->left_out;
  const std::vector<Signature> signatures =
      CanKeepPythonObjects(model) ? model.CurrentSignatures() : std::vector<Signature>();
  for (const Endpoint& endpoint : model.python->endpoints) {
    auto is_lost = [&](const Trace& trace) { return SignatureOf(signatures, trace) == nullptr; };
    if (!IsSignature(endpoint) && absl::c_any_of(endpoint.traces, is_lost))
      lost.push_back(absl::StrJoin(endpoint.path, "."));
  }
  return lost;
}

absl::Status AddPythonObjects(StoredModel& model, absl::Span<const SavedVariable> variables) {
  return ObjectBuilder(model).Build(variables);
}

}  // namespace graphrw
