// Shields, which hide a form from Grappler, the optimizer that a default session runs.
//
// A Shield is an op of graphrw's own that passes its operand on, and that no rule looks through. In
// a file it is an Identity with an attribute that forbids Grappler to remove it. Every converter
// knows Identity, and drops it at no cost.
#pragma once

#include "rewrite/session.h"

namespace graphrw {

// Makes a Shield of each Identity that is written as one, so that a second run leaves it alone.
void RecognizeShields(Session& session);

// Many of Grappler's rewrites forget the control inputs of the node that they replace, so that an
// assertion no longer runs. This moves each control edge that leads to such a check onto a Shield.
void ShieldChecks(Session& session);

// Makes an Identity of each Shield.
void SpellOutShields(Module& module);

}  // namespace graphrw
