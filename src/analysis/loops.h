// What the variables of a loop do from one iteration to the next.
#pragma once

#include "ir/calls.h"
#include "ir/node.h"

namespace graphrw {

// How many loop variables with one initial value each is compared with.
inline constexpr size_t kMostVariablesCompared = 8;

// Are `a` and `b` equal wherever `x` and `y` are? It looks through a few ops only, which is enough
// for counters.
bool AreCongruent(const Value& a, const Value& b, const Value& x, const Value& y);

// Does the variable of a While hold its initial value in every iteration?
bool IsInvariant(const Node& loop, const CallSite& site, int variable);

}  // namespace graphrw
