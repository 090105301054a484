// A shield hides a form from Grappler, the optimizer that a default session runs. It is an op of
// graphrw's own while a graph is optimized, so that no rule looks through it. In a file it is an
// Identity that Grappler may not remove.
#pragma once

#include "ir/graph.h"

namespace graphrw {

// Makes shields again of those that an earlier run wrote.
void RecognizeShields(Graph& graph);

// Does nothing to a node that is no shield.
void SpellOutShield(Node& node);

}  // namespace graphrw
