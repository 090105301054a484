// Finding where a pattern of the rule language occurs.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/module.h"

namespace graphrw {

class RuleSet;

struct Occurrence {
  const Graph* graph = nullptr;
  Nodes nodes;  // The root first.
  // Each name in the pattern, with its value; `xs...` may have any number of them.
  std::vector<std::pair<std::string, Values>> bindings;
};

// `pattern` may be followed by `if` conditions, and may use the families, named patterns and
// helpers of `rules`. Unlike a rule's, it also matches nodes that have effects or other users.
// The module must have its shapes inferred. Errors are located as "pattern:line:column".
absl::StatusOr<std::vector<Occurrence>> FindOccurrences(const Module& module, const RuleSet& rules,
                                                        absl::string_view pattern);

}  // namespace graphrw
