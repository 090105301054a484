// The rules that apply to every op, and so come before all others.
#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace graphrw {

// Control edges, constant folding and common subexpressions, in that order.
std::vector<Rule> EngineRules();

}  // namespace graphrw
