// Results, for programs: one JSON object on stdout. docs/command-line.md lists the keys.
#pragma once

#include <vector>

#include "cli/arrays.h"
#include "cli/rule_list.h"
#include "cli/text.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {

void PrintJson(const Report& report, const Files& files);
void PrintJson(const Inspection& inspection);
void PrintJson(const std::vector<Match>& matches);
void PrintJson(const Explanation& explanation);
void PrintJson(const Scrambling& summary);
void PrintJson(const Comparison& comparison);
void PrintJson(const std::vector<Array>& arrays);
void PrintJson(const Rules& rules);
void PrintJson(const std::vector<CheckedRule>& checked);

}  // namespace graphrw::cli
