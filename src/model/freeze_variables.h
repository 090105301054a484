// Replaces variables by their values, through calls, branches and loops.
#pragma once

#include <vector>

#include "ir/module.h"

namespace graphrw {

// `start_up` are nodes of the main graph that run only before the first call. Where one of them
// assigns a constant to a variable that nothing else writes, it is erased and the variable becomes
// that constant. Returns whether any did.
bool FreezeVariables(Module& module, const std::vector<Node*>& start_up);

}  // namespace graphrw
