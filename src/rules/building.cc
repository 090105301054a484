#include "rules/building.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "ops/compute.h"

namespace graphrw {

Value* Builder::Op(absl::string_view op, const Values& operands, const Attrs& attrs) {
  if (absl::c_linear_search(operands, nullptr)) return nullptr;
  const absl::StatusOr<Node*> node = rewriter_.Build(graphrw::Op::Named(op), operands, attrs);
  return node.ok() ? (*node)->output() : nullptr;
}

Value* Builder::Like(const Node& model, const Values& operands) {
  return Op(model.op().name(), operands, model.op().OwnAttrs(model.attrs()));
}

Value* Builder::IntConstant(Ints shape, const Ints& values) {
  return rewriter_.BuildConstant(Tensor::OfInts(IndexTypeFor(values), std::move(shape), values));
}

Value* Builder::Joined(std::vector<Tensor> parts, int32_t axis) {
  static const graphrw::Op concat = graphrw::Op::Named("ConcatV2");
  parts.push_back(Tensor::Scalar(axis));
  absl::StatusOr<Tensors> joined = Compute(concat, {}, parts, {.may_defer = true});
  return joined.ok() ? rewriter_.BuildConstant(std::move(joined->front())) : nullptr;
}

}  // namespace graphrw
