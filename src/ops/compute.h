// Runs one op on tensors, as TensorFlow's CPU kernel does. The constant folder and the evaluator
// both come through here.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/attr.h"
#include "ir/op.h"
#include "ir/tensor.h"

namespace graphrw {

struct ComputeOptions {
  // The most memory that one output may take. Splats and deferred tensors take none.
  int64_t max_bytes = int64_t{1} << 31;
  // The most multiply-adds that a convolution or a matrix product may take.
  int64_t max_work = int64_t{1} << 50;
  // May a large output be a deferred tensor, which costs nothing until it is read?
  bool may_defer = false;
  // May a quantized result be off by a level? Such a result must not be stored in a model.
  bool may_approximate = false;
};

bool HasKernel(Op op);

// A batch norm gives its first three outputs only: the others are scratch space.
//
// `attrs` need not hold what follows from the types and number of `operands`. The error is
// kInvalidArgument where TensorFlow would raise one, kUnimplemented where there is no kernel for
// this op, type or attribute here, and kResourceExhausted past a limit.
absl::StatusOr<Tensors> Compute(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                                const ComputeOptions& options = {});

// The largest magnitude in a floating tensor, or infinity where an element is not finite. It reads
// the elements once, and keeps no copy of them.
double MaxMagnitude(const Tensor& tensor);

// Runs an op on constants, unless its outputs need more than `room` bytes or it would take long.
absl::StatusOr<Tensors> Fold(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                             int64_t room);

// Is this op how a model keeps quantized or narrow weights, or marks their range for a converter?
// Folding it would undo that.
bool DecodesWeights(Op op, const Attrs& attrs, absl::Span<const Tensor> operands);

}  // namespace graphrw
