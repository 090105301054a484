// The gradients that models hold when they give them as outputs.

#include <array>
#include <cmath>

#include "absl/algorithm/container.h"
#include "ops/definition.h"

namespace graphrw::ops {
namespace {

Shape PairShape(ShapeContext& c) { return c.Unify(c.shape(0), c.shape(1)); }

absl::Status ReluGrad(KernelContext& c) {
  if (!IsFloating(c.dtype(0)) || !std::isfinite(MaxMagnitude(c.operand(0))))
    return c.UnsupportedType();
  const Tensor zero = Tensor::Splat(c.dtype(0), {}, 0);
  ASSIGN_OR_RETURN(const Tensor passes, c.Call("Greater", {c.operand(1), zero}));
  return c.Return(c.Call("SelectV2", {passes, c.operand(0), zero}));
}

// The operands are the function's result and the gradient of that.
template <bool kOfTanh>
absl::Status SquashingGrad(KernelContext& c) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  const Tensor& y = c.operand(0);
  ASSIGN_OR_RETURN(const Tensor square, c.Call("Square", {y}));
  ASSIGN_OR_RETURN(const Tensor slope,
                   c.Call("Sub", {kOfTanh ? Tensor::Splat(y.dtype(), {}, 1) : y, square}));
  return c.Return(c.Call("Mul", {c.operand(1), slope}));
}

Shape BiasGradShape(ShapeContext& c) {
  c.Require(!c.shape(0).has_rank() || c.shape(0).rank() >= 2, "its operand is not a matrix");
  return Shape({c.shape(0).dim(IsChannelsFirst(c.attr("data_format")) ? 1 : -1)});
}

absl::Status BiasGrad(KernelContext& c) {
  const int rank = c.operand(0).rank();
  Ints axes(rank);
  absl::c_iota(axes, 0);
  axes.erase(axes.begin() + (IsChannelsFirst(c.attr("data_format")) ? 1 : rank - 1));
  return c.Return(c.Call("Sum", {c.operand(0), Tensor::OfInts(DType::kI32, {rank - 1}, axes)}));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"ReluGrad", PairShape, ReluGrad},
    {"SigmoidGrad", PairShape, SquashingGrad<false>},
    {"TanhGrad", PairShape, SquashingGrad<true>},
    {"BiasAddGrad", BiasGradShape, BiasGrad},
});

}  // namespace

OpFamily GradientOps() { return kOps; }

}  // namespace graphrw::ops
