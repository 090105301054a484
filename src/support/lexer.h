// The tokens that the text form of a graph and the rule language share.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace graphrw {

struct Token {
  enum Kind {
    kEnd,
    kWord,    // A letter or `_`, then letters, digits and `_`.
    kNumber,  // Unsigned: 12, 0.5, 1e-3.
    kString,  // In double quotes, with C's escapes.
    kSymbol,  // One of `... => -> == != <= >=`, or any other single byte.
  };
  Kind kind = kEnd;
  absl::string_view text;
};

// Reads one token ahead. Skips white space, a byte-order mark, and comments from `#` on.
class Lexer {
 public:
  // Brackets may nest this deep, so that parsers can recurse over them.
  static constexpr int kMaxNesting = 100;

  // Both strings must outlive the lexer.
  Lexer(absl::string_view file, absl::string_view source);

  const Token& peek() const { return token_; }
  bool Sees(absl::string_view word_or_symbol) const { return token_.text == word_or_symbol; }
  bool AtEnd() const { return token_.kind == Token::kEnd; }

  Token Next();
  bool Accept(absl::string_view word_or_symbol);
  absl::Status Expect(absl::string_view word_or_symbol);

  // These take the next token, or fail with "expected `what`".
  absl::StatusOr<absl::string_view> Word(absl::string_view what);
  absl::StatusOr<std::string> String(absl::string_view what);
  // These two take a `-` as well; a real may be `inf` or `nan`.
  absl::StatusOr<int64_t> Integer(absl::string_view what);
  absl::StatusOr<double> Real(absl::string_view what);

  // Takes the letters, digits and `extra` characters that start at the next token, which is how
  // `conv/kernel` or `fold-pads` is one name. Empty where there are none.
  absl::string_view Run(absl::string_view extra);

  // Takes the text from the next token to the end of its line, or of the line on which its
  // brackets close.
  absl::string_view RestOfLine();

  // Continues from `position`, which points into the source.
  void Seek(const char* position);

  // Fails where more than kMaxNesting brackets are open.
  absl::Status CheckNesting() const;

  // "file:line:column". It counts lines, so keep it for messages.
  std::string Locate(const Token& token) const;
  absl::Status Error(const Token& token, absl::string_view message) const;
  // "expected `what`, found ...", at the next token.
  absl::Status Expected(absl::string_view what) const;

 private:
  absl::string_view file_;
  absl::string_view source_;
  Token token_;
  int nesting_ = 0;
};

}  // namespace graphrw
