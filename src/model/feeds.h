// Replaces values of the main graph by placeholders and constants, as the user asks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ir/module.h"

namespace graphrw {

struct Feed {
  Value* value = nullptr;  // ApplyFeeds sets it to the value that takes its place.
  std::optional<Shape> shape = {};
  std::optional<std::string> constant = {};
};

// No two of `feeds` have the same value. What the sink uses keeps its name.
absl::Status ApplyFeeds(Module& module, std::vector<Feed>& feeds);

}  // namespace graphrw
