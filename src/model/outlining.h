// Makes functions of parts of the main graph.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "graphrw/ir/module.h"

namespace graphrw {

// Is it the handle of a variable, a table or the like, which all of a model's functions share?
bool IsSharedState(const Node& node);

// What a new function takes and computes, as nodes of the main graph.
struct Region {
  Values arguments = {};
  Values captures = {};  // These follow the arguments.
  Values results = {};
  std::vector<Node*> effects = {};  // These run whenever the function does.
};

// The nodes that `region` depends on short of its arguments and that `is_captured`, oldest first.
Values FindCaptures(const Region& region, absl::FunctionRef<bool(const Node&)> is_captured);

// Adds a function with a copy of the region, and a name that starts with `name`. Each of `shapes`,
// if any, is that of a result.
Function& Outline(Module& module, absl::string_view name, const Region& region,
                  absl::Span<const Shape> shapes = {});

// Adds to the main graph a call of a function that was made from `region`.
absl::StatusOr<Node*> AddCall(Module& module, const Function& function, const Region& region);

}  // namespace graphrw
