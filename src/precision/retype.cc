#include "precision/retype.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "ir/edits.h"
#include "ir/traversal.h"
#include "ops/compute.h"
#include "support/status.h"

namespace graphrw {
namespace {

bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

class Converter {
 public:
  explicit Converter(Graph& graph) : graph_(graph) {}

  // Each value is cast once to each type, and a value that was cast is taken from before the cast.
  absl::StatusOr<Value*> To(Value* value, DType dtype) {
    if (value->dtype() == dtype) return value;
    if (const auto known = converted_.find({value, dtype}); known != converted_.end())
      return known->second;
    Value* result = nullptr;
    if (value->constant() != nullptr && value->producer()->control_count() == 0) {
      ASSIGN_OR_RETURN(Tensors cast,
                       Fold(Op::Named("Cast"), {{"DstT", dtype}}, {*value->constant()}, INT64_MAX));
      result = graph_.AddConstant(std::move(cast[0]));
    } else {
      ASSIGN_OR_RETURN(Node* const cast, graph_.Add(Op::Named("Cast"), {value}, {{"DstT", dtype}}));
      Graph::ShareDevice(cast, *value->producer());
      result = cast->output();
    }
    Graph::ShareName(result->producer(), *value->producer(), Naming::kDerived);
    converted_[{result, value->dtype()}] = value;
    return converted_[{value, dtype}] = result;
  }

 private:
  Graph& graph_;
  absl::flat_hash_map<std::pair<const Value*, DType>, Value*> converted_;
};

// Widening changes every half. Narrowing changes only the type of the data, and not that of a batch
// norm's statistics.
Attrs RetypedAttrs(const Node& node, DType dtype) {
  Attrs attrs = node.op().OwnAttrs(node.attrs());
  for (const AttrSignature& signature : node.op().attrs()) {
    if (dtype == DType::kF32 ? IsHalf(node.attr(signature.name).as_type()) : signature.name == "T")
      attrs = attrs.With(signature.name, dtype);
  }
  return attrs;
}

}  // namespace

absl::Status Retype(Graph& graph, absl::Span<Node* const> nodes, DType dtype) {
  Converter converter(graph);
  for (Node* node : nodes) {
    const Attrs attrs = RetypedAttrs(*node, dtype);
    ASSIGN_OR_RETURN(const DTypes types, node->op().InputTypes(attrs));
    Values operands = node->operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      ASSIGN_OR_RETURN(operands[i], converter.To(operands[i], types[i]));
    }
    ASSIGN_OR_RETURN(Node* const retyped, graph.Add(node->op(), operands, attrs));
    Graph::ShareDevice(retyped, *node);
    Graph::ShareName(retyped, *node, Naming::kPreferred);
    for (Node* control : node->controls()) graph.AddControl(retyped, control);
    MoveControlSuccessors(graph, node, retyped);
    for (Value* output : node->outputs()) {
      ASSIGN_OR_RETURN(Value* const value,
                       converter.To(retyped->output(output->port()), output->dtype()));
      Graph::ReplaceAllUses(output, value);
      if (node->is_pinned()) PassOnName(*node, value->producer());
    }
    graph.Erase(node);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> WidenHalves(Module& module) {
  int64_t count = 0;
  for (Graph* graph : module.Graphs()) {
    std::vector<Node*> nodes = graph->SortedNodes();
    std::erase_if(nodes, [](const Node* node) {
      // A Bitcast reads the bits of its type.
      const bool stays = node->is_constant() || node->Is("Bitcast") ||
                         (node->is_pinned() && node->output_count() > 1);
      return !node->is_pure() || stays ||
             RetypedAttrs(*node, DType::kF32) == node->op().OwnAttrs(node->attrs());
    });
    RETURN_IF_ERROR(Retype(*graph, nodes, DType::kF32));
    Tidy(*graph);
    count += std::ssize(nodes);
  }
  return count;
}

void Interpose(Graph& graph, Node* node, const Node* first, Value* value) {
  std::vector<std::pair<Node*, int>> users;
  for (const Use& use : node->output()->uses()) {
    if (use.user() != first) users.emplace_back(use.user(), use.index());
  }
  for (const auto& [user, index] : users) Graph::SetOperand(user, index, value);
  if (!node->is_pinned()) return;
  PassOnName(*node, value->producer());
  SetPinned(node, false);
  graph.SetName(node, node->name(), Naming::kDerived);
}

void Tidy(Graph& graph) {
  std::vector<Node*> roots = {graph.sink()};
  absl::c_copy_if(graph.AllNodes(), std::back_inserter(roots),
                  [](const Node* node) { return node->is_pinned() || !node->is_pure(); });
  KeepOnly(graph, roots);
  graph.AssignNames();
}

}  // namespace graphrw
