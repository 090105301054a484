// The loops of TensorFlow 1, which are frames of nodes between Enter and Exit.
#pragma once

#include <vector>

#include "absl/strings/strip.h"
#include "ir/graph.h"

namespace graphrw {

// Is it the control flow op `name`, or the form of it that takes references?
inline bool IsFlow(const Node& node, absl::string_view name) {
  return node.op().role() == Op::kControlFlow && absl::StripPrefix(node.op().name(), "Ref") == name;
}

// By id, how many loops the outputs of each node lie in.
std::vector<int> LoopDepths(const Graph& graph);

}  // namespace graphrw
