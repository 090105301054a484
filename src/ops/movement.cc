#include "ops/movement.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

namespace graphrw::ops {
namespace {

template <size_t kWidth>
void CopyEvery(const char* source, int64_t stride, int64_t count, char* out) {
  // Repeating one element, as a scale for each row of weights does, takes whole vectors.
  if (constexpr int64_t kMany = 64 / kWidth; stride == 0 && count >= kMany) {
    std::array<char, 64> many;
    for (int64_t i = 0; i < kMany; ++i) std::memcpy(&many[i * kWidth], source, kWidth);
    for (; count >= kMany; count -= kMany, out += many.size())
      std::memcpy(out, many.data(), many.size());
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(out + i * kWidth, source + i * stride * int64_t{kWidth}, kWidth);
  }
}

void CopyRun(const char* source, size_t width, int64_t stride, int64_t count, char* out) {
  if (stride == 1) {
    std::memcpy(out, source, count * width);
    return;
  }
  switch (width) {
    // clang-format off
    case 1: return CopyEvery<1>(source, stride, count, out);
    case 2: return CopyEvery<2>(source, stride, count, out);
    case 4: return CopyEvery<4>(source, stride, count, out);
    case 8: return CopyEvery<8>(source, stride, count, out);
    default: return CopyEvery<16>(source, stride, count, out);
      // clang-format on
  }
}

Tensor CopyOf(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.dtype(), tensor.shape());
  tensor.Read(0, tensor.size(), copy.mutable_data());
  return copy;
}

}  // namespace

int64_t Volume(absl::Span<const int64_t> extents, size_t first, size_t last) {
  // Part of an empty tensor's shape may overflow.
  return ElementCount(extents.subspan(first, last - first)).value_or(0);
}

Ints RowMajorStrides(absl::Span<const int64_t> extents) {
  Ints strides(extents.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) strides[axis] = Volume(extents, axis + 1);
  return strides;
}

Tensor Zeros(DType dtype, Ints shape) {
  if (dtype == DType::kString) return Tensor::Strings(std::move(shape), {});
  constexpr std::array<char, 16> kZero = {};
  return Tensor::Copy(dtype, std::move(shape), {kZero.data(), ElementSize(dtype)});
}

Tensor InMemory(const Tensor& tensor) {
  const bool is_there = tensor.deferred_depth() == 0 && tensor.stored_size() == tensor.size();
  return is_there ? tensor : CopyOf(tensor);
}

Tensor Aligned(const Tensor& tensor) {
  const Tensor whole = InMemory(tensor);
  return reinterpret_cast<uintptr_t>(BytesOf(whole)) % ElementSize(whole.dtype()) == 0
             ? whole
             : CopyOf(whole);
}

const char* BytesOf(const Tensor& in_memory) { return in_memory.stored_view().value_or("").data(); }

StridedView::StridedView(absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
                         int64_t offset)
    : extents_{1}, strides_{1}, offset_(offset) {
  if (Volume(extents) == 0) return;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    if (extents_.back() == 1 || strides_.back() == strides[axis] * extents[axis]) {
      extents_.back() *= extents[axis];
      strides_.back() = strides[axis];
    } else {
      extents_.push_back(extents[axis]);
      strides_.push_back(strides[axis]);
    }
  }
}

StridedView StridedView::Broadcasting(absl::Span<const int64_t> from,
                                      absl::Span<const int64_t> to) {
  Ints strides = RowMajorStrides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return {to, strides};
}

void StridedView::Copy(const char* source, size_t width, int64_t first, int64_t count,
                       void* out) const {
  const int last = static_cast<int>(extents_.size()) - 1;
  Ints index(extents_.size());
  int64_t position = offset_;
  for (int axis = last; first > 0; --axis) {
    index[axis] = first % extents_[axis];
    first /= extents_[axis];
    position += index[axis] * strides_[axis];
  }
  for (char* next = static_cast<char*>(out); count > 0;) {
    const int64_t run = std::min(count, extents_[last] - index[last]);
    CopyRun(source + position * width, width, strides_[last], run, next);
    next += run * width;
    count -= run;
    position -= std::exchange(index[last], 0) * strides_[last];
    for (int axis = last - 1; axis >= 0; --axis) {
      position += strides_[axis];
      if (++index[axis] < extents_[axis]) break;
      position -= std::exchange(index[axis], 0) * strides_[axis];
    }
  }
}

Tensor StridedView::Apply(const Tensor& source, Ints shape) const {
  const int64_t size = Volume(shape);
  const bool is_run = extents_.size() == 1 && strides_[0] == 1;
  if (size == 0 || source.stored_size() == 1 || (is_run && size == source.size())) {
    return source.Reshaped(std::move(shape));
  }
  Tensor result = Tensor::Uninitialized(source.dtype(), std::move(shape));
  if (is_run) {
    source.Read(offset_, size, result.mutable_data());
  } else {
    Copy(BytesOf(InMemory(source)), ElementSize(source.dtype()), 0, size, result.mutable_data());
  }
  return result;
}

Tensor BroadcastIndices(const Ints& from, absl::Span<const int64_t> to) {
  Tensor indices = Tensor::Uninitialized(DType::kI64, from);
  std::iota(indices.mutable_values<int64_t>().begin(), indices.mutable_values<int64_t>().end(), 0);
  return StridedView::Broadcasting(from, to).Apply(indices, Ints(to.begin(), to.end()));
}

Tensor Sliced(const Tensor& tensor, absl::Span<const int64_t> begin, Ints size) {
  if (Volume(size) == 0) return tensor.Reshaped(std::move(size));
  const Ints strides = RowMajorStrides(tensor.shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < begin.size(); ++axis) offset += begin[axis] * strides[axis];
  const StridedView view(size, strides, offset);
  return view.Apply(tensor, std::move(size));
}

Tensor TakenAlong(const Tensor& tensor, int axis, absl::Span<const int64_t> indices,
                  const Tensor* fill) {
  Ints shape = tensor.shape();
  const int64_t extent = std::exchange(shape[axis], std::ssize(indices));
  Tensor result = Tensor::Uninitialized(tensor.dtype(), shape);
  if (result.size() == 0) return result;
  const int64_t inner = Volume(shape, axis + 1);
  const Tensor filler = fill != nullptr ? fill->Reshaped({result.size()}) : Tensor();
  const size_t slice_bytes = inner * ElementSize(tensor.dtype());
  char* out = static_cast<char*>(result.mutable_data());
  for (int64_t outer = 0, outers = Volume(shape, 0, axis); outer < outers; ++outer) {
    // Neighbouring slices are read together.
    for (size_t first = 0, end = 1; first < indices.size(); first = end++) {
      const int64_t start = indices[first];
      auto continues = [&] {
        return start < 0 ? indices[end] < 0 : indices[end] == indices[end - 1] + 1;
      };
      while (end < indices.size() && continues()) ++end;
      const int64_t count = static_cast<int64_t>(end - first) * inner;
      if (start < 0) {
        filler.Read(0, count, out);
      } else {
        tensor.Read((outer * extent + start) * inner, count, out);
      }
      out += (end - first) * slice_bytes;
    }
  }
  return result;
}

}  // namespace graphrw::ops
