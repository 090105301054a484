// Resizing images of shape [batch, height, width, channels].

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ops/definition.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// Coordinates are computed in f32, which holds no larger integers.
constexpr int64_t kLargestSide = 1 << 24;

// The height and the width that operand `size` gives.
Dims Sides(ShapeContext& c, int size) {
  Dims sides = c.Vector(size).value_or(Dims(2));
  c.Require(sides.size() == 2, "the size is not a height and a width");
  sides.resize(2);
  c.Require(!sides[0].Is(0) && !sides[1].Is(0), "the size is empty");
  return sides;
}

Shape ResizeShape(ShapeContext& c) {
  const Shape images = c.WithRank(0, 4);
  const Dims sides = Sides(c, 1);
  c.Require(!images.dim(1).Is(0) && !images.dim(2).Is(0), "the images are empty");
  c.Require(!c.attr("align_corners").as_bool() || !c.attr("half_pixel_centers").as_bool(),
            "align_corners excludes half_pixel_centers");
  return Shape({images.dim(0), sides[0], sides[1], images.dim(3)});
}

// For each position of the output along `axis`, where it lies in the input.
absl::StatusOr<std::vector<float>> Coordinates(const KernelContext& c, int axis) {
  const int64_t from = c.operand(0).shape()[axis];
  const int64_t to = c.extents()[axis];
  if (std::max(from, to) >= kLargestSide || c.operand(0).shape()[3] == 0) {
    return Unsupported("there is no kernel for images of this size");
  }
  const int corner = c.attr("align_corners").as_bool() && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
  const float centre = c.attr("half_pixel_centers").as_bool() ? 0.5F : 0;
  std::vector<float> coordinates(to);
  for (int64_t i = 0; i < to; ++i) coordinates[i] = (static_cast<float>(i) + centre) * scale;
  return coordinates;
}

Tensor AtPositions(const Tensor& images, int axis, const std::vector<float>& coordinates,
                   float (*round)(float)) {
  std::vector<int64_t> indices;
  indices.reserve(coordinates.size());
  for (float coordinate : coordinates) {
    indices.push_back(
        std::clamp<int64_t>(std::llround(round(coordinate)), 0, images.shape()[axis] - 1));
  }
  return TakenAlong(images, axis, indices);
}

// Resizing one axis at a time goes through images of the old height and the new width.
absl::Status CheckHalfway(const KernelContext& c, DType dtype) {
  Ints shape = c.extents();
  shape[1] = c.operand(0).shape()[1];
  return c.CheckFits(dtype, shape);
}

absl::Status ResizeNearest(KernelContext& c) {
  if (!IsReal(c.dtype(0))) return c.UnsupportedType();
  RETURN_IF_ERROR(CheckHalfway(c, c.dtype(0)));
  Tensor images = c.operand(0);
  for (int axis : {2, 1}) {
    ASSIGN_OR_RETURN(const std::vector<float> coordinates, Coordinates(c, axis));
    images =
        AtPositions(images, axis, coordinates, c.attr("align_corners").as_bool() ? roundf : floorf);
  }
  return c.Return(std::move(images));
}

absl::Status ResizeBilinear(KernelContext& c) {
  RETURN_IF_ERROR(CheckHalfway(c, DType::kF32));
  ASSIGN_OR_RETURN(Tensor images, c.Call("Cast", {c.operand(0)}, {{"DstT", DType::kF32}}));
  if (images.shape() == c.extents()) return c.Return(std::move(images));
  const float centre = c.attr("half_pixel_centers").as_bool() ? 0.5F : 0;
  for (int axis : {2, 1}) {
    ASSIGN_OR_RETURN(std::vector<float> coordinates, Coordinates(c, axis));
    std::vector<float> fractions;
    for (float& coordinate : coordinates) {
      coordinate -= centre;
      fractions.push_back(coordinate - std::floor(coordinate));
    }
    Ints along_axis(4 - axis, 1);
    along_axis[0] = std::ssize(fractions);
    const Tensor low = AtPositions(images, axis, coordinates, floorf);
    ASSIGN_OR_RETURN(Tensor step,
                     c.Call("Sub", {AtPositions(images, axis, coordinates, ceilf), low}));
    ASSIGN_OR_RETURN(step, c.Call("Mul", {step, Tensor::Of<float>(along_axis, fractions)}));
    ASSIGN_OR_RETURN(images, c.Call("AddV2", {low, step}));
  }
  return c.Return(std::move(images));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"ResizeNearestNeighbor", ResizeShape, ResizeNearest, kChooses, "size"},
    {"ResizeBilinear", ResizeShape, ResizeBilinear, 0, "size"},
    {"ResizeBicubic", ResizeShape, nullptr, 0, "size"},
    {"ResizeArea", ResizeShape, nullptr, 0, "size"},

});

}  // namespace

OpFamily ImageOps() { return kOps; }

}  // namespace graphrw::ops
