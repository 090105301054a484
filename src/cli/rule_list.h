// The rules, listed for a terminal and for the documentation.
#pragma once

#include "absl/status/status.h"
#include "graphrw/rules.h"

namespace graphrw::cli {

void PrintText(const Rules& rules, bool shows_all);

// docs/rules.md: the built-in rules of every target, by file.
absl::Status PrintRulePage();

}  // namespace graphrw::cli
