// Random tensors that can stand in for real ones.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "ir/tensor.h"

namespace graphrw {

// Any element of a stream can be drawn at any time, so new weights take no memory.
uint64_t RandomBits(uint64_t stream, int64_t index);

// A tensor of the type and shape of `original`, which is plain. Of its values it keeps only what
// kScrambleKeeps says.
absl::StatusOr<Tensor> RandomLike(const Tensor& original, uint64_t stream);

}  // namespace graphrw
