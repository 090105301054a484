// What training leaves behind in a graph.
#pragma once

#include <vector>

#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

// It goes by ops and, for dropout, gradients and training switches, by the usual names.
std::vector<Inspection::Leftover> FindTrainingLeftovers(const Module& module);

}  // namespace graphrw
