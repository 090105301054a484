#include "support/units.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace graphrw {

std::string Grouped(int64_t count) {
  std::string text = absl::StrCat(count);
  for (size_t end = text.size(); end > 3 && text[end - 4] != '-'; end -= 3) {
    text.insert(end - 3, 1, ',');
  }
  return text;
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(Grouped(count), " ", noun, count == 1 ? "" : "s");
}

std::string Scaled(double amount, absl::string_view unit) {
  static constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) amount /= 1000;
  std::string text = absl::StrFormat("%.3g %s%s", amount, kPrefixes[prefix], unit);
  absl::StripTrailingAsciiWhitespace(&text);
  return text;
}

}  // namespace graphrw
