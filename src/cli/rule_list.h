// Rules and their checks, listed for a terminal and for the documentation.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {

struct CheckedRule {
  const Rule* rule = nullptr;
  RuleCheck check = {};
};

std::string FileOf(const Rule& rule);

void PrintText(const Rules& rules, bool shows_all);
void PrintText(const std::vector<CheckedRule>& checked, bool shows_all);

// docs/rules.md: the built-in rules of every target, by file.
absl::Status PrintRulePage();

}  // namespace graphrw::cli
