#include "formats/saved_model/meta_graph.h"

#include <array>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "formats/graphdef/custom_ops.h"
#include "formats/graphdef/graph_def.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/protobuf/fields.h"
#include "formats/saved_model/python_values.h"
#include "ir/tensor_name.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;

constexpr const char* kMainOpCollection = "saved_model_main_op";
constexpr const char* kTableInitializers = "table_initializer";

// Sorted, since the order of a map's entries in a file is arbitrary.
template <typename Entry>
auto ByKey(const google::protobuf::RepeatedPtrField<Entry>& entries) {
  std::map<std::string, const std::remove_reference_t<decltype(entries[0].value())>*> map;
  for (const Entry& entry : entries) map[entry.key()] = &entry.value();
  return map;
}

absl::StatusOr<Binding> DecodeBinding(const std::string& key, const saved::TensorInfo& info) {
  Binding binding = {key, info.name(), Dereferenced(static_cast<DType>(info.dtype()))};
  if (!info.has_tensor_shape()) return binding;
  ASSIGN_OR_RETURN(binding.shape, DecodeShape(info.tensor_shape().SerializeAsString()));
  return binding;
}

// The parts of a composite tensor get the keys that TensorFlow's Python loader gives them.
absl::Status DecodeBindings(
    const google::protobuf::RepeatedPtrField<saved::Signature::Binding>& entries,
    std::vector<Binding>& bindings) {
  for (const auto& [key, info] : ByKey(entries)) {
    ASSIGN_OR_RETURN(Binding binding, DecodeBinding(key, *info));
    if (!info->has_coo_sparse() && !info->has_composite_tensor()) {
      bindings.push_back(std::move(binding));
      continue;
    }
    const size_t first = bindings.size();
    if (const saved::TensorInfo::Sparse& sparse = info->coo_sparse(); info->has_coo_sparse()) {
      bindings.push_back({key + "_values", sparse.values_tensor_name()});
      bindings.push_back({key + "_indices", sparse.indices_tensor_name()});
      bindings.push_back({key + "_dense_shape", sparse.dense_shape_tensor_name()});
    }
    for (const saved::TensorInfo& part : info->composite_tensor().components()) {
      ASSIGN_OR_RETURN(
          Binding component,
          DecodeBinding(absl::StrCat(key, "_component_", bindings.size() - first), part));
      bindings.push_back(std::move(component));
    }
    const auto whole = std::make_shared<const Signature::Composite>(
        Signature::Composite{key, info->composite_tensor().type_spec().SerializeAsString(),
                             binding.dtype, binding.shape});
    for (Binding& part : absl::MakeSpan(bindings).subspan(first)) part.whole = whole;
  }
  return absl::OkStatus();
}

absl::StatusOr<Signature> DecodeSignature(const std::string& name, saved::Signature message) {
  Signature signature = {name, {}, {}, message.method_name()};
  RETURN_IF_ERROR(DecodeBindings(message.inputs(), signature.inputs));
  RETURN_IF_ERROR(DecodeBindings(message.outputs(), signature.outputs));
  message.clear_inputs();
  message.clear_outputs();
  message.clear_method_name();
  signature.extra_fields = message.SerializeAsString();
  return signature;
}

StartUp::Variable DecodeVariable(const saved::Variable& variable) {
  const std::string& tensor = variable.variable_name();
  if (!variable.has_save_slice_info_def())
    return {tensor, std::string(ParseTensorName(tensor).node), ""};
  const saved::Variable::Part& part = variable.save_slice_info_def();
  std::string slice = absl::StrJoin(part.full_shape(), " ");
  for (int axis = 0; axis < std::min(part.var_offset_size(), part.var_shape_size()); ++axis) {
    absl::StrAppend(&slice, axis == 0 ? " " : ":", part.var_offset(axis), ",",
                    part.var_shape(axis));
  }
  return {tensor, part.full_name(), slice};
}

absl::Status DecodeCollections(const saved::MetaGraph& meta, StoredModel& model) {
  const auto collections = ByKey(meta.collection_def());
  auto collection = [&](const std::string& name) -> const saved::Collection& {
    return collections.contains(name) ? *collections.at(name)
                                      : saved::Collection::default_instance();
  };
  StartUp& start_up = model.start_up.emplace();
  start_up.restore_op = meta.saver_def().restore_op_name();
  for (const char* name : {"legacy_init_op", kMainOpCollection}) {
    const auto& ops = collection(name).node_list().value();
    if (!ops.empty()) start_up.main_ops.assign(ops.begin(), ops.end());
  }
  absl::c_copy(collection(kTableInitializers).node_list().value(),
               std::back_inserter(start_up.local_initializers));
  for (const std::string& item : collection("variables").bytes_list().value()) {
    ASSIGN_OR_RETURN(const auto variable, ParseMessage<saved::Variable>(item));
    start_up.variables.push_back(DecodeVariable(variable));
  }
  for (const std::string& item : collection("local_variables").bytes_list().value()) {
    ASSIGN_OR_RETURN(const auto variable, ParseMessage<saved::Variable>(item));
    start_up.local_initializers.push_back(variable.initializer_name());
  }
  if (!model.assets.empty()) return absl::OkStatus();
  for (const google::protobuf::Any& item : collection("saved_model_assets").any_list().value()) {
    ASSIGN_OR_RETURN(const auto asset, ParseMessage<saved::Asset>(item.value()));
    model.assets.push_back({asset.tensor_info().name(), asset.filename()});
  }
  return absl::OkStatus();
}

std::string WithPort(absl::string_view tensor) {
  const TensorName name = ParseTensorName(tensor);
  return absl::StrCat(name.node, ":", name.port);
}

void SetType(DType dtype, const Shape& shape, saved::TensorInfo& info) {
  info.set_dtype(static_cast<graph::DType>(dtype));
  *info.mutable_tensor_shape() = ShapeMessage(shape);
}

class Encoder {
 public:
  explicit Encoder(const StoredModel& model) : model_(model) {
    for (const Node* node : model.module->graph.AllNodes()) nodes_[node->name()] = node;
  }

  absl::Status Encode(bool expand, MessageWriter& out) {
    for (const std::string& tag : model_.tags) meta_.mutable_meta_info_def()->add_tags(tag);
    AddInitializers();
    for (const Signature& signature : model_.CurrentSignatures()) {
      if (!signature.is_endpoint) RETURN_IF_ERROR(AddSignature(signature));
    }
    if (const CustomOps* custom = model_.module->custom_ops.get();
        custom != nullptr && !custom->list().op().empty()) {
      *meta_.mutable_meta_info_def()->mutable_stripped_op_list() = custom->list();
    }
    for (const Asset& asset : model_.assets) AddAsset(asset);
    absl::Status status;
    out.Nested(meta_graph::kGraph, [&] {
      status = ExportGraphDef(*model_.module, expand, out);
      out.rope().Append(loader_nodes_.SerializeAsString());
    });
    out.rope().Append(meta_.SerializeAsString());
    out.rope().Append(model_.loader_fields);
    return status;
  }

 private:
  graph::Node& AddLoaderNode(std::string name, const char* op) {
    while (nodes_.contains(name)) name += '_';
    graph::Node& node = *loader_nodes_.add_node();
    node.set_name(name);
    node.set_op(op);
    return node;
  }

  void AddInitializers() {
    if (model_.initializers.empty()) return;
    std::string main_op = model_.initializers[0];
    if (model_.initializers.size() > 1) {
      graph::Node& group = AddLoaderNode("initialize", "NoOp");
      for (const std::string& member : model_.initializers) group.add_input("^" + member);
      main_op = group.name();
    }
    for (const char* name : {kMainOpCollection, kTableInitializers}) {
      saved::MetaGraph::NamedCollection& collection = *meta_.add_collection_def();
      collection.set_key(name);
      collection.mutable_value()->mutable_node_list()->add_value(main_op);
      if (!model_.lists_initializers) break;
    }
  }

  void AddAsset(const Asset& asset) {
    std::string tensor = asset.tensor;
    if (tensor.empty()) {
      graph::Node& unread =
          AddLoaderNode(absl::StrCat("asset_", meta_.asset_file_def_size()), "Placeholder");
      graph::Attr& type = *unread.add_attr();
      type.set_key("dtype");
      type.mutable_value()->set_type(graph::DT_STRING);
      tensor = unread.name();
    }
    saved::Asset& entry = *meta_.add_asset_file_def();
    entry.mutable_tensor_info()->set_name(WithPort(tensor));
    entry.set_filename(asset.file_name);
  }

  absl::Status AddSignature(const Signature& signature) {
    saved::MetaGraph::NamedSignature& entry = *meta_.add_signature_def();
    entry.set_key(signature.name);
    saved::Signature& message = *entry.mutable_value();
    ASSIGN_OR_RETURN(message, ParseMessage<saved::Signature>(signature.extra_fields));
    message.set_method_name(signature.method);
    RETURN_IF_ERROR(AddBindings(signature.inputs, *message.mutable_inputs()));
    return AddBindings(signature.outputs, *message.mutable_outputs());
  }

  absl::Status AddBindings(absl::Span<const Binding> bindings,
                           google::protobuf::RepeatedPtrField<saved::Signature::Binding>& entries) {
    while (!bindings.empty()) {
      const Signature::Composite* whole = bindings[0].whole.get();
      size_t count = 1;
      while (whole && count < bindings.size() && bindings[count].whole.get() == whole) ++count;
      saved::Signature::Binding& entry = *entries.Add();
      entry.set_key(whole != nullptr ? whole->key : bindings[0].key);
      RETURN_IF_ERROR(whole != nullptr
                          ? Describe(*whole, bindings.first(count), *entry.mutable_value())
                          : Describe(bindings[0], *entry.mutable_value()));
      bindings.remove_prefix(count);
    }
    return absl::OkStatus();
  }

  absl::Status Describe(const Signature::Composite& whole, absl::Span<const Binding> parts,
                        saved::TensorInfo& info) {
    SetType(whole.dtype, whole.shape, info);
    if (whole.type_spec.empty() && parts.size() == 3) {
      info.mutable_coo_sparse()->set_values_tensor_name(WithPort(parts[0].tensor));
      info.mutable_coo_sparse()->set_indices_tensor_name(WithPort(parts[1].tensor));
      info.mutable_coo_sparse()->set_dense_shape_tensor_name(WithPort(parts[2].tensor));
      return absl::OkStatus();
    }
    saved::TensorInfo::Composite& composite = *info.mutable_composite_tensor();
    ASSIGN_OR_RETURN(*composite.mutable_type_spec(),
                     ParseMessage<saved::TypeSpec>(whole.type_spec));
    for (const Binding& part : parts) RETURN_IF_ERROR(Describe(part, *composite.add_components()));
    return absl::OkStatus();
  }

  absl::Status Describe(const Binding& binding, saved::TensorInfo& info) {
    const TensorName name = ParseTensorName(binding.tensor);
    const auto found = nodes_.find(name.node);
    if (found == nodes_.end())
      return Invalid("the graph has no ", Quoted(binding.tensor), " for the signature's ",
                     Quoted(binding.key));
    const Node& node = *found->second;
    info.set_name(name.port < node.output_count() ? WithPort(binding.tensor) : binding.tensor);
    if (name.port >= node.output_count()) return absl::OkStatus();
    const Value& value = *node.output(name.port);
    // The caller may have narrowed an input's shape.
    Shape shape = node.op().role() == Op::kInput ? node.attr("shape").as_shape() : Shape();
    if (!shape.has_rank()) shape = binding.dtype != DType::kUnknown ? binding.shape : value.shape();
    SetType(value.dtype() != DType::kUnknown ? value.dtype() : binding.dtype, shape, info);
    return absl::OkStatus();
  }

  const StoredModel& model_;
  absl::flat_hash_map<absl::string_view, const Node*> nodes_;
  saved::MetaGraph meta_;
  graph::Graph loader_nodes_;  // Those that only the loader needs.
};

}  // namespace

absl::StatusOr<absl::string_view> DecodeMetaGraph(absl::string_view message, StoredModel& model) {
  std::string without_graph;
  FieldReader field(message);
  while (field.Next()) {
    if (field.tag() != meta_graph::kGraph) field.AppendTo(without_graph);
  }
  RETURN_IF_ERROR(field.status());
  ASSIGN_OR_RETURN(auto meta, ParseMessage<saved::MetaGraph>(without_graph));

  model.tags.assign(meta.meta_info_def().tags().begin(), meta.meta_info_def().tags().end());
  for (const saved::Asset& asset : meta.asset_file_def())
    model.assets.push_back({asset.tensor_info().name(), asset.filename()});
  RETURN_IF_ERROR(DecodeCollections(meta, model));
  for (const auto& [name, encoded] : ByKey(meta.signature_def())) {
    ASSIGN_OR_RETURN(Signature signature, DecodeSignature(name, *encoded));
    if (name == "__saved_model_init_op" && !signature.outputs.empty() && model.start_up) {
      model.start_up->main_ops = {signature.outputs[0].tensor};
    } else if (name != "__saved_model_train_op") {
      model.signatures.push_back(std::move(signature));
    }
  }
  model.signatures_as_read = model.signatures;
  if (model.start_up) {
    model.start_up->objects.reset(meta.release_object_graph_def());
    model.start_up->custom_ops =
        std::make_shared<CustomOps>(meta.meta_info_def().stripped_op_list());
  }
  return BytesField(message, meta_graph::kGraph);
}

absl::Status EncodeMetaGraph(const StoredModel& model, bool expand, MessageWriter& out) {
  return Encoder(model).Encode(expand, out);
}

}  // namespace graphrw
