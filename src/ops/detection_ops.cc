// Ops on the boxes of object detectors. A box is two opposite corners: [y, x, y, x].

#include <array>
#include <cmath>
#include <numeric>

#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

float Overlap(const float* a, const float* b) {
  float shared = 1;
  float area_a = 1;
  float area_b = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}

Shape SuppressionShape(ShapeContext& c) {
  c.Unify(c.WithRank(0, 2), Shape({c.WithRank(1, 1).dim(0), 4}));
  for (int scalar = 2; scalar < c.operand_count(); ++scalar) c.WithRank(scalar, 0);
  Shape chosen({c.attr("pad_to_max_output_size").as_bool() ? c.Element(2) : Dim()});
  const int outputs = static_cast<int>(c.op().outputs().size());
  for (int port = 1; port < outputs; ++port)
    c.SetOutput(port, port + 1 == outputs ? Shape::Scalar() : chosen);
  return chosen;
}

absl::Status Suppress(KernelContext& c) {
  if (c.dtype(0) != DType::kF32 || (c.operand_count() > 3 && c.dtype(3) != DType::kF32))
    return c.UnsupportedType();
  auto setting = [&](int operand, double otherwise) {
    return operand < c.operand_count() ? c.operand(operand).RealAt(0) : otherwise;
  };
  const double most_overlap = setting(3, c.attr("iou_threshold").as_float());
  const int64_t most = c.operand(2).IntAt(0);
  if (!(most_overlap >= 0 && most_overlap <= 1) || most < 0)
    return Invalid("a limit is out of range");
  if (setting(5, 0) != 0) return Unsupported("there is no kernel for soft suppression");
  const absl::Span<const float> boxes = c.operand(0).values<float>();
  const absl::Span<const float> scores = c.operand(1).values<float>();
  RETURN_IF_ERROR(c.CheckWork({std::ssize(scores), std::min(most, std::ssize(scores))}));
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > setting(4, std::numeric_limits<float>::lowest())) order.push_back(i);
  }
  absl::c_stable_sort(order, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  std::vector<int64_t> chosen;
  for (const int64_t box : order) {
    auto hides = [&](int64_t better) {
      return Overlap(&boxes[4 * box], &boxes[4 * better]) > most_overlap;
    };
    if (std::ssize(chosen) < most && absl::c_none_of(chosen, hides)) chosen.push_back(box);
  }
  const auto count = static_cast<int32_t>(chosen.size());
  if (c.attr("pad_to_max_output_size").as_bool()) chosen.resize(most, -1);
  ASSIGN_OR_RETURN(const Tensor chosen_scores,
                   RowsOrFill(c, c.operand(1), chosen, Tensor::Splat(DType::kF32, {}, 0)));
  absl::c_replace(chosen, -1, 0);
  RETURN_IF_ERROR(c.Return(Vector(DType::kI32, chosen)));
  if (c.op().outputs().size() > 2) RETURN_IF_ERROR(c.Return(chosen_scores));
  return c.op().outputs().size() > 1 ? c.Return(Tensor::OfInts(DType::kI32, {}, {count}))
                                     : absl::OkStatus();
}

Shape CropAndResizeShape(ShapeContext& c) {
  const Dims sides = c.Vector(3).value_or(Dims(2));
  if (sides.size() != 2 || sides[0].Is(0) || sides[1].Is(0))
    return c.Fail("the size is not a height and a width");
  const Dim count = c.Unify(c.WithRank(1, 2), Shape({c.WithRank(2, 1).dim(0), 4})).dim(0);
  return Shape({count, sides[0], sides[1], c.WithRank(0, 4).dim(3)});
}

absl::Status CropAndResize(KernelContext& c) {
  if (!IsReal(c.dtype(0))) return c.UnsupportedType();
  ASSIGN_OR_RETURN(const Tensor images, c.Call("Cast", {c.operand(0)}, {{"DstT", DType::kF32}}));
  const Ints& from = images.shape();
  if (from[1] == 0 || from[2] == 0 || !std::isfinite(MaxMagnitude(c.operand(1))))
    return Invalid("an image is empty, or a box is not finite");
  const Ints to = c.extents();
  const bool is_nearest = c.attr("method").as_string() == "nearest";
  RETURN_IF_ERROR(c.CheckFits(DType::kF32, {to[0], to[1], to[2], std::max<int64_t>(to[3], 1)}));
  Tensor result = Tensor::Uninitialized(DType::kF32, to);
  for (int64_t i = 0; i < Volume(to, 0, 3); ++i) {
    const int64_t box = i / (to[1] * to[2]);
    const int64_t image = c.operand(2).IntAt(box);
    RETURN_IF_ERROR(CheckIndex(image, from[0]));
    auto coordinate = [&](int axis, int64_t position) {
      const float* corners = &c.operand(1).values<float>()[4 * box + axis - 1];
      const auto last = static_cast<float>(from[axis] - 1);
      if (to[axis] == 1) return static_cast<float>(0.5 * (corners[0] + corners[2]) * last);
      return corners[0] * last + static_cast<float>(position) * ((corners[2] - corners[0]) * last /
                                                                 static_cast<float>(to[axis] - 1));
    };
    auto pixel = [&](float y, float x) {
      return ArrayAt(images.values<float>().data() +
                         ((image * from[1] + std::llround(y)) * from[2] + std::llround(x)) * to[3],
                     to[3]);
    };
    const float y = coordinate(1, i / to[2] % to[1]);
    const float x = coordinate(2, i % to[2]);
    auto row = [&](float at) {
      return pixel(at, std::floor(x)) +
             (pixel(at, std::ceil(x)) - pixel(at, std::floor(x))) * (x - std::floor(x));
    };
    auto out = ArrayAt(result.mutable_values<float>().data() + i * to[3], to[3]);
    if (!(y >= 0 && y <= static_cast<float>(from[1] - 1) && x >= 0 &&
          x <= static_cast<float>(from[2] - 1))) {
      out = c.attr("extrapolation_value").as_float();
    } else if (is_nearest) {
      out = pixel(y, x);
    } else {
      out = row(std::floor(y)) + (row(std::ceil(y)) - row(std::floor(y))) * (y - std::floor(y));
    }
  }
  return c.Return(std::move(result));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"NonMaxSuppression", SuppressionShape, Suppress, kDataDependent},
    {"NonMaxSuppressionV2", SuppressionShape, Suppress, kDataDependent},
    {"NonMaxSuppressionV3", SuppressionShape, Suppress, kDataDependent},
    {"NonMaxSuppressionV4", SuppressionShape, Suppress, kDataDependent},
    {"NonMaxSuppressionV5", SuppressionShape, Suppress, kDataDependent},
    {"CropAndResize", CropAndResizeShape, CropAndResize, 0, "crop_size"},
});

}  // namespace

OpFamily DetectionOps() { return kOps; }

}  // namespace graphrw::ops
