// What kind of op an op is, for code that treats a whole family alike.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "ir/op.h"

namespace graphrw {

enum Trait : uint32_t {
  // One operand, and one output of its shape whose elements each depend on the element in the
  // same place: Relu, Cast, Identity, Gelu.
  kUnaryElementwise = 1 << 0,
  // The same for two operands, which are broadcast: AddV2, Less, Pow. Not BiasAdd.
  kBinaryElementwise = 1 << 1,
  // Its two operands may be swapped, unless they are strings.
  kCommutative = 1 << 2,
  // (input, axes) with a `keep_dims` attribute: Sum, Mean, Any.
  kReduction = 1 << 3,
  // Its output is the elements of operand 0, in order, under another shape: Reshape, Squeeze,
  // ExpandDims.
  kReshaping = 1 << 4,
};

bool HasTrait(Op op, Trait trait);

// Does this input of `op` determine the shape of an output, as Pad's `paddings` do? Compilers and
// converters need such operands to be constant.
bool DeterminesShape(Op op, absl::string_view input_name);

}  // namespace graphrw
