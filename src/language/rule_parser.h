// Parses files of rules. Errors are located as "file:line:column".
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "language/definitions.h"
#include "language/scope.h"
#include "rewrite/rule.h"

namespace graphrw {

// The parser of target files builds on it.
class RuleParser {
 public:
  // Both strings must live as long as `definitions`, to which the file's own are added.
  RuleParser(absl::string_view name, absl::string_view text, Definitions& definitions);

  absl::StatusOr<std::vector<Rule>> ParseRuleFile();

 protected:
  absl::Status ParseFormat();
  // A rule, an `include`, or a definition of any kind.
  absl::Status ParseDefinition();
  absl::StatusOr<absl::string_view> ParseName(absl::string_view what);
  // Ops and families, between `separator`s.
  absl::StatusOr<OpSet> ParseOps(absl::string_view separator);
  // The comment on the lines just above `token`, as one line.
  std::string CommentAbove(const Token& token) const;
  Scope NewScope() { return {lexer_, definitions_, is_built_in_}; }

  const absl::string_view text_;
  Lexer lexer_;
  Definitions& definitions_;
  std::vector<Rule> rules_;

 private:
  std::string LocationOf(const Token& token);
  Definitions::Names& OwnNames() {
    return is_built_in_ ? definitions_.built_in : definitions_.users;
  }
  absl::StatusOr<absl::string_view> ParseDefinedName();
  absl::Status ParseFamily();
  absl::Status ParseNamedPattern();
  absl::Status ParseConstant();
  absl::Status ParseDeclaration();
  absl::Status ParseInclude();
  absl::Status ParseRule();
  absl::StatusOr<Clause> ParseRuleClause(const Rule& rule);

  const absl::string_view name_;
  bool is_built_in_ = false;
  absl::flat_hash_set<absl::string_view> rule_names_;
  ByName<std::string> unconditional_;  // The names of rules, by their patterns.
  const char* counted_to_ = text_.data();
  int64_t line_ = 1;
};

// A pattern and its steps, and then a result if `result_mark` follows.
absl::StatusOr<Clause> ParseClause(Scope scope, absl::string_view result_mark);

// A pattern and its conditions, and nothing more.
absl::StatusOr<Clause> ParseQuery(absl::string_view text, const Definitions& definitions);

}  // namespace graphrw
