// Evaluates an Eigen expression over broadcast operands, a block at a time, in their wide type.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "ops/arrays.h"
#include "ops/context.h"
#include "ops/cpu.h"
#include "ops/numeric.h"

namespace graphrw::ops {

// Equally many elements of each operand. `out` may be the same as an operand.
struct Block {
  std::array<const void*, 2> operands;
  void* out;
  int64_t size;
  double parameter;

  template <typename T>
  auto Operand(int index) const {
    return ArrayAt(static_cast<const T*>(operands[index]), size);
  }
  template <typename Expression>
  void Assign(const Expression& elements) const {
    ArrayAt(static_cast<typename Expression::Scalar*>(out), size) = elements;
  }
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
  // Integers are computed as unsigned ones, which wrap around as TensorFlow's do.
  kWraps = 8,
  kWrappingReals = kReals | kWraps,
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
    if (IsInteger(dtype))
      loop = Loops::template For<std::conditional_t<(kTypes & kWraps) != 0, uint64_t, int64_t>>();
    if (dtype == DType::kU64) loop = Loops::template For<uint64_t>();
    if (loop.result == DType::kU64) loop.result = WideType(dtype);
  }
  if constexpr ((kTypes & kBools) != 0) {
    if (dtype == DType::kBool) loop = Loops::template For<int64_t>();
  }
  if (loop.run == nullptr) return c.UnsupportedType();
  loop.parameter = parameter;
  const DType result = loop.result == DType::kBool ? DType::kBool : dtype;
  return c.Return(MapElements(c, loop, result, c.operands()));
}

}  // namespace graphrw::ops
