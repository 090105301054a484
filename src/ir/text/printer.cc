// Nodes, functions and modules, as text.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/text/draft.h"
#include "ir/text/literals.h"

namespace graphrw {
namespace text {
namespace {

using Writer = absl::FunctionRef<void(absl::string_view)>;

std::string Label(const Node& node) {
  if (node.naming() == Naming::kExact) return PrintName(node.name());
  return PrintName(
      absl::StrCat(node.name().empty() ? node.op().name() : node.name(), ".", node.id()));
}

std::string TypeOf(const Value& value) {
  return DTypeName(value.is_reference() ? ReferenceTo(value.dtype()) : value.dtype());
}

std::string PrintInputs(const Node& node) {
  std::vector<std::string> inputs;
  for (const Value* operand : node.operands()) {
    inputs.push_back(Label(*operand->producer()));
    if (operand->port() != 0) absl::StrAppend(&inputs.back(), ":", operand->port());
  }
  for (const Node* control : node.controls()) inputs.push_back(absl::StrCat("^", Label(*control)));
  return absl::StrJoin(inputs, ", ");
}

std::string PrintExtra(absl::string_view keyword, absl::string_view fields) {
  return fields.empty() ? "" : absl::StrCat(keyword, " ", PrintBytes(fields));
}

// Whoever reads the text may lack the file that declares an op.
bool IsKnownToReaders(Op op) { return op.is_registered() && op.declaration() == nullptr; }

// Leaves out the attributes that the parser puts back, and marks those that it would wrongly add.
std::string PrintNodeAttrs(const Node& node, const PrintOptions& options) {
  const Op op = node.op();
  if (!IsKnownToReaders(op)) return PrintAttrList(node.attrs(), Op::Named(op.name()), options);
  auto follows_from_operands = [&](const Attr& attr) {
    return (attr.name == "dtype" && node.Is("Const")) ||
           absl::c_any_of(op.inputs(), [&](const ArgSignature& arg) {
             return !attr.name.empty() &&
                    (attr.name == arg.type_attr || attr.name == arg.type_list_attr ||
                     attr.name == arg.count_attr);
           });
  };
  std::vector<Attr> kept(node.attrs().all().begin(), node.attrs().all().end());
  std::erase_if(kept, follows_from_operands);
  DTypes operands;
  for (const Value* operand : node.operands()) {
    operands.push_back(operand->producer()->closes_loop() ? DType::kUnknown : operand->dtype());
  }
  Attrs shown(std::move(kept));
  absl::StatusOr<Attrs> restored = CompleteAttrs(op, operands, shown);
  auto is_restored = [&](const Attr& attr) {
    const AttrValue* value = restored->Find(attr.name);
    return value != nullptr && *value == attr.value;
  };
  if (!restored.ok() || !absl::c_all_of(node.attrs().all(), is_restored)) {
    shown = node.attrs();
    restored = CompleteAttrs(op, operands, shown);
  }
  std::vector<std::string> absent;
  for (const Attr& attr : (restored.ok() ? *restored : shown).all()) {
    if (node.attrs().Find(attr.name) == nullptr) absent.push_back(attr.name);
  }
  return PrintAttrList(shown, op, options, absent);
}

// `f32[?,3]` or `f32[2]{1,2}`, where that says all.
std::optional<std::string> PrintShorthand(const Node& node, const PrintOptions& options) {
  const Attrs& attrs = node.attrs();
  if (attrs.all().size() != 2 || attrs.Find("dtype") == nullptr || node.control_count() > 0) {
    return std::nullopt;
  }
  if (node.Is("Const") && node.output()->constant() != nullptr) {
    return PrintTensor(*node.output()->constant(), options);
  }
  const AttrValue* shape = node.Is("Placeholder") ? attrs.Find("shape") : nullptr;
  if (shape == nullptr || shape->kind() != AttrValue::kShape) return std::nullopt;
  return absl::StrCat(TypeOf(*node.output()), shape->as_shape().ToString());
}

std::string PrintOutputs(const Node& node, bool with_shapes) {
  return absl::StrJoin(node.outputs(), ", ", [&](std::string* out, const Value* value) {
    absl::StrAppend(out, TypeOf(*value), with_shapes ? value->shape().ToString() : "");
  });
}

class ModulePrinter {
 public:
  ModulePrinter(const PrintOptions& options, Writer write) : options_(options), write_(write) {}

  void Print(const Module& module) {
    Line("graphrw ", kVersion);
    const Module::Versions& versions = module.versions;
    if (versions.is_present) Line("producer ", versions.producer);
    if (versions.min_consumer != 0) Line("min_consumer ", versions.min_consumer);
    for (int32_t version : versions.bad_consumers) Line("bad_consumer ", version);
    PrintBytesLine("graph_extra", module.extra_fields);
    PrintBytesLine("library_extra", module.extra_library_fields);
    Line();
    PrintGraph(module.graph, false);
    for (const auto& function : module.functions()) PrintFunction(*function);
    for (const Module::Gradient& gradient : module.gradients) {
      Line(gradient.is_registered ? "registered_gradient " : "gradient ",
           PrintName(gradient.function), " = ", PrintName(gradient.gradient));
    }
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    write_(absl::StrCat(indent_, parts..., "\n"));
  }

  void PrintBytesLine(absl::string_view keyword, absl::string_view bytes) {
    if (bytes.empty()) return;
    Line(options_.abbreviate_weights ? absl::StrCat(keyword, " ...") : PrintExtra(keyword, bytes));
  }

  void PrintGraph(const Graph& graph, bool is_function) {
    const Node& sink = *graph.sink();
    const bool has_results = sink.operand_count() + sink.control_count() > 0;
    std::vector<bool> pinned_by_output(graph.id_bound());
    sink.ForEachPredecessor([&](const Node* node) { pinned_by_output[node->id()] = !is_function; });
    std::vector<std::string> pinned;
    for (const Node* node : graph.AllNodes()) {
      if (is_function && node->Is("_Arg") && node->is_pinned()) continue;
      Line(PrintNode(*node, options_));
      const bool is_input = !is_function && has_results && node->op().role() == Op::kInput;
      if (node->is_pinned() && !is_input && !pinned_by_output[node->id()]) {
        pinned.push_back(Label(*node));
      }
    }
    if (!pinned.empty()) Line("pin ", absl::StrJoin(pinned, ", "));
    if (has_results) Line(is_function ? "return " : "output ", PrintInputs(sink));
  }

  void PrintFunction(const Function& function) {
    Line();
    if (function.is_opaque()) {
      std::vector<std::string> references = function.opaque_references;
      for (std::string& name : references) name = PrintName(name);
      Line("function ", PrintName(function.name), " opaque ", PrintBytes(function.opaque), " [",
           absl::StrJoin(references, ", "), "]");
      return;
    }
    auto print_parameter = [&](std::string* out, const Function::Parameter& parameter) {
      absl::StrAppend(out, Label(*parameter.node), ": ", TypeOf(*parameter.node->output()),
                      PrintAttrList(parameter.attrs, std::nullopt, options_),
                      PrintExtra(" extra", parameter.extra_fields));
    };
    auto print_result = [&](std::string* out, const Function::Result& result) {
      absl::StrAppend(out, PrintName(result.name), ": ", DTypeName(result.dtype),
                      PrintExtra(" extra", result.extra_fields));
    };
    Line("function ", PrintName(function.name), "(",
         absl::StrJoin(function.parameters, ", ", print_parameter), ") -> (",
         absl::StrJoin(function.results, ", ", print_result), ")",
         function.is_stateful ? " stateful {" : " {");
    indent_ = "  ";
    if (!function.attrs.all().empty()) {
      Line("attributes", PrintAttrList(function.attrs, std::nullopt, options_));
    }
    PrintBytesLine("function_extra", function.extra_fields);
    PrintBytesLine("signature_extra", function.extra_signature_fields);
    PrintGraph(function.body, true);
    indent_ = "";
    Line("}");
  }

  const PrintOptions& options_;
  Writer write_;
  absl::string_view indent_;
};

}  // namespace
}  // namespace text

std::string PrintNode(const Node& node, const PrintOptions& options) {
  std::string line = absl::StrCat(text::Label(node), " = ");
  const std::optional<std::string> shorthand = text::PrintShorthand(node, options);
  if (shorthand) {
    line += *shorthand;
  } else {
    absl::StrAppend(&line, text::PrintName(node.op().name()), "(", text::PrintInputs(node), ")",
                    text::PrintNodeAttrs(node, options));
  }
  if (!text::IsKnownToReaders(node.op())) {
    absl::StrAppend(&line, " -> (", text::PrintOutputs(node, false), ")");
  }
  if (!node.device().empty()) absl::StrAppend(&line, " @", text::PrintString(node.device()));
  line += text::PrintExtra(" extra", node.extra_fields());
  if (options.show_shapes && !shorthand && node.output_count() > 0) {
    absl::StrAppend(&line, "  # ", text::PrintOutputs(node, true));
  }
  return line;
}

void PrintModule(const Module& module, const PrintOptions& options,
                 absl::FunctionRef<void(absl::string_view)> write) {
  text::ModulePrinter(options, write).Print(module);
}

std::string PrintModule(const Module& module, const PrintOptions& options) {
  std::string text;
  PrintModule(module, options, [&](absl::string_view piece) { absl::StrAppend(&text, piece); });
  return text;
}

}  // namespace graphrw
