// The constant folder.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/node.h"
#include "rewrite/rule.h"

namespace graphrw {

// Runs an op on constants, unless its outputs need more than `room` bytes or it would take long.
absl::StatusOr<Tensors> Fold(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                             int64_t room);

// Is this op how a model keeps quantized or narrow weights, or marks their range for a converter?
// Folding it would undo that.
bool DecodesWeights(Op op, const Attrs& attrs, absl::Span<const Tensor> operands);

Rule FoldConstantsRule();

}  // namespace graphrw
