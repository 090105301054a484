#include "model/stripping.h"

#include "absl/algorithm/container.h"
#include "ir/edits.h"
#include "ops/purposes.h"

namespace graphrw {

void ClearDevices(Module& module) {
  for (Graph* graph : module.Graphs()) {
    for (Node* node : graph->AllNodes()) {
      graph->SetDevice(node, "");
      if (node->attrs().Find("_class") != nullptr)
        Graph::SetAttrs(node, node->attrs().Without("_class"));
    }
  }
}

int64_t StripChecks(Module& module) {
  int64_t count = 0;
  for (Graph* graph : module.Graphs()) {
    const std::vector<Node*> nodes = graph->AllNodes();
    const bool has_frames = absl::c_any_of(
        nodes, [](const Node* node) { return node->op().role() == Op::kControlFlow; });
    for (Node* node : nodes) {
      const bool writes_summary =
          node->output_count() == 0 && PurposeOf(node->op()) == kSummarizing;
      if (!IsCheck(node->op()) && !writes_summary) continue;
      ++count;
      // What waited for a check in a branch or a loop of TensorFlow 1 must stay in there.
      if (node->output_count() > 0 || (has_frames && node->operand_count() > 0)) {
        const DType dtype = node->operand(0)->dtype();
        Node* identity = graph->AddBare(Op::Named("Identity"), {{"T", dtype}}, {dtype});
        graph->SetOperands(identity, {node->operand(0)});
        Substitute(*graph, node, identity);
      } else {
        Substitute(*graph, node, graph->AddBare(Op::Named("NoOp"), {}, {}));
      }
    }
  }
  return count;
}

}  // namespace graphrw
