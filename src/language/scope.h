// What the parsers of one clause share: its tokens, and the names that it can see.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "language/definitions.h"
#include "support/lexer.h"

namespace graphrw {

struct Scope {
  struct Variable {
    absl::string_view name;
    Term::Kind kind = Term::kValue;
    bool is_bound = false;     // In every match, by the point that the parser has reached.
    OpSet ops = {};            // Where it names a node: what that may be.
    bool is_optional = false;  // It is bound only where an optional node is there.
  };
  static constexpr int kNotFound = -1;

  int Find(absl::string_view name) const;
  int Add(absl::string_view name, Term::Kind kind);
  // Null where `table` has no such name.
  template <typename T>
  const T* Lookup(ByName<const T*> Definitions::Names::*table, absl::string_view name) const {
    for (const Definitions::Names* names :
         {is_built_in ? &definitions.built_in : &definitions.users, &definitions.built_in}) {
      if (const auto found = (names->*table).find(name); found != (names->*table).end())
        return found->second;
    }
    return nullptr;
  }
  // The source from `start` to the next token, without what follows on later lines as a comment.
  absl::string_view TextSince(const Token& start) const;

  absl::StatusOr<Op> FindOp(const Token& name) const;
  // These fail where none of `ops` has the attribute, or takes that many operands.
  absl::StatusOr<const AttrSignature*> FindAttr(const OpSet& ops, const Token& name) const;
  absl::Status CheckOperandCount(const OpSet& ops, const Token& at, size_t count,
                                 bool or_more) const;

  Lexer& lexer;
  const Definitions& definitions;
  bool is_built_in = false;
  std::vector<Variable> variables = {};
};

// Ops, families and named patterns start with a capital, or with `_` and more.
bool IsOpName(const Token& token);
bool IsKeyword(absl::string_view word);

// Parses a pattern, and adds the variables that it binds. `size` grows by its number of parts.
absl::StatusOr<Pattern> ParsePattern(Scope& scope, int& size);
// The ops that a value may come from if it matches; empty where it need not come from any.
OpSet RootsOf(const Pattern& pattern);

// Parses an expression that can be read as `wanted`.
absl::StatusOr<Expression> ParseExpression(Scope& scope, Term::Kind wanted);
// The same, as a condition or as the value of a `let`.
absl::StatusOr<Step> ParseStep(Scope& scope, Term::Kind wanted);

}  // namespace graphrw
