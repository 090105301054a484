#include "ir/text/literals.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "support/status.h"

namespace graphrw::text {
namespace {

constexpr absl::string_view kNamePunctuation = "/.-";

// Words that are values wherever a name could stand.
bool IsReserved(absl::string_view word) {
  constexpr std::array<absl::string_view, 6> kWords = {"true", "false", "inf",
                                                       "nan",  "none",  "default"};
  return absl::c_linear_search(kWords, word);
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> buffer = {};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

}  // namespace

absl::Status ParseList(Lexer& lexer, absl::string_view close,
                       absl::FunctionRef<absl::Status()> parse_item) {
  RETURN_IF_ERROR(lexer.CheckNesting());
  while (!lexer.Accept(close)) {
    RETURN_IF_ERROR(parse_item());
    if (!lexer.Accept(",") && !lexer.Sees(close)) {
      return lexer.Expected(absl::StrCat("',' or '", close, "'"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ParseName(Lexer& lexer, absl::string_view what) {
  if (lexer.Accept("%")) return lexer.String(what);
  if (lexer.peek().kind != Token::kWord) return lexer.Expected(what);
  return std::string(lexer.Run(kNamePunctuation));
}

std::string PrintName(absl::string_view name) {
  auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  auto is_plain = [&](char c) { return is_in_word(c) || absl::StrContains(kNamePunctuation, c); };
  const absl::string_view word =
      name.substr(0, absl::c_find_if_not(name, is_in_word) - name.begin());
  const bool is_bare = !word.empty() && !absl::ascii_isdigit(word[0]) && !IsReserved(word) &&
                       absl::c_all_of(name, is_plain);
  return is_bare ? std::string(name) : absl::StrCat("%", PrintString(name));
}

std::string PrintString(absl::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

absl::StatusOr<std::string> ParseBytes(Lexer& lexer) {
  const Token token = lexer.peek();
  if (token.kind != Token::kString) return lexer.Expected("a string in Base64");
  std::string bytes;
  if (!absl::Base64Unescape(token.text.substr(1, token.text.size() - 2), &bytes)) {
    return lexer.Error(token, "this string is not Base64");
  }
  lexer.Next();
  return bytes;
}

std::string PrintBytes(absl::string_view bytes) {
  return absl::StrCat("\"", absl::Base64Escape(bytes), "\"");
}

absl::StatusOr<DType> ParseType(Lexer& lexer) {
  const std::optional<DType> dtype = ParseDType(lexer.peek().text);
  if (!dtype) return lexer.Expected("a type such as f32");
  lexer.Next();
  return *dtype;
}

absl::StatusOr<Shape> ParseShape(Lexer& lexer) {
  const Token start = lexer.peek();
  RETURN_IF_ERROR(lexer.Expect("["));
  if (lexer.Accept("*")) {
    RETURN_IF_ERROR(lexer.Expect("]"));
    return Shape();
  }
  Ints extents;
  RETURN_IF_ERROR(ParseList(lexer, "]", [&]() -> absl::Status {
    int64_t extent = -1;
    if (!lexer.Accept("?")) {
      ASSIGN_OR_RETURN(extent, lexer.Integer("a dimension or '?'"));
    }
    extents.push_back(extent);
    return absl::OkStatus();
  }));
  if (extents.size() > kMaxRank) {
    return lexer.Error(start, absl::StrCat("a shape has at most ", kMaxRank, " dimensions"));
  }
  return Shape::Of(extents);
}

bool SeesReal(Lexer lexer) {
  lexer.Accept("-");
  const Token& token = lexer.peek();
  return lexer.Sees("inf") || lexer.Sees("nan") ||
         (token.kind == Token::kNumber && !absl::c_all_of(token.text, absl::ascii_isdigit));
}

std::string PrintReal(double value, DType dtype) {
  if (dtype == DType::kF64 || !std::isfinite(value)) return Shortest(value);
  // It is read as a double and then rounded, and rounding twice misses one float or two.
  const std::string text = Shortest(static_cast<float>(value));
  double read = 0;
  return absl::SimpleAtod(text, &read) && static_cast<float>(read) == value ? text
                                                                            : Shortest(value);
}

}  // namespace graphrw::text
