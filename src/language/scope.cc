#include "language/scope.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// May the set hold an op whose signature the parser cannot look at?
bool IsOpenEnded(const OpSet& set) {
  return set.ops.empty() || !set.traits.empty() ||
         absl::c_any_of(set.ops, [](Op op) { return !op.is_registered(); });
}

}  // namespace

bool IsOpName(const Token& token) {
  return token.kind == Token::kWord &&
         (absl::ascii_isupper(token.text[0]) || (token.text[0] == '_' && token.text.size() > 1));
}

bool IsKeyword(absl::string_view word) {
  constexpr std::array<absl::string_view, 22> kKeywords = {
      "also", "and", "const",    "cost",    "example", "except", "false", "family",
      "if",   "in",  "let",      "lower",   "not",     "or",     "rule",  "recognize",
      "true", "op",  "optional", "pattern", "shared",  "where"};
  // Most words are short names, which the first letter tells apart.
  return !word.empty() && absl::c_any_of(kKeywords, [&](absl::string_view keyword) {
    return keyword[0] == word[0] && keyword == word;
  });
}

int Scope::Find(absl::string_view name) const {
  const auto found =
      absl::c_find_if(variables, [&](auto& variable) { return variable.name == name; });
  return found == variables.end() ? kNotFound : static_cast<int>(found - variables.begin());
}

int Scope::Add(absl::string_view name, Term::Kind kind) {
  variables.push_back({.name = name, .kind = kind});
  return static_cast<int>(variables.size()) - 1;
}

absl::string_view Scope::TextSince(const Token& start) const {
  const absl::string_view text(start.text.data(), lexer.peek().text.data() - start.text.data());
  return absl::StripTrailingAsciiWhitespace(text.substr(0, text.find('#')));
}

absl::StatusOr<Op> Scope::FindOp(const Token& name) const {
  const DeclaredOp* declared = Lookup(&Definitions::Names::ops, name.text);
  const Op op = declared != nullptr ? declared->op() : Op::Named(name.text);
  if (op.is_registered()) return op;
  return lexer.Error(name, absl::StrCat("unknown op ", Quoted(name.text),
                                        DidYouMean(name.text, Op::RegisteredNames())));
}

absl::StatusOr<const AttrSignature*> Scope::FindAttr(const OpSet& ops, const Token& name) const {
  for (Op op : ops.ops) {
    if (const AttrSignature* attr = op.FindAttr(name.text)) return attr;
  }
  if (IsOpenEnded(ops)) return nullptr;
  std::vector<absl::string_view> known;
  for (const AttrSignature& attr : ops.ops[0].attrs()) known.push_back(attr.name);
  return lexer.Error(name, absl::StrCat(ops.ops[0].name(), " has no attribute ", Quoted(name.text),
                                        DidYouMean(name.text, known)));
}

absl::Status Scope::CheckOperandCount(const OpSet& ops, const Token& at, size_t count,
                                      bool or_more) const {
  auto takes_them = [&](Op op) {
    const size_t lists = absl::c_count_if(op.inputs(), std::mem_fn(&ArgSignature::is_list));
    const size_t least = op.inputs().size() - lists;
    return (lists > 0 || count <= least) && (or_more || count >= least);
  };
  if (IsOpenEnded(ops) || absl::c_any_of(ops.ops, takes_them)) return absl::OkStatus();
  std::string names;
  for (const ArgSignature& arg : ops.ops[0].inputs()) {
    absl::StrAppend(&names, names.empty() ? "" : ", ", arg.name, arg.is_list() ? "..." : "");
  }
  return lexer.Error(at, absl::StrCat(ops.ops[0].name(), " takes (", names, "), not ", count,
                                      count == 1 ? " operand" : " operands"));
}

}  // namespace graphrw
