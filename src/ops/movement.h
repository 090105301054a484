// Moving plain elements by their size, whatever their type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "ir/tensor.h"

namespace graphrw::ops {

// A deferred tensor is worth its bookkeeping from this size on, and up to this depth.
inline constexpr int64_t kMinDeferredBytes = 32 << 10;
inline constexpr int kMaxDeferredDepth = 8;

// The product of `extents` from `first` up to `last`, or to the end.
int64_t Volume(absl::Span<const int64_t> extents, size_t first = 0, size_t last = SIZE_MAX);
// How many elements apart the neighbours along each axis lie.
Ints RowMajorStrides(absl::Span<const int64_t> extents);

// A splat of zero bits.
Tensor Zeros(DType dtype, Ints shape);
// `tensor`, with every element in memory, though perhaps not aligned. Unlike Tensor::data, this
// leaves no copy behind in `tensor`.
Tensor InMemory(const Tensor& tensor);
// The same, aligned.
Tensor Aligned(const Tensor& tensor);
// The bytes of such a tensor.
const char* BytesOf(const Tensor& in_memory);

// An order in which to visit elements: row-major over `extents`, at `offset` plus each index times
// its stride.
class StridedView {
 public:
  StridedView(absl::Span<const int64_t> extents, absl::Span<const int64_t> strides,
              int64_t offset = 0);
  // Repeats an array of shape `from` to fill the shape `to`.
  static StridedView Broadcasting(absl::Span<const int64_t> from, absl::Span<const int64_t> to);

  // Copies the elements that it visits in places [first, first + count).
  void Copy(const char* source, size_t width, int64_t first, int64_t count, void* out) const;
  // All of them, under `shape`.
  Tensor Apply(const Tensor& source, Ints shape) const;

 private:
  // Neighbouring axes are merged where they can be, and there is at least one.
  Ints extents_;
  Ints strides_;
  int64_t offset_;
};

// For each element of an array of shape `to`, which one of shape `from` is broadcast to it.
Tensor BroadcastIndices(const Ints& from, absl::Span<const int64_t> to);
// Axis `i` of the result is axis `permutation[i]` of `tensor`.
Tensor Transposed(const Tensor& tensor, absl::Span<const int64_t> permutation);
// The same as a deferred tensor, which takes no memory until it is read.
Tensor TransposedLater(const Tensor& tensor, const Ints& permutation);

// The box of shape `size` that starts at `begin`.
Tensor Sliced(const Tensor& tensor, absl::Span<const int64_t> begin, Ints size);
// The slices at `indices` along `axis`. A negative index gives a slice of the scalar `fill`.
Tensor TakenAlong(const Tensor& tensor, int axis, absl::Span<const int64_t> indices,
                  const Tensor* fill = nullptr);

}  // namespace graphrw::ops
