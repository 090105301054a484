// The rewrites of plain dataflow that walk lists of operands or users, which the rule language
// would make obscure.
#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace graphrw {

std::vector<Rule> ConcatRules();
std::vector<Rule> SiblingRules();
std::vector<Rule> SortRules();

}  // namespace graphrw
