// What kind of op an op is, for code that treats a whole family alike.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "ir/node.h"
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
  // Its output holds each element of operand 0 once, perhaps in another place, and at most zeros
  // besides: Transpose, Reshape, CheckNumerics.
  kPermutes = 1 << 5,
  // It reads only those elements of operand 0 that it gives: Slice, GatherV2.
  kPicks = 1 << 6,
  // It touches no element, whatever the size of its operands: Identity, Reshape, Shape.
  kTakesNoTime = 1 << 7,
  // It rounds floats to a grid, and tells a converter their range: FakeQuantWithMinMaxVars.
  kFakeQuantizes = 1 << 8,
  // The contractions sum products of their data with operand 1, their weights. A convolution may
  // also be depthwise or transposed, and the data of a transposed one is operand 2.
  kMatrixProduct = 1 << 9,
  kConvolution = 1 << 10,
  kDepthwise = 1 << 11,
  kTransposed = 1 << 12,
  // Only its first output is a result. The others are statistics and scratch space.
  kBatchNorm = 1 << 13,
  // Each element of its output is one of operand 0, chosen by its value or its place: MaxPool.
  kChooses = 1 << 14,
};

bool HasTrait(Op op, Trait trait);
std::vector<Op> OpsWith(Trait trait);

inline bool IsContraction(Op op) {
  return HasTrait(op, kMatrixProduct) || HasTrait(op, kConvolution);
}

// Does its `data_format` put the channels right after the batch?
inline bool IsChannelsFirst(const AttrValue& data_format) {
  return data_format.as_string().substr(0, 2) == "NC";
}

// The operands whose elements, and perhaps zeros, make up the outputs of a pure node. It is empty
// for a node that computes new values.
Values MovedOperands(const Node& node);

// Does this input of `op` determine the shape of an output, as Pad's `paddings` do? Compilers and
// converters need such operands to be constant.
bool DeterminesShape(Op op, absl::string_view input_name);

// Would it compute the same with its two operands swapped?
bool Commutes(const Node& node);

}  // namespace graphrw
