// The one spelling in which OpenCV reads a transposed convolution for a batch of any size.
#pragma once

#include "absl/status/status.h"
#include "graphrw/ir/graph.h"

namespace graphrw {

// Has each transposed convolution that states only a height and a width compute all four of its
// sizes, with the nodes that Keras 2 did. OpenCV knows just those, and only if they share nothing.
absl::Status SpellOutDeconvolutions(Graph& graph);

}  // namespace graphrw
