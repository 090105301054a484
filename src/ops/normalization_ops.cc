// Biases, normalizations and softmax.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/fusion.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

int ChannelAxis(const ShapeContext& c) {
  return IsChannelsFirst(c.attr("data_format")) ? 1 : c.shape(0).rank() - 1;
}

// Operand 0, whose channels the next `vectors` operands each have an element for.
Shape PerChannelShape(ShapeContext& c, int vectors) {
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return {};
  const std::optional<int> axis = c.Axis(ChannelAxis(c), input.rank());
  if (!axis) return {};
  Dim channels = input.dim(*axis);
  for (int i = 1; i <= vectors; ++i) channels = c.Unify(channels, c.WithRank(i, 1).dim(0));
  if (channels == input.dim(*axis)) return input;
  Dims dims = DimsOf(input);
  dims[*axis] = channels;
  return Shape(dims);
}

// `vector`, shaped to broadcast along the channels of operand 0.
Tensor AlongChannels(const KernelContext& c, const Tensor& vector) {
  Ints shape(c.operand(0).rank() - ChannelAxis(c), 1);
  shape[0] = vector.size();
  return vector.Reshaped(shape);
}

Tensor AxesTensor(const Ints& axes) {
  return Tensor::OfInts(DType::kI32, {std::ssize(axes)}, axes);
}

Shape BiasAddShape(ShapeContext& c) {
  c.Require(!c.shape(0).has_rank() || c.shape(0).rank() >= 2, "its operand is not a matrix");
  return PerChannelShape(c, 1);
}

absl::Status BiasAdd(KernelContext& c) {
  if (!IsReal(c.dtype(0))) return c.UnsupportedType();
  return c.Return(c.Call("AddV2", {c.operand(0), AlongChannels(c, c.operand(1))}));
}

// Normalization

struct Moments {
  Tensor mean;
  Tensor variance;
};

absl::StatusOr<Moments> MomentsOf(const KernelContext& c, const Tensor& x, const Ints& axes) {
  const Attrs keep_dims = {{"keep_dims", true}};
  ASSIGN_OR_RETURN(Tensor mean, c.Call("Mean", {x, AxesTensor(axes)}, keep_dims));
  ASSIGN_OR_RETURN(const Tensor squares, c.Call("SquaredDifference", {x, mean}));
  ASSIGN_OR_RETURN(Tensor variance, c.Call("Mean", {squares, AxesTensor(axes)}, keep_dims));
  return Moments{std::move(mean), std::move(variance)};
}

// (x - mean) * scale / sqrt(variance + epsilon) + offset, with operands 1 and 2 as the scale and
// the offset of each channel. The result has the type of operand 0.
absl::StatusOr<Tensor> Normalized(const KernelContext& c, const Tensor& x, const Moments& moments) {
  const Tensor epsilon = Tensor::Splat(x.dtype(), {}, c.attr("epsilon").as_float());
  ASSIGN_OR_RETURN(Tensor factor, c.Call("AddV2", {moments.variance, epsilon}));
  ASSIGN_OR_RETURN(factor, c.Call("Rsqrt", {factor}));
  ASSIGN_OR_RETURN(factor, c.Call("Mul", {factor, AlongChannels(c, Widened(c.operand(1)))}));
  ASSIGN_OR_RETURN(Tensor y, c.Call("Sub", {x, moments.mean}));
  ASSIGN_OR_RETURN(y, c.Call("Mul", {y, factor}));
  ASSIGN_OR_RETURN(y, c.Call("AddV2", {y, AlongChannels(c, Widened(c.operand(2)))}));
  return Narrowed(y, c.dtype(0));
}

// The outputs after the third are scratch space, whose shapes differ between builds.
Shape BatchNormShape(ShapeContext& c) {
  const int rank = c.shape(0).rank();
  c.Require(rank < 0 || rank == 4 || rank == 5, "its operand has the wrong rank");
  const AttrValue& weight = c.attr("exponential_avg_factor");
  const bool reads_moments = !c.attr("is_training").as_bool() || weight.as_float() != 1;
  Shape shape = PerChannelShape(c, reads_moments ? 4 : 2);
  if (c.operand_count() > 5) c.Unify(shape, c.shape(5));
  for (int port : {1, 2}) c.SetOutput(port, c.WithRank(1, 1));
  return shape;
}

// The running mean or variance after a training step.
absl::StatusOr<Tensor> Updated(const KernelContext& c, const Tensor& old, const Tensor& batch,
                               double correction) {
  const double weight = c.attr("exponential_avg_factor").as_float();
  const Tensor flat = batch.Reshaped({batch.size()});
  auto scaled = [&](const Tensor& tensor, double factor) {
    return c.Call("Mul", {tensor, Tensor::Splat(tensor.dtype(), {}, factor)});
  };
  ASSIGN_OR_RETURN(Tensor fresh, scaled(flat, weight * correction));
  if (weight == 1) return fresh;
  ASSIGN_OR_RETURN(const Tensor kept, scaled(Widened(old), 1 - weight));
  return c.Call("AddV2", {kept, fresh});
}

absl::Status BatchNorm(KernelContext& c) {
  if (!IsFloating(c.dtype(0)) || c.dtype(1) != WideType(c.dtype(0))) return c.UnsupportedType();
  const Tensor x = Widened(c.operand(0));
  Moments moments = {AlongChannels(c, c.operand(3)), AlongChannels(c, c.operand(4))};
  Moments reported = {c.operand(3), c.operand(4)};
  if (c.attr("is_training").as_bool()) {
    Ints axes(x.rank());
    absl::c_iota(axes, 0);
    axes.erase(axes.begin() + ChannelAxis(c));
    ASSIGN_OR_RETURN(moments, MomentsOf(c, x, axes));
    const double count = static_cast<double>(x.size()) / std::max<double>(c.operand(1).size(), 1);
    ASSIGN_OR_RETURN(reported.mean, Updated(c, c.operand(3), moments.mean, 1));
    ASSIGN_OR_RETURN(reported.variance,
                     Updated(c, c.operand(4), moments.variance, count / std::max(count - 1, 1.0)));
  }
  ASSIGN_OR_RETURN(Tensor y, Normalized(c, x, moments));
  if (c.operand_count() > 5) {
    ASSIGN_OR_RETURN(y, c.Call("AddV2", {y, c.operand(5)}));
  }
  const absl::string_view activation = c.attr("activation_mode").as_string();
  if (!activation.empty() && activation != "Identity" && activation != "Relu") {
    return Invalid("its activation is unknown");
  }
  RETURN_IF_ERROR(c.Return(activation == "Relu" ? c.Call("Relu", {y}) : y));
  RETURN_IF_ERROR(c.Return(std::move(reported.mean)));
  return c.Return(std::move(reported.variance));
}

Shape ScaledShape(ShapeContext& c) { return PerChannelShape(c, 2); }

absl::StatusOr<Tensor> NormalizedOver(const KernelContext& c, const Ints& axes) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  const Tensor x = Widened(c.operand(0));
  ASSIGN_OR_RETURN(const Moments moments, MomentsOf(c, x, axes));
  return Normalized(c, x, moments);
}

absl::Status LayerNorm(KernelContext& c) { return c.Return(NormalizedOver(c, {-1})); }

absl::Status InstanceNorm(KernelContext& c) {
  const absl::Span<const int64_t> axes = c.attr("reduction_axes").as_ints();
  const int rank = c.operand(0).rank();
  if (axes.empty() || axes[0] != 1 || axes.back() != rank - 2 ||
      c.operand(1).size() != c.operand(0).shape().back() ||
      c.operand(2).size() != c.operand(1).size()) {
    return Unsupported("there is no kernel unless the channels come last");
  }
  ASSIGN_OR_RETURN(Tensor y, NormalizedOver(c, Ints(axes.begin(), axes.end())));
  return c.Return(ApplyFusedOps(c, std::move(y), 3));
}

// Each channel is divided by a power of the sum of squares of its neighbours.
absl::Status LocalResponseNorm(KernelContext& c) {
  const int64_t radius = c.attr("depth_radius").as_int();
  if (WideType(c.dtype(0)) != DType::kF32) return c.UnsupportedType();
  if (c.operand(0).rank() != 4 || radius < 0 || radius > INT32_MAX) {
    return Invalid("its operand or its radius is wrong");
  }
  const Tensor input = Widened(c.operand(0));
  const int64_t channels = input.shape().back();
  RETURN_IF_ERROR(c.CheckWork({input.size(), std::min(channels, 2 * radius + 1)}));
  const double bias = c.attr("bias").as_float();
  const double alpha = c.attr("alpha").as_float();
  const double beta = c.attr("beta").as_float();
  const float* x = input.values<float>().data();
  Tensor result = Tensor::Uninitialized(DType::kF32, input.shape());
  for (int64_t i = 0; i < input.size(); ++i) {
    const float* first = x + i - std::min(radius, i % channels);
    const float* end = x + i + std::min(radius + 1, channels - i % channels);
    const double squares = std::inner_product(first, end, first, 0.0);
    result.mutable_values<float>()[i] =
        static_cast<float>(x[i] * std::pow(bias + alpha * squares, -beta));
  }
  return c.Return(Narrowed(result, c.dtype(0)));
}

template <bool kLogarithm>
absl::Status Softmax(KernelContext& c) {
  if (!IsFloating(c.dtype(0))) return c.UnsupportedType();
  const Attrs keep_dims = {{"keep_dims", true}};
  const Tensor last_axis = AxesTensor({-1});
  const Tensor x = Widened(c.operand(0));
  ASSIGN_OR_RETURN(const Tensor largest, c.Call("Max", {x, last_axis}, keep_dims));
  ASSIGN_OR_RETURN(const Tensor shifted, c.Call("Sub", {x, largest}));
  ASSIGN_OR_RETURN(Tensor y, c.Call("Exp", {shifted}));
  ASSIGN_OR_RETURN(Tensor total, c.Call("Sum", {y, last_axis}, keep_dims));
  if (kLogarithm) {
    ASSIGN_OR_RETURN(total, c.Call("Log", {total}));
  }
  ASSIGN_OR_RETURN(y, kLogarithm ? c.Call("Sub", {shifted, total}) : c.Call("RealDiv", {y, total}));
  return c.Return(Narrowed(y, c.dtype(0)));
}

Shape CrossEntropyShape(ShapeContext& c) {
  const Shape both = c.Broadcast(c.shape(0), c.shape(1));
  c.Require(!both.has_rank() || both.rank() == 2, "its operands are not matrices");
  c.SetOutput(1, Shape({both.dim(0), both.dim(1)}));
  return Shape({both.dim(0)});
}

// The loss of each row, and its gradient.
absl::Status CrossEntropy(KernelContext& c) {
  const Tensor& labels = c.operand(1);
  if (c.dtype(0) != WideType(c.dtype(0)) || labels.size() == 0 ||
      labels.shape() != c.operand(0).shape())
    return c.UnsupportedType();
  ASSIGN_OR_RETURN(Tensor loss, c.Call("LogSoftmax", {c.operand(0)}));
  ASSIGN_OR_RETURN(loss, c.Call("Neg", {loss}));
  ASSIGN_OR_RETURN(loss, c.Call("Mul", {labels, loss}));
  RETURN_IF_ERROR(c.Return(c.Call("Sum", {loss, AxesTensor({1})})));
  ASSIGN_OR_RETURN(const Tensor probabilities, c.Call("Softmax", {c.operand(0)}));
  return c.Return(c.Call("Sub", {probabilities, labels}));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"BiasAdd", BiasAddShape, BiasAdd, kLazy},
    {"BiasAddV1", BiasAddShape, BiasAdd, kLazy},
    {"FusedBatchNorm", BatchNormShape, BatchNorm, kBatchNorm},
    {"FusedBatchNormV2", BatchNormShape, BatchNorm, kBatchNorm},
    {"FusedBatchNormV3", BatchNormShape, BatchNorm, kBatchNorm},
    {"_FusedBatchNormEx", BatchNormShape, BatchNorm, kBatchNorm},
    {"BatchNormWithGlobalNormalization", SameShape},
    {"LayerNorm", ScaledShape, LayerNorm},
    {"_MklLayerNorm", ScaledShape, LayerNorm},
    {"_MklFusedInstanceNorm", SameShape, InstanceNorm},
    {"LRN", SameShape, LocalResponseNorm},
    {"Softmax", SameShape, Softmax<false>},
    {"LogSoftmax", SameShape, Softmax<true>},
    {"SoftmaxCrossEntropyWithLogits", CrossEntropyShape, CrossEntropy},
});

}  // namespace

OpFamily NormalizationOps() { return kOps; }

}  // namespace graphrw::ops
