// Turns the branches and loops of TensorFlow 1 into If and While.
#pragma once

#include "ir/module.h"

namespace graphrw {

// It works on the main graph, from the innermost outward, and leaves as it is whatever was not
// built as TensorFlow builds it. Control edges within a branch or a loop are dropped, so it also
// leaves one with an effect other than on a tensor array. Returns whether it changed anything.
bool MakeControlFlowFunctional(Module& module);

}  // namespace graphrw
