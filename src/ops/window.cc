#include "ops/window.h"

#include "absl/algorithm/container.h"
#include "ops/movement.h"
#include "ops/traits.h"

namespace graphrw::ops {
namespace {

// TensorFlow holds these sizes in 32 bits, which also keeps their products from overflowing here.
constexpr int64_t kLargestSize = INT32_MAX;

// The items of a list with `per_axis` for each axis, without the batch's and the channels', which
// must be `neutral`.
std::optional<Ints> SpatialItems(ShapeContext& c, absl::Span<const int64_t> list, int rank,
                                 int per_axis, int64_t neutral) {
  if (!c.Require(std::ssize(list) == rank * per_axis, "a list attribute has the wrong length")) {
    return std::nullopt;
  }
  const int channel_axis = IsChannelsFirst(c.attr("data_format")) ? 1 : rank - 1;
  Ints items;
  for (int i = 0; i < std::ssize(list); ++i) {
    if (i / per_axis == 0 || i / per_axis == channel_axis) {
      if (list[i] != neutral) return std::nullopt;
    } else if (c.Require(list[i] >= neutral && list[i] <= kLargestSize, "a size is out of range")) {
      items.push_back(list[i]);
    } else {
      return std::nullopt;
    }
  }
  return items;
}

// `padding` is the total on both sides, or nothing for SAME. It completes `axis` where it can.
Dim OutputExtent(ShapeContext& c, const Dim& input, const Dim& taps, std::optional<int64_t> padding,
                 WindowAxis& axis) {
  const bool has_taps = taps.is_static() && taps.factor() > 0 && taps.factor() <= kLargestSize;
  if (padding && !has_taps) return {};
  const int64_t span = has_taps ? (taps.factor() - 1) * axis.dilation + 1 : 1;
  if (!input.is_static() || input.factor() > kLargestSize) {
    return !padding || *padding == span - 1 ? input.DividedBy(axis.stride) : Dim();
  }
  axis.input = input.factor();
  axis.taps = taps.factor();
  // The division rounds toward zero, so a window that is a little too large gives no error.
  axis.output = (axis.input + (padding ? *padding - span : -1) + axis.stride) / axis.stride;
  c.Require(axis.output >= 0, "the window is larger than the input");
  if (!padding) axis.before = SamePadding(axis.input, span, axis.stride) / 2;
  return axis.output;
}

}  // namespace

std::optional<Ints> Window::SpatialAttr(ShapeContext& c, absl::string_view name, int rank) {
  return SpatialItems(c, c.attr(name).as_ints(), rank, 1, 1);
}

std::optional<Window> Window::Of(ShapeContext& c, const Shape& input, absl::Span<const Dim> taps) {
  const int rank = input.rank();
  const absl::string_view format = c.attr("data_format").as_string();
  const absl::string_view padding = c.attr("padding").as_string();
  const bool is_plain_format = format.empty() || format == "NHWC" || format == "NDHWC";
  if (!is_plain_format && format != "NCHW" && format != "NCDHW") return std::nullopt;
  if (padding != "SAME" && padding != "VALID" && padding != "EXPLICIT") return std::nullopt;
  if (!c.attr("padding_list").as_ints().empty()) return std::nullopt;
  const std::optional<Ints> strides = SpatialAttr(c, "strides", rank);
  const std::optional<Ints> dilations = c.op().FindAttr("dilations") != nullptr
                                            ? SpatialAttr(c, "dilations", rank)
                                            : Ints(taps.size(), 1);
  const std::optional<Ints> margins =
      padding == "EXPLICIT" ? SpatialItems(c, c.attr("explicit_paddings").as_ints(), rank, 2, 0)
                            : Ints(2 * taps.size());
  if (!strides || !dilations || !margins) return std::nullopt;
  Window window;
  window.input_ = input;
  window.is_same_padded_ = padding == "SAME";
  window.channels_first_ = IsChannelsFirst(c.attr("data_format"));
  for (int i = 0; i < std::ssize(taps); ++i) {
    WindowAxis& axis = window.axes_[window.axes_.size() - taps.size() + i];
    axis = {.stride = (*strides)[i], .dilation = (*dilations)[i], .before = (*margins)[2 * i]};
    const int64_t total = axis.before + (*margins)[2 * i + 1];
    window.output_space_.push_back(
        OutputExtent(c, input.dim(i + (window.channels_first_ ? 2 : 1)), taps[i],
                     padding == "SAME" ? std::nullopt : std::optional(total), axis));
  }
  return window;
}

Shape Window::OutputShape(const Dim& channels) const {
  Dims dims = output_space_;
  dims.insert(channels_first_ ? dims.begin() : dims.end(), channels);
  dims.insert(dims.begin(), input_.dim(0));
  return Shape(dims);
}

Ints Window::ChannelsLastShape(Ints shape) const {
  if (channels_first_) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Tensor Window::ToChannelsLast(const Tensor& tensor) const {
  Ints order(tensor.rank());
  absl::c_iota(order, 0);
  return Transposed(tensor, ChannelsLastShape(order));
}

Tensor Window::FromChannelsLast(const Tensor& tensor) const {
  Ints order(tensor.rank());
  absl::c_iota(order, 0);
  if (channels_first_) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return Transposed(tensor, order);
}

bool Window::is_disputed() const {
  return input_.rank() == 5 && is_same_padded_ && absl::c_any_of(axes_, [](const WindowAxis& axis) {
           return axis.Source(axis.output - 1, axis.taps - 1) < axis.input - 2;
         });
}

bool Window::is_pointwise() const {
  return absl::c_all_of(axes_, [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  });
}

}  // namespace graphrw::ops
