#include "analysis/costs.h"

#include <algorithm>

#include "ops/traits.h"

namespace graphrw {
namespace {

double LengthOf(const Dim& dim) { return dim.is_known() ? static_cast<double>(dim.factor()) : 1; }

double MultiplyAdds(const Node& node) {
  const Op op = node.op();
  const Shape& weights = node.operand(1)->shape();
  const double positions =
      EstimateSize((HasTrait(op, kTransposed) ? node.operand(2) : node.output())->shape());
  if (HasTrait(op, kMatrixProduct)) {
    const bool is_flipped = node.attr("transpose_b").as_bool() || node.attr("adj_y").as_bool();
    return positions * LengthOf(weights.dim(is_flipped ? -1 : -2));
  }
  if (HasTrait(op, kDepthwise))
    return positions * LengthOf(weights.dim(0)) * LengthOf(weights.dim(1));
  return positions * EstimateSize(weights) / std::max(LengthOf(weights.dim(-1)), 1.0);
}

}  // namespace

double EstimateSize(const Shape& shape) {
  double size = 1;
  for (const Dim& dim : shape.dims()) size *= LengthOf(dim);
  return size;
}

double EstimateWork(const Node& node) {
  const Op op = node.op();
  if (node.operand_count() == 0 || node.output_count() == 0 || op.role() == Op::kControlFlow ||
      HasTrait(op, kTakesNoTime)) {
    return 0;
  }
  if (IsContraction(op)) return MultiplyAdds(node);
  double largest = EstimateSize(node.output()->shape());
  if (HasTrait(op, kPicks)) return largest;
  for (const Value* operand : node.operands())
    largest = std::max(largest, EstimateSize(operand->shape()));
  return largest;
}

}  // namespace graphrw
