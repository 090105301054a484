#include "passes/control_flow.h"

#include <iterator>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/call_graph.h"
#include "passes/control_flow_rules.h"

namespace graphrw {

std::vector<Rule> ControlFlowRules() {
  std::vector<Rule> rules;
  for (auto* family :
       {InliningRules, ArgumentRules, LoopRules, SequenceRules, SwitchRules, FrameRules}) {
    absl::c_move(family(), std::back_inserter(rules));
  }
  return rules;
}

void RemoveUnusedFunctions(Module& module) {
  if (module.functions().empty()) return;
  auto implicit_callees = ImplicitCallees(module);
  absl::flat_hash_set<const Function*> used;
  std::vector<const Function*> pending;
  auto reach = [&](const Function* function) {
    if (function != nullptr && used.insert(function).second) pending.push_back(function);
  };
  auto reach_from = [&](const Graph& graph) {
    for (const Node* node : graph.AllNodes()) {
      module.ForEachFunctionName(*node,
                                 [&](absl::string_view name) { reach(module.FindFunction(name)); });
    }
  };
  reach_from(module.graph);
  while (!pending.empty()) {
    const Function* function = pending.back();
    pending.pop_back();
    reach_from(function->body);
    absl::c_for_each(implicit_callees[function], reach);
  }
  auto is_unused = [&](const Function& function) { return !used.contains(&function); };
  std::erase_if(module.gradients, [&](const Module::Gradient& gradient) {
    const Function* function = module.FindFunction(gradient.function);
    return function != nullptr && is_unused(*function);
  });
  module.EraseFunctionsIf(is_unused);
}

}  // namespace graphrw
