// Parses target files. Errors are located as "file:line:column".
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/target.h"
#include "language/definitions.h"
#include "rewrite/rule.h"

namespace graphrw {

// A target's own file, and those that it extends.
struct TargetFile {
  Target target;
  std::vector<Rule> rules;                             // Its own first.
  std::vector<std::pair<std::string, bool>> switches;  // Rules to enable or disable, in order.
};

// Both strings must live as long as `definitions`, to which the file's own are added.
absl::StatusOr<TargetFile> ParseTarget(absl::string_view name, absl::string_view text,
                                       Definitions& definitions);
absl::StatusOr<TargetFile> ParseBuiltInTarget(absl::string_view name, Definitions& definitions);
std::vector<absl::string_view> BuiltInTargetNames();

}  // namespace graphrw
