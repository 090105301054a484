// The rules that come before all others, since they concern every op.
#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace graphrw {

// Control edges, assertions, constant folding and common subexpressions, in that order.
std::vector<Rule> EngineRules();

}  // namespace graphrw
