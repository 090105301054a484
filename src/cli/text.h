// Results, for people. Long lists are cut short unless `shows_all`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graphrw/graphrw.h"

namespace graphrw::cli {

// What a command read and wrote.
struct Files {
  std::string input;
  int64_t input_bytes = 0;
  std::string output;
  int64_t output_bytes = 0;
};

void PrintText(const Report& report, const Files& files, bool shows_all);
void PrintText(const Inspection& inspection, bool shows_all);
void PrintText(const std::vector<Match>& matches, bool shows_all);
void PrintText(const Explanation& explanation, bool shows_all);
void PrintText(const Scrambling& summary, bool shows_all);
void PrintText(const Comparison& comparison, bool shows_all);

}  // namespace graphrw::cli
