// Transposes, by Eigen's shuffle. They have a file of their own since that is slow to compile.
#include <array>
#include <unsupported/Eigen/CXX11/Tensor>

#include "absl/algorithm/container.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// Eigen needs the rank when it is compiled.
constexpr int kRank = 5;

// A transpose in the fewest axes: without those of length 1, and with neighbours that stay together
// joined.
struct Shuffle {
  Shuffle(Ints shape, const Ints& permutation) : extents(std::move(shape)), order(permutation) {
    for (int i = static_cast<int>(order.size()) - 1; i >= 0; --i) {
      if (extents[order[i]] == 1) Remove(i);
    }
    for (int i = static_cast<int>(order.size()) - 1; i > 0; --i) {
      if (order[i] != order[i - 1] + 1) continue;
      extents[order[i - 1]] *= extents[order[i]];
      Remove(i);
    }
  }

  void Remove(int place) {
    const int64_t axis = order[place];
    extents.erase(extents.begin() + axis);
    order.erase(order.begin() + place);
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
  }

  template <typename Unit>
  void Apply(const void* source, void* out) const {
    std::array<int64_t, kRank> from = {}, to = {}, axes = {};
    const int spare = kRank - static_cast<int>(order.size());
    for (int i = 0; i < kRank; ++i) {
      from[i] = i < spare ? 1 : extents[i - spare];
      axes[i] = i < spare ? i : order[i - spare] + spare;
    }
    for (int i = 0; i < kRank; ++i) to[i] = from[axes[i]];
    using Array = Eigen::Tensor<Unit, kRank, Eigen::RowMajor>;
    Eigen::TensorMap<Array>(static_cast<Unit*>(out), to) =
        Eigen::TensorMap<const Array>(static_cast<const Unit*>(source), from).shuffle(axes);
  }

  Ints extents;
  Ints order;
};

}  // namespace

Tensor Transposed(const Tensor& tensor, absl::Span<const int64_t> permutation) {
  Ints shape;
  for (int64_t axis : permutation) shape.push_back(tensor.shape()[axis]);
  if (tensor.size() == 0 || tensor.stored_size() == 1) return tensor.Reshaped(std::move(shape));

  // An element moves as a short row of words or of bytes.
  const size_t width = ElementSize(tensor.dtype());
  const size_t unit = width % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
  Ints extents = tensor.shape();
  Ints order(permutation.begin(), permutation.end());
  extents.push_back(static_cast<int64_t>(width / unit));
  order.push_back(tensor.rank());
  const Shuffle shuffle(extents, order);
  if (shuffle.order.size() <= 1) return tensor.Reshaped(std::move(shape));

  if (shuffle.order.size() > kRank) {
    // Bring one axis to its place, and then the rest.
    Ints step(permutation.size());
    absl::c_iota(step, 0);
    auto* place = absl::c_mismatch(step, permutation).first;
    auto* axis = absl::c_find(step, permutation[*place]);
    std::rotate(place, axis, axis + 1);
    Ints rest;
    for (int64_t wanted : permutation) rest.push_back(absl::c_find(step, wanted) - step.begin());
    return Transposed(Transposed(tensor, step), rest);
  }
  const Tensor source = Aligned(tensor);
  Tensor result = Tensor::Uninitialized(tensor.dtype(), std::move(shape));
  (shuffle.*(unit == 1 ? &Shuffle::Apply<uint8_t> : &Shuffle::Apply<uint32_t>))(
      BytesOf(source), result.mutable_data());
  return result;
}

Tensor TransposedLater(const Tensor& tensor, const Ints& permutation) {
  // A hash or a comparison reads only a few elements.
  constexpr int64_t kFewElements = 64;
  Ints shape;
  Ints strides;
  for (const int64_t axis : permutation) {
    shape.push_back(tensor.shape()[axis]);
    strides.push_back(RowMajorStrides(tensor.shape())[axis]);
  }
  const auto source = std::make_shared<const Tensor>(tensor);
  const size_t width = ElementSize(tensor.dtype());
  return Tensor::Deferred(tensor.dtype(), shape, tensor.deferred_depth() + 1,
                          [=](int64_t first, int64_t count, void* out) {
                            for (int64_t i = 0; i < count && count <= kFewElements; ++i) {
                              int64_t place = 0;
                              for (int64_t axis = std::ssize(shape) - 1, rest = first + i;
                                   axis >= 0; rest /= shape[axis--])
                                place += rest % shape[axis] * strides[axis];
                              source->Read(place, 1, static_cast<char*>(out) + i * width);
                            }
                            if (count <= kFewElements) return;
                            // Any piece draws on all of the source, so each thread keeps the whole
                            // of the last one that it read.
                            thread_local std::pair<std::weak_ptr<const Tensor>, Tensor> last;
                            if (last.first.lock() != source) {
                              last.second = {};
                              last = {source, Transposed(*source, permutation)};
                            }
                            last.second.Read(first, count, out);
                          });
}

}  // namespace graphrw::ops
