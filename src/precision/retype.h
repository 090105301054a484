// Changes the floating type that nodes compute in.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ir/module.h"

namespace graphrw {

// Makes `nodes`, which are pure and in topological order, compute in `dtype`. Every other node
// reads and gives the types that it did, so casts stand only where the two meet.
absl::Status Retype(Graph& graph, absl::Span<Node* const> nodes, DType dtype);

// Computes in f32 whatever the module computes in 16-bit floats. Returns how many nodes that were.
absl::StatusOr<int64_t> WidenHalves(Module& module);

// Gives the users of the node's first output `value`, which is computed from it, and with them its
// place among the model's outputs. `first` is the one node that goes on reading it.
void Interpose(Graph& graph, Node* node, const Node* first, Value* value);

// Erases what the edits above have left unused, and names the new nodes.
void Tidy(Graph& graph);

}  // namespace graphrw
