// Attributes that TensorFlow leaves on a node as notes, and that an edit can make untrue.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace graphrw {

// `_class` places a node on the device of another, and `_output_shapes` records what was once
// inferred. Neither changes what the node computes, and neither holds for a copy elsewhere.
inline bool IsPlaceNote(absl::string_view name) {
  return name == "_class" || name == "_output_shapes";
}
inline Attrs WithoutPlaceNotes(const Attrs& attrs) {
  return attrs.Without("_class").Without("_output_shapes");
}

// Without the notes that describe each operand or result of a call, a branch or a loop.
inline Attrs WithoutSignatureNotes(const Attrs& attrs) {
  return attrs.Without("_output_shapes")
      .Without("_read_only_resource_inputs")
      .Without("_num_original_outputs");
}

// TensorFlow refuses a graph in which `_class` names a node that it lacks. `nodes` are all of one
// graph's.
void DropStaleColocation(const std::vector<Node*>& nodes);

}  // namespace graphrw
