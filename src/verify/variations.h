// Graphs that are nearly a rule's example, to find where the rule fires and should not.
#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace graphrw::verify {

// Each is `example` in the text form, with one thing changed: a shape, a constant, an attribute,
// the order of two operands, the type of the floats, or a second user for a value. No two are
// alike. Many do not parse or do not run.
std::vector<std::string> VariationsOf(Module& example);

}  // namespace graphrw::verify
