// Writing a checkpoint of one shard.
#pragma once

#include <map>
#include <string>

#include "formats/files/rope.h"
#include "graphrw/ir/tensor.h"

namespace graphrw {

struct EncodedBundle {
  Rope index;
  Rope shard;  // It borrows the tensors' elements, or computes them as it is written.
};

// `tensors` are by key, and are plain or strings.
EncodedBundle EncodeBundle(const std::map<std::string, Tensor>& tensors);

}  // namespace graphrw
