// Removes what a model does not need in production, at the user's request.
#pragma once

#include <cstdint>

#include "graphrw/ir/module.h"

namespace graphrw {

// Removes every device and colocation, in functions too.
void ClearDevices(Module& module);

// Removes assertions, checks of numbers, prints and the writing of summaries.
// Returns how many there were.
int64_t StripChecks(Module& module);

}  // namespace graphrw
