// What TensorFlow's fused ops do after their contraction.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/tensor.h"
#include "ops/context.h"

namespace graphrw::ops {

// Applies the steps that the `fused_ops` attribute lists, if there is one. Their arguments are the
// operands from `first_argument` on. Unlike oneDNN's, a fused Relu keeps a NaN.
absl::StatusOr<Tensor> ApplyFusedOps(const KernelContext& c, Tensor value, int first_argument = 2);

}  // namespace graphrw::ops
