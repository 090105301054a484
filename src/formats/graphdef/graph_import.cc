// Reads a GraphDef's versions, its library and then its nodes.
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "formats/graphdef/attr_proto.h"
#include "formats/graphdef/function_signature.h"
#include "formats/graphdef/graph_def.h"
#include "formats/graphdef/node_import.h"
#include "formats/protobuf/fields.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "ir/verifier.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Messages = std::vector<absl::string_view>;

absl::Status DecodeVersions(absl::string_view message, Module::Versions& versions) {
  versions.is_present = true;
  std::vector<int64_t> bad_consumers;
  FieldReader field(message);
  while (field.Next()) {
    const auto version = static_cast<int32_t>(field.integer());
    if (field.tag() == version_def::kProducer) versions.producer = version;
    if (field.tag() == version_def::kMinConsumer) versions.min_consumer = version;
    if (field.IsRepeated(version_def::kBadConsumers, kVarintWire)) {
      RETURN_IF_ERROR(ReadVarints(field.bytes(), bad_consumers));
    }
  }
  absl::c_copy(bad_consumers, std::back_inserter(versions.bad_consumers));
  return field.status();
}

// Takes all but the functions, which it lists.
absl::Status SplitLibrary(absl::string_view message, Module& module, Messages& functions) {
  FieldReader field(message);
  auto name = [&](Tag tag) { return std::string(BytesField(field.bytes(), tag)); };
  while (field.Next()) {
    if (field.tag() == library_def::kFunction) {
      functions.push_back(field.bytes());
    } else if (field.tag() == library_def::kGradient) {
      module.gradients.push_back({name(gradient_def::kFunction), name(gradient_def::kGradient)});
    } else if (field.tag() == library_def::kRegisteredGradient) {
      module.gradients.push_back(
          {name(registered_gradient::kGradient), name(registered_gradient::kOp), true});
    } else {
      field.AppendTo(module.extra_library_fields);
    }
  }
  return field.status();
}

class FunctionImporter {
 public:
  FunctionImporter(ImportContext& context, Function& function)
      : context_(context),
        function_(function),
        nodes_(context, function.body, NodeImporter::kFunctionBody) {}

  // Fails as Unimplemented where the function has no form here.
  absl::Status Import(absl::string_view message) {
    ASSIGN_OR_RETURN(FunctionSignature signature, DecodeFunctionSignature(message));
    if (!signature.is_concrete) return Unsupported("it is a template");
    for (FunctionSignature::Arg& input : signature.inputs) {
      function_.AddParameter(input.name, input.dtype);
      function_.parameters.back().extra_fields = std::move(input.extra_fields);
    }
    RETURN_IF_ERROR(nodes_.Import(RepeatedField(message, function_def::kNode)));
    function_.results = std::move(signature.outputs);
    RETURN_IF_ERROR(ImportResults(message));
    function_.is_stateful = signature.is_stateful;
    function_.extra_signature_fields = std::move(signature.extra_fields);
    ASSIGN_OR_RETURN(auto attrs, DecodeAttrs(message, function_def::kAttr, context_.owner()));
    function_.attrs = Attrs(std::move(attrs));
    return ImportOtherFields(message);
  }

 private:
  absl::Status ImportResults(absl::string_view message) {
    absl::flat_hash_map<absl::string_view, absl::string_view> sources;
    for (absl::string_view entry : RepeatedField(message, function_def::kResult)) {
      sources[BytesField(entry, map_entry::kKey)] = BytesField(entry, map_entry::kValue);
    }
    Values values;
    for (const Function::Result& result : function_.results) {
      ASSIGN_OR_RETURN(const bool exists, nodes_.Resolve(sources[result.name], values));
      if (!exists) return Invalid("nothing gives its result ", Quoted(result.name));
    }
    Graph& body = function_.body;
    body.SetOperands(body.sink(), values);

    // They come in a map, whose order means nothing.
    Nodes controls;
    for (absl::string_view entry : RepeatedField(message, function_def::kControlResult)) {
      const absl::string_view name = BytesField(entry, map_entry::kValue);
      controls.push_back(nodes_.Find(name));
      if (controls.back() == nullptr) {
        return Invalid("its control result ", Quoted(name), " does not exist");
      }
    }
    absl::c_sort(controls, [](const Node* a, const Node* b) { return a->id() < b->id(); });
    for (Node* control : controls) body.AddControl(body.sink(), control);
    return absl::OkStatus();
  }

  absl::Status ImportOtherFields(absl::string_view message) {
    FieldReader field(message);
    while (field.Next()) {
      switch (field.tag()) {
        case function_def::kArgAttrs:
        case function_def::kResourceId:
          RETURN_IF_ERROR(ImportParameterAttrs(field));
          break;
        case function_def::kSignature:
        case function_def::kNode:
        case function_def::kResult:
        case function_def::kAttr:
        case function_def::kControlResult:
          break;
        default:
          field.AppendTo(function_.extra_fields);
      }
    }
    return field.status();
  }

  absl::Status ImportParameterAttrs(const FieldReader& entry) {
    const uint64_t index = IntegerField(entry.bytes(), map_entry::kIntegerKey);
    if (index >= function_.parameters.size()) return Unsupported("a stray parameter attribute");
    Attrs& attrs = function_.parameters[index].attrs;
    if (entry.tag() == function_def::kResourceId) {
      attrs = attrs.With(kResourceIdAttr, IntegerField(entry.bytes(), map_entry::kIntegerValue));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(std::vector<Attr> all,
                     DecodeAttrs(BytesField(entry.bytes(), map_entry::kValue),
                                 function_def::kArgAttr, context_.owner()));
    if (const AttrValue* id = attrs.Find(kResourceIdAttr)) {
      all.push_back({std::string(kResourceIdAttr), *id});
    }
    attrs = Attrs(std::move(all));
    return absl::OkStatus();
  }

  ImportContext& context_;
  Function& function_;
  NodeImporter nodes_;
};

absl::Status MakeOpaque(absl::string_view message, const Owner& owner, const Module& module,
                        Function& function) {
  function.body.SetOperands(function.body.sink(), {});
  DropControlInputs(function.body.sink());
  function.body.EraseAll(function.body.AllNodes());
  function.parameters.clear();
  function.results.clear();
  function.attrs = {};
  function.is_stateful = false;
  function.extra_signature_fields.clear();
  function.extra_fields.clear();
  function.opaque = std::string(message);

  absl::flat_hash_set<std::string> seen;
  Graph scratch;
  auto note_references = [&](Op op, absl::string_view holder, Tag attr_tag) -> absl::Status {
    ASSIGN_OR_RETURN(std::vector<Attr> attrs, DecodeAttrs(holder, attr_tag, owner));
    const Node* node = scratch.AddBare(op, Attrs(std::move(attrs)), {});
    module.ForEachFunctionName(*node, [&](absl::string_view name) {
      if (seen.emplace(name).second) function.opaque_references.emplace_back(name);
    });
    return absl::OkStatus();
  };
  for (absl::string_view node : RepeatedField(message, function_def::kNode)) {
    const Op op = Op::Named(BytesField(node, node_def::kOp));
    RETURN_IF_ERROR(note_references(op, node, node_def::kAttr));
  }
  return note_references(Op::Named("NoOp"), message, function_def::kAttr);
}

absl::Status ImportFunctions(const Messages& messages, ImportContext& context, Module& module) {
  // A function may be used as an op before it is defined.
  absl::flat_hash_map<absl::string_view, absl::string_view> by_name;
  for (absl::string_view message : messages) {
    ASSIGN_OR_RETURN(FunctionSignature signature, DecodeFunctionSignature(message));
    if (by_name.emplace(signature.name, message).first->second != message) {
      return Invalid("two different functions are named ", Quoted(signature.name));
    }
    if (module.AddFunction(signature.name) != nullptr) context.Declare(std::move(signature));
  }
  for (const auto& function : module.functions()) {
    const absl::string_view message = by_name[function->name];
    absl::Status status = FunctionImporter(context, *function).Import(message);
    if (absl::IsUnimplemented(status)) {
      status = MakeOpaque(message, context.owner(), module, *function);
    }
    if (!status.ok()) return At("function " + Quoted(function->name), status);
  }
  // TensorFlow loads a function whose calls do not fit their callees, and fails only on running it.
  for (const auto& function : module.functions()) {
    const Node* culprit = nullptr;
    if (function->is_opaque() || VerifyFunction(module, *function, &culprit).ok()) continue;
    if (!FindCallSite(module, *culprit)) continue;
    RETURN_IF_ERROR(MakeOpaque(by_name[function->name], context.owner(), module, *function));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Module>> ImportGraphDef(
    absl::string_view message, const Owner& owner, absl::Span<const std::string> also_read,
    std::shared_ptr<const CustomOps> custom_ops) {
  auto module = std::make_unique<Module>();
  module->custom_ops = std::move(custom_ops);
  Messages nodes;
  Messages functions;
  FieldReader field(message);
  while (field.Next()) {
    if (field.tag() == graph_def::kNode) {
      nodes.push_back(field.bytes());
    } else if (field.tag() == graph_def::kLibrary) {
      RETURN_IF_ERROR(SplitLibrary(field.bytes(), *module, functions));
    } else if (field.tag() == graph_def::kVersions) {
      RETURN_IF_ERROR(DecodeVersions(field.bytes(), module->versions));
    } else {
      field.AppendTo(module->extra_fields);
    }
  }
  RETURN_IF_ERROR(field.status());

  ImportContext context(owner, *module);
  RETURN_IF_ERROR(ImportFunctions(functions, context, *module));
  NodeImporter importer(context, module->graph, NodeImporter::kMainGraph);
  RETURN_IF_ERROR(importer.Import(nodes, also_read));
  RETURN_IF_ERROR(Verify(*module, {.check_use_lists = false, .check_names = false}));
  return module;
}

}  // namespace graphrw
