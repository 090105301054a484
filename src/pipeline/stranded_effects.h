// Keeps the effects in functions running once the results that needed them are gone.
#pragma once

#include "analysis/call_graph.h"
#include "ir/module.h"

namespace graphrw {

// Where a session lowers a branch or a loop to Switch and Merge, it runs only those nodes of the
// functions that a result or a control output waits for.
//
// This marks the effects for which nothing waits before any rewrite. They are left so.
void MarkUnawaitedEffects(Module& module, const CallGraph& calls);

// Makes a control output of each other effect for which nothing waits, and removes the marks.
void AwaitStrandedEffects(Module& module, const CallGraph& calls);

}  // namespace graphrw
