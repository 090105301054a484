// Helpers on convolutions and matrix products: where their channels are, and how they pad.
#include <algorithm>
#include <array>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "language/helpers/families.h"
#include "ops/traits.h"
#include "ops/window.h"

namespace graphrw {

int64_t ChannelAxis(const Node& node) { return IsChannelsFirst(node.attr("data_format")) ? 1 : -1; }

namespace {

using MaybeInts = std::optional<Ints>;
using MaybeTensor = std::optional<Tensor>;

// No window or padding comes near this, and products of such numbers cannot overflow.
constexpr int64_t kLongestAxis = int64_t{1} << 30;

bool HasFlippedWeights(const Node& y) {
  return y.attr("transpose_b").as_bool() || y.attr("adj_y").as_bool();
}

int64_t InputChannelAxis(const Node& y) {
  return y.attr("transpose_a").as_bool() || y.attr("adj_x").as_bool() ? -2 : ChannelAxis(y);
}

bool MayBeGrouped(const Node& y) {
  const Node& layer = y.Is("Squeeze") ? *y.operand(0)->producer() : y;
  if (!layer.Is("Conv2D") || ChannelAxis(layer) != -1) return false;
  return !layer.operand(0)->shape().dim(3).SameAs(layer.operand(1)->shape().dim(2));
}

bool ScalesByList(const Node& y) {
  auto is_list = [](const Use& use) {
    return use.value()->constant() != nullptr && use.value()->constant()->size() > 1;
  };
  return (y.Is("Mul") || y.Is("RealDiv")) && absl::c_any_of(y.operand_uses(), is_list);
}

// Empty unless they are static, with at least two axes.
Ints WeightExtents(const Node& y) {
  const bool has_weights = y.operand_count() >= 2 && y.operand(1)->shape().is_static() &&
                           y.operand(1)->shape().rank() >= 2;
  return has_weights ? y.operand(1)->shape().extents() : Ints();
}

MaybeTensor AlongAxis(const Tensor& c, const Shape& shape, int64_t axis) {
  if (!c.is_plain() || c.rank() > std::max(shape.rank(), 0) || c.size() == 0) return std::nullopt;
  if (c.size() == 1) return c.Reshaped({1});
  const int64_t place = axis + c.rank() - (axis < 0 ? 0 : shape.rank());
  const bool fits = place >= 0 && place < c.rank() && c.shape()[place] == c.size() &&
                    shape.dim(axis).Is(c.size());
  return fits ? MaybeTensor(c.Reshaped({c.size()})) : std::nullopt;
}

MaybeTensor PerColumn(const Tensor& c, const Shape& shape) {
  const MaybeTensor row = AlongAxis(c, shape, -1);
  const std::optional<int64_t> columns = StaticValue(shape.dim(-1));
  return row && columns ? MaybeTensor(row->Reshaped({*columns})) : std::nullopt;
}

// `k` along the last axis of the weights, or the one before it.
MaybeTensor AlongWeights(const Tensor& k, const Node& y, bool is_last) {
  if (k.size() == 1) return k.Reshaped({});
  const Ints weights = WeightExtents(y);
  if (weights.empty() || weights[weights.size() - (is_last ? 1 : 2)] != k.size())
    return std::nullopt;
  return k.Reshaped(is_last ? Ints{k.size()} : Ints{k.size(), 1});
}

MaybeTensor ForOutputs(const Tensor& k, const Node& y) {
  if (const Ints weights = WeightExtents(y); HasTrait(y.op(), kDepthwise) && k.size() > 1) {
    const bool fits = weights.size() == 4 && ElementCount({weights[2], weights[3]}) == k.size();
    return fits ? MaybeTensor(k.Reshaped({weights[2], weights[3]})) : std::nullopt;
  }
  return AlongWeights(k, y, !HasFlippedWeights(y) && !HasTrait(y.op(), kTransposed));
}

// In a grouped convolution the filter's axis is shorter than `k`, so there is no answer.
MaybeTensor ForInputs(const Tensor& k, const Node& y) {
  return AlongWeights(k, y, HasFlippedWeights(y));
}

// How a convolution or a pool slides over one spatial axis of its input.
struct Slide {
  int axis = 0;
  int64_t window = 0;  // With the gaps that dilation leaves.
  int64_t stride = 0;
};

// Empty where the node is malformed.
absl::InlinedVector<Slide, 3> SlidesOf(const Node& y, absl::Span<const int64_t> dilations) {
  const auto strides = y.attr("strides").as_ints();
  const auto pool = y.attr("ksize").as_ints();
  const Ints weights = WeightExtents(y);
  const size_t rank = strides.size();
  if (rank < 3 || dilations.size() != rank || (pool.size() != rank && weights.size() != rank))
    return {};
  absl::InlinedVector<Slide, 3> slides;
  for (int i = 0; i + 2 < static_cast<int>(rank); ++i) {
    const int axis = i + (ChannelAxis(y) == 1 ? 2 : 1);
    const int64_t taps = pool.empty() ? weights[i] : pool[axis];
    for (int64_t length : {taps, strides[axis], dilations[axis]}) {
      if (length < 1 || length > kLongestAxis) return {};
    }
    slides.push_back({axis, (taps - 1) * dilations[axis] + 1, strides[axis]});
  }
  return slides;
}

// Before and after, for each axis.
MaybeInts SamePadding(absl::Span<const Slide> slides, const Shape& input) {
  Ints padding(2 * (slides.size() + 2));
  for (const Slide& slide : slides) {
    // With one tap or a stride of 1, the length does not matter.
    const std::optional<int64_t> length =
        slide.stride == 1 || slide.window == 1 ? 1 : StaticValue(input.dim(slide.axis));
    if (!length) return std::nullopt;
    const int64_t total = ops::SamePadding(*length, slide.window, slide.stride);
    padding[2 * slide.axis] = total / 2;
    padding[2 * slide.axis + 1] = total - total / 2;
  }
  return padding;
}

MaybeInts PaddingOf(const Node& y) {
  const auto strides = y.attr("strides").as_ints();
  const auto dilations = y.attr("dilations").as_ints();
  const auto slides = SlidesOf(y, dilations.empty() ? Ints(strides.size(), 1) : dilations);
  if (slides.empty()) return std::nullopt;
  const absl::string_view mode = y.attr("padding").as_string();
  if (mode == "SAME") return SamePadding(slides, y.operand(0)->shape());
  if (mode == "VALID") return Ints(2 * strides.size());
  const auto given = y.attr("explicit_paddings").as_ints();
  return given.size() == 2 * strides.size() ? MaybeInts(Ints(given.begin(), given.end()))
                                            : std::nullopt;
}

MaybeInts Spatial(const Node& y, const Ints& list) {
  if (list.size() < 3) return std::nullopt;
  return ChannelAxis(y) == 1 ? Ints(list.begin() + 2, list.end())
                             : Ints(list.begin() + 1, list.end() - 1);
}

MaybeInts WindowPads(const Node& y) {
  const auto dilations = y.attr("dilations").as_ints();
  const auto slides =
      SlidesOf(y, dilations.empty() ? Ints(y.attr("strides").as_ints().size(), 1) : dilations);
  const MaybeInts padding = PaddingOf(y);
  if (!padding) {
    // ONNX Runtime works out SAME itself only without dilation, and where no input is skipped.
    const bool is_plain =
        absl::c_all_of(slides, [](const Slide& slide) { return slide.window >= slide.stride; }) &&
        absl::c_count(dilations, 1) == std::ssize(dilations);
    return is_plain && !slides.empty() && y.attr("padding").as_string() == "SAME"
               ? MaybeInts(Ints())
               : std::nullopt;
  }
  Ints pads;
  for (const int side : {0, 1}) {
    for (const Slide& slide : slides) pads.push_back((*padding)[2 * slide.axis + side]);
  }
  return pads;
}

std::optional<Tensor> ImagePaddings(const Ints& pads, int64_t rank) {
  if (rank < 3 || rank > kMaxRank || (!pads.empty() && std::ssize(pads) != 2 * (rank - 2)))
    return std::nullopt;
  Ints paddings(2 * rank);
  for (int64_t i = 0; i < std::ssize(pads); ++i)
    paddings[2 * (i % (rank - 2) + 1) + i / (rank - 2)] = pads[i];
  return Tensor::OfInts(DType::kI32, {rank, 2}, paddings);
}

template <bool kFirst>
MaybeInts ChannelOrder(int64_t rank) {
  if (rank < 3 || rank > kMaxRank) return std::nullopt;
  Ints order(rank);
  absl::c_iota(order, 0);
  std::rotate(order.begin() + 1, kFirst ? order.end() - 1 : order.begin() + 2, order.end());
  return order;
}

MaybeInts ToChannelsFirst(const Node& y) {
  MaybeInts order = ChannelOrder<true>(std::ssize(y.attr("strides").as_ints()));
  if (order && ChannelAxis(y) == 1) absl::c_sort(*order);
  return order;
}

Ints WholeFactors(const Node& resize) {
  Ints factors;
  for (const int axis : {1, 2}) {
    const Dim factor =
        resize.operand_count() > 0
            ? resize.output()->shape().dim(axis).DividedBy(resize.operand(0)->shape().dim(axis))
            : Dim();
    if (!factor.is_static() || factor.factor() < 1) return {};
    factors.push_back(factor.factor());
  }
  return factors;
}

std::optional<std::string> PaddingMode(const Node& y, const Shape& input, const Ints& dilations,
                                       const Ints& padding) {
  const auto slides = SlidesOf(y, dilations);
  if (slides.empty() || padding.size() != 2 * dilations.size()) return std::nullopt;
  // Some kernels assume that each window holds an element of the input.
  Ints most(padding.size());
  for (const Slide& slide : slides)
    most[2 * slide.axis] = most[2 * slide.axis + 1] = slide.window - 1;
  if (!absl::c_equal(padding, most,
                     [](int64_t pad, int64_t limit) { return pad >= 0 && pad <= limit; }))
    return std::nullopt;
  if (padding == Ints(padding.size())) return "VALID";
  return padding == SamePadding(slides, input) ? "SAME" : "EXPLICIT";
}

MaybeInts WindowShape(const Node& y) {
  const Ints weights = WeightExtents(y);
  if (HasTrait(y.op(), kMatrixProduct)) {
    if (weights.size() != 2 || InputChannelAxis(y) != -1) return std::nullopt;
    return Ints{1, weights[HasFlippedWeights(y) ? 1 : 0]};
  }
  const MaybeInts padding = PaddingOf(y);
  const std::optional<int64_t> channels = StaticValue(y.operand(0)->shape().dim(-1));
  if (!padding || *padding != Ints(padding->size()) || ChannelAxis(y) != -1 || !channels)
    return std::nullopt;
  Ints shape = {1};
  for (const Slide& slide : SlidesOf(y, y.attr("dilations").as_ints())) {
    // SAME would pad a window by itself, unless it has one tap.
    if (slide.window > 1 && y.attr("padding").as_string() == "SAME") return std::nullopt;
    shape.push_back(slide.window);
  }
  shape.push_back(*channels);
  return shape;
}

bool IsReadOnlyAtStrides(const Value& value, const Ints& strides) {
  constexpr int kMostReaders = 8;
  return value.use_count() <= kMostReaders && absl::c_all_of(value.uses(), [&](const Use& use) {
           const Node& reader = *use.user();
           if (!(reader.Is("Conv2D") || reader.Is("AvgPool")) || use.index() != 0 ||
               ChannelAxis(reader) != -1)
             return false;
           const auto slides = SlidesOf(reader, {1, 1, 1, 1});
           return reader.attr("strides").as_ints() == absl::MakeConstSpan(strides) &&
                  PaddingOf(reader) == Ints(8) &&
                  absl::c_all_of(slides, [](const Slide& slide) { return slide.window == 1; });
         });
}

MaybeInts CropsWithout(const Ints& crops, const Ints& paddings, const Ints& block) {
  if (crops.size() != 2 * block.size() || paddings.size() < crops.size() + 2) return std::nullopt;
  Ints rest = crops;
  for (size_t i = 0; i < paddings.size(); ++i) {
    if (paddings[i] == 0) continue;
    const bool is_spatial = i >= 2 && i - 2 < crops.size();
    const std::optional<int64_t> added =
        is_spatial ? ElementCount({paddings[i], block[i / 2 - 1]}) : std::nullopt;
    if (!added || *added > crops[i - 2]) return std::nullopt;
    rest[i - 2] -= *added;
  }
  return rest;
}

// Those of the operands, then that of the output.
std::vector<std::string> TermsOf(absl::string_view equation) {
  return absl::StrSplit(absl::StrReplaceAll(equation, {{"->", ","}, {" ", ""}}), ',');
}

bool HasDistinctLabels(std::string labels) {
  absl::c_sort(labels);
  return absl::c_adjacent_find(labels) == labels.end();
}

std::optional<int64_t> SummedAxes(absl::string_view equation) {
  const std::vector<std::string> terms = TermsOf(absl::StrReplaceAll(equation, {{"...", "."}}));
  if (terms.size() != 3 || absl::StrContains(terms[1], '.')) return std::nullopt;
  for (size_t count = 1; count <= std::min(terms[0].size(), terms[1].size()); ++count) {
    const std::string kept = terms[0].substr(0, terms[0].size() - count);
    const bool fits =
        terms[0] == kept + terms[1].substr(0, count) && terms[2] == kept + terms[1].substr(count);
    if (fits && HasDistinctLabels(kept + terms[1])) return count;
  }
  return std::nullopt;
}

MaybeInts ProductFlips(absl::string_view equation, int64_t x_rank, int64_t y_rank) {
  std::vector<std::string> terms = TermsOf(equation);
  if (terms.size() != 3 || x_rank < 2 || y_rank < 2) return std::nullopt;
  // The axes of an ellipsis get labels that no equation has, counted from the back.
  const std::array ranks = {x_rank, y_rank, std::max(x_rank, y_rank)};
  for (size_t i = 0; i < terms.size(); ++i) {
    std::string labels;
    for (int64_t n = ranks[i] - (std::ssize(terms[i]) - 3); n > 0 && n < ' '; --n)
      labels += static_cast<char>(n);
    absl::StrReplaceAll({{"...", labels}}, &terms[i]);
    if (std::ssize(terms[i]) != ranks[i] || !HasDistinctLabels(terms[i])) return std::nullopt;
  }
  auto batch = [&](int i) { return absl::string_view(terms[i]).substr(0, ranks[i] - 2); };
  if (!absl::EndsWith(batch(2), batch(0)) || !absl::EndsWith(batch(2), batch(1)))
    return std::nullopt;
  const char row = terms[2][ranks[2] - 2];
  const char column = terms[2].back();
  const int64_t x_flips = terms[0].back() == row ? 1 : 0;
  const int64_t y_flips = terms[1].back() == column ? 0 : 1;
  const char summed = terms[0][x_rank - 1 - x_flips];
  const bool is_product =
      terms[0][x_rank - 2 + x_flips] == row && terms[1][y_rank - 1 - y_flips] == column &&
      terms[1][y_rank - 2 + y_flips] == summed && !absl::StrContains(terms[2], summed);
  return is_product ? MaybeInts(Ints{x_flips, y_flips}) : std::nullopt;
}

}  // namespace

std::vector<Helper> LayerHelpers() {
  return {
      MakeHelper("channels_first(n): the transpose that moves the last of n axes behind the first",
                 ChannelOrder<true>),
      MakeHelper("channels_last(n): the transpose that undoes it", ChannelOrder<false>),
      MakeHelper(
          "to_channels_first(y): the transpose that puts the channels of a layer's input first",
          ToChannelsFirst),
      MakeHelper("spatial(y, list): the items for the axes of space, in the layout of y", Spatial),
      MakeHelper("window_pads(y): what y pads before each axis of space and then after each, or an "
                 "empty list where SAME depends on unknown sizes",
                 WindowPads),
      MakeHelper(
          "image_paddings(pads, n): such a list as Pad takes it, for n axes with channels last",
          ImagePaddings),
      MakeHelper("whole_factors(y): by how much a resize multiplies the height and the width, or "
                 "an empty list unless both are known to be whole",
                 WholeFactors),
      MakeHelper("channel_axis(y): 1 if its op takes channels first, else -1", ChannelAxis),
      MakeHelper(
          "may_be_grouped(y): is it a Conv2D with channels last, perhaps squeezed, whose filter "
          "may span only some of them?",
          MayBeGrouped),
      MakeHelper("scales_by_list(y): does it multiply or divide by a constant of several elements?",
                 ScalesByList),
      MakeHelper(
          "is_one_pixel_across(x): is its height or its width known to be 1, with channels last?",
          +[](const Value& x) { return x.shape().dim(1).Is(1) || x.shape().dim(2).Is(1); }),
      MakeHelper("input_channel_axis(y): the axis of its first operand that a layer sums over",
                 InputChannelAxis),
      MakeHelper(
          "along_axis(c, x, axis): c as a vector, if broadcast to x it varies along that axis only",
          AlongAxis),
      MakeHelper("per_column(c, x): the same for the last axis, with an element for each column",
                 PerColumn),
      MakeHelper(
          "for_outputs(k, y): a vector over the output channels of y, shaped to scale its weights",
          ForOutputs),
      MakeHelper("for_inputs(k, y): the same over its input channels", ForInputs),
      MakeHelper("window_shape(y): the shape of an input that gives one output position, if y "
                 "takes channels last and pads nothing",
                 WindowShape),
      MakeHelper("padding_of(y): what a convolution or a pool pads, before and after each axis",
                 PaddingOf),
      MakeHelper(
          "padding_mode(y, x, dilations, padding): VALID, SAME or EXPLICIT, for y to pad x so",
          PaddingMode),
      MakeHelper("is_read_only_at_strides(x, strides): is each user a convolution or a pool of one "
                 "tap with those?",
                 IsReadOnlyAtStrides),
      MakeHelper("crops_without(crops, paddings, block): the crops that are left if a Pad before "
                 "BatchToSpaceND goes",
                 CropsWithout),
      MakeHelper("summed_axes(equation): over how many, if an Einsum sums the last axes of one "
                 "operand with the first of the other",
                 SummedAxes),
      MakeHelper("product_flips(equation, x_rank, y_rank): which operands a matrix product "
                 "transposes, if an Einsum is one",
                 ProductFlips),
  };
}

}  // namespace graphrw
