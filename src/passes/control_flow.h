// Calls, branches and loops.
#pragma once

#include <vector>

#include "ir/module.h"
#include "rewrite/rule.h"

namespace graphrw {

// The rules that inline calls, resolve branches on known conditions and simplify loops.
std::vector<Rule> ControlFlowRules();

// Carries shapes into the parameters and out of the results of calls, branches and loops. The
// shapes of every graph must have been inferred. Returns whether anything changed.
bool RefineShapesAcrossFunctions(Module& module);

// Forgets all that was inferred of the values in `graph`.
void ForgetShapes(Graph& graph);

// Erases the functions that the main graph does not reach, and their gradients.
void RemoveUnusedFunctions(Module& module);

}  // namespace graphrw
