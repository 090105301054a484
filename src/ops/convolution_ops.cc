// Convolutions and pooling.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "ops/arrays.h"
#include "ops/cpu.h"
#include "ops/definition.h"
#include "ops/fusion.h"
#include "ops/gemm.h"
#include "ops/movement.h"
#include "ops/numeric.h"
#include "ops/parallel.h"
#include "ops/window.h"

namespace graphrw::ops {
namespace {

// Windows are copied out for a matrix product in batches of about this many elements.
constexpr int64_t kPatchElements = 1 << 17;
constexpr int64_t kLeastPatches = 198;

absl::Status CheckUndisputed(const Window& window) {
  return window.is_disputed() ? Unsupported("its result depends on the build of TensorFlow")
                              : absl::OkStatus();
}

// The filter is operand 1: its size in space, then the input's and the output's channels.
std::optional<Window> FilterWindow(ShapeContext& c, const Shape& input) {
  const absl::string_view format = c.attr("filter_format").as_string();
  if (!format.empty() && format != "HWIO") return std::nullopt;
  return Window::Of(c, input, c.WithRank(1, input.rank()).dims().first(input.rank() - 2));
}

template <int kRank>
Shape ConvShape(ShapeContext& c) {
  const std::optional<Window> window = FilterWindow(c, c.WithRank(0, kRank));
  if (!window) return {};
  const Dim groups = window->channels().DividedBy(c.shape(1).dim(-2));
  if (window->channels().is_static() && c.shape(1).dim(-2).is_static()) {
    const Dim outputs = c.shape(1).dim(-1);
    c.Require(groups.is_known() && (!outputs.is_static() || outputs.DividedBy(groups).is_known()),
              "the filter does not fit the input's channels");
  }
  return window->OutputShape(c.shape(1).dim(-1));
}

Shape DepthwiseShape(ShapeContext& c) {
  const std::optional<Window> window = FilterWindow(c, c.WithRank(0, 4));
  if (!window) return {};
  return window->OutputShape(c.Unify(window->channels(), c.shape(1).dim(2)) * c.shape(1).dim(3));
}

// Each output channel reads one input channel.
template <typename T>
void ConvolveDepthwise(const Window& window, const Tensor& input, const Tensor& filter,
                       Tensor& result) {
  const int64_t channels = input.shape().back();
  const int64_t outputs = result.shape().back();
  const int64_t copies = outputs / channels;
  const Tensor repeated = Widened(
      copies == 1
          ? input
          : StridedView({input.size(), copies}, {1, 0}).Apply(input, {input.size(), copies}));
  const Tensor weights = Widened(filter);
  T* out = result.mutable_values<T>().data();
  ParallelFor(result.size() / outputs, 1, 8 * outputs * window.tap_count(),
              [&](int64_t first, int64_t end) {
                Vectorized([&, x = repeated.values<T>().data(), w = weights.values<T>().data()] {
                  for (int64_t position = first; position < end; ++position) {
                    T* sums = out + position * outputs;
                    std::fill_n(sums, outputs, 0);
                    window.ForEachTap(position, [&](int64_t tap, int64_t source) {
                      for (int64_t i = 0; i < outputs; ++i)
                        sums[i] += x[source * outputs + i] * w[tap * outputs + i];
                    });
                  }
                });
              });
}

// Copies windows into the rows of a matrix, and multiplies it by the filter.
void ConvolveByProduct(const Window& window, const Tensor& input, const Tensor& filter,
                       Tensor& result) {
  const auto width = static_cast<int64_t>(ElementSize(input.dtype()));
  const int64_t channels = input.shape().back();
  const int64_t group_channels = filter.shape().end()[-2];
  const int64_t groups = channels / group_channels;
  const int64_t outputs = result.shape().back();
  const int64_t positions = result.size() / outputs;
  const int64_t depth = window.tap_count() * group_channels;
  const int64_t step = window.is_pointwise() || positions < 2 * kLeastPatches
                           ? positions
                           : std::max(kPatchElements / depth, kLeastPatches);
  char* const result_bytes = static_cast<char*>(result.mutable_data());
  for (int64_t group = 0; group < groups; ++group) {
    const char* x = BytesOf(input) + group * group_channels * width;
    const int64_t first_output = group * (outputs / groups);
    const MatrixView weights = {BytesOf(filter) + first_output * width, outputs, 1};
    ParallelFor(positions, step, depth * outputs / groups, [&](int64_t start, int64_t end) {
      std::vector<char> patches;
      for (int64_t first = start; first < end; first += step) {
        const int64_t rows = std::min(step, end - first);
        MatrixView windows = {x, channels, 1};
        if (!window.is_pointwise()) {
          patches.assign(rows * depth * width, 0);
          for (int64_t row = 0; row < rows; ++row) {
            window.ForEachTap(first + row, [&](int64_t tap, int64_t source) {
              std::memcpy(&patches[(row * depth + tap * group_channels) * width],
                          x + source * channels * width, group_channels * width);
            });
          }
          windows = {patches.data(), depth, 1};
        }
        char* out = result_bytes + (first * outputs + first_output) * width;
        MultiplyMatrices(input.dtype(), {rows, depth, outputs / groups}, windows, weights, out,
                         outputs);
      }
    });
  }
}

template <bool kDepthwise>
absl::Status Conv(KernelContext& c) {
  const DType dtype = c.dtype(0);
  const std::optional<Window> window = FilterWindow(c, c.shape(0));
  if (!window || !(IsFloating(dtype) || (dtype == DType::kI32 && !kDepthwise))) {
    return c.UnsupportedType();
  }
  RETURN_IF_ERROR(CheckUndisputed(*window));
  if (c.operand(1).size() == 0) return Unsupported("there is no kernel for an empty filter");
  const Ints shape = window->ChannelsLastShape(c.extents());
  if (Volume(shape) == 0 || c.operand(0).size() == 0) {
    return c.Return(ApplyFusedOps(c, Zeros(dtype, c.extents())));
  }
  const int64_t group_channels = kDepthwise ? 1 : c.operand(1).shape().end()[-2];
  RETURN_IF_ERROR(c.CheckWork({Volume(shape), window->tap_count(), group_channels}));
  const Tensor input = Widened(window->ToChannelsLast(c.operand(0)));
  Tensor result = Tensor::Uninitialized(input.dtype(), shape);
  // The quick way skips padding, whose zeros make NaN of an infinite weight.
  if (group_channels == 1 && input.shape().back() > 1 &&
      std::isfinite(MaxMagnitude(c.operand(1)))) {
    VisitWideFloat(
        dtype, [&]<typename T>(T) { ConvolveDepthwise<T>(*window, input, c.operand(1), result); });
  } else {
    const Ints by_group = {window->tap_count(), group_channels, shape.back()};
    ConvolveByProduct(*window, input, WidenedBytes(c.operand(1)).Reshaped(by_group), result);
  }
  return c.Return(ApplyFusedOps(c, window->FromChannelsLast(Narrowed(result, dtype))));
}

// Transposed convolutions, whose operands are the result's shape, the filter and the input.

template <int kRank>
Shape TransposedConvShape(ShapeContext& c) {
  const Shape input = c.WithRank(2, kRank);
  const Shape filter = c.WithRank(1, kRank);
  const std::optional<Dims> sizes = c.Vector(0);
  const int channel_axis = IsChannelsFirst(c.attr("data_format")) ? 1 : kRank - 1;
  Dims dims = sizes.value_or(Dims(kRank));
  if (kRank == 4 && dims.size() == 2) {  // Only the height and the width.
    dims.insert(channel_axis == 1 ? dims.begin() : dims.end(), filter.dim(-2));
    dims.insert(dims.begin(), input.dim(0));
  }
  if (dims.size() != kRank) return c.Fail("the sizes do not give every dimension");
  dims[0] = c.Unify(dims[0], input.dim(0));
  const std::optional<Window> window = FilterWindow(c, Shape(dims));
  if (!window) return {};
  c.Unify(input, window->OutputShape(filter.dim(-1)));
  return Shape(dims);
}

absl::Status TransposedConv(KernelContext& c) {
  const DType dtype = c.dtype(1);
  const std::optional<Window> window = FilterWindow(c, c.outputs()[0]);
  if (!window || !IsFloating(dtype))
    return Unsupported("there is no kernel for ", DTypeName(dtype));
  const Ints shape = window->ChannelsLastShape(c.extents());
  RETURN_IF_ERROR(CheckUndisputed(*window));
  RETURN_IF_ERROR(c.CheckFits(dtype, shape));
  const int64_t channels = shape.back();
  if (c.operand(1).size() == 0 || c.operand(1).shape().end()[-2] != channels) {
    return Unsupported("there is no kernel for groups or an empty filter");
  }
  if (Volume(shape) == 0 || c.operand(2).size() == 0) return c.Return(Zeros(dtype, c.extents()));
  RETURN_IF_ERROR(c.CheckWork({c.operand(2).size(), window->tap_count(), channels}));
  // What each position of the input adds to the result, under each tap.
  const int64_t depth = c.operand(1).shape().back();
  const Tensor rows = Widened(window->ToChannelsLast(c.operand(2)));
  const Tensor columns = Widened(c.operand(1));
  ASSIGN_OR_RETURN(const Tensor shares, c.Call("MatMul",
                                               {rows.Reshaped({rows.size() / depth, depth}),
                                                columns.Reshaped({columns.size() / depth, depth})},
                                               {{"transpose_b", true}}));
  Tensor result = Tensor::Uninitialized(WideType(dtype), shape);
  VisitWideFloat(dtype, [&]<typename T>(T) {
    const absl::Span<T> out = result.mutable_values<T>();
    absl::c_fill(out, 0);
    for (int64_t position = 0; position < shares.shape()[0]; ++position) {
      const T* row = &shares.values<T>()[position * shares.shape()[1]];
      window->ForEachTap(position, [&](int64_t tap, int64_t place) {
        ArrayAt(&out[place * channels], channels) += ArrayAt(row + tap * channels, channels);
      });
    }
  });
  return c.Return(window->FromChannelsLast(Narrowed(result, dtype)));
}

// Pooling, in which padding takes no part

std::optional<Window> PoolWindow(ShapeContext& c, int rank) {
  const std::optional<Ints> taps = Window::SpatialAttr(c, "ksize", rank);
  if (!taps) return std::nullopt;
  const absl::Span<const int64_t> margins = c.attr("explicit_paddings").as_ints();
  const absl::Span<const int64_t> sizes = c.attr("ksize").as_ints();
  for (size_t i = 0; i < std::min(margins.size(), 2 * sizes.size()); ++i) {
    c.Require(margins[i] < sizes[i / 2], "the padding is as wide as the window");
  }
  return Window::Of(c, c.WithRank(0, rank), Dims(taps->begin(), taps->end()));
}

template <int kRank>
Shape PoolShape(ShapeContext& c) {
  const std::optional<Window> window = PoolWindow(c, kRank);
  return window ? window->OutputShape(window->channels()) : Shape();
}

template <bool kAverages>
absl::Status Pool(KernelContext& c) {
  const DType dtype = c.dtype(0);
  const std::optional<Window> window = PoolWindow(c, c.operand(0).rank());
  if (!window || !(kAverages ? IsFloating(dtype) : IsReal(dtype))) return c.UnsupportedType();
  const Ints shape = window->ChannelsLastShape(c.extents());
  if (Volume(shape) == 0) return c.Return(Zeros(dtype, c.extents()));
  RETURN_IF_ERROR(CheckUndisputed(*window));
  if (c.operand(0).size() == 0) return Unsupported("there is no kernel for an empty window");
  const int64_t taps = ElementCount(c.attr("ksize").as_ints()).value_or(INT64_MAX);
  RETURN_IF_ERROR(c.CheckWork({Volume(shape), std::min(taps, c.operand(0).size())}));
  const Tensor input = Widened(window->ToChannelsLast(c.operand(0)));
  Tensor result = Tensor::Uninitialized(input.dtype(), shape);
  const int64_t channels = shape.back();
  VisitWide(dtype, [&]<typename T>(T) {
    for (int64_t position = 0; position < result.size() / channels; ++position) {
      auto out = ArrayAt(&result.mutable_values<T>()[position * channels], channels);
      int64_t count = 0;
      window->ForEachTap(position, [&, x = input.values<T>().data()](int64_t, int64_t source) {
        const auto in = ArrayAt(x + source * channels, channels);
        if (count++ == 0) {
          out = in;
        } else if (kAverages) {
          out += in;
        } else {
          out = out.binaryExpr(in, kMaximum);
        }
      });
      if (kAverages) out /= static_cast<T>(count);
    }
  });
  return c.Return(window->FromChannelsLast(Narrowed(result, dtype)));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Conv2D", ConvShape<4>, Conv<false>, kConvolution},
    {"Conv3D", ConvShape<5>, Conv<false>, kConvolution},
    {"DepthwiseConv2dNative", DepthwiseShape, Conv<true>, kConvolution | kDepthwise},
    {"_FusedConv2D", ConvShape<4>, Conv<false>, kConvolution},
    {"_FusedConv3D", ConvShape<5>, Conv<false>, kConvolution},
    {"_FusedDepthwiseConv2dNative", DepthwiseShape, Conv<true>, kConvolution | kDepthwise},
    {"Conv2DBackpropInput", TransposedConvShape<4>, TransposedConv, kConvolution | kTransposed,
     "input_sizes"},
    {"Conv3DBackpropInputV2", TransposedConvShape<5>, TransposedConv, kConvolution | kTransposed,
     "input_sizes"},
    {"DepthwiseConv2dNativeBackpropInput", ShapeFromOperand, nullptr, 0, "input_sizes"},
    {"MaxPool", PoolShape<4>, Pool<false>, kChooses},
    {"MaxPool3D", PoolShape<5>, Pool<false>},
    {"AvgPool", PoolShape<4>, Pool<true>},
    {"AvgPool3D", PoolShape<5>, Pool<true>},
});

}  // namespace

OpFamily ConvolutionOps() { return kOps; }

}  // namespace graphrw::ops
