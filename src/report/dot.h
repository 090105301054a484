// Graphs in Graphviz's language.
#pragma once

#include <string>

#include "ir/module.h"

namespace graphrw {

// The main graph, and a cluster for each function.
std::string PrintDot(const Module& module);

// The nodes at most `radius` edges from `centre`. Those with more neighbours have a double border.
std::string PrintDot(const Node& centre, int radius);

}  // namespace graphrw
