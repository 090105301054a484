#include "support/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// How a character changes the number of open brackets.
int BracketStep(char c) {
  if (c == '(' || c == '[' || c == '{') return 1;
  return c == ')' || c == ']' || c == '}' ? -1 : 0;
}

template <typename Predicate>
size_t SkipWhile(absl::string_view text, size_t at, Predicate belongs) {
  while (at < text.size() && belongs(text[at])) ++at;
  return at;
}

absl::string_view SkipBlanks(absl::string_view text) {
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  return text;
}

size_t NumberLength(absl::string_view text) {
  auto digit_at = [&](size_t i) { return i < text.size() && absl::ascii_isdigit(text[i]); };
  size_t end = SkipWhile(text, 0, absl::ascii_isdigit);
  if (digit_at(end + 1) && text[end] == '.') end = SkipWhile(text, end + 1, absl::ascii_isdigit);
  if (end + 1 < text.size() && absl::ascii_tolower(text[end]) == 'e') {
    const size_t digits = end + (text[end + 1] == '-' || text[end + 1] == '+' ? 2 : 1);
    if (digit_at(digits)) end = SkipWhile(text, digits, absl::ascii_isdigit);
  }
  return end;
}

Token Scan(absl::string_view text) {
  if (text.empty()) return {Token::kEnd, text};
  if (absl::ascii_isdigit(text[0])) return {Token::kNumber, text.substr(0, NumberLength(text))};
  if (IsWordCharacter(text[0])) {
    return {Token::kWord, text.substr(0, SkipWhile(text, 0, IsWordCharacter))};
  }
  if (text[0] == '"') {
    for (size_t i = 1; i < text.size() && text[i] != '\n'; i += text[i] == '\\' ? 2 : 1) {
      if (text[i] == '"') return {Token::kString, text.substr(0, i + 1)};
    }
  }
  if (absl::StartsWith(text, "...")) return {Token::kSymbol, text.substr(0, 3)};
  const absl::string_view pair = text.substr(0, 2);
  const bool is_pair =
      pair == "=>" || pair == "->" || pair == "==" || pair == "!=" || pair == "<=" || pair == ">=";
  return {Token::kSymbol, is_pair ? pair : text.substr(0, 1)};
}

}  // namespace

Lexer::Lexer(absl::string_view file, absl::string_view source)
    : file_(file), source_(absl::StripPrefix(source, "\xEF\xBB\xBF")) {
  Seek(source_.data());
}

void Lexer::Seek(const char* position) {
  token_ = Scan(SkipBlanks(source_.substr(position - source_.data())));
}

Token Lexer::Next() {
  const Token token = token_;
  if (token.kind == Token::kSymbol) nesting_ = std::max(0, nesting_ + BracketStep(token.text[0]));
  Seek(token.text.data() + token.text.size());
  return token;
}

bool Lexer::Accept(absl::string_view word_or_symbol) {
  if (!Sees(word_or_symbol)) return false;
  Next();
  return true;
}

absl::Status Lexer::Expect(absl::string_view word_or_symbol) {
  return Accept(word_or_symbol) ? absl::OkStatus() : Expected(Quoted(word_or_symbol));
}

absl::StatusOr<absl::string_view> Lexer::Word(absl::string_view what) {
  if (token_.kind != Token::kWord) return Expected(what);
  return Next().text;
}

absl::StatusOr<std::string> Lexer::String(absl::string_view what) {
  if (token_.kind != Token::kString) return Expected(what);
  std::string text;
  std::string problem;
  if (!absl::CUnescape(token_.text.substr(1, token_.text.size() - 2), &text, &problem)) {
    return Error(token_, "this string has an invalid escape");
  }
  Next();
  return text;
}

absl::StatusOr<int64_t> Lexer::Integer(absl::string_view what) {
  const absl::string_view sign = Accept("-") ? "-" : "";
  int64_t value = 0;
  if (!absl::SimpleAtoi(absl::StrCat(sign, token_.text), &value)) return Expected(what);
  Next();
  return value;
}

absl::StatusOr<double> Lexer::Real(absl::string_view what) {
  const bool negative = Accept("-");
  double value = 0;
  if (!absl::SimpleAtod(token_.text, &value)) return Expected(what);
  Next();
  return negative ? -value : value;
}

absl::string_view Lexer::Run(absl::string_view extra) {
  const size_t begin = token_.text.data() - source_.data();
  const size_t end = SkipWhile(
      source_, begin, [&](char c) { return IsWordCharacter(c) || absl::StrContains(extra, c); });
  Seek(source_.data() + end);
  return source_.substr(begin, end - begin);
}

absl::string_view Lexer::RestOfLine() {
  const size_t begin = token_.text.data() - source_.data();
  int open = 0;
  char last = 0;
  const size_t end = SkipWhile(source_, begin, [&](char c) {
    open += BracketStep(c);
    if (c > ' ') last = c;
    return open > 0 || c != '\n' || last == ';';
  });
  Seek(source_.data() + end);
  return absl::StripTrailingAsciiWhitespace(source_.substr(begin, end - begin));
}

absl::Status Lexer::CheckNesting() const {
  if (nesting_ <= kMaxNesting) return absl::OkStatus();
  return Error(token_, absl::StrCat("brackets nest more than ", kMaxNesting, " deep"));
}

std::string Lexer::Locate(const Token& token) const {
  const absl::string_view before = source_.substr(0, token.text.data() - source_.data());
  const size_t line_start = before.rfind('\n') + 1;  // npos + 1 is 0.
  return absl::StrCat(file_, ":", 1 + std::count(before.begin(), before.end(), '\n'), ":",
                      1 + before.size() - line_start);
}

absl::Status Lexer::Error(const Token& token, absl::string_view message) const {
  return Invalid(Locate(token), ": ", message);
}

absl::Status Lexer::Expected(absl::string_view what) const {
  return Error(token_, absl::StrCat("expected ", what, ", found ",
                                    AtEnd() ? "the end of the text" : Quoted(token_.text)));
}

}  // namespace graphrw
