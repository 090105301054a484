// The sliding window of a convolution or a pooling, over two or three dimensions of space.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "ir/tensor.h"
#include "ops/context.h"

namespace graphrw::ops {

// How much "SAME" pads an axis in all. The larger half goes at the end. `span` is the length of the
// window, with the gaps that dilation leaves.
inline int64_t SamePadding(int64_t input, int64_t span, int64_t stride) {
  return std::max<int64_t>(span - (input % stride == 0 ? stride : input % stride), 0);
}

// One dimension of space.
struct WindowAxis {
  // The input position under `tap` of the window that gives `position`; it may be in the padding.
  int64_t Source(int64_t position, int64_t tap) const {
    return position * stride - before + tap * dilation;
  }

  // The taps of that window which lie on the input are those from the first up to the end.
  int64_t FirstTap(int64_t position) const { return TapsBefore(0, position); }
  int64_t EndTap(int64_t position) const { return std::min(taps, TapsBefore(input, position)); }
  int64_t TapsBefore(int64_t source, int64_t position) const {
    const int64_t distance = std::max<int64_t>(source - Source(position, 0), 0);
    return dilation == 1 ? distance : (distance + dilation - 1) / dilation;
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
};

class Window {
 public:
  // Reads `strides`, `dilations`, `padding`, `explicit_paddings` and `data_format`. `taps` is the
  // window's size in each dimension of space. Nothing where an attribute is wrong or not
  // understood.
  static std::optional<Window> Of(ShapeContext& c, const Shape& input, absl::Span<const Dim> taps);
  // The entries for space in a list attribute, whose other two must be 1.
  static std::optional<Ints> SpatialAttr(ShapeContext& c, absl::string_view name, int rank);

  Dim channels() const { return input_.dim(channels_first_ ? 1 : -1); }
  Shape OutputShape(const Dim& channels) const;

  // Kernels work on channels that come last.
  Tensor ToChannelsLast(const Tensor& tensor) const;
  Tensor FromChannelsLast(const Tensor& tensor) const;
  Ints ChannelsLastShape(Ints shape) const;

  // The rest needs static shapes.
  int64_t tap_count() const { return axes_[0].taps * axes_[1].taps * axes_[2].taps; }
  // In three dimensions, TensorFlow's builds do not agree on where SAME windows start if they leave
  // input unused at the end.
  bool is_disputed() const;
  // Does each output position read just the input position with its own index?
  bool is_pointwise() const;

  // Calls `visit(tap, source)` for each tap of one window that is not on padding. `position` and
  // `source` count positions of the output and the input, through the batch.
  template <typename Visitor>
  void ForEachTap(int64_t position, Visitor visit) const {
    const auto& [depth, height, width] = axes_;
    const int64_t x = position % width.output;
    const int64_t y = (position /= width.output) % height.output;
    const int64_t z = (position /= height.output) % depth.output;
    const int64_t image = position / depth.output;
    for (int64_t i = depth.FirstTap(z); i < depth.EndTap(z); ++i) {
      const int64_t plane = image * depth.input + depth.Source(z, i);
      for (int64_t j = height.FirstTap(y); j < height.EndTap(y); ++j) {
        const int64_t row_start = (plane * height.input + height.Source(y, j)) * width.input;
        for (int64_t k = width.FirstTap(x); k < width.EndTap(x); ++k) {
          visit((i * height.taps + j) * width.taps + k, row_start + width.Source(x, k));
        }
      }
    }
  }

 private:
  Shape input_;
  Dims output_space_;
  bool channels_first_ = false;
  bool is_same_padded_ = false;
  std::array<WindowAxis, 3> axes_;  // A window of two dimensions has the last two.
};

}  // namespace graphrw::ops
