// Runs a loop over broadcast operands, a block at a time, in their wide type.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "ops/context.h"
#include "ops/cpu.h"
#include "ops/numeric.h"

namespace graphrw::ops {

// Equally many elements of each operand, not aligned. `out` may be the same as an operand.
struct Block {
  std::array<const void*, 2> operands;
  void* out;
  int64_t size;
  double parameter;
};

struct Loop {
  void (*run)(const Block&) = nullptr;
  DType result = DType::kUnknown;  // What `run` writes: bool, or the wide type of the output.
  double parameter = 0;
};

// The one or two `operands` have one type, and broadcast to the shape of the output. The result is
// a splat if they all are, and is deferred where that is allowed and worth while.
absl::StatusOr<Tensor> MapElements(const KernelContext& c, const Loop& loop, DType dtype,
                                   absl::Span<const Tensor> operands);

// The types that an elementwise op takes.
enum TypeSet {
  kFloats = 1,
  kIntegers = 2,
  kBools = 4,
  kReals = kFloats | kIntegers,
  kRealsAndBools = kReals | kBools,
};

// Runs `Loops::For<T>()` on the operands, where T is their wide type.
template <typename Loops, TypeSet kTypes>
absl::Status RunElementwise(KernelContext& c, double parameter = 0) {
  const DType dtype = c.dtype(0);
  Loop loop;
  if constexpr ((kTypes & kFloats) != 0) {
    if (IsFloating(dtype)) {
      loop = VisitWideFloat(dtype, []<typename T>(T) { return Loops::template For<T>(); });
    }
  }
  if constexpr ((kTypes & kIntegers) != 0) {
    if (IsInteger(dtype)) loop = Loops::template For<int64_t>();
    if (dtype == DType::kU64) loop = Loops::template For<uint64_t>();
  }
  if constexpr ((kTypes & kBools) != 0) {
    if (dtype == DType::kBool) loop = Loops::template For<int64_t>();
  }
  if (loop.run == nullptr) return c.UnsupportedType();
  loop.parameter = parameter;
  const DType result = loop.result == DType::kBool ? DType::kBool : dtype;
  return c.Return(MapElements(c, loop, result, c.operands()));
}

// Sets each element of `block.out` to `element(index)`. Only f32 is common enough in bulk to be
// worth a second copy of the loop.
template <typename Element>
void FillBlock(const Block& block, Element element) {
  using Result = decltype(element(0));
  auto fill = [element, out = static_cast<Result*>(block.out), size = block.size] {
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) out[i] = element(i);
  };
  if constexpr (std::is_same_v<Result, float>) {
    Vectorized(fill);
  } else {
    fill();
  }
}

}  // namespace graphrw::ops
