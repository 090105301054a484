// What a module costs to store and to run. Its shapes must have been inferred.
#pragma once

#include <vector>

#include "graphrw/inspect.h"
#include "ir/module.h"
#include "rewrite/target.h"

namespace graphrw {

std::vector<Inspection::Weight> LargestWeights(const Module& module, size_t most);

// As Inspection::flops.
double CountFlops(const Module& module);

TargetFit FitToTarget(const Module& module, const Target& target);

}  // namespace graphrw
