#include "rules/affine_forms.h"

#include <array>
#include <cmath>

#include "ops/compute.h"
#include "ops/inference.h"
#include "ops/movement.h"

namespace graphrw {
namespace {

// A cell takes a few steps from its variables to each gate.
constexpr int kMostSteps = 12;

std::optional<Tensor> Apply(absl::string_view op, absl::Span<const Tensor> operands,
                            const Attrs& attrs = {}, int port = 0) {
  absl::StatusOr<Tensors> results = Compute(Op::Named(op), attrs, operands);
  return results.ok() ? std::optional(std::move((*results)[port])) : std::nullopt;
}

bool IsAlongRows(const Tensor* axis) {
  return axis != nullptr && (axis->SplatValue() == 1.0 || axis->SplatValue() == -1.0);
}

}  // namespace

AffineForms::AffineForms(const Values& variables,
                         absl::FunctionRef<const Tensor*(const Value&)> constant_of)
    : constant_of_(constant_of) {
  for (const Value* variable : variables) rows_ += variable->shape().dim(1).factor();
  int64_t first = 0;
  for (const Value* variable : variables) {
    const int64_t width = variable->shape().dim(1).factor();
    std::vector<float> ones(rows_ * width);
    for (int64_t column = 0; column < width; ++column) ones[(first + column) * width + column] = 1;
    forms_[variable] = Tensor::Of<float>({rows_, width}, ones);
    first += width;
  }
}

std::optional<Tensor> AffineForms::Of(const Value& value, int depth) {
  if (const auto known = forms_.find(&value); known != forms_.end()) return known->second;
  const bool may_be_one = depth < kMostSteps && value.producer()->is_pure() &&
                          value.shape().rank() == 2 && value.shape().dim(1).is_static();
  std::optional<Tensor> form = may_be_one ? Derive(value, depth + 1) : std::nullopt;
  if (form && form->shape() != Ints{rows_, value.shape().dim(1).factor()}) form.reset();
  return forms_[&value] = form;
}

std::optional<Tensor> AffineForms::OfConstant(const Tensor& row, int64_t width) const {
  if (row.rank() > 2 || (row.size() != 1 && (row.size() != width || row.shape().back() != width)))
    return std::nullopt;
  const Tensor spread = ops::StridedView::Broadcasting({row.size()}, {1, width})
                            .Apply(row.Reshaped({row.size()}), {1, width});
  return Apply("Pad", {spread, Tensor::OfInts(DType::kI64, {2, 2}, {rows_ - 1, 0, 0, 0})});
}

std::optional<Tensor> AffineForms::Derive(const Value& value, int depth) {
  const Node& node = *value.producer();
  if (node.operand_count() < 2)
    return node.Is("Identity") ? Of(*node.operand(0), depth) : std::nullopt;
  if (node.Is("Add") || node.Is("AddV2") || node.Is("BiasAdd") || node.Is("Sub")) {
    std::array<std::optional<Tensor>, 2> sides;
    for (const int i : {0, 1}) {
      const Tensor* constant = constant_of_(*node.operand(i));
      sides[i] = constant != nullptr ? OfConstant(*constant, value.shape().dim(1).factor())
                                     : Of(*node.operand(i), depth);
    }
    const auto& [left, right] = sides;
    return left && right ? Apply(node.Is("Sub") ? "Sub" : "AddV2", {*left, *right}) : std::nullopt;
  }
  if (node.Is("ConcatV2") && IsAlongRows(constant_of_(*node.operand(node.operand_count() - 1)))) {
    std::vector<Tensor> parts;
    for (int i = 0; i + 1 < node.operand_count(); ++i)
      parts.push_back(Of(*node.operand(i), depth).value_or(Tensor()));
    parts.push_back(Tensor::Scalar(1));
    return Apply("ConcatV2", parts);
  }
  const std::optional<Tensor> form = Of(*node.operand(node.Is("Split") ? 1 : 0), depth);
  if (!form) return std::nullopt;
  if (node.Is("Split") && IsAlongRows(constant_of_(*node.operand(0))))
    return Apply("Split", {Tensor::Scalar(1), *form}, node.attrs(), value.port());
  if (const std::optional<SliceBox> box = BoxOf(node)) {
    const bool keeps_batch =
        box->begin.size() == 2 && box->begin[0] == 0 &&
        (box->size[0] == -1 || node.operand(0)->shape().dim(0).Is(box->size[0]));
    return keeps_batch && box->size[1] >= 0
               ? std::optional(ops::Sliced(*form, {0, box->begin[1]}, {rows_, box->size[1]}))
               : std::nullopt;
  }
  const Tensor* weights = constant_of_(*node.operand(1));
  if (weights == nullptr || !node.Is("MatMul") || node.attr("transpose_a").as_bool() ||
      !std::isfinite(MaxMagnitude(*weights)))
    return std::nullopt;
  return Apply("MatMul", {*form, *weights}, node.attrs());
}

}  // namespace graphrw
