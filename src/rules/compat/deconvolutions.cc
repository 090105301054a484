#include "rules/compat/deconvolutions.h"

#include "support/status.h"

namespace graphrw {
namespace {

absl::Status SpellOutSizes(Graph& graph, Node& layer) {
  auto named = [&](Node* node) {
    Graph::ShareName(node, layer, Naming::kDerived);
    return node->output();
  };
  auto constant = [&](Ints shape, int64_t value) {
    return named(
        graph.AddConstant(Tensor::OfInts(DType::kI32, std::move(shape), {value}))->producer());
  };
  auto add = [&](const char* op, const Values& operands,
                 const Attrs& attrs = {}) -> absl::StatusOr<Value*> {
    ASSIGN_OR_RETURN(Node * node, graph.Add(Op::Named(op), operands, attrs));
    return named(node);
  };
  const Ints& filter = layer.operand(1)->constant()->shape();
  ASSIGN_OR_RETURN(Value * shape, add("Shape", {layer.operand(2)}));
  Values sizes;
  for (int axis = 0; axis < 3; ++axis) {
    const Values slice = {shape, constant({1}, axis), constant({1}, axis + 1), constant({1}, 1)};
    ASSIGN_OR_RETURN(sizes.emplace_back(), add("StridedSlice", slice, {{"shrink_axis_mask", 1}}));
  }
  for (const int axis : {1, 2}) {
    const int64_t stride = layer.attr("strides").as_ints()[axis];
    ASSIGN_OR_RETURN(sizes[axis], add("Mul", {sizes[axis], constant({}, stride)}));
    if (layer.attr("padding").as_string() == "SAME") continue;
    ASSIGN_OR_RETURN(sizes[axis],
                     add("Add", {sizes[axis], constant({}, filter[axis - 1] - stride)}));
  }
  sizes.push_back(constant({}, filter[2]));
  ASSIGN_OR_RETURN(Value * all, add("Pack", sizes));
  Node* old = layer.operand(0)->producer();
  Graph::SetOperand(&layer, 0, all);
  if (old->is_unused() && !old->is_pinned()) graph.Erase(old);
  return absl::OkStatus();
}

}  // namespace

absl::Status SpellOutDeconvolutions(Graph& graph) {
  for (Node* node : graph.AllNodes()) {
    if (node->is_erased() || !node->Is("Conv2DBackpropInput")) continue;
    const Tensor* sizes = node->operand(0)->constant();
    const Tensor* filter = node->operand(1)->constant();
    if (sizes == nullptr || sizes->size() != 2 || filter == nullptr || filter->rank() != 4 ||
        node->attr("strides").as_ints().size() != 4)
      continue;
    RETURN_IF_ERROR(SpellOutSizes(graph, *node));
  }
  graph.AssignNames();
  return absl::OkStatus();
}

}  // namespace graphrw
