#include "optimize/finishing.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "passes/colocation.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr int kMostNodesListed = 50;

void SpellOutDefaults(Node& node) {
  for (const AttrSignature& attr : node.op().attrs()) {
    if (attr.default_value.kind() == AttrValue::kNone || node.attrs().Find(attr.name) != nullptr)
      continue;
    Graph::SetAttrs(&node, node.attrs().With(attr.name, attr.default_value));
  }
}

}  // namespace

void Finish(Module& module, const Target& target) {
  for (Graph* graph : module.Graphs()) {
    const std::vector<Node*> nodes = graph->AllNodes();
    DropStaleColocation(nodes);
    graph->AssignNames();
    if (!target.needs_default_attrs) continue;
    for (Node* node : nodes) SpellOutDefaults(*node);
  }
}

absl::Status CheckRunsOn(const Module& module, const Target& target) {
  std::string list;
  int64_t count = 0;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (target.keeps_unsupported && !node->op().is_internal()) continue;
      const std::optional<std::string> reason = target.WhyUnsupported(module, *node);
      if (!reason || ++count > kMostNodesListed) continue;
      absl::StrAppend(&list, "\n  ", Quoted(node->name()), ", op ", Quoted(node->op().name()), ": ",
                      *reason);
    }
  }
  if (count == 0) return absl::OkStatus();
  if (count > kMostNodesListed)
    absl::StrAppend(&list, "\n  and ", count - kMostNodesListed, " more");
  return absl::FailedPreconditionError(absl::StrCat(count, count == 1 ? " node" : " nodes",
                                                    " cannot be lowered to target ",
                                                    Quoted(target.name), ":", list));
}

}  // namespace graphrw
