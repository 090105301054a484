// The ops of graphs that were quantized to eight bits, for TensorFlow 1 or for oneDNN. Each tensor
// travels with the two ends of its range. TensorFlow computes some in fixed point, so a result here
// may be off by a level, and none is folded.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/strip.h"
#include "ops/definition.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

// The evenly spaced values of a quantized type, of which one is zero.
struct Grid {
  double levels() const { return std::ldexp(1, 8 * static_cast<int>(ElementSize(dtype))); }
  double lowest() const { return IsSignedInteger(StorageType(dtype)) ? -levels() / 2 : 0; }
  double step() const { return (max - min) / (levels() - 1); }
  double zero() const { return lowest() - std::round(min / step()); }

  DType dtype;
  double min;
  double max;
};

// Of `dtype`, over the range that operands `first` and `first + 1` give.
absl::StatusOr<Grid> GridOf(const KernelContext& c, DType dtype, int first) {
  if (c.operand(first).size() != 1 || c.operand(first + 1).size() != 1) {
    return Invalid("the ends of a range are not scalars");
  }
  if (StorageType(dtype) == DType::kUnknown) return Invalid("a type is not quantized");
  return Grid{dtype, c.operand(first).RealAt(0), c.operand(first + 1).RealAt(0)};
}

// `function` of each element, in f64.
Tensor Mapped(const Tensor& tensor, absl::FunctionRef<double(double)> function) {
  Tensor result = Tensor::Uninitialized(DType::kF64, tensor.shape());
  for (int64_t i = 0; i < result.size(); ++i)
    result.mutable_values<double>()[i] = function(tensor.RealAt(i));
  return result;
}

struct Quantized {
  Grid grid;
  Tensor values;  // The numbers that its levels stand for.
};

absl::StatusOr<Quantized> Decoded(const KernelContext& c, int operand, int range) {
  ASSIGN_OR_RETURN(const Grid grid, GridOf(c, c.dtype(operand), range));
  ASSIGN_OR_RETURN(const Tensor levels,
                   c.Call("Bitcast", {c.operand(operand)}, {{"type", StorageType(grid.dtype)}}));
  // The ends of a 32-bit range are too coarse to find its zero by, which is in the middle.
  const double zero = grid.dtype == DType::kQI32 && grid.min == -grid.max ? 0 : grid.zero();
  const double step = grid.step();
  return Quantized{grid, Mapped(levels, [&](double level) {
                     return step == 0 ? grid.min : (level - zero) * step;
                   })};
}

absl::Status ReturnRange(KernelContext& c, double min, double max) {
  RETURN_IF_ERROR(c.Return(Tensor::Splat(DType::kF32, {}, min)));
  return c.Return(Tensor::Splat(DType::kF32, {}, max));
}

// `zero` is the level of 0, which need not be whole.
absl::Status ReturnEncoded(KernelContext& c, const Tensor& values, const Grid& grid, double zero) {
  const double step = grid.step();
  const double lowest = grid.lowest();
  const double highest = lowest + grid.levels() - 1;
  Tensor levels = Mapped(values, [&](double value) {
    const double level = zero == std::round(zero) ? std::round(value / step) + zero
                                                  : std::round(value / step + zero);
    return step == 0 ? lowest : std::clamp(level, lowest, highest);
  });
  ASSIGN_OR_RETURN(levels, c.Call("Cast", {levels}, {{"DstT", StorageType(grid.dtype)}}));
  RETURN_IF_ERROR(c.Return(c.Call("Bitcast", {levels}, {{"type", grid.dtype}})));
  return ReturnRange(c, grid.min, grid.max);
}

Shape WithRange(ShapeContext& c, Shape shape) {
  for (int port : {1, 2}) c.SetOutput(port, Shape::Scalar());
  return shape;
}

// The op on floats, whose name lacks the prefix.
absl::string_view PlainName(const ShapeContext& c) {
  return absl::StripPrefix(c.op().name(), "Quantized");
}

Shape PlainShape(ShapeContext& c) {
  return WithRange(c, FindDefinition(Op::Named(PlainName(c)))->shape(c));
}

Shape SameWithRange(ShapeContext& c) {
  const bool is_per_channel = c.op().FindAttr("axis") != nullptr && c.attr("axis").as_int() != -1;
  return is_per_channel ? c.shape(0) : WithRange(c, c.shape(0));
}

// In this mode, level 0 stands for 0, and the highest level for the larger end of the range.
absl::Status ReturnScaled(KernelContext& c, const Tensor& values, const Grid& asked) {
  const double highest = asked.lowest() + asked.levels() - 1;
  const double reach = std::max(-asked.min, asked.max);
  return ReturnEncoded(c, values, {asked.dtype, asked.lowest() * reach / highest, reach}, 0);
}

absl::Status Quantize(KernelContext& c) {
  if (c.attr("axis").as_int() != -1) return Unsupported("there is no kernel for an axis");
  ASSIGN_OR_RETURN(Grid grid, GridOf(c, c.attr("T").as_type(), 1));
  const bool is_scaled = c.attr("mode").as_string() == "SCALED" &&
                         !c.attr("narrow_range").as_bool() &&
                         grid.min == (grid.lowest() < 0 ? -grid.max : 0);
  if (!is_scaled && c.attr("mode").as_string() != "MIN_FIRST")
    return Unsupported("there is no kernel for this mode");
  if (grid.max < grid.min) return Invalid("its range is reversed");
  const double narrowest = std::max({1.0, std::abs(grid.min), std::abs(grid.max)}) *
                           c.attr("ensure_minimum_range").as_float();
  grid.min = std::min(grid.min, 0.0);
  grid.max = std::max({grid.max, grid.min + narrowest, 0.0});
  return is_scaled ? ReturnScaled(c, c.operand(0), grid)
                   : ReturnEncoded(c, c.operand(0), grid, grid.zero());
}

absl::Status Requantize(KernelContext& c) {
  ASSIGN_OR_RETURN(const Quantized input, Decoded(c, 0, 1));
  ASSIGN_OR_RETURN(const Grid grid, GridOf(c, c.attr("out_type").as_type(), 3));
  if (grid.min > 0 || grid.max < grid.min) return Invalid("the range that it is asked for lacks 0");
  return ReturnEncoded(c, input.values, grid, grid.lowest() - grid.min / grid.step());
}

Shape RangeShape(ShapeContext& c) {
  c.SetOutput(1, Shape::Scalar());
  return Shape::Scalar();
}

absl::Status UsedRange(KernelContext& c) {
  ASSIGN_OR_RETURN(const Quantized input, Decoded(c, 0, 1));
  const absl::Span<const double> values = input.values.values<double>();
  if (values.empty()) return Unsupported("there is no kernel for an empty operand");
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return ReturnRange(c, std::min(*least, 0.0), *most);
}

// An op whose result has the range of its operand, which its last two operands give.
absl::Status OnSameGrid(KernelContext& c) {
  const int range = c.operand_count() - 2;
  ASSIGN_OR_RETURN(const Quantized input, Decoded(c, 0, range));
  std::vector<Tensor> operands(c.operands().begin(), c.operands().begin() + range);
  operands[0] = input.values;
  ASSIGN_OR_RETURN(const Tensor result, c.Call(PlainName(c), operands, c.attrs()));
  return ReturnEncoded(c, result, input.grid, input.grid.zero());
}

// An op on two tensors, whose result has 32 bits.
absl::Status OnWiderGrid(KernelContext& c) {
  ASSIGN_OR_RETURN(const Quantized a, Decoded(c, 0, 2));
  ASSIGN_OR_RETURN(const Quantized b, Decoded(c, 1, 4));
  if (c.attr("Toutput").as_type() != DType::kQI32 && c.attr("out_type").as_type() != DType::kQI32) {
    return c.UnsupportedType();
  }
  ASSIGN_OR_RETURN(const Tensor result, c.Call(PlainName(c), {a.values, b.values}, c.attrs()));
  const double widest = std::max({-a.grid.min, a.grid.max, -b.grid.min, b.grid.max});
  const double end = PlainName(c) == "Add" ? std::ldexp(widest, 14)
                                           : std::ldexp(a.grid.step() * b.grid.step(), 31);
  return ReturnEncoded(c, result, {DType::kQI32, -end, end}, 0);
}

// oneDNN's layers take the input, the weights and the bias, then the range of the input and that of
// each channel of weights. A convolution also takes the range of its result.
absl::string_view FusedLayerOf(const ShapeContext& c) {
  return c.op().name() == "_QuantizedMatMul" ? "_FusedMatMul" : "_FusedConv2D";
}

Shape ScaledLayerShape(ShapeContext& c) {
  const bool gives_floats = FusedLayerOf(c) == "_FusedMatMul";
  const auto results = c.attr("Thost_outputs").as_list();
  if (c.operand_count() != (gives_floats ? 7 : 9) || results.size() != (gives_floats ? 1U : 3U) ||
      !c.attr("Tdevice_outputs").as_list().empty())
    return {};
  Shape shape = FindDefinition(Op::Named(FusedLayerOf(c)))->shape(c);
  return gives_floats ? shape : WithRange(c, std::move(shape));
}

absl::Status ScaledLayer(KernelContext& c) {
  const Op layer = Op::Named(FusedLayerOf(c));
  const bool gives_floats = layer.name() == "_FusedMatMul";
  const auto steps = c.attr("fused_ops").as_list();
  if (c.operand_count() != (gives_floats ? 7 : 9) || steps.size() < 2 ||
      steps.back().as_string() != (gives_floats ? "Dequantize" : "Requantize") ||
      c.attr("input_quant_mode").as_string() == "MIN_FIRST" || c.attr("transpose_b").as_bool())
    return Unsupported("there is no kernel for these fused ops");
  const Attrs scaled = {{"mode", "SCALED"}, {"narrow_range", true}};
  const int axis = c.operand(1).rank() - 1;
  ASSIGN_OR_RETURN(const Tensor x,
                   c.Call("Dequantize", {c.operand(0), c.operand(3), c.operand(4)}, scaled));
  ASSIGN_OR_RETURN(const Tensor w, c.Call("Dequantize", {c.operand(1), c.operand(5), c.operand(6)},
                                          scaled.With("axis", axis)));
  const Attrs attrs =
      layer.OwnAttrs(c.attrs())
          .With("num_args", 1)
          .With("fused_ops", AttrValue::List(std::vector(steps.begin(), steps.end() - 1)));
  ASSIGN_OR_RETURN(Tensor y, c.Call(layer.name(), {x, w, c.operand(2)}, attrs));
  if (gives_floats) return c.Return(std::move(y));
  ASSIGN_OR_RETURN(const Grid grid, GridOf(c, c.attr("out_type").as_type(), 7));
  return ReturnScaled(c, y, grid);
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"QuantizeV2", SameWithRange, Quantize, kApproximate},
    {"Requantize", SameWithRange, Requantize, kApproximate},
    {"RequantizationRange", RangeShape, UsedRange, kApproximate},
    {"QuantizeDownAndShrinkRange", SameWithRange},
    {"QuantizedRelu", PlainShape, OnSameGrid, kApproximate},
    {"QuantizedRelu6", PlainShape, OnSameGrid, kApproximate},
    {"QuantizedReshape", PlainShape, OnSameGrid, kApproximate, "shape"},
    {"QuantizedMaxPool", PlainShape, OnSameGrid, kApproximate},
    {"QuantizedAvgPool", PlainShape},
    {"QuantizedBiasAdd", PlainShape},
    {"QuantizedAdd", PlainShape, OnWiderGrid, kApproximate},
    {"QuantizedMul", PlainShape, OnWiderGrid, kApproximate},
    {"QuantizedMatMul", PlainShape, OnWiderGrid, kApproximate | kMatrixProduct},
    {"QuantizedConv2D", PlainShape, OnWiderGrid, kApproximate | kConvolution},
    {"_QuantizedMatMul", ScaledLayerShape, ScaledLayer, kApproximate | kMatrixProduct},
    {"_FusedQuantizedConv2D", ScaledLayerShape, ScaledLayer, kApproximate | kConvolution},
});

}  // namespace

OpFamily EightBitOps() { return kOps; }

}  // namespace graphrw::ops
