// A picture of a model by the scopes in its nodes' names.
#pragma once

#include <string>

#include "ir/graph.h"

namespace graphrw {

// Nested boxes in HTML, in the order in which they run, each as wide as its share of the work.
std::string ScopePicture(const Graph& graph);

}  // namespace graphrw
