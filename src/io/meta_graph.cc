#include "io/meta_graph.h"

#include <array>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "io/attr_proto.h"
#include "io/fields.h"
#include "io/graph_def.h"
#include "io/tensor_proto.h"
#include "ir/tensor_name.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;

constexpr absl::string_view kMainOpCollection = "saved_model_main_op";
constexpr absl::string_view kTableInitializers = "table_initializer";

// With the suffixes that TensorFlow's Python loader gives their keys.
constexpr std::array<std::pair<Tag, absl::string_view>, 3> kSparseParts = {{
    {sparse_info::kValues, "_values"},
    {sparse_info::kIndices, "_indices"},
    {sparse_info::kDenseShape, "_dense_shape"},
}};

// Sorted, since the order of a map's entries in a file is arbitrary.
std::map<absl::string_view, absl::string_view> MapField(absl::string_view message, Tag tag) {
  std::map<absl::string_view, absl::string_view> map;
  for (absl::string_view entry : RepeatedField(message, tag)) {
    map[BytesField(entry, map_entry::kKey)] = BytesField(entry, map_entry::kValue);
  }
  return map;
}

absl::StatusOr<Binding> DecodeBinding(absl::string_view key, absl::string_view info) {
  Binding binding{std::string(key), std::string(BytesField(info, tensor_info::kName))};
  binding.dtype = Dereferenced(static_cast<DType>(IntegerField(info, tensor_info::kDType)));
  for (absl::string_view shape : RepeatedField(info, tensor_info::kShape)) {
    ASSIGN_OR_RETURN(binding.shape, DecodeShape(shape));
  }
  return binding;
}

absl::Status DecodeBindings(absl::string_view signature, Tag tag, std::vector<Binding>& bindings) {
  for (const auto& [key, info] : MapField(signature, tag)) {
    ASSIGN_OR_RETURN(Binding binding, DecodeBinding(key, info));
    const absl::string_view sparse = BytesField(info, tensor_info::kSparse);
    const absl::string_view composite = BytesField(info, tensor_info::kComposite);
    if (sparse.empty() && composite.empty()) {
      bindings.push_back(std::move(binding));
      continue;
    }
    const auto whole = std::make_shared<const Signature::Composite>(Signature::Composite{
        binding.key, std::string(BytesField(composite, composite_info::kTypeSpec)), binding.dtype,
        binding.shape});
    for (const auto& [part, suffix] : kSparseParts) {
      if (sparse.empty()) break;
      bindings.push_back({absl::StrCat(key, suffix), std::string(BytesField(sparse, part))});
      bindings.back().whole = whole;
    }
    int index = 0;
    for (absl::string_view part : RepeatedField(composite, composite_info::kComponent)) {
      ASSIGN_OR_RETURN(bindings.emplace_back(),
                       DecodeBinding(absl::StrCat(key, "_component_", index++), part));
      bindings.back().whole = whole;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Signature> DecodeSignature(absl::string_view name, absl::string_view message) {
  Signature signature{std::string(name), {}, {}};
  RETURN_IF_ERROR(DecodeBindings(message, signature_def::kInput, signature.inputs));
  RETURN_IF_ERROR(DecodeBindings(message, signature_def::kOutput, signature.outputs));
  signature.method = std::string(BytesField(message, signature_def::kMethod));
  FieldReader field(message);
  while (field.Next()) {
    if (field.tag() > signature_def::kMethod) field.AppendTo(signature.extra_fields);
  }
  RETURN_IF_ERROR(field.status());
  return signature;
}

absl::StatusOr<MetaGraph::Variable> DecodeVariable(absl::string_view message) {
  const absl::string_view tensor = BytesField(message, variable_def::kName);
  const absl::string_view part = BytesField(message, variable_def::kPart);
  MetaGraph::Variable variable{std::string(tensor), std::string(ParseTensorName(tensor).node), ""};
  if (part.empty()) return variable;
  std::vector<int64_t> whole;
  std::vector<int64_t> starts;
  std::vector<int64_t> lengths;
  RETURN_IF_ERROR(ReadVarints(BytesField(part, variable_part::kWholeShape), whole));
  RETURN_IF_ERROR(ReadVarints(BytesField(part, variable_part::kOffset), starts));
  RETURN_IF_ERROR(ReadVarints(BytesField(part, variable_part::kShape), lengths));
  variable.key = std::string(BytesField(part, variable_part::kWholeName));
  variable.slice = absl::StrJoin(whole, " ");
  for (size_t axis = 0; axis < std::min(starts.size(), lengths.size()); ++axis) {
    absl::StrAppend(&variable.slice, axis == 0 ? " " : ":", starts[axis], ",", lengths[axis]);
  }
  return variable;
}

Shape ShapeOf(const Binding& binding, const Value& value) {
  // The caller may have narrowed an input's shape.
  const Node& node = *value.producer();
  Shape shape = node.op().role() == Op::kInput ? node.attr("shape").as_shape() : Shape();
  if (shape.has_rank()) return shape;
  return binding.dtype != DType::kUnknown ? binding.shape : value.shape();
}

class Encoder {
 public:
  Encoder(const StoredModel& model, MessageWriter& out) : model_(model), out_(out) {
    for (const Node* node : model.module->graph.AllNodes()) nodes_[node->name()] = node;
  }

  absl::Status Encode(bool expand) {
    out_.Nested(meta_graph::kInfo, [&] {
      for (const std::string& tag : model_.tags) out_.Bytes(meta_info::kTag, tag);
    });
    std::vector<Asset> assets = model_.assets;
    std::string main_op = model_.initializers.empty() ? "" : model_.initializers[0];
    out_.Nested(meta_graph::kGraph, [&] {
      status_ = ExportGraphDef(*model_.module, expand, out_);
      if (model_.initializers.size() > 1) main_op = WriteGroup(model_.initializers);
      for (size_t i = 0; i < assets.size(); ++i) {
        if (assets[i].tensor.empty())
          assets[i].tensor = WriteUnreadInput(absl::StrCat("asset_", i));
      }
    });
    if (!main_op.empty()) {
      WriteCollection(kMainOpCollection, main_op);
      if (model_.lists_initializers) WriteCollection(kTableInitializers, main_op);
    }
    for (const Signature& signature : model_.CurrentSignatures()) {
      WriteEntry(meta_graph::kSignature, signature.name, [&] { WriteSignature(signature); });
    }
    for (const Asset& asset : assets) {
      out_.Nested(meta_graph::kAsset, [&] {
        out_.Nested(asset_def::kTensor,
                    [&] { out_.Bytes(tensor_info::kName, WithPort(asset.tensor)); });
        out_.Bytes(asset_def::kFileName, asset.file_name);
      });
    }
    return status_;
  }

 private:
  static std::string WithPort(absl::string_view tensor) {
    const TensorName name = ParseTensorName(tensor);
    return absl::StrCat(name.node, ":", name.port);
  }

  const Node* NodeOf(const Binding& binding) const {
    const auto found = nodes_.find(ParseTensorName(binding.tensor).node);
    return found != nodes_.end() ? found->second : nullptr;
  }

  void WriteEntry(Tag tag, absl::string_view key, absl::FunctionRef<void()> write_value) {
    out_.Nested(tag, [&] {
      out_.Bytes(map_entry::kKey, key);
      out_.Nested(map_entry::kValue, write_value);
    });
  }

  void WriteCollection(absl::string_view name, absl::string_view node) {
    WriteEntry(meta_graph::kCollection, name, [&] {
      out_.Nested(collection_def::kNodes, [&] { out_.Bytes(collection_def::kItem, node); });
    });
  }

  // Adds a node that only the loader needs, and returns its name.
  std::string WriteNode(std::string name, absl::string_view op, absl::FunctionRef<void()> rest) {
    while (nodes_.contains(name)) name += '_';
    out_.Nested(graph_def::kNode, [&] {
      out_.Bytes(node_def::kName, name);
      out_.Bytes(node_def::kOp, op);
      rest();
    });
    return name;
  }

  std::string WriteGroup(const std::vector<std::string>& members) {
    return WriteNode("initialize", "NoOp", [&] {
      for (const std::string& member : members) out_.Bytes(node_def::kInput, "^" + member);
    });
  }

  std::string WriteUnreadInput(const std::string& name) {
    return WriteNode(name, "Placeholder", [&] {
      EncodeAttrs({{"dtype", DType::kString}}, node_def::kAttr, /*expand=*/false, out_);
    });
  }

  void WriteSignature(const Signature& signature) {
    WriteBindings(signature_def::kInput, signature.inputs);
    WriteBindings(signature_def::kOutput, signature.outputs);
    out_.Bytes(signature_def::kMethod, signature.method);
    out_.rope().Append(signature.extra_fields);
  }

  void WriteBindings(Tag tag, absl::Span<const Binding> bindings) {
    while (!bindings.empty()) {
      const Signature::Composite* whole = bindings[0].whole.get();
      size_t count = 1;
      while (whole && count < bindings.size() && bindings[count].whole.get() == whole) ++count;
      if (whole == nullptr) {
        WriteEntry(tag, bindings[0].key, [&] { WriteTensorInfo(bindings[0]); });
      } else {
        WriteEntry(tag, whole->key, [&] { WriteComposite(*whole, bindings.first(count)); });
      }
      bindings.remove_prefix(count);
    }
  }

  void WriteComposite(const Signature::Composite& whole, absl::Span<const Binding> parts) {
    WriteType(whole.dtype, whole.shape);
    if (whole.type_spec.empty() && parts.size() == kSparseParts.size()) {
      return out_.Nested(tensor_info::kSparse, [&] {
        for (size_t i = 0; i < parts.size(); ++i) {
          out_.Bytes(kSparseParts[i].first, WithPort(parts[i].tensor));
        }
      });
    }
    out_.Nested(tensor_info::kComposite, [&] {
      out_.Bytes(composite_info::kTypeSpec, whole.type_spec);
      for (const Binding& part : parts) {
        out_.Nested(composite_info::kComponent, [&] { WriteTensorInfo(part); });
      }
    });
  }

  void WriteTensorInfo(const Binding& binding) {
    const Node* node = NodeOf(binding);
    if (node == nullptr) {
      return status_.Update(Invalid("the graph has no ", Quoted(binding.tensor),
                                    " for the signature's ", Quoted(binding.key)));
    }
    const int port = ParseTensorName(binding.tensor).port;
    if (port >= node->output_count()) return out_.Bytes(tensor_info::kName, binding.tensor);
    out_.Bytes(tensor_info::kName, WithPort(binding.tensor));
    const Value& value = *node->output(port);
    WriteType(value.dtype() != DType::kUnknown ? value.dtype() : binding.dtype,
              ShapeOf(binding, value));
  }

  void WriteType(DType dtype, const Shape& shape) {
    out_.Integer(tensor_info::kDType, static_cast<int32_t>(dtype));
    out_.Nested(tensor_info::kShape, [&] { EncodeShape(shape, out_); });
  }

  const StoredModel& model_;
  MessageWriter& out_;
  absl::flat_hash_map<absl::string_view, const Node*> nodes_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<MetaGraph> DecodeMetaGraph(absl::string_view message) {
  RETURN_IF_ERROR(CheckFields(message));
  MetaGraph meta;
  meta.graph = BytesField(message, meta_graph::kGraph);
  for (auto tag : RepeatedField(BytesField(message, meta_graph::kInfo), meta_info::kTag)) {
    meta.tags.emplace_back(tag);
  }
  meta.restore_op =
      std::string(BytesField(BytesField(message, meta_graph::kSaver), saver_def::kRestoreOp));

  auto collections = MapField(message, meta_graph::kCollection);
  auto items = [&](absl::string_view collection, Tag kind) {
    return RepeatedField(BytesField(collections[collection], kind), collection_def::kItem);
  };
  for (absl::string_view name : {absl::string_view("legacy_init_op"), kMainOpCollection}) {
    const auto ops = items(name, collection_def::kNodes);
    if (!ops.empty()) meta.main_ops = std::vector<std::string>(ops.begin(), ops.end());
  }
  for (absl::string_view op : items(kTableInitializers, collection_def::kNodes)) {
    meta.local_initializers.emplace_back(op);
  }
  for (absl::string_view variable : items("variables", collection_def::kBytes)) {
    ASSIGN_OR_RETURN(meta.variables.emplace_back(), DecodeVariable(variable));
  }
  for (absl::string_view variable : items("local_variables", collection_def::kBytes)) {
    meta.local_initializers.emplace_back(BytesField(variable, variable_def::kInitializer));
  }

  for (const auto& [name, encoded] : MapField(message, meta_graph::kSignature)) {
    ASSIGN_OR_RETURN(Signature signature, DecodeSignature(name, encoded));
    if (name == "__saved_model_init_op" && !signature.outputs.empty()) {
      meta.main_ops = {signature.outputs[0].tensor};
    } else if (name != "__saved_model_train_op") {
      meta.signatures.push_back(std::move(signature));
    }
  }

  std::vector<absl::string_view> assets = RepeatedField(message, meta_graph::kAsset);
  if (assets.empty()) {
    assets = items("saved_model_assets", collection_def::kAnys);
    for (absl::string_view& any : assets) any = BytesField(any, collection_def::kAnyValue);
  }
  for (absl::string_view asset : assets) {
    meta.assets.push_back(
        {std::string(BytesField(BytesField(asset, asset_def::kTensor), tensor_info::kName)),
         std::string(BytesField(asset, asset_def::kFileName))});
  }
  return meta;
}

absl::Status EncodeMetaGraph(const StoredModel& model, bool expand, MessageWriter& out) {
  return Encoder(model, out).Encode(expand);
}

}  // namespace graphrw
