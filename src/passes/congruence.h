// Whether two loop variables take the same step.
#pragma once

#include "ir/node.h"

namespace graphrw {

// How many loop variables with one initial value each is compared with.
inline constexpr size_t kMostVariablesCompared = 8;

// Are `a` and `b` equal wherever `x` and `y` are? It looks through a few ops only, which is enough
// for counters.
bool AreCongruent(const Value& a, const Value& b, const Value& x, const Value& y);

}  // namespace graphrw
