#include "analysis/missing_values.h"

#include "absl/algorithm/container.h"
#include "analysis/handle_classes.h"
#include "ir/frames.h"

namespace graphrw {

MissingValues FindMissingValues(const Module& module, absl::Span<const Node* const> outputs) {
  const std::vector<Node*> nodes = module.graph.AllNodes();
  if (absl::c_none_of(nodes, [](const Node* node) { return IsVariable(*node); }) ||
      absl::c_any_of(module.functions(), [](auto& function) { return HidesState(*function); })) {
    return {};
  }
  const VariableValues none;
  HandleClasses classes(module, none);
  auto lacks_value = [&](const Value* value) {
    const HandleClass* found = classes.Of(value);
    return found != nullptr && found->needs_value && !found->may_be_assigned;
  };
  MissingValues missing;
  for (const Node* node : nodes) {
    if (IsVariable(*node) && lacks_value(node->output())) missing.variables.push_back(node);
  }
  if (missing.variables.empty()) return missing;

  // A branch may never be taken, so only what is read outside of all branches fails for certain.
  std::vector<bool> fails(module.graph.id_bound());
  for (const Node* node : module.graph.SortedNodes()) {
    if (IsFlow(*node, Flow::kMerge) || node->op().role() == Op::kInput) continue;
    bool is_certain = false;
    node->ForEachPredecessor([&](const Node* from) { is_certain |= fails[from->id()]; });
    for (const Value* operand : node->operands()) {
      is_certain |= lacks_value(operand) && !classes.Of(operand)->enters_branch_or_loop &&
                    ReaderOfValue(*node) != "Const";
    }
    fails[node->id()] = is_certain;
  }
  missing.fails_all_outputs =
      absl::c_all_of(outputs, [&](const Node* output) { return fails[output->id()]; });
  return missing;
}

}  // namespace graphrw
