// What a run of a graph is given, and what it must give.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "eval/evaluator.h"
#include "ir/graph.h"

namespace graphrw::eval {

struct Request {
  Values fed;
  Values results;  // Null for a node that has no outputs.
  Nodes targets;   // They run, whether or not a result needs them.
};

// In the order of `inputs` and `outputs`. The sink's control inputs are targets. A wrong name gives
// kNotFound.
absl::StatusOr<Request> ResolveRequest(const Graph& graph, const NamedTensors& inputs,
                                       absl::Span<const std::string> outputs);

}  // namespace graphrw::eval
