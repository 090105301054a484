// Counters that count for nothing.
#pragma once

#include "graphrw/ir/module.h"

namespace graphrw {

// Removes each integer variable whose value flows only back into itself, such as the seed that a
// Keras 3 layer advances even where it drops nothing. Returns whether there were any. What stood
// for their reads and writes is left for the rules to remove.
bool DropIdleCounters(Module& module);

}  // namespace graphrw
