// Constant tensors, which avoid holding their elements wherever they can.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/ir/dtype.h"
#include "graphrw/ir/shape.h"

namespace graphrw {

// An immutable array in row-major order, cheap to copy. Its elements are a view of a mapped file,
// a buffer of its own, or deferred: computed a piece at a time, whenever they are read.
//
// As in a TensorProto, fewer elements may be stored than the shape holds: the last one repeats.
// A splat of any size therefore costs one element.
//
// The factories take a `shape` that ElementCount accepts.
class Tensor {
 public:
  // Writes elements [first, first + count) to `out`, which is aligned for them. Any thread may
  // call it, any number of times.
  using Producer = std::function<void(int64_t first, int64_t count, void* out)>;

  Tensor() = default;

  // `stored` holds from one to all of the elements, need not be aligned, and lives as long as
  // `owner`. For a dtype without an ElementSize it is the whole encoded TensorProto, to which
  // nothing gives a meaning.
  static Tensor View(DType dtype, Ints shape, absl::string_view stored,
                     std::shared_ptr<const void> owner);
  // As View, on a copy of `stored`.
  static Tensor Copy(DType dtype, Ints shape, absl::string_view stored);
  // To be filled through mutable_values before it is read or copied.
  static Tensor Uninitialized(DType dtype, Ints shape);
  // `depth` is one more than the largest deferred_depth of the tensors that `producer` reads.
  static Tensor Deferred(DType dtype, Ints shape, int depth, Producer producer);
  static Tensor Strings(Ints shape, std::vector<std::string> stored);
  // `value`, rounded to `dtype`, which is real or bool.
  static Tensor Splat(DType dtype, Ints shape, double value);
  // `dtype` is an integer type.
  static Tensor OfInts(DType dtype, Ints shape, absl::Span<const int64_t> values);

  template <typename T>
  static Tensor Of(Ints shape, absl::Span<const T> stored) {  // NOLINT(performance-*): moved.
    return Copy(kDTypeOf<T>, std::move(shape),
                {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(T)});
  }
  template <typename T>
  static Tensor Scalar(T value) {
    return Of<T>({}, {value});
  }

  // The same elements, shared, under a shape of the same size. A splat takes any shape.
  Tensor Reshaped(Ints shape) const;

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  // Are its elements plain bytes? Only then may they be read as bytes or numbers.
  bool is_plain() const { return ElementSize(dtype_) != 0; }

  // How many elements come before the last of them starts to repeat.
  int64_t stored_size() const;
  // About what it adds to a file.
  int64_t stored_bytes() const;
  // How many producers a read passes through: 0 unless it is deferred.
  int deferred_depth() const;

  // Copies elements [first, first + count) to `out`, which is aligned for them.
  void Read(int64_t first, int64_t count, void* out) const;
  // Shows the bytes of the first `count` elements, in pieces that fit a cache and need not be
  // aligned, until `visit` returns false. Returns whether it never did.
  bool ForEachPiece(int64_t count, absl::FunctionRef<bool(absl::string_view)> visit) const;
  // The stored elements where they already lie in memory; nothing for a deferred tensor.
  std::optional<absl::string_view> stored_view() const;

  // Every element, aligned. This computes or copies them where it must, and keeps the copy, so
  // check size() first, and prefer Read and ForEachPiece for weights.
  template <typename T>
  absl::Span<const T> values() const {
    return {static_cast<const T*>(data()), static_cast<size_t>(size_)};
  }
  const void* data() const;

  template <typename T>
  absl::Span<T> mutable_values() {
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(size_)};
  }
  void* mutable_data();

  const std::string& string_at(int64_t index) const;
  // An element of a real or bool tensor.
  double RealAt(int64_t index) const;
  // An element of an integer or bool tensor.
  int64_t IntAt(int64_t index) const;
  Ints ToInts() const;

  // Does it have elements, all with the same bits?
  bool IsSplat() const;
  // The one value of a real or bool splat.
  std::optional<double> SplatValue() const;

  // The same type, shape and bits, however they are stored.
  bool operator==(const Tensor& other) const;
  // Reads a few elements only. It differs between runs.
  size_t Hash() const;

 private:
  struct Storage;
  Tensor(DType dtype, Ints shape);

  DType dtype_ = DType::kUnknown;
  int64_t size_ = 0;
  Ints shape_;
  std::shared_ptr<Storage> storage_;
};

// i32 where that holds each of `values`, else i64.
DType IndexTypeFor(absl::Span<const int64_t> values);

using Tensors = absl::InlinedVector<Tensor, 1>;

}  // namespace graphrw
