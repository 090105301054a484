#include "cli/option_values.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace graphrw::cli {
namespace {

std::optional<Shape> ParseShape(absl::string_view text) {
  // "x" stands between two sizes, so "1,x" is no shape.
  const std::string spaced = absl::StrReplaceAll(
      absl::AsciiStrToLower(text), {{"x", " x "}, {"\u00d7", " x "}, {"none", "?"}, {"null", "?"}});
  Ints extents;
  bool needs_size = false;
  for (absl::string_view word :
       absl::StrSplit(spaced, absl::ByAnyChar("[](),; "), absl::SkipEmpty())) {
    if (word == "x" && (extents.empty() || needs_size)) return std::nullopt;
    needs_size = word == "x";
    if (needs_size) continue;
    int64_t& extent = extents.emplace_back(-1);
    if (word == "?" || word == "*" || word == "n" || word == "batch") continue;
    if (!absl::SimpleAtoi(word, &extent) || extent < -1) return std::nullopt;
  }
  if (needs_size || extents.size() > kMaxRank) return std::nullopt;
  return Shape::Of(extents);
}

}  // namespace

std::vector<std::string> ParseNames(absl::string_view text) {
  std::vector<std::string> names;
  for (absl::string_view name : absl::StrSplit(text, absl::ByAnyChar(", "))) {
    const size_t first = name.find_first_not_of(" \t\r\n[('\"");
    const size_t last = name.find_last_not_of(" \t\r\n])'\"");
    if (first <= last && last != absl::string_view::npos) {
      names.emplace_back(name.substr(first, last + 1 - first));
    }
  }
  return names;
}

std::pair<std::string, std::string> ParseAssignment(absl::string_view text) {
  const size_t equals = text.find('=');
  if (equals == absl::string_view::npos) return {"", std::string(text)};
  return {std::string(absl::StripAsciiWhitespace(text.substr(0, equals))),
          std::string(text.substr(equals + 1))};
}

bool ParseShapes(absl::string_view text, std::vector<std::pair<std::string, Shape>>& shapes) {
  auto [name, rest] = ParseAssignment(text);
  if (name.empty() && !ParseShape(rest)) {
    // As tf2onnx takes it, "x:0[1,3]", or as onnx-simplifier does, "x:1,3".
    const size_t bracket = rest.find_first_of("[(");
    const size_t end = bracket != std::string::npos ? bracket : rest.rfind(':');
    if (end == std::string::npos || end == 0) return false;
    name = rest.substr(0, end);
    rest.erase(0, end == bracket ? end : end + 1);
  }
  // The next name starts after the last separator before the next sign.
  const size_t equals = rest.find('=');
  const size_t end = equals == std::string::npos ? rest.size() : rest.find_last_of(",; ", equals);
  const std::optional<Shape> shape = ParseShape(absl::string_view(rest).substr(0, end));
  if (!shape || (name.empty() && rest.empty())) return false;
  shapes.emplace_back(name, *shape);
  return equals == std::string::npos || ParseShapes(rest.substr(end + 1), shapes);
}

}  // namespace graphrw::cli
