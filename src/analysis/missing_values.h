// Finds the variables that a model reads although nothing gives them a value.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "ir/module.h"

namespace graphrw {

struct MissingValues {
  // Of the main graph, oldest first.
  std::vector<const Node*> variables;
  // Does each of the outputs fail for that reason, on every input?
  bool fails_all_outputs = false;
};

// The module's initializers, where it has any, count as giving values.
MissingValues FindMissingValues(const Module& module, absl::Span<const Node* const> outputs);

}  // namespace graphrw
