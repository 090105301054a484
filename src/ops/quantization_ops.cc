// Ops that round to a grid, or convert from one.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

// The levels of a FakeQuant, shifted so that one of them is exactly zero.
class Grid {
 public:
  Grid(float min, float max, float first_level, float last_level)
      : step_((max - min) / (last_level - first_level)),
        inverse_step_((last_level - first_level) / (max - min)) {
    const float zero_level =
        std::round(std::clamp(first_level - min / step_, first_level, last_level));
    min_ = (first_level - zero_level) * step_;
    max_ = (last_level - zero_level) * step_;
  }

  // The variants of the op break ties differently.
  float RoundedByProduct(float x) const {
    return std::floor(std::fma(Shifted(x), inverse_step_, -zero_level()) + 0.5F) * step_;
  }
  float RoundedByQuotient(float x) const {
    return std::floor(Shifted(x) / step_ - zero_level() + 0.5F) * step_;
  }

 private:
  float Shifted(float x) const { return kMaximum(kMinimum(x, max_), min_) - min_; }
  float zero_level() const { return std::floor(-min_ * inverse_step_ + 0.5F); }

  float step_;
  float inverse_step_;
  float min_;
  float max_;
};

absl::Status FakeQuant(KernelContext& c, absl::Span<const float> mins,
                       absl::Span<const float> maxes, float (Grid::*round)(float) const) {
  const int64_t bits = c.attr("num_bits").as_int();
  if (bits < 2 || bits > 16) return Invalid("num_bits is not from 2 to 16");
  std::vector<Grid> grids;
  for (size_t i = 0; i < mins.size(); ++i) {
    if (!(mins[i] < maxes[i])) return Unsupported("there is no kernel for an empty range");
    grids.emplace_back(mins[i], maxes[i], c.attr("narrow_range").as_bool() ? 1 : 0,
                       (1 << bits) - 1);
  }
  const Tensor input = Widened(c.operand(0));
  const absl::Span<const float> x = input.values<float>();
  Tensor result = Tensor::Uninitialized(DType::kF32, input.shape());
  const absl::Span<float> out = result.mutable_values<float>();
  for (size_t i = 0; i < x.size(); ++i) out[i] = (grids[i % grids.size()].*round)(x[i]);
  return c.Return(std::move(result));
}

absl::Status FakeQuantByAttrs(KernelContext& c) {
  return FakeQuant(c, {c.attr("min").as_float()}, {c.attr("max").as_float()},
                   &Grid::RoundedByProduct);
}

template <bool kPerChannel>
Shape FakeQuantShape(ShapeContext& c) {
  for (int bound : {1, 2}) {
    const Shape shape = c.WithRank(bound, kPerChannel ? 1 : 0);
    if (kPerChannel) c.Unify(shape.dim(0), c.shape(0).dim(-1));
  }
  c.Require(!kPerChannel || c.shape(0).rank() != 0, "its operand is a scalar");
  return c.shape(0);
}

template <bool kPerChannel>
absl::Status FakeQuantByOperands(KernelContext& c) {
  const Tensor mins = Widened(c.operand(1));
  const Tensor maxes = Widened(c.operand(2));
  return FakeQuant(c, mins.values<float>(), maxes.values<float>(),
                   kPerChannel ? &Grid::RoundedByProduct : &Grid::RoundedByQuotient);
}

// An element stands for `(element + shift) * scale + offset`.
struct Scaling {
  float shift;
  float scale;
  float offset;
};

absl::StatusOr<Scaling> ScalingOf(const KernelContext& c, DType storage, float min, float max) {
  const float levels = std::ldexp(1.0F, 8 * static_cast<int>(ElementSize(storage)));
  const float lowest = IsSignedInteger(storage) ? -levels / 2 : 0;
  const float highest = lowest + levels - 1;
  const float step = (max - min) / (levels - 1);
  const absl::string_view mode = c.attr("mode").as_string();
  if (mode == "MIN_COMBINED") return Scaling{-lowest, step, min};
  if (mode == "MIN_FIRST") {
    return Scaling{0, step, (min == max ? min : std::round(min / step) * step) - lowest * step};
  }
  if (mode != "SCALED") return Invalid("its mode is unknown");
  const float least = lowest + (c.attr("narrow_range").as_bool() ? 1.0F : 0.0F);
  return Scaling{0, lowest == 0 ? max / highest : std::max(min / least, max / highest), 0};
}

absl::Status Dequantize(KernelContext& c) {
  const DType storage = StorageType(c.dtype(0));
  if (storage == DType::kUnknown || c.attr("dtype").as_type() != DType::kF32)
    return c.UnsupportedType();
  const Ints shape = c.extents();
  const int64_t axis = c.attr("axis").as_int();
  if (axis < -1 || axis >= std::ssize(shape)) return Invalid("an axis is out of range");
  if (axis >= 0 && c.attr("mode").as_string() == "MIN_FIRST")
    return Invalid("MIN_FIRST has no axis");
  const int64_t channels = axis < 0 ? 1 : shape[axis];
  if (c.operand(1).size() != channels || c.operand(2).size() != channels) {
    return Invalid("it needs a range for each channel");
  }
  std::array<std::vector<float>, 3> steps;
  for (int64_t i = 0; i < channels; ++i) {
    ASSIGN_OR_RETURN(const Scaling scaling,
                     ScalingOf(c, storage, c.operand(1).RealAt(i), c.operand(2).RealAt(i)));
    steps[0].push_back(scaling.shift);
    steps[1].push_back(scaling.scale);
    steps[2].push_back(scaling.offset);
  }
  Ints along_axis(axis < 0 ? 0 : shape.size() - axis, 1);
  if (axis >= 0) along_axis[0] = channels;
  ASSIGN_OR_RETURN(Tensor x, c.Call("Bitcast", {c.operand(0)}, {{"type", storage}}));
  ASSIGN_OR_RETURN(x, c.Call("Cast", {x}, {{"DstT", DType::kF32}}));
  for (size_t i = 0; i < steps.size(); ++i) {
    ASSIGN_OR_RETURN(
        x, c.Call(i == 1 ? "Mul" : "AddV2", {x, Tensor::Of<float>(along_axis, steps[i])}));
  }
  return c.Return(std::move(x));
}

// Rounds to a grid that is symmetric about zero, within the given range or that of the elements.
absl::Status QuantizeAndDequantize(KernelContext& c) {
  const int64_t bits = c.operand_count() > 3 && c.operand(3).size() == 1
                           ? c.operand(3).IntAt(0)
                           : c.attr("num_bits").as_int();
  const bool has_axis = c.attr("axis").as_int() != -1;
  const bool has_ranges = c.operand(1).rank() != 0 || c.operand(2).rank() != 0;
  if (c.dtype(0) != DType::kF32 || bits < 2 || bits > 16 || has_axis || has_ranges ||
      !std::isfinite(MaxMagnitude(c.operand(0))))
    return Unsupported("there is no kernel for these operands");
  if (c.operand_count() > 3 && c.operand(0).rank() == 0) return Invalid("its operand is a scalar");
  if (c.operand(0).size() == 0) return Forward(c);
  const auto x = ArrayAt(c.operand(0).values<float>().data(), c.operand(0).size());
  const bool is_given = c.attr("range_given").as_bool();
  float min = is_given ? c.operand(1).values<float>()[0] : x.minCoeff();
  float max = is_given ? c.operand(2).values<float>()[0] : x.maxCoeff();
  if (!(min <= max)) return Invalid("its range is empty");
  const bool is_signed = c.attr("signed_input").as_bool();
  const float lowest = is_signed ? (c.attr("narrow_range").as_bool() ? 1.0F : 0.0F) -
                                       static_cast<float>(1 << (bits - 1))
                                 : 0;
  const auto highest = static_cast<float>((1 << (is_signed ? bits - 1 : bits)) - 1);
  const float by_min = lowest * min > 0 ? lowest / min : std::numeric_limits<float>::max();
  const float by_max = max > 0 ? highest / max : std::numeric_limits<float>::max();
  const float scale = std::min(by_min, by_max);
  const float step = by_min < by_max ? min / lowest : max / highest;
  (by_min < by_max ? max : min) = (by_min < by_max ? highest : lowest) * step;
  const bool rounds_up = c.attr("round_mode").as_string() == "HALF_UP";
  Tensor result = Tensor::Uninitialized(DType::kF32, c.extents());
  ArrayAt(result.mutable_values<float>().data(), result.size()) = x.unaryExpr([&](float element) {
    const float level = (is_given ? std::max(std::min(element, max), min) : element) * scale;
    return (rounds_up ? std::floor(level + 0.5F) : std::nearbyint(level)) * step;
  });
  return c.Return(std::move(result));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"FakeQuantWithMinMaxArgs", SameShape, FakeQuantByAttrs, kUnaryElementwise | kFakeQuantizes},
    {"FakeQuantWithMinMaxVars", FakeQuantShape<false>, FakeQuantByOperands<false>, kFakeQuantizes},
    {"FakeQuantWithMinMaxVarsPerChannel", FakeQuantShape<true>, FakeQuantByOperands<true>,
     kFakeQuantizes},
    {"Dequantize", SameShape, Dequantize},
    {"QuantizeAndDequantize", SameShape, nullptr, kFakeQuantizes},
    {"QuantizeAndDequantizeV2", SameShape, QuantizeAndDequantize, kFakeQuantizes},
    {"QuantizeAndDequantizeV3", SameShape, QuantizeAndDequantize, kFakeQuantizes},
    {"QuantizeAndDequantizeV4", SameShape, QuantizeAndDequantize, kFakeQuantizes},
});

}  // namespace

OpFamily QuantizationOps() { return kOps; }

}  // namespace graphrw::ops
