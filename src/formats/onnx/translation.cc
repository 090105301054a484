#include "formats/onnx/translation.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "formats/onnx/lists.h"
#include "ir/calls.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw::onnx {
namespace {

using SourceNode = graphrw::Node;

// Protobuf reads messages 100 deep, and each branch or loop takes three.
constexpr int kMaxDepth = 30;
// A function is written out for each call, so nested calls could multiply without end.
constexpr int64_t kMaxNodes = 20'000'000;

// The attributes that a declared op has in ONNX: not those that only give its operands' types or
// number.
Attrs AttrsOf(const SourceNode& node) {
  std::vector<Attr> attrs;
  for (const AttrSignature& signature : node.op().attrs()) {
    auto is_implied = [&](const ArgSignature& input) {
      return input.type_attr == signature.name || input.count_attr == signature.name;
    };
    const AttrValue& value = node.attr(signature.name);
    if (absl::c_any_of(node.op().inputs(), is_implied) ||
        (signature.has_default && value == signature.default_value))
      continue;
    attrs.push_back({absl::AsciiStrToLower(signature.name), value});
  }
  return Attrs(std::move(attrs));
}

class Translator {
 public:
  Translator(const Module& module, Emitter& emit) : module_(module), emit_(emit) {}

  // The node that gives `value` writes it under this name, which has been reserved.
  void Suggest(const Value* value, const std::string& name) { suggested_.emplace(value, name); }

  // `wires` holds the graph's inputs. Returns its results.
  absl::StatusOr<Wires> EmitGraph(const graphrw::Graph& graph,
                                  absl::flat_hash_map<const Value*, Wire> wires) {
    auto wires_of = [&](const SourceNode& node) {
      Wires operands;
      for (const Value* operand : node.operands()) {
        const bool is_left_out = IsLeftOut(node, static_cast<int>(operands.size()));
        operands.push_back(is_left_out ? Wire()
                           : operand->constant() != nullptr && !wires.contains(operand)
                               ? ConstantFor(*operand)
                               : wires[operand]);
      }
      return operands;
    };
    for (const SourceNode* node : graph.SortedNodes()) {
      if (node->is_constant() || node->Is("NoOp") ||
          (node->output_count() > 0 && wires.contains(node->output())))
        continue;
      if (++node_count_ > kMaxNodes)
        return Unsupported("the model would have over ", kMaxNodes, " nodes in ONNX");
      const Wires operands = wires_of(*node);
      emit_.set_stem(node->name());
      const absl::StatusOr<Wires> outputs = EmitNode(*node, operands);
      if (!outputs.ok())
        return depth_ > 0 ? outputs.status() : At("node " + Quoted(node->name()), outputs.status());
      for (int port = 0; port < node->output_count(); ++port)
        wires[node->output(port)] = (*outputs)[port];
    }
    return wires_of(*graph.sink());
  }

 private:
  static bool IsLeftOut(const SourceNode& node, int index) {
    if (node.op().declaration() == nullptr || index >= std::ssize(node.op().inputs())) return false;
    const graphrw::Tensor* constant = node.operand(index)->constant();
    if (node.Is("OnnxLabelEncoder")) return index == 1;
    return absl::StartsWith(node.op().inputs()[index].name, "optional") && constant != nullptr &&
           constant->size() == 0;
  }

  Wire ConstantFor(const Value& value) {
    Wire& wire = constants_[&value];
    if (wire.name.empty())
      wire = emit_.Constant(*value.constant(), emit_.Unique(value.producer()->name()));
    return wire;
  }

  Wires NewOutputs(const SourceNode& node) {
    Wires outputs;
    for (const Value* value : node.outputs()) {
      const auto suggested = suggested_.find(value);
      outputs.push_back(
          {suggested != suggested_.end() ? suggested->second : emit_.Unique(NameOf(*value)),
           value->dtype()});
    }
    return outputs;
  }

  absl::StatusOr<Wires> EmitNode(const SourceNode& node, const Wires& operands) {
    if (node.Is("Identity") || node.Is("IdentityN") || node.Is("PlaceholderWithDefault"))
      return operands;
    if (IsListOp(node)) return EmitListOp(node, operands, emit_);
    if (const std::optional<CallSite> site = FindCallSite(module_, node)) {
      if (site->kind == CallSite::kCall) return Inline(*site->functions[0], operands);
      if (site->kind == CallSite::kLoop) return EmitLoop(*site, operands);
      if (node.op().FindAttr("branches") == nullptr)
        return EmitIf(*site, Truth(operands[0], *node.operand(0)), operands);
    }
    if (node.Is("RandomUniform") || node.Is("RandomStandardNormal")) {
      const Wire zeros =
          emit_.Op("ConstantOfShape", {emit_.Cast(operands[0], DType::kI64)}, {}, DType::kF32);
      return Wires{
          emit_.Op(node.Is("RandomUniform") ? "RandomUniformLike" : "RandomNormalLike", {zeros})};
    }
    absl::string_view op = node.op().name();
    if (node.op().declaration() == nullptr || !absl::ConsumePrefix(&op, "Onnx"))
      return Unsupported("ONNX lacks its op ", Quoted(op),
                         "; only `graphrw optimize` lowers a model to ONNX's ops");
    Wires outputs = NewOutputs(node);
    if (op == "LabelEncoder") return EmitLabelEncoder(node, operands[0], outputs);
    emit_.Add(op, operands, outputs, AttrsOf(node));
    return outputs;
  }

  absl::StatusOr<Wires> EmitLabelEncoder(const SourceNode& node, const Wire& input,
                                         const Wires& outputs) {
    const graphrw::Tensor* keys = node.operand(1)->constant();
    if (keys == nullptr) return Unsupported("its keys are not constant");
    Ints places(keys->size());
    absl::c_iota(places, 0);
    std::vector<AttrValue> words;
    for (int64_t i = 0; i < keys->size() && !keys->is_plain(); ++i)
      words.emplace_back(keys->string_at(i));
    const Attr listed = keys->is_plain() ? Attr{"keys_int64s", keys->ToInts()}
                                         : Attr{"keys_strings", AttrValue::List(std::move(words))};
    emit_
        .Add("LabelEncoder", {input}, outputs,
             {listed, {"values_int64s", places}, {"default_int64", keys->size()}})
        .set_domain("ai.onnx.ml");
    return outputs;
  }

  absl::StatusOr<Wires> Inline(const Function& function, absl::Span<const Wire> arguments) {
    if (depth_ == kMaxDepth) return Unsupported("its functions nest over ", kMaxDepth, " deep");
    absl::flat_hash_map<const Value*, Wire> wires;
    for (int i = 0; i < std::ssize(arguments); ++i) wires[ParameterOf(function, i)] = arguments[i];
    ++depth_;
    absl::StatusOr<Wires> results = EmitGraph(function.body, std::move(wires));
    --depth_;
    return results;
  }

  // A subgraph can give only what it has computed itself.
  void GiveResults(const Wires& results, Graph& subgraph) {
    for (const Wire& result : results)
      Declare(emit_.Op("Identity", {result}), *subgraph.add_output());
  }

  Wires Like(Wires wires) {
    for (Wire& wire : wires) wire.name = emit_.Unique(wire.name);
    return wires;
  }

  static void Attach(Graph subgraph, const char* name, Node& node) {
    Attribute& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(Attribute::GRAPH);
    subgraph.set_name(name);
    *attribute.mutable_g() = std::move(subgraph);
  }

  // TensorFlow reads a scalar condition by its value, and any other by whether it has elements.
  Wire Truth(const Wire& condition, const Value& value) {
    if (value.shape().rank() == 0) return emit_.Cast(condition, DType::kBool);
    auto is_filled = [&](const Wire& x) {
      return emit_.Cast(emit_.Op("Size", {x}, {}, DType::kI64), DType::kBool);
    };
    const Wire is_array = is_filled(emit_.Op("Shape", {condition}, {}, DType::kI64));
    const Wire count =
        emit_.Op("ReduceSum", {emit_.Cast(emit_.Cast(condition, DType::kBool), DType::kI64)},
                 {{"keepdims", 0}});
    return emit_.Op(
        "And", {is_filled(condition), emit_.Op("Or", {is_array, emit_.Cast(count, DType::kBool)})});
  }

  absl::StatusOr<Wires> EmitIf(const CallSite& site, const Wire& condition, const Wires& operands) {
    std::array<Graph, 2> branches;
    Wires results;
    for (const int side : {0, 1}) {
      Graph* outer = emit_.Enter(&branches[side]);
      ASSIGN_OR_RETURN(results, Inline(*site.functions[side], absl::MakeSpan(operands).subspan(1)));
      GiveResults(results, branches[side]);
      emit_.Enter(outer);
    }
    if (results.empty()) return results;
    results = Like(results);
    Node& node = emit_.Add("If", {condition}, results);
    Attach(std::move(branches[0]), "then_branch", node);
    Attach(std::move(branches[1]), "else_branch", node);
    return results;
  }

  absl::StatusOr<Wire> Condition(const CallSite& site, const Wires& variables) {
    const Function& function = *site.functions[CallSite::kCondition];
    ASSIGN_OR_RETURN(const Wires results, Inline(function, variables));
    if (results.size() != 1) return Invalid("its condition does not give one result");
    return Truth(results[0], *ResultOf(function, 0));
  }

  // ONNX tests the condition before the loop, and again at the end of the body. A variable that the
  // body only passes on is read from outside, which spares copying it.
  absl::StatusOr<Wires> EmitLoop(const CallSite& site, Wires variables) {
    const Function& function = *site.functions[CallSite::kBody];
    ASSIGN_OR_RETURN(const Wire starts, Condition(site, variables));
    Graph body;
    Declare({emit_.Unique("iteration"), DType::kI64}, *body.add_input());
    Declare({emit_.Unique("goes_on"), DType::kBool}, *body.add_input());
    // ONNX Runtime must be told that these two are scalars.
    for (ValueInfo& input : *body.mutable_input())
      input.mutable_type()->mutable_tensor_type()->mutable_shape();
    Wires inputs = {Wire(), starts};
    std::vector<int> carried;
    for (int i = 0; i < std::ssize(variables); ++i) {
      if (&SkipIdentities(*ResultOf(function, i)) == ParameterOf(function, i)) continue;
      carried.push_back(i);
      inputs.push_back(std::exchange(variables[i], Like({variables[i]})[0]));
      Declare(variables[i], *body.add_input());
    }
    if (carried.empty()) return variables;
    Graph* outer = emit_.Enter(&body);
    ASSIGN_OR_RETURN(const Wires next, Inline(function, variables));
    ASSIGN_OR_RETURN(const Wire goes_on, Condition(site, next));
    GiveResults({goes_on}, body);
    Wires outputs;
    for (const int i : carried) {
      GiveResults({next[i]}, body);
      outputs.push_back(variables[i] = Like({variables[i]})[0]);
    }
    emit_.Enter(outer);
    Attach(std::move(body), "body", emit_.Add("Loop", inputs, outputs));
    return variables;
  }

  const Module& module_;
  Emitter& emit_;
  absl::flat_hash_map<const Value*, std::string> suggested_;
  absl::flat_hash_map<const Value*, Wire> constants_;
  int depth_ = 0;
  int64_t node_count_ = 0;
};

// The names under which callers know a value: its keys in the signature, or else its own.
std::vector<std::string> InterfaceNames(const Value& value,
                                        const std::vector<Signature::Binding>& bindings) {
  std::vector<std::string> names;
  for (const Signature::Binding& binding : bindings) {
    if (absl::StripSuffix(binding.tensor, ":0") == NameOf(value) && binding.whole == nullptr)
      names.push_back(binding.key);
  }
  if (names.empty()) names.push_back(NameOf(value));
  return names;
}

// Declares inputs and outputs. Dimensions that are provably equal share a name. ONNX demands the
// rank of a tensor but not that of an optional one, which ONNX Runtime takes and gives as a plain
// tensor.
class DimensionNames {
 public:
  absl::Status Declare(const std::string& name, const Value& value, ValueInfo& info) {
    if (TypeNumber(value.dtype()) == 0)
      return Unsupported("ONNX Runtime cannot take or give ", Quoted(name), ", which is of type ",
                         DTypeName(value.dtype()));
    if (!value.shape().has_rank()) {
      info.set_name(name);
      info.mutable_type()
          ->mutable_optional_type()
          ->mutable_elem_type()
          ->mutable_tensor_type()
          ->set_elem_type(TypeNumber(value.dtype()));
      return absl::OkStatus();
    }
    onnx::Declare({name, value.dtype()}, info);
    ValueInfo::Shape& shape = *info.mutable_type()->mutable_tensor_type()->mutable_shape();
    for (const Dim& dim : value.shape().dims()) {
      if (dim.is_static()) {
        shape.add_dim()->set_dim_value(dim.factor());
        continue;
      }
      std::string own = absl::StrCat(name, "_dim", shape.dim_size());
      absl::c_replace_if(
          own, [](char c) { return !absl::ascii_isalnum(c); }, '_');
      while (!taken_.insert(own).second) own += "_";
      shape.add_dim()->set_dim_param(
          dim.is_known() ? names_.try_emplace(dim.ToString(), own).first->second : own);
    }
    return absl::OkStatus();
  }

 private:
  absl::flat_hash_map<std::string, std::string> names_;
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace

absl::Status Translate(const StoredModel& model, Graph& main, Emitter& emit) {
  const Signature signature = model.signatures.empty() ? Signature() : model.signatures[0];
  const graphrw::Graph& graph = model.module->graph;
  Translator translator(*model.module, emit);
  DimensionNames dimensions;
  absl::flat_hash_map<const Value*, Wire> inputs;
  for (const SourceNode* node : graph.AllNodes()) {
    // An initializer of the same name is ONNX's default for an input.
    const graphrw::Tensor* fallback =
        node->Is("PlaceholderWithDefault") ? node->operand(0)->constant() : nullptr;
    if (node->op().role() != Op::kInput ||
        (node->operand_count() > 0 && (fallback == nullptr || !node->output()->shape().has_rank())))
      continue;
    const std::vector<std::string> keys = InterfaceNames(*node->output(), signature.inputs);
    if (keys.size() > 1)
      return Unsupported(
          "the inputs ", QuotedList(keys),
          " are one tensor, which ONNX cannot express; write a .pb file first, and convert that");
    const std::string name = emit.Unique(keys[0]);
    RETURN_IF_ERROR(dimensions.Declare(name, *node->output(), *main.add_input()));
    inputs[node->output()] =
        fallback != nullptr ? emit.Constant(*fallback, name) : Wire{name, node->output()->dtype()};
    if (!node->output()->shape().has_rank())
      inputs[node->output()] = emit.Op("OptionalGetElement", {inputs[node->output()]});
  }
  constexpr int kGivenAsItIs = -1;
  std::vector<std::pair<int, std::string>> outputs;
  for (const Use& use : graph.sink()->operand_uses()) {
    for (const std::string& name : InterfaceNames(*use.value(), signature.outputs)) {
      auto is_it = [&](const auto& output) { return output.second == name; };
      if (absl::c_any_of(outputs, is_it)) continue;
      const bool is_input =
          inputs.contains(use.value()) && InterfaceNames(*use.value(), signature.inputs)[0] == name;
      if (!emit.Reserve(name) && !is_input)
        return Unsupported("ONNX cannot have both an input and an output named ", Quoted(name),
                           "; change one with --rename");
      RETURN_IF_ERROR(dimensions.Declare(name, *use.value(), *main.add_output()));
      if (use.value()->shape().has_rank()) translator.Suggest(use.value(), name);
      outputs.emplace_back(is_input ? kGivenAsItIs : use.index(), name);
    }
  }
  if (outputs.empty())
    return Unsupported("ONNX needs an output that is a tensor; name one with --outputs");
  ASSIGN_OR_RETURN(const Wires results, translator.EmitGraph(graph, std::move(inputs)));
  for (const auto& [index, name] : outputs) {
    if (index == kGivenAsItIs || results[index].name == name) continue;
    emit.Add(graph.sink()->operand(index)->shape().has_rank() ? "Identity" : "Optional",
             {results[index]}, {{name}});
  }
  return absl::OkStatus();
}

}  // namespace graphrw::onnx
