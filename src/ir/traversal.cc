#include "ir/traversal.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"

namespace graphrw {

std::vector<Node*> Ancestry(const std::vector<Node*>& roots,
                            absl::FunctionRef<bool(const Value&)> follows) {
  std::vector<Node*> nodes;
  absl::flat_hash_set<const Node*> seen;
  auto reach = [&](Node* node) {
    if (seen.insert(node).second) nodes.push_back(node);
  };
  absl::c_for_each(roots, reach);
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    for (const auto uses : {nodes[next]->operand_uses(), nodes[next]->control_uses()}) {
      for (const Use& use : uses) {
        if (follows(*use.value())) reach(use.value()->producer());
      }
    }
  }
  return nodes;
}

void KeepOnly(Graph& graph, const std::vector<Node*>& roots) {
  std::vector<bool> is_kept(graph.id_bound());
  for (const Node* node : Ancestry(roots)) is_kept[node->id()] = true;
  for (Node* node : graph.AllNodes()) {
    if (!is_kept[node->id()]) graph.Erase(node);
  }
}

const Value& SkipIdentities(const Value& value, absl::FunctionRef<bool(const Node&)> may_skip) {
  const Value* source = &value;
  while (source->producer()->Is("Identity") && may_skip(*source->producer())) {
    source = source->producer()->operand(0);
  }
  return *source;
}

}  // namespace graphrw
