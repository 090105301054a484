// Shapes of a whole module, across its calls, branches and loops.
#pragma once

#include "ir/module.h"

namespace graphrw {

// Carries shapes into the parameters and out of the results of calls, branches and loops. The
// shapes of every graph must have been inferred. Returns whether anything changed.
bool RefineShapesAcrossFunctions(Module& module);

// Forgets all that was inferred of the values in `graph`.
void ForgetShapes(Graph& graph);

// Infers the shapes of every graph, and refines them until nothing more is learned.
void InferAllShapes(Module& module);

}  // namespace graphrw
