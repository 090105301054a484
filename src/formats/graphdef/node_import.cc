#include "formats/graphdef/node_import.h"

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/graphdef/attr_proto.h"
#include "formats/protobuf/fields.h"
#include "ir/tensor_name.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// Longer attributes hold weights, which are not worth hashing.
constexpr size_t kLongestSharedAttrs = 1024;
constexpr size_t kMostRecentKinds = 7000;
// Up to this producer version, a Placeholder's empty shape means that it is unknown.
constexpr int32_t kLastProducerWithoutScalarPlaceholders = 21;

absl::Status MissingInput(absl::string_view input) {
  return Invalid("its input ", Quoted(input),
                 " does not exist. If this is a text graph for OpenCV, ",
                 "which leaves out the weights, give the .pb file that goes with it");
}

absl::Status AtNode(absl::string_view name, const absl::Status& status) {
  return At("node " + Quoted(name), status);
}

}  // namespace

void ImportContext::Declare(FunctionSignature signature) {
  const absl::string_view name = signature.name;
  if (signature.is_concrete) signatures_[name] = std::move(signature);
}

const FunctionSignature* ImportContext::CalleeOf(Op op) const {
  const auto found = op.is_registered() ? signatures_.end() : signatures_.find(op.name());
  return found != signatures_.end() ? &found->second : nullptr;
}

absl::StatusOr<const ImportContext::NodeKind*> ImportContext::KindOf(absl::string_view op,
                                                                     absl::string_view attr_fields,
                                                                     const Owner& owner) {
  if (attr_fields.size() > kLongestSharedAttrs) {
    ASSIGN_OR_RETURN(large_kind_, DecodeKind(Op::Named(op), attr_fields, owner));
    return &*large_kind_;
  }
  const std::pair key(op, attr_fields);
  if (const auto found = recent_kinds_.find(key); found != recent_kinds_.end()) {
    return &found->second;
  }
  ASSIGN_OR_RETURN(NodeKind kind, DecodeKind(Op::Named(op), attr_fields, owner));
  if (recent_kinds_.size() == kMostRecentKinds) {
    recent_kinds_.erase(recent_kinds_.begin(), recent_kinds_.end());
  }
  return &recent_kinds_.emplace(key, std::move(kind)).first->second;
}

absl::StatusOr<ImportContext::NodeKind> ImportContext::DecodeKind(Op op,
                                                                  absl::string_view attr_fields,
                                                                  const Owner& owner) {
  ASSIGN_OR_RETURN(std::vector<Attr> attrs, DecodeAttrs(attr_fields, node_def::kAttr, owner));
  if (producer_ <= kLastProducerWithoutScalarPlaceholders && op.name() == "Placeholder") {
    for (Attr& attr : attrs) {
      if (attr.name == "shape" && attr.value.as_shape().rank() == 0) attr.value = Shape();
    }
  }
  NodeKind kind{op, Attrs(std::move(attrs), attr_fields, owner), std::nullopt};
  if (op.is_registered()) {
    ASSIGN_OR_RETURN(kind.outputs, op.OutputTypes(kind.attrs));
  } else if (const FunctionSignature* callee = CalleeOf(op)) {
    kind.outputs.emplace();
    for (const auto& output : callee->outputs) kind.outputs->push_back(output.dtype);
  } else if (Described(op) != op) {
    ASSIGN_OR_RETURN(kind.outputs, Described(op).OutputTypes(kind.attrs));
  }
  return kind;
}

absl::Status ImportContext::CountOutputs(int64_t count) {
  outputs_left_ += kOutputAllowancePerNode - count;
  if (outputs_left_ >= 0) return absl::OkStatus();
  return Invalid("the model's nodes have too many outputs: the limit is ", kOutputAllowance,
                 " plus ", kOutputAllowancePerNode, " for each node");
}

struct NodeImporter::NodeDef {
  absl::string_view name;
  absl::string_view op;
  absl::string_view device;
  absl::InlinedVector<absl::string_view, 8> inputs;
  absl::string_view attr_fields;
  std::shared_ptr<std::string> joined_attr_fields;  // Where other fields lie between them.
  std::string extra_fields;

  void AddAttrField(absl::string_view field) {
    if (attr_fields.empty()) {
      attr_fields = field;
    } else if (joined_attr_fields == nullptr && attr_fields.end() == field.begin()) {
      attr_fields = {attr_fields.data(), attr_fields.size() + field.size()};
    } else {
      if (!joined_attr_fields) joined_attr_fields = std::make_shared<std::string>(attr_fields);
      attr_fields = joined_attr_fields->append(field.data(), field.size());
    }
  }
};

absl::Status NodeImporter::Split(absl::string_view message, NodeDef& def) {
  FieldReader field(message);
  while (field.Next()) {
    switch (field.tag()) {
      // clang-format off
      case node_def::kName: def.name = field.bytes(); break;
      case node_def::kOp: def.op = field.bytes(); break;
      case node_def::kInput: def.inputs.push_back(field.bytes()); break;
      case node_def::kDevice: def.device = field.bytes(); break;
      case node_def::kAttr: def.AddAttrField(field.encoded()); break;
      default: field.AppendTo(def.extra_fields);
        // clang-format on
    }
  }
  if (def.name.empty()) return field.status().ok() ? Invalid("a node has no name") : field.status();
  if (!field.status().ok()) return AtNode(def.name, field.status());
  return def.op.empty() ? AtNode(def.name, Invalid("it has no op")) : absl::OkStatus();
}

absl::Status NodeImporter::Import(absl::Span<const absl::string_view> node_defs,
                                  absl::Span<const std::string> also_read) {
  node_defs_ = node_defs;
  also_read_ = also_read;
  nodes_.reserve(graph_.node_count() + node_defs.size());
  for (Node* parameter : graph_.AllNodes()) {
    if (!nodes_.insert(parameter).second) {
      return Invalid("two parameters are named ", Quoted(parameter->name()));
    }
  }
  // Most nodes come after their inputs, which are then still in the cache.
  std::vector<Node*> waiting;
  std::vector<absl::string_view> waiting_defs;
  RETURN_IF_ERROR(ForEachDef(node_defs, [&](size_t index, const NodeDef& def) -> absl::Status {
    const absl::StatusOr<Node*> added = AddNode(def);
    if (!added.ok()) return BlameMissingInput(def, added.status());
    Node* node = *added;
    ASSIGN_OR_RETURN(const auto missing, Connect(node, def));
    if (missing) {
      waiting.push_back(node);
      waiting_defs.push_back(node_defs[index]);
    }
    return absl::OkStatus();
  }));
  return ForEachDef(waiting_defs, [&](size_t index, const NodeDef& def) -> absl::Status {
    ASSIGN_OR_RETURN(const auto missing, Connect(waiting[index], def));
    return missing ? MissingInput(*missing) : absl::OkStatus();
  });
}

absl::Status NodeImporter::BlameMissingInput(const NodeDef& failed,
                                             const absl::Status& status) const {
  if (dialect_ == kFunctionBody) return status;
  absl::flat_hash_set<absl::string_view> names;
  for (absl::string_view message : node_defs_) names.insert(BytesField(message, node_def::kName));
  auto is_missing = [&](absl::string_view input) {
    return !names.contains(ParseTensorName(absl::StripPrefix(input, "^")).node);
  };
  const auto* own = absl::c_find_if(failed.inputs, is_missing);
  if (own != failed.inputs.end()) return MissingInput(*own);
  for (absl::string_view message : node_defs_) {
    for (absl::string_view input : RepeatedField(message, node_def::kInput)) {
      if (!is_missing(input)) continue;
      const absl::Status other = AtNode(BytesField(message, node_def::kName), MissingInput(input));
      return Invalid(status.message(), "; and ", other.message());
    }
  }
  return status;
}

absl::Status NodeImporter::ForEachDef(absl::Span<const absl::string_view> messages,
                                      DefVisitor visit) {
  // A large graph's table of names is not in the cache, so ask for several entries at once.
  constexpr size_t kBatch = 16;
  for (size_t first = 0; first < messages.size(); first += kBatch) {
    std::array<NodeDef, kBatch> defs;
    const size_t count = std::min(kBatch, messages.size() - first);
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(Split(messages[first + i], defs[i]));
      nodes_.prefetch(defs[i].name);
      if (!defs[i].inputs.empty()) nodes_.prefetch(defs[i].inputs[0]);
    }
    for (size_t i = 0; i < count; ++i) {
      if (auto status = visit(first + i, defs[i]); !status.ok())
        return AtNode(defs[i].name, status);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Node*> NodeImporter::AddNode(const NodeDef& def) {
  const Owner joined = def.joined_attr_fields;
  ASSIGN_OR_RETURN(const auto* kind,
                   context_.KindOf(def.op, def.attr_fields, joined ? joined : context_.owner()));
  const int64_t count = kind->outputs ? std::ssize(*kind->outputs) : OutputsReadFrom(def.name);
  RETURN_IF_ERROR(context_.CountOutputs(count));
  Node* node = kind->outputs ? graph_.AddBare(kind->op, kind->attrs, *kind->outputs)
                             : graph_.AddBare(kind->op, kind->attrs, DTypes(count));
  graph_.SetName(node, def.name);
  if (!def.device.empty()) graph_.SetDevice(node, def.device);
  if (!def.extra_fields.empty()) graph_.SetExtraFields(node, def.extra_fields);
  const auto [holder, is_new] = nodes_.insert(node);
  if (is_new) return node;
  if ((*holder)->is_pinned()) return Unsupported("a parameter has the same name");
  return Invalid("another node has the same name");
}

int NodeImporter::OutputsReadFrom(absl::string_view name) {
  if (dialect_ == kFunctionBody) return 1;
  if (!last_ports_) {
    last_ports_.emplace();
    auto note = [&](absl::string_view input) {
      const TensorName tensor = ParseTensorName(input);
      if (tensor.port == 0 || tensor.port >= kMaxOutputs) return;
      int& last = (*last_ports_)[tensor.node];
      last = std::max(last, tensor.port);
    };
    absl::c_for_each(also_read_, note);
    for (absl::string_view message : node_defs_) {
      for (FieldReader field(message); field.Next();) {
        if (field.tag() == node_def::kInput) note(field.bytes());
      }
    }
  }
  const auto found = last_ports_->find(name);
  return found != last_ports_->end() ? found->second + 1 : 1;
}

absl::StatusOr<std::optional<absl::string_view>> NodeImporter::Connect(Node* node,
                                                                       const NodeDef& def) {
  Values operands;
  Nodes controls;
  for (absl::string_view input : def.inputs) {
    if (absl::StartsWith(input, "^")) {
      controls.push_back(Find(input.substr(1)));
      if (controls.back() == nullptr) return input;
    } else {
      ASSIGN_OR_RETURN(const bool exists, Resolve(input, operands));
      if (!exists) return input;
    }
  }
  graph_.SetOperands(node, operands);
  for (Node* control : controls) graph_.AddControl(node, control);
  return std::nullopt;
}

Node* NodeImporter::Find(absl::string_view name) const {
  const auto found = nodes_.find(name);
  return found != nodes_.end() ? *found : nullptr;
}

absl::StatusOr<bool> NodeImporter::Resolve(absl::string_view input, Values& values) const {
  TensorName tensor = ParseTensorName(input);
  const size_t colon = dialect_ == kFunctionBody ? input.find(':') : absl::string_view::npos;
  const Node* node = Find(dialect_ == kFunctionBody ? input.substr(0, colon) : tensor.node);
  if (node == nullptr) return false;
  if (dialect_ == kFunctionBody && !node->is_pinned()) {
    // TensorFlow's own tests name an output as a main graph does, and never run it.
    if (tensor.node == node->name()) return Unsupported("an input does not name an output");
    RETURN_IF_ERROR(ResolveOutputName(*node, input.substr(colon + 1), values));
    return true;
  }
  if (tensor.port >= node->output_count()) {
    return Invalid("its input ", Quoted(input), " does not exist: that node has ",
                   node->output_count(), node->output_count() == 1 ? " output" : " outputs");
  }
  values.push_back(node->output(tensor.port));
  return true;
}

absl::Status NodeImporter::ResolveOutputName(const Node& node, absl::string_view output,
                                             Values& values) const {
  const TensorName wanted = ParseTensorName(output);
  const Op op = context_.Described(node.op());
  int64_t first = 0;
  int64_t count = 0;
  if (const FunctionSignature* callee = context_.CalleeOf(node.op())) {
    auto is_wanted = [&](const auto& result) { return result.name == wanted.node; };
    first = absl::c_find_if(callee->outputs, is_wanted) - callee->outputs.begin();
    count = first < node.output_count() ? 1 : 0;
  } else if (!op.is_registered() && op == node.op()) {
    return Unsupported("the order of an unknown op's outputs is unknown");
  }
  for (const ArgSignature& arg : op.outputs()) {
    const int64_t length = op.CountOf(arg, node.attrs());
    if (arg.name == wanted.node) {
      count = length;
      break;
    }
    first += length;
  }
  if (wanted.port >= count) {
    return Invalid(Quoted(node.name()), " has no output ", Quoted(output));
  }
  if (wanted.node == output && count > 1) return Unsupported("an input names a whole list");
  values.push_back(node.output(static_cast<int>(first + wanted.port)));
  return absl::OkStatus();
}

}  // namespace graphrw
