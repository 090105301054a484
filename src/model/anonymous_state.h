// Gives a name to the tables and variables that TensorFlow makes anew each time their node runs.
//
// Python's loader runs such a node once, and hands its handle to the initializer and to each call.
// A graph has no way to say that, so its initializer and its calls must find the state by a name.
#pragma once

#include <vector>

#include "ir/module.h"

namespace graphrw {

// Names the state whose handle is an output of one of `nodes`, which are of the main graph.
void NameAnonymousState(Module& module, const std::vector<Node*>& nodes);

}  // namespace graphrw
