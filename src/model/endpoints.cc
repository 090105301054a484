#include "model/endpoints.h"

#include <deque>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "analysis/handle_classes.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/protobuf/wire.h"
#include "formats/saved_model/python_values.h"
#include "graphrw/checkpoint.pb.h"
#include "ir/calls.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;
using Path = std::vector<std::string>;

constexpr size_t kDeepestObject = 16;
// Keras 2 saves these for its own loader.
constexpr std::array<absl::string_view, 2> kKerasInternals = {
    "call_and_return_all_conditional_losses", "_default_save_signature"};

// May the function change the variable whose handle is its parameter `index`?
bool MayWrite(const Module& module, const Function& function, int index) {
  std::vector<const Value*> pending = {ParameterOf(function, index)};
  absl::flat_hash_set<const Value*> seen = {pending[0]};
  auto reach = [&](const Value* value) {
    if (value->dtype() == DType::kResource && seen.insert(value).second) pending.push_back(value);
  };
  while (!pending.empty()) {
    const Value* handle = pending.back();
    pending.pop_back();
    for (const Use& use : handle->uses()) {
      const Node& user = *use.user();
      const std::optional<CallSite> site = FindCallSite(module, user);
      if (site && use.index() >= site->first_argument) {
        for (const Function* callee : site->functions)
          reach(ParameterOf(*callee, use.index() - site->first_argument));
      } else if (!Forwards(user) && ReaderOfValue(user).empty() && !user.Is("_Sink")) {
        return true;
      }
      if (site && site->kind == CallSite::kLoop) {
        reach(user.output(use.index()));
      } else {
        absl::c_for_each(user.outputs(), reach);
      }
    }
  }
  return false;
}

// The shapes that `structure` declares for `count` tensors.
std::vector<Shape> DeclaredShapes(saved::PythonValue structure, size_t count) {
  std::vector<Shape> shapes;
  for (const auto* spec : TensorSpecsIn(structure))
    shapes.push_back(DecodeShape(spec->shape().SerializeAsString()).value_or(Shape()));
  return shapes.size() == count ? shapes : std::vector<Shape>(count);
}

class EndpointFinder {
 public:
  EndpointFinder(StoredModel& model, StartUp& start_up, bool keeps_all)
      : model_(model),
        graph_(model.module->graph),
        start_up_(start_up),
        objects_(start_up.objects->nodes()),
        keeps_all_(keeps_all) {
    for (const auto& entry : start_up.objects->concrete_functions())
      traces_[entry.key()] = &entry.value();
    for (Node* node : graph_.AllNodes()) {
      nodes_[node->name()] = node;
      NoteCall(*node);
    }
  }

  absl::StatusOr<PythonInterface> Find() && {
    std::deque<std::pair<int, Path>> pending = {{0, {}}};
    absl::flat_hash_set<int> seen = {0};
    for (; !pending.empty(); pending.pop_front()) {
      const auto& [id, path] = pending.front();
      const bool is_keras = absl::StartsWith(ObjectAt(id).user_object().identifier(), "_tf_keras");
      for (const saved::Object::Child& child : ObjectAt(id).children()) {
        const saved::Object& object = ObjectAt(child.node_id());
        Path inner = path;
        inner.push_back(child.local_name());
        if (inner == Path{"signatures"}) {
          absl::c_for_each(object.children(), [&](const auto& entry) { AddSignature(entry); });
        } else if (object.has_function() || object.has_bare_concrete_function()) {
          if (is_keras && absl::c_linear_search(kKerasInternals, child.local_name())) continue;
          RETURN_IF_ERROR(AddEndpoint(std::move(inner), object));
        } else if (!is_keras && IsModule(object) && inner.size() < kDeepestObject &&
                   seen.insert(child.node_id()).second) {
          pending.emplace_back(child.node_id(), std::move(inner));
        }
      }
    }
    return std::move(interface_);
  }

 private:
  // The layers of a Keras model do not count, since each would need a graph of its own.
  static bool IsModule(const saved::Object& object) {
    constexpr std::array kKinds = {"_generic_user_object", "_tf_keras_model", "_tf_keras_network",
                                   "_tf_keras_sequential"};
    return absl::c_linear_search(kKinds, object.user_object().identifier());
  }

  const saved::Object& ObjectAt(int id) const {
    return id >= 0 && id < objects_.size() ? objects_[id] : saved::Object::default_instance();
  }

  // Nothing else tells which node of the graph an object is than the calls that pass it.
  void NoteCall(const Node& call) {
    const AttrValue& callee = call.attr("f");
    const auto trace =
        callee.as_function() != nullptr ? traces_.find(callee.as_function()->name) : traces_.end();
    if (trace == traces_.end() || trace->second->bound_inputs_size() > call.operand_count()) return;
    calls_[trace->first] = &call;
    const std::optional<CallSite> site = FindCallSite(*model_.module, call);
    int index = call.operand_count() - trace->second->bound_inputs_size();
    for (const int id : trace->second->bound_inputs()) {
      captured_[id] = call.operand(index);
      if (keeps_all_ && (!site || MayWrite(*model_.module, *site->functions[0], index)))
        written_.insert(id);
      ++index;
    }
  }

  // The keys under which `bindings` have `values`. There are none unless it has them all.
  static std::vector<std::string> KeysOf(const std::vector<Binding>& bindings,
                                         absl::Span<Value* const> values) {
    absl::flat_hash_map<absl::string_view, absl::string_view> keys_by_tensor;
    for (const Binding& binding : bindings)
      keys_by_tensor[absl::StripSuffix(binding.tensor, ":0")] = binding.key;
    std::vector<std::string> keys;
    for (const Value* value : values) {
      const auto found = keys_by_tensor.find(NameOf(*value));
      if (found == keys_by_tensor.end()) return {};
      keys.emplace_back(found->second);
    }
    return keys;
  }

  void AddSignature(const saved::Object::Child& entry) {
    const saved::Object& object = ObjectAt(entry.node_id());
    const auto call = calls_.find(object.bare_concrete_function().concrete_function_name());
    const auto signature = absl::c_find_if(
        model_.signatures, [&](const Signature& one) { return one.name == entry.local_name(); });
    if (call == calls_.end() || signature == model_.signatures.end()) return;
    const saved::Trace& structure = *traces_.at(call->first);
    Values arguments = call->second->operands();
    arguments.resize(arguments.size() - structure.bound_inputs_size());
    const Trace trace = {signature->name, KeysOf(signature->inputs, arguments),
                         KeysOf(signature->outputs, call->second->outputs()), structure};
    interface_.endpoints.push_back({{"signatures", signature->name}, object, {trace}});
  }

  absl::Status AddEndpoint(Path path, const saved::Object& object) {
    const std::string name = absl::StrJoin(path, ".");
    const auto& bare = object.bare_concrete_function();
    const auto& parameters =
        object.has_function() ? object.function().function_spec() : bare.function_spec();
    std::vector<std::string> functions(object.function().concrete_functions().begin(),
                                       object.function().concrete_functions().end());
    if (!object.has_function()) functions.push_back(bare.concrete_function_name());
    Endpoint endpoint = {std::move(path), object, {}};
    for (const std::string& function_name : functions) {
      const Function* function = model_.module->FindFunction(function_name);
      const auto found = traces_.find(function_name);
      if (found == traces_.end() || function == nullptr) continue;
      const bool trains = IsTracedForTraining(parameters, *found->second);
      const std::optional<Values> captures =
          trains || !keeps_all_ ? std::nullopt : Captures(*function, *found->second);
      if (!captures) {
        const std::string lost = trains && keeps_all_ ? name + "(training=True)" : name;
        if (interface_.left_out.empty() || interface_.left_out.back() != lost)
          interface_.left_out.push_back(lost);
        continue;
      }
      const std::string signature = absl::StrCat(name, "#", endpoint.traces.size());
      ASSIGN_OR_RETURN(endpoint.traces.emplace_back(),
                       AddCall(signature, *function, *found->second, *captures));
    }
    if (!endpoint.traces.empty()) interface_.endpoints.push_back(std::move(endpoint));
    return absl::OkStatus();
  }

  // What the function is passed after its arguments; nothing where it cannot be kept.
  std::optional<Values> Captures(const Function& function, const saved::Trace& trace) {
    int index = static_cast<int>(function.parameters.size()) - trace.bound_inputs_size();
    if (function.is_opaque() || index < 0) return std::nullopt;
    for (int i = 0; i < index; ++i) {
      if (ParameterOf(function, i)->dtype() == DType::kResource) return std::nullopt;
    }
    Values captures;
    for (const int id : trace.bound_inputs()) {
      if (ObjectAt(id).has_variable() && !written_.contains(id) &&
          MayWrite(*model_.module, function, index))
        return std::nullopt;
      Value*& value = captured_[id];
      if (value == nullptr) value = Capture(id);
      if (value == nullptr || value->dtype() != ParameterOf(function, index++)->dtype())
        return std::nullopt;
      captures.push_back(value);
    }
    return captures;
  }

  // An object that no signature uses; or null.
  Value* Capture(int id) {
    const saved::Object& object = ObjectAt(id);
    if (const auto node = nodes_.find(object.constant().operation()); node != nodes_.end()) {
      return node->second->is_constant() ? node->second->output() : nullptr;
    }
    const std::string key = object.has_variable() ? CheckpointKeyOf(id) : "";
    if (key.empty()) return nullptr;
    const std::string name = UnusedName(absl::StrCat("variable_", id));
    const Attrs attrs = {{"dtype", static_cast<DType>(object.variable().dtype())},
                         {"shape", Shape()},
                         {"shared_name", name}};
    start_up_.added_variables.push_back({name, key, ""});
    return Named(name, graph_.AddBare(Op::Named("VarHandleOp"), attrs, {DType::kResource}))
        ->output();
  }

  std::string CheckpointKeyOf(int id) {
    if (!keys_) {
      const absl::StatusOr<Tensor> text = start_up_.read_checkpoint(kObjectGraphKey, "");
      keys_.emplace();
      if (text.ok() && text->dtype() == DType::kString && text->size() == 1) {
        keys_ = ParseMessage<checkpoint::ObjectGraph>(text->string_at(0))
                    .value_or(checkpoint::ObjectGraph());
      }
    }
    const bool has_value = id < keys_->nodes_size() && keys_->nodes(id).attributes_size() == 1;
    return has_value ? keys_->nodes(id).attributes(0).checkpoint_key() : "";
  }

  std::string UnusedName(std::string name) const {
    while (nodes_.contains(name)) name += '_';
    return name;
  }

  Node* Named(const std::string& name, Node* node) {
    graph_.SetName(node, name);
    return nodes_[node->name()] = node;
  }

  absl::StatusOr<Trace> AddCall(const std::string& name, const Function& function,
                                const saved::Trace& structure, const Values& captures) {
    Signature signature = {.name = name, .inputs = {}, .outputs = {}, .is_endpoint = true};
    Trace trace = {name, {}, {}, structure};
    auto add = [&](Node* node) {
      return std::string(Named(UnusedName(absl::StrCat("endpoint_", node->id())), node)->name());
    };
    Values operands;
    for (Shape shape : DeclaredShapes(structure.canonicalized_input_signature(),
                                      function.parameters.size() - captures.size())) {
      const Function::Parameter& parameter = function.parameters[operands.size()];
      const AttrValue* noted = parameter.attrs.Find("_output_shapes");
      if (!shape.has_rank() && noted != nullptr && !noted->as_list().empty())
        shape = noted->as_list()[0].as_shape();
      const DType dtype = parameter.node->output()->dtype();
      Node* input =
          graph_.AddBare(Op::Named("Placeholder"), {{"dtype", dtype}, {"shape", shape}}, {dtype});
      operands.push_back(input->output());
      signature.inputs.push_back(
          {trace.inputs.emplace_back(parameter.node->name()), add(input), dtype, shape});
    }
    operands.insert(operands.end(), captures.begin(), captures.end());
    DTypes dtypes;
    for (const Function::Result& result : function.results) dtypes.push_back(result.dtype);
    ASSIGN_OR_RETURN(Node * call, graph_.Add(Op::Named("StatefulPartitionedCall"), operands,
                                             {{"f", FunctionRef{function.name}},
                                              {"Tout", AttrValue::TypeList(dtypes)}}));
    const std::string call_name = add(call);
    for (const Shape& shape : DeclaredShapes(structure.output_signature(), dtypes.size())) {
      const size_t port = trace.outputs.size();
      signature.outputs.push_back({trace.outputs.emplace_back(absl::StrCat("output_", port)),
                                   absl::StrCat(call_name, ":", port), dtypes[port], shape});
    }
    if (dtypes.empty()) {
      Node* end = graph_.AddBare(Op::Named("NoOp"), {}, {});
      graph_.AddControl(end, call);
      signature.outputs.push_back({"done", add(end)});
    }
    model_.signatures.push_back(std::move(signature));
    return trace;
  }

  StoredModel& model_;
  Graph& graph_;
  StartUp& start_up_;
  const google::protobuf::RepeatedPtrField<saved::Object>& objects_;
  const bool keeps_all_;
  absl::flat_hash_map<absl::string_view, Node*> nodes_;
  // These two are by the name of the function.
  absl::flat_hash_map<absl::string_view, const saved::Trace*> traces_;
  absl::flat_hash_map<absl::string_view, const Node*> calls_;
  // These are by the object's id.
  absl::flat_hash_map<int, Value*> captured_;
  absl::flat_hash_set<int> written_;
  std::optional<checkpoint::ObjectGraph> keys_;
  PythonInterface interface_;
};

}  // namespace

absl::Status FindEndpoints(StoredModel& model, StartUp& start_up, bool keeps_all) {
  if (start_up.objects == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(PythonInterface interface, EndpointFinder(model, start_up, keeps_all).Find());
  model.python = std::make_shared<const PythonInterface>(std::move(interface));
  return absl::OkStatus();
}

}  // namespace graphrw
