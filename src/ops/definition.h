// What graphrw knows of an op. Each family's file ends in a table of these.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ops/context.h"
#include "ops/traits.h"

namespace graphrw::ops {

// Gives the shape of output 0, and sets any others. It runs on symbolic shapes for inference and on
// actual ones before the kernel, which therefore need not check what it has checked.
using ShapeFunction = Shape (*)(ShapeContext&);
using Kernel = absl::Status (*)(KernelContext&);
// The elements of a small integer output, from operands that are known only in part.
using ContentsFunction = std::optional<Dims> (*)(ShapeContext&, int port);

// Traits that only inference and Compute read.
//
// Each element of an output is zero, or a copy of one in an operand of the output's type. The
// kernel sees plain bytes only: strings and symbolic contents go through it as indices.
inline constexpr uint32_t kMovesElements = 1 << 16;
// Its one output holds only elements of operand 0, and fails only as its shape function does.
inline constexpr uint32_t kRearranges = kMovesElements | 1 << 17;
// The kernel expands no operand, and calls CheckFits before it allocates.
inline constexpr uint32_t kLazy = 1 << 18;
// Only the kernel finds the shapes of the outputs.
inline constexpr uint32_t kDataDependent = 1 << 19;
// The kernel may differ from TensorFlow's by more than rounding.
inline constexpr uint32_t kApproximate = 1 << 20;

// It keeps or marks narrow values, so the folder leaves it alone.
inline constexpr uint32_t kUnfolded = 1 << 21;

struct OpDefinition {
  absl::string_view name;
  ShapeFunction shape = nullptr;
  Kernel kernel = nullptr;
  uint32_t traits = 0;
  absl::string_view shape_inputs = {};  // Those that determine a shape, with spaces between.
  ContentsFunction contents = nullptr;

  bool Has(uint32_t wanted) const { return (traits & wanted) == wanted; }
};

using OpFamily = absl::Span<const OpDefinition>;

OpFamily AudioOps();
OpFamily BinaryOps();
OpFamily ComplexOps();
OpFamily ConvolutionOps();
OpFamily DetectionOps();
OpFamily DiagonalOps();
OpFamily EightBitOps();
OpFamily FlowOps();
OpFamily GradientOps();
OpFamily ImageOps();
OpFamily IndexingOps();
OpFamily JoiningOps();
OpFamily LayoutOps();
OpFamily MatrixOps();
OpFamily NormalizationOps();
OpFamily QuantizationOps();
OpFamily RecurrentOps();
OpFamily ReductionOps();
OpFamily SegmentOps();
OpFamily ShapeOps();
OpFamily SlicingOps();
OpFamily SparseOps();
OpFamily StringOps();
OpFamily UnaryOps();

// What runs an op of another family on complex numbers; null where its own kernel should.
Kernel ComplexKernelFor(const KernelContext& c);

// Null where there is none.
const OpDefinition* FindDefinition(Op op);

// The input that operand `index` of `count` belongs to. The first list, and any that is as long,
// take all the operands that are spare.
const ArgSignature* InputAt(Op op, int index, int count);
// Does an op that moves elements take them from this operand?
bool IsDataOperand(Op op, int index, int count);

// Shape functions and kernels that several families share.
Shape SameShape(ShapeContext& c);
Shape ScalarShape(ShapeContext& c);
Shape UnknownShape(ShapeContext& c);
// The shape that the contents of operand 0 spell.
Shape ShapeFromOperand(ShapeContext& c);
// Operand 0, under the shape of the output.
absl::Status Forward(KernelContext& c);

}  // namespace graphrw::ops
