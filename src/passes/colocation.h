// The `_class` attribute, which places a node on the device of another.
#pragma once

#include <vector>

#include "ir/node.h"

namespace graphrw {

// TensorFlow refuses a graph in which `_class` names a node that it lacks. `nodes` are all of one
// graph's.
void DropStaleColocation(const std::vector<Node*>& nodes);

}  // namespace graphrw
