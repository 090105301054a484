#include "ops/elementwise.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "ops/movement.h"
#include "ops/parallel.h"

namespace graphrw::ops {
namespace {

// The blocks of all operands stay in the first-level cache.
constexpr int64_t kBlockBytes = 8 << 10;
// Reading and writing an element takes about as long as this many multiply-adds of a product.
constexpr int64_t kCostOfAnElement = 16;

struct alignas(64) Scratch {
  std::array<char, kBlockBytes> bytes;
};

// An operand, as if it had the shape of the result.
class Operand {
 public:
  Operand(const Tensor& tensor, absl::Span<const int64_t> shape, int64_t size)
      : tensor_(tensor), width_(ElementSize(tensor.dtype())), period_(size) {
    const bool is_splat = tensor.stored_size() == 1;
    if (tensor.size() < size && !is_splat) {
      tensor_ = InMemory(tensor);
      view_ = StridedView::Broadcasting(tensor.shape(), shape);
    }
    if (size * width_ >= kMinDeferredBytes && (is_splat || tensor.size() < size)) {
      KeepOnePeriod(shape, is_splat);
    }
    if (tensor_.deferred_depth() == 0 && (view_ || tensor_.stored_size() == period_)) {
      bytes_ = BytesOf(tensor_);
    }
  }

  // How many elements from `first` on can be fetched at once.
  int64_t RunFrom(int64_t first) const { return period_ - Phase(first); }
  // Weights in a mapped file are seldom aligned, as Eigen needs them to be.
  bool needs_buffer() const {
    return bytes_ == nullptr || (reinterpret_cast<uintptr_t>(bytes_) & (width_ - 1)) != 0;
  }

  // Where the elements are: in place if they can be, else in `buffer`.
  const void* Fetch(int64_t first, int64_t count, void* buffer) const {
    if (view_) {
      view_->Copy(bytes_, width_, first, count, buffer);
    } else if (!needs_buffer()) {
      return bytes_ + Phase(first) * width_;
    } else {
      tensor_.Read(Phase(first), count, buffer);
    }
    return buffer;
  }

 private:
  int64_t Phase(int64_t first) const { return first < period_ ? first : first % period_; }

  // An operand that only repeats along leading axes, as a scale for each channel does, is laid
  // out once, in enough copies to fill a block.
  void KeepOnePeriod(absl::Span<const int64_t> shape, bool is_splat) {
    absl::Span<const int64_t> own = tensor_.shape();
    while (!own.empty() && (is_splat || own.front() == 1)) own.remove_prefix(1);
    if (own != shape.last(own.size())) return;
    const int64_t length = Volume(own);
    const int64_t copies = std::max<int64_t>(kBlockBytes / width_ / length, 1);
    const StridedView repeated({copies, length}, {0, 1});
    tensor_ = InMemory(repeated.Apply(tensor_, {copies * length}));
    period_ = tensor_.size();
    view_.reset();
  }

  Tensor tensor_;
  int64_t width_;
  int64_t period_;
  const char* bytes_ = nullptr;
  std::optional<StridedView> view_;
};

// A Tensor::Producer.
class Mapper {
 public:
  Mapper(const Loop& loop, DType dtype, absl::Span<const Tensor> operands,
         absl::Span<const int64_t> shape, int64_t size)
      : loop_(loop), from_(operands[0].dtype()), to_(dtype) {
    for (const Tensor& operand : operands) operands_.emplace_back(operand, shape, size);
  }

  void operator()(int64_t first, int64_t count, void* out) const {
    const FlushSubnormals flush;
    const bool widens = WideType(from_) != from_;
    const bool narrows = loop_.result != to_;
    const int64_t step =
        kBlockBytes / std::max(ElementSize(WideType(from_)), ElementSize(loop_.result));
    std::array<Scratch, 2> fetched;
    std::array<Scratch, 2> widened;
    Scratch result;
    for (char* next = static_cast<char*>(out); count > 0;) {
      Block block = {
          {}, narrows ? result.bytes.data() : next, std::min(count, step), loop_.parameter};
      for (const Operand& operand : operands_) {
        block.size = std::min(block.size, operand.RunFrom(first));
      }
      bool is_next_free = from_ == to_;
      for (size_t i = 0; i < operands_.size(); ++i) {
        const bool in_place = operands_[i].needs_buffer() && std::exchange(is_next_free, false);
        block.operands[i] =
            operands_[i].Fetch(first, block.size, in_place ? next : fetched[i].bytes.data());
        if (!widens) continue;
        Widen(from_, block.operands[i], block.size, widened[i].bytes.data());
        block.operands[i] = widened[i].bytes.data();
      }
      loop_.run(block);
      if (narrows) Narrow(to_, block.out, block.size, next);
      first += block.size;
      count -= block.size;
      next += block.size * ElementSize(to_);
    }
  }

 private:
  Loop loop_;
  DType from_;
  DType to_;
  absl::InlinedVector<Operand, 2> operands_;
};

// How deep the result would be if it were deferred; 0 where it should not be.
int DeferredDepth(absl::Span<const Tensor> operands, int64_t size) {
  int depth = 0;
  int whole = 0;
  for (const Tensor& operand : operands) {
    if (operand.stored_size() < size) continue;
    ++whole;
    depth = operand.deferred_depth() + 1;
  }
  // With two large operands, a read could take time exponential in the depth.
  return whole == 1 && depth <= kMaxDeferredDepth ? depth : 0;
}

}  // namespace

absl::StatusOr<Tensor> MapElements(const KernelContext& c, const Loop& loop, DType dtype,
                                   absl::Span<const Tensor> operands) {
  Ints shape = c.extents();
  const int64_t size = Volume(shape);
  if (size == 0) return Tensor::Uninitialized(dtype, std::move(shape));
  if (absl::c_all_of(operands, [](const Tensor& operand) { return operand.stored_size() == 1; })) {
    alignas(8) std::array<char, 8> element = {};
    Mapper(loop, dtype, operands, {}, 1)(0, 1, element.data());
    return Tensor::Copy(dtype, std::move(shape), {element.data(), ElementSize(dtype)});
  }
  const bool is_large = size >= kMinDeferredBytes / static_cast<int64_t>(ElementSize(dtype));
  const int depth = c.options().may_defer && is_large ? DeferredDepth(operands, size) : 0;
  if (depth == 0) RETURN_IF_ERROR(c.CheckFits(dtype, shape));
  Mapper mapper(loop, dtype, operands, shape, size);
  if (depth > 0) return Tensor::Deferred(dtype, std::move(shape), depth, std::move(mapper));
  Tensor result = Tensor::Uninitialized(dtype, std::move(shape));
  ParallelFor(size, kBlockBytes, kCostOfAnElement,
              [&, out = static_cast<char*>(result.mutable_data())](int64_t first, int64_t end) {
                mapper(first, end - first, out + first * ElementSize(dtype));
              });
  return result;
}

}  // namespace graphrw::ops
