#include "pipeline/constant_tables.h"

#include "absl/strings/match.h"
#include "ir/edits.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

// What takes the place of a lookup or of a size. It is null where the table is not one for that.
absl::StatusOr<Node*> BuildLookup(Graph& graph, const Node& node, const eval::State& state,
                                  Op search) {
  const Node& maker = SourceOf(*node.operand(0));
  const auto table = state.tables.find(eval::SharedName(maker));
  if (!absl::StartsWith(maker.op().name(), "HashTable") || table == state.tables.end() ||
      !table->second->is_filled)
    return nullptr;
  const auto [keys, values] = eval::ContentsOf(*table->second);
  if (node.operand_count() == 1) return graph.AddConstant(Tensor::Scalar(keys.size()))->producer();
  if (keys.size() == 0 || (keys.dtype() != DType::kString && !IsSignedInteger(keys.dtype())))
    return nullptr;
  Values searched = {node.operand(1), graph.AddConstant(keys)};
  for (Value*& operand : searched) {
    if (keys.dtype() == DType::kString) break;
    ASSIGN_OR_RETURN(const Node* wide,
                     graph.Add(Op::Named("Cast"), {operand}, {{"DstT", DType::kI64}}));
    operand = wide->output();
  }
  Value* first_axis = graph.AddConstant(Tensor::Scalar(0));
  ASSIGN_OR_RETURN(const Node* places, graph.Add(search, searched));
  ASSIGN_OR_RETURN(
      const Node* fallback,
      graph.Add(Op::Named("Reshape"),
                {node.operand(2), graph.AddConstant(Tensor::OfInts(DType::kI32, {1}, {1}))}));
  ASSIGN_OR_RETURN(const Node* answers,
                   graph.Add(Op::Named("ConcatV2"),
                             {graph.AddConstant(values), fallback->output(), first_axis}));
  return graph.Add(Op::Named("GatherV2"), {answers->output(), places->output(), first_axis});
}

// Erases the initializers and the assets. A node that still needs them is refused later.
void DropSetup(Graph& graph, const Setup& setup) {
  std::vector<std::string> names = setup.initializers;
  for (const Setup::Asset& asset : setup.assets) names.push_back(asset.tensor);
  auto is_setup = [&](const Node* node) {
    return absl::c_any_of(
        names, [&](const std::string& name) { return ParseTensorName(name).node == node->name(); });
  };
  std::vector<Node*> roots = {graph.sink()};
  for (int i = graph.sink()->control_count() - 1; i >= 0; --i) {
    if (is_setup(graph.sink()->control(i))) Graph::RemoveControl(graph.sink(), i);
  }
  for (Node* node : graph.AllNodes()) {
    if (is_setup(node)) SetPinned(node, false);
    if (node->is_pinned()) roots.push_back(node);
  }
  KeepOnly(graph, roots);
}

}  // namespace

absl::Status MakeTablesConstant(Module& module, const Setup& setup, Op search) {
  for (Graph* graph : module.Graphs()) graph->AssignNames();
  Evaluator evaluator(module, {}, setup);
  // Whatever stays unfilled is reported later, as a node that the target does not run.
  if (absl::Status status = evaluator.Initialize(); absl::IsCancelled(status)) return status;
  for (Node* node : module.graph.AllNodes()) {
    if (!absl::StartsWith(node->op().name(), "LookupTableFind") &&
        !absl::StartsWith(node->op().name(), "LookupTableSize"))
      continue;
    if (!node->is_understood()) continue;
    ASSIGN_OR_RETURN(Node* const lookup,
                     BuildLookup(module.graph, *node, evaluator.state(), search));
    if (lookup != nullptr) Substitute(module.graph, node, lookup);
  }
  // Making a table has no effect that is worth waiting for.
  for (Node* node : module.graph.AllNodes()) {
    if (node->Is("HashTableV2") || node->Is("HashTable")) DropControlSuccessors(node);
  }
  DropSetup(module.graph, setup);
  return absl::OkStatus();
}

}  // namespace graphrw
