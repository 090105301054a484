#include "support/names.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace graphrw {
namespace {

constexpr size_t kLongestShown = 200;

// Insertions, deletions and replacements that turn `a` into `b`, letter case aside.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool differ = absl::ascii_tolower(letter) != absl::ascii_tolower(b[j]);
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (differ ? 1 : 0)});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string Quoted(absl::string_view name) {
  return absl::StrCat("'", absl::CHexEscape(name.substr(0, kLongestShown)),
                      name.size() > kLongestShown ? "...'" : "'");
}

std::string Printable(absl::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    // In UTF-8, the second block of control characters is 0xC2 followed by 0x80 to 0x9F.
    const bool is_c1 = text[i] == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    if (is_c1 || absl::ascii_iscntrl(text[i])) {
      shown += absl::CHexEscape(text.substr(i, is_c1 ? 2 : 1));
      i += is_c1 ? 1 : 0;
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string QuotedList(absl::Span<const std::string> names) {
  constexpr size_t kMostListed = 8;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i) {
    absl::StrAppend(&list, i == 0 ? "" : i + 1 == names.size() ? " and " : ", ", Quoted(names[i]));
  }
  if (names.size() > kMostListed)
    absl::StrAppend(&list, " and ", names.size() - kMostListed, " more");
  return list;
}

std::string DidYouMean(absl::string_view name, absl::Span<const absl::string_view> candidates) {
  if (name.empty() || name.size() > kLongestShown) return "";
  const std::string as_last_part = absl::StrCat("/", name);
  size_t best = std::min<size_t>(name.size() / 3 + 2, 5);
  absl::string_view nearest;
  for (absl::string_view candidate : candidates) {
    const size_t gap =
        std::max(name.size(), candidate.size()) - std::min(name.size(), candidate.size());
    const size_t distance = absl::EndsWith(candidate, as_last_part) ? 1
                            : gap < best                            ? EditDistance(name, candidate)
                                                                    : best;
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : absl::StrCat("; did you mean ", Quoted(nearest), "?");
}

}  // namespace graphrw
