#include "report/census.h"

#include <limits>
#include <tuple>

#include "absl/algorithm/container.h"

namespace graphrw {

bool IsParameterType(DType dtype) {
  return ElementSize(dtype) != 0 && dtype != DType::kBool &&
         (!IsInteger(dtype) || ElementSize(dtype) == 1);
}

void Rank(std::vector<Tally>& tallies) {
  absl::c_sort(tallies, [](const Tally& a, const Tally& b) {
    return std::tie(b.count, a.name) < std::tie(a.count, b.name);
  });
}

Census TakeCensus(const Module& module) {
  Census census;
  census.functions = std::ssize(module.functions());
  std::vector<Tally>& by_op = census.nodes_by_op;  // By Op::index(), until it is ranked.
  for (const Graph* graph : module.Graphs()) {
    for (uint32_t id = 0; id < graph->id_bound(); ++id) {
      const Node& node = *graph->node(id);
      if (node.is_erased() || &node == graph->sink()) continue;
      const Op op = node.op();
      if (op.index() >= by_op.size()) by_op.resize(op.index() + 1);
      if (by_op[op.index()].count++ == 0) by_op[op.index()].name = std::string(op.name());
      if (node.operand_count() != 0 || node.output_count() != 1) continue;
      const Tensor* tensor = node.output()->constant();
      if (tensor == nullptr) continue;
      census.constant_bytes += tensor->stored_bytes();
      if (!IsParameterType(tensor->dtype())) continue;
      // A splat may declare any size.
      census.parameters +=
          std::min(tensor->size(), std::numeric_limits<int64_t>::max() - census.parameters);
    }
  }
  // In a file, a function's parameters are not nodes.
  std::erase_if(by_op, [](const Tally& op) { return op.count == 0 || op.name == "_Arg"; });
  Rank(by_op);
  for (const Tally& op : by_op) {
    census.nodes += op.count;
    if (op.name != "Const" && op.name != "Placeholder" && op.name != "NoOp") census.ops += op.count;
  }
  return census;
}

}  // namespace graphrw
