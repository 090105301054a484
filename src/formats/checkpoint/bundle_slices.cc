#include "formats/checkpoint/bundle_slices.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/limits.h"
#include "graphrw/checkpoint.pb.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// A box whose lengths are all spelled out.
using Box = Slice;

absl::StatusOr<Slice> Checked(Slice slice, const Ints& shape) {
  bool fits = slice.starts.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const int64_t start = slice.starts[axis];
    const int64_t length = slice.lengths[axis];
    fits = length == Slice::kWholeAxis ? start == 0
                                       : start >= 0 && length >= 0 && length <= shape[axis] - start;
  }
  if (fits) return slice;
  return Invalid("a part of it lies outside its shape ", Shape::Of(shape).ToString());
}

// In as few bytes as hold it with its sign, behind a one bit for each of those bytes.
void AppendSortableInteger(int64_t value, std::string& key) {
  const int bytes = static_cast<int>(std::bit_width<uint64_t>(value < 0 ? ~value : value)) / 7 + 1;
  const absl::uint128 ones = (absl::uint128(1) << bytes) - 1;
  const absl::uint128 code = absl::uint128(value) ^ ones << (7 * bytes);
  for (int i = bytes - 1; i >= 0; --i) key += static_cast<char>(code >> (8 * i));
}

Box Overlap(const Box& a, const Box& b) {
  Box both;
  for (size_t axis = 0; axis < a.starts.size(); ++axis) {
    const int64_t start = std::max(a.starts[axis], b.starts[axis]);
    const int64_t end =
        std::min(a.starts[axis] + a.lengths[axis], b.starts[axis] + b.lengths[axis]);
    both.starts.push_back(start);
    both.lengths.push_back(std::max<int64_t>(end - start, 0));
  }
  return both;
}

// Calls `copy(from, to, count)` for each row that the two boxes share, with offsets within them.
void ForEachSharedRow(const Box& source, const Box& target,
                      absl::FunctionRef<void(int64_t, int64_t, int64_t)> copy) {
  const Box both = Overlap(source, target);
  const int64_t size = *ElementCount(both.lengths);
  const int64_t row = both.lengths.empty() ? 1 : both.lengths.back();
  auto offset_in = [&](const Box& box, int64_t rest) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (int64_t axis = std::ssize(box.starts) - 1; axis >= 0; --axis) {
      offset += (both.starts[axis] - box.starts[axis] + rest % both.lengths[axis]) * stride;
      rest /= both.lengths[axis];
      stride *= box.lengths[axis];
    }
    return offset;
  };
  for (int64_t first = 0; first < size; first += row) {
    copy(offset_in(source, first), offset_in(target, first), row);
  }
}

}  // namespace

Slice Slice::Whole(const Ints& shape) { return {Ints(shape.size(), 0), shape}; }

absl::StatusOr<Slice> Slice::Decode(const checkpoint::Slice& message, const Ints& shape) {
  Slice slice;
  for (const checkpoint::Slice::Extent& extent : message.extent()) {
    slice.starts.push_back(extent.start());
    slice.lengths.push_back(extent.has_length() ? extent.length() : kWholeAxis);
  }
  return Checked(std::move(slice), shape);
}

absl::StatusOr<Slice> Slice::Parse(absl::string_view text, const Ints& shape) {
  if (text.empty()) return Whole(shape);
  absl::Status misfit = Invalid("it has the shape ", Shape::Of(shape).ToString(),
                                ", but the graph asks for ", Quoted(text));
  if (!absl::ConsumePrefix(&text, absl::StrJoin(shape, " ") + " ")) return misfit;
  Slice slice;
  for (absl::string_view extent : absl::StrSplit(text, ':')) {
    const std::pair<absl::string_view, absl::string_view> numbers = absl::StrSplit(extent, ',');
    int64_t& start = slice.starts.emplace_back(0);
    int64_t& length = slice.lengths.emplace_back(kWholeAxis);
    if (extent == "-") continue;
    if (!absl::SimpleAtoi(numbers.first, &start) || !absl::SimpleAtoi(numbers.second, &length)) {
      return misfit;
    }
  }
  return Checked(std::move(slice), shape);
}

std::string Slice::Key(absl::string_view name) const {
  // A zero, the name, the rank and each axis, in TensorFlow's order-preserving code.
  const absl::string_view zero("\0", 1);
  std::string key = absl::StrCat(zero,
                                 absl::StrReplaceAll(name, {{zero, absl::StrCat(zero, "\xFF")},
                                                            {"\xFF", absl::StrCat("\xFF", zero)}}),
                                 zero, "\x01");
  key += starts.empty() ? std::string(zero) : std::string{1, static_cast<char>(starts.size())};
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    AppendSortableInteger(starts[axis], key);
    AppendSortableInteger(lengths[axis], key);
  }
  return key;
}

Ints Slice::ExtentsIn(const Ints& shape) const {
  Ints extents = lengths;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (extents[axis] == kWholeAxis) extents[axis] = shape[axis];
  }
  return extents;
}

bool Slice::Meets(const Slice& other, const Ints& shape) const {
  const Box both = Overlap({starts, ExtentsIn(shape)}, {other.starts, other.ExtentsIn(shape)});
  return !absl::c_linear_search(both.lengths, 0);
}

absl::StatusOr<Tensor> Assemble(DType dtype, const Ints& shape, const Slice& wanted,
                                const std::vector<std::pair<Slice, Tensor>>& parts) {
  const Box target = {wanted.starts, wanted.ExtentsIn(shape)};
  const int64_t size = *ElementCount(target.lengths);
  absl::Status misfit = Invalid("its parts overlap or leave a gap");
  int64_t covered = 0;
  for (const auto& [slice, tensor] : parts) {
    if (slice.starts == target.starts && tensor.shape() == target.lengths) return tensor;
    covered += *ElementCount(Overlap({slice.starts, tensor.shape()}, target).lengths);
  }
  if (covered != size) return misfit;
  const auto width = static_cast<int64_t>(ElementSize(dtype));
  if (size * std::max<int64_t>(width, 1) > kMaxMessageBytes) return Invalid("it is over 2 GiB");

  const bool is_string = dtype == DType::kString;
  std::vector<std::string> strings(is_string ? size : 0);
  Tensor whole = is_string ? Tensor() : Tensor::Uninitialized(dtype, target.lengths);
  std::vector<bool> is_filled(size);
  for (const auto& part : parts) {
    const Tensor& tensor = part.second;
    ForEachSharedRow({part.first.starts, tensor.shape()}, target, [&](auto from, auto to, auto n) {
      std::fill_n(is_filled.begin() + to, n, true);
      if (!is_string)
        return tensor.Read(from, n, static_cast<char*>(whole.mutable_data()) + to * width);
      for (int64_t i = 0; i < n; ++i) strings[to + i] = tensor.string_at(from + i);
    });
  }
  if (absl::c_linear_search(is_filled, false)) return misfit;
  return is_string ? Tensor::Strings(target.lengths, std::move(strings)) : whole;
}

}  // namespace graphrw
