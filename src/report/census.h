// Counting what a module holds.
#pragma once

#include <vector>

#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

Census TakeCensus(const Module& module);

// Is it a type in which models keep what they have learned?
bool IsParameterType(DType dtype);

// Puts the highest counts first, and equal ones in order of name.
void Rank(std::vector<Tally>& tallies);

}  // namespace graphrw
