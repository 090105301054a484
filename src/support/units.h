// Numbers, as people read them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace graphrw {

// "1,234,567".
std::string Grouped(int64_t count);
// "1 node", "2,000 nodes". The plural of `noun` takes an s.
std::string Counted(int64_t count, absl::string_view noun);
// Three digits and a decimal prefix: "7.73 GFLOP", "512 B".
std::string Scaled(double amount, absl::string_view unit);

}  // namespace graphrw
