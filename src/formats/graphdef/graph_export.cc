// Writes a GraphDef's nodes, its library and then its versions.
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "formats/graphdef/attr_proto.h"
#include "formats/graphdef/custom_ops.h"
#include "formats/graphdef/function_signature.h"
#include "formats/graphdef/graph_def.h"
#include "formats/protobuf/fields.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

class Exporter {
 public:
  Exporter(const Module& module, bool expand, MessageWriter& out)
      : module_(module), expand_(expand), out_(out) {}

  absl::Status Export() {
    constexpr size_t kAmpleBytesPerNode = 256;
    out_.rope().Reserve(module_.graph.node_count() * kAmpleBytesPerNode);
    for (const Node* node : module_.graph.SortedNodes()) {
      out_.Nested(graph_def::kNode, [&] { WriteNode(*node, /*in_function=*/false); });
    }
    if (!module_.functions().empty() || !module_.gradients.empty() ||
        !module_.extra_library_fields.empty()) {
      out_.Nested(graph_def::kLibrary, [&] { WriteLibrary(); });
    }
    if (module_.versions.is_present) out_.Nested(graph_def::kVersions, [&] { WriteVersions(); });
    out_.rope().Borrow(module_.extra_fields);
    return status_;
  }

 private:
  void Fail(const Node& node, absl::string_view cause) {
    if (status_.ok()) status_ = Invalid("node ", Quoted(node.name()), ": ", cause);
  }

  void WriteNode(const Node& node, bool in_function) {
    if (node.naming() != Naming::kExact) Fail(node, "it has not been given a name of its own");
    out_.Bytes(node_def::kName, node.name());
    out_.Bytes(node_def::kOp, node.op().name());
    for (const Use& use : node.operand_uses()) {
      const Value& value = *use.value();
      if (in_function) {
        out_.Bytes(node_def::kInput, NameInFunction(value));
      } else if (value.port() == 0) {
        out_.Bytes(node_def::kInput, value.producer()->name());
      } else {
        out_.Bytes(node_def::kInput, absl::StrCat(value.producer()->name(), ":", value.port()));
      }
    }
    for (const Use& use : node.control_uses()) {
      out_.Nested(node_def::kInput, [&] {
        out_.rope().Append("^");
        out_.rope().Append(use.value()->producer()->name());
      });
    }
    if (!node.device().empty()) out_.Bytes(node_def::kDevice, node.device());
    const absl::string_view as_read = node.attrs().encoded();
    if (as_read.empty() || (expand_ && node.Is("Const"))) {
      EncodeAttrs(node.attrs(), node_def::kAttr, expand_, out_);
    } else {
      out_.rope().Borrow(as_read);
    }
    out_.rope().Append(node.extra_fields());
  }

  std::string NameInFunction(const Value& value) {
    const Node& node = *value.producer();
    if (node.Is("_Arg")) return std::string(node.name());
    int64_t index = value.port();
    const Op op = CustomOps::Described(module_.custom_ops.get(), node.op());
    for (const ArgSignature& arg : op.outputs()) {
      const int64_t count = op.CountOf(arg, node.attrs());
      if (index < count) return absl::StrCat(node.name(), ":", arg.name, ":", index);
      index -= count;
    }
    if (const Function* callee = module_.FindFunction(node.op().name())) {
      const std::vector<Function::Result>& results = ResultsOf(*callee);
      if (index < std::ssize(results)) {
        return absl::StrCat(node.name(), ":", results[index].name, ":0");
      }
    }
    Fail(node, "a function cannot read from an op whose outputs have no known names");
    return "";
  }

  const std::vector<Function::Result>& ResultsOf(const Function& function) {
    if (!function.is_opaque()) return function.results;
    const auto [entry, is_new] = opaque_results_.try_emplace(&function);
    if (is_new) {
      auto signature = DecodeFunctionSignature(function.opaque);
      if (signature.ok() && signature->is_concrete) entry->second = std::move(signature->outputs);
    }
    return entry->second;
  }

  void WriteLibrary() {
    for (const auto& function : module_.functions()) {
      out_.Nested(library_def::kFunction, [&] { WriteFunction(*function); });
    }
    for (const Module::Gradient& gradient : module_.gradients) {
      if (gradient.is_registered) {
        out_.Nested(library_def::kRegisteredGradient, [&] {
          out_.Bytes(registered_gradient::kGradient, gradient.function);
          out_.Bytes(registered_gradient::kOp, gradient.gradient);
        });
      } else {
        out_.Nested(library_def::kGradient, [&] {
          out_.Bytes(gradient_def::kFunction, gradient.function);
          out_.Bytes(gradient_def::kGradient, gradient.gradient);
        });
      }
    }
    out_.rope().Borrow(module_.extra_library_fields);
  }

  void WriteFunction(const Function& function) {
    if (function.is_opaque()) return out_.rope().Borrow(function.opaque);
    const Node& sink = *function.body.sink();
    // A parameter is no node of a FunctionDef, and is ready before any of them.
    std::vector<absl::string_view> control_results;
    for (const Node* node : sink.controls()) {
      if (!node->Is("_Arg")) control_results.push_back(node->name());
    }
    absl::c_sort(control_results);

    out_.Nested(function_def::kSignature, [&] { WriteSignature(function, control_results); });
    for (const Node* node : function.body.SortedNodes()) {
      if (node->Is("_Arg")) continue;
      out_.Nested(function_def::kNode, [&] { WriteNode(*node, /*in_function=*/true); });
    }
    for (int i = 0; i < sink.operand_count(); ++i) {
      WriteEntry(function_def::kResult, function.results[i].name, NameInFunction(*sink.operand(i)));
    }
    EncodeAttrs(function.attrs, function_def::kAttr, expand_, out_);
    for (absl::string_view name : control_results) {
      WriteEntry(function_def::kControlResult, name, name);
    }
    for (int64_t i = 0; i < std::ssize(function.parameters); ++i) {
      WriteParameterAttrs(i, function.parameters[i].attrs);
    }
    out_.rope().Borrow(function.extra_fields);
  }

  void WriteSignature(const Function& function,
                      const std::vector<absl::string_view>& control_results) {
    auto write_arg = [&](Tag tag, absl::string_view name, DType dtype, absl::string_view extra) {
      out_.Nested(tag, [&] {
        out_.Bytes(arg_def::kName, name);
        out_.Integer(arg_def::kType, static_cast<int32_t>(dtype));
        out_.rope().Append(extra);
      });
    };
    out_.Bytes(op_def::kName, function.name);
    for (const Function::Parameter& parameter : function.parameters) {
      write_arg(op_def::kInput, parameter.node->name(), parameter.node->output()->dtype(),
                parameter.extra_fields);
    }
    for (const Function::Result& result : function.results) {
      write_arg(op_def::kOutput, result.name, result.dtype, result.extra_fields);
    }
    if (function.is_stateful) out_.Integer(op_def::kIsStateful, 1);
    for (absl::string_view name : control_results) out_.Bytes(op_def::kControlOutput, name);
    out_.rope().Append(function.extra_signature_fields);
  }

  void WriteParameterAttrs(int64_t index, const Attrs& all) {
    if (const Attrs attrs = all.Without(kResourceIdAttr); !attrs.all().empty()) {
      out_.Nested(function_def::kArgAttrs, [&] {
        out_.Integer(map_entry::kIntegerKey, index);
        out_.Nested(map_entry::kValue,
                    [&] { EncodeAttrs(attrs, function_def::kArgAttr, expand_, out_); });
      });
    }
    if (const AttrValue* id = all.Find(kResourceIdAttr)) {
      out_.Nested(function_def::kResourceId, [&] {
        out_.Integer(map_entry::kIntegerKey, index);
        out_.Integer(map_entry::kIntegerValue, id->as_int());
      });
    }
  }

  void WriteEntry(Tag tag, absl::string_view key, absl::string_view value) {
    out_.Nested(tag, [&] {
      out_.Bytes(map_entry::kKey, key);
      out_.Bytes(map_entry::kValue, value);
    });
  }

  void WriteVersions() {
    const Module::Versions& versions = module_.versions;
    if (versions.producer != 0) out_.Integer(version_def::kProducer, versions.producer);
    if (versions.min_consumer != 0) out_.Integer(version_def::kMinConsumer, versions.min_consumer);
    if (versions.bad_consumers.empty()) return;
    out_.Nested(version_def::kBadConsumers, [&] {
      for (const int64_t version : versions.bad_consumers) out_.Varint(version);
    });
  }

  const Module& module_;
  bool expand_;
  MessageWriter& out_;
  absl::Status status_;
  absl::flat_hash_map<const Function*, std::vector<Function::Result>> opaque_results_;
};

}  // namespace

absl::Status ExportGraphDef(const Module& module, bool expand, MessageWriter& out) {
  return Exporter(module, expand, out).Export();
}

}  // namespace graphrw
