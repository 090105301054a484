// What a module costs to store and to run. Its shapes must have been inferred.
#pragma once

#include <vector>

#include "engine/target.h"
#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

std::vector<Inspection::Weight> LargestWeights(const Module& module, size_t most);

// These two count the work of `nodes`, of the main graph, and of the functions that they call.
double CountFlops(const Module& module, absl::Span<Node* const> nodes);
void EstimateCosts(const Module& module, absl::Span<Node* const> nodes, const Target& target,
                   TargetFit& fit);

// A fit without its costs.
TargetFit FindProblems(const Module& module, const Target& target);

}  // namespace graphrw
