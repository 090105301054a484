#include "ir/text/draft.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw::text {
namespace {

bool ClosesLoop(Op op) { return op.name() == "NextIteration" || op.name() == "RefNextIteration"; }

// What the functions of a call or a branch return, where `op` and `attrs` are those of one.
std::optional<DTypes> ResultTypes(const Module& module, Op op, const Attrs& attrs) {
  const std::optional<CallSite> site = FindCallSite(module, op, attrs);
  if (!site || site->kind == CallSite::kLoop) return std::nullopt;
  DTypes dtypes;
  for (const auto& result : site->functions[0]->results) dtypes.push_back(result.dtype);
  return dtypes;
}

class GraphBuilder {
 public:
  GraphBuilder(Draft& draft, Module& module, const Lexer& lexer)
      : draft_(draft),
        module_(module),
        graph_(draft.function != nullptr ? draft.function->body : module.graph),
        lexer_(lexer),
        ports_used_(draft.nodes.size(), 1) {}

  absl::Status Build() {
    for (DraftNode& node : draft_.nodes) RETURN_IF_ERROR(LookUp(node.inputs));
    RETURN_IF_ERROR(LookUp(draft_.outputs));
    RETURN_IF_ERROR(LookUp(draft_.pinned));
    RETURN_IF_ERROR(WorkOutTypes());
    for (DraftNode& node : draft_.nodes) {
      if (node.built == nullptr) node.built = Add(node);
    }
    for (const DraftNode& node : draft_.nodes) RETURN_IF_ERROR(Connect(node.built, node.inputs));
    for (Reference& output : draft_.outputs) {
      output.is_control |= !output.port && NodeOf(output)->output_count() == 0;
    }
    RETURN_IF_ERROR(Connect(graph_.sink(), draft_.outputs));
    for (const Reference& reference : draft_.pinned) SetPinned(NodeOf(reference), true);
    if (draft_.function == nullptr) {
      PinInterface();
    } else if (!draft_.declares_results) {
      DeclareResults();
    }
    graph_.AssignNames();
    return absl::OkStatus();
  }

 private:
  Node* NodeOf(const Reference& reference) const { return draft_.nodes[reference.node].built; }

  absl::Status LookUp(std::vector<Reference>& references) {
    for (Reference& reference : references) {
      if (reference.node < 0) {
        const auto found = draft_.names.find(reference.name);
        if (found == draft_.names.end()) return UnknownName(reference);
        reference.node = found->second.node;
        if (!reference.port) reference.port = found->second.port;
      }
      int& used = ports_used_[reference.node];
      used = std::max(used, reference.port.value_or(0) + 1);
    }
    return absl::OkStatus();
  }

  absl::Status UnknownName(const Reference& reference) const {
    std::vector<absl::string_view> names;
    for (const DraftNode& node : draft_.nodes) {
      if (node.name) names.emplace_back(*node.name);
    }
    return lexer_.Error(reference.at, absl::StrCat("no node is named ", Quoted(reference.name),
                                                   DidYouMean(reference.name, names)));
  }

  // Types each node after its operands, which the text may define later.
  absl::Status WorkOutTypes() {
    std::vector<bool> seen(draft_.nodes.size());
    std::vector<std::pair<int, size_t>> path;  // Each with the number of inputs followed from it.
    for (int start = 0; start < std::ssize(draft_.nodes); ++start) {
      if (seen[start]) continue;
      seen[start] = true;
      path.emplace_back(start, 0);
      while (!path.empty()) {
        const auto [index, edge] = path.back();
        DraftNode& node = draft_.nodes[index];
        if (edge == node.inputs.size()) {
          RETURN_IF_ERROR(Type(node, ports_used_[index]));
          path.pop_back();
          continue;
        }
        ++path.back().second;
        const Reference& input = node.inputs[edge];
        if (input.is_control || ClosesLoop(draft_.nodes[input.node].op)) continue;
        if (!seen[input.node]) {
          seen[input.node] = true;
          path.emplace_back(input.node, 0);
        } else if (!draft_.nodes[input.node].outputs) {
          return lexer_.Error(input.at, absl::StrCat(Quoted(input.name), " depends on itself"));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckPort(const Reference& reference, const DTypes& outputs) const {
    if (reference.port.value_or(0) < std::ssize(outputs)) return absl::OkStatus();
    return lexer_.Error(reference.at, absl::StrCat(Quoted(draft_.nodes[reference.node].op.name()),
                                                   " has no output ", reference.port.value_or(0)));
  }

  absl::Status Type(DraftNode& node, int ports_used) {
    if (node.built != nullptr) return absl::OkStatus();
    const std::optional<DTypes> results = ResultTypes(module_, node.op, node.attrs);
    if (!node.op.is_registered()) {
      if (!node.outputs) node.outputs = results.value_or(DTypes(ports_used, DType::kUnknown));
      return absl::OkStatus();
    }
    DTypes operands;
    for (const Reference& input : node.inputs) {
      if (input.is_control) continue;
      const DraftNode& producer = draft_.nodes[input.node];
      operands.push_back(DType::kUnknown);
      if (ClosesLoop(producer.op) || !producer.outputs) continue;
      RETURN_IF_ERROR(CheckPort(input, *producer.outputs));
      operands.back() = Dereferenced((*producer.outputs)[input.port.value_or(0)]);
    }
    if (results && node.attrs.Find("Tout") == nullptr) {
      node.attrs = node.attrs.With("Tout", AttrValue::TypeList(*results));
    }
    // Attributes that are complete as written are the verifier's to judge.
    absl::StatusOr<Attrs> complete = CompleteAttrs(node.op, operands, node.attrs);
    if (complete.ok()) {
      node.attrs = *std::move(complete);
    } else if (!node.op.InputTypes(node.attrs).ok()) {
      return lexer_.Error(node.at, complete.status().message());
    }
    for (const std::string& name : node.absent_attrs) node.attrs = node.attrs.Without(name);
    if (node.outputs) return absl::OkStatus();
    absl::StatusOr<DTypes> outputs = node.op.OutputTypes(node.attrs);
    if (!outputs.ok()) return lexer_.Error(node.at, outputs.status().message());
    node.outputs = *std::move(outputs);
    return absl::OkStatus();
  }

  Node* Add(const DraftNode& draft) {
    Node* node = graph_.AddBare(draft.op, draft.attrs, draft.outputs.value_or(DTypes()));
    if (draft.name) graph_.SetName(node, *draft.name);
    graph_.SetDevice(node, draft.device);
    graph_.SetExtraFields(node, draft.extra_fields);
    return node;
  }

  absl::Status Connect(Node* node, absl::Span<const Reference> inputs) {
    Values operands;
    for (const Reference& input : inputs) {
      if (input.is_control) {
        graph_.AddControl(node, NodeOf(input));
        continue;
      }
      if (const auto& outputs = draft_.nodes[input.node].outputs) {
        RETURN_IF_ERROR(CheckPort(input, *outputs));
      }
      operands.push_back(NodeOf(input)->output(input.port.value_or(0)));
    }
    graph_.SetOperands(node, operands);
    return absl::OkStatus();
  }

  void PinInterface() {
    if (draft_.outputs.empty()) return;
    graph_.sink()->ForEachPredecessor([&](Node* node) {
      SetPinned(node, true);
      // A name that does not depend on the op lets two texts be compared.
      if (node->naming() != Naming::kExact) graph_.SetName(node, "output", Naming::kPreferred);
    });
    for (const DraftNode& node : draft_.nodes) {
      if (node.op.role() == Op::kInput) SetPinned(node.built, true);
    }
  }

  void DeclareResults() {
    std::vector<Function::Result>& results = draft_.function->results;
    for (const Value* value : graph_.sink()->operands()) {
      results.push_back({absl::StrCat("result_", results.size()), value->dtype(), ""});
    }
  }

  Draft& draft_;
  Module& module_;
  Graph& graph_;
  const Lexer& lexer_;
  std::vector<int> ports_used_;  // It tells how many outputs an unknown op has.
};

}  // namespace

absl::Status BuildGraph(Draft& draft, Module& module, const Lexer& lexer) {
  return GraphBuilder(draft, module, lexer).Build();
}

absl::StatusOr<Attrs> CompleteAttrs(Op op, absl::Span<const DType> operands, const Attrs& given) {
  ASSIGN_OR_RETURN(Attrs attrs, op.AttrsFor(operands, given));
  for (const Attr& attr : given.all()) attrs = attrs.With(attr.name, attr.value);
  const Tensor* value = op.name() == "Const" ? op.GetAttr(attrs, "value").as_tensor() : nullptr;
  if (value == nullptr || attrs.Find("dtype") != nullptr) return attrs;
  return attrs.With("dtype", value->dtype());
}

}  // namespace graphrw::text
