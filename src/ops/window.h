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

// One dimension of space.
struct WindowAxis {
  // The input position under `tap` of the window that gives `position`; it may be in the padding.
  int64_t Source(int64_t position, int64_t tap) const {
    return position * stride - before + tap * dilation;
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
    for (int64_t i = 0; i < depth.taps; ++i) {
      const int64_t plane = depth.Source(z, i);
      if (plane < 0 || plane >= depth.input) continue;
      for (int64_t j = 0; j < height.taps; ++j) {
        const int64_t row = height.Source(y, j);
        if (row < 0 || row >= height.input) continue;
        const int64_t row_start =
            ((image * depth.input + plane) * height.input + row) * width.input;
        for (int64_t k = 0; k < width.taps; ++k) {
          const int64_t column = width.Source(x, k);
          if (column < 0 || column >= width.input) continue;
          visit((i * height.taps + j) * width.taps + k, row_start + column);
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
