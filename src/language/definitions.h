// What rule files have defined, for later ones to use.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "language/declared_op.h"
#include "language/syntax.h"
#include "rewrite/helpers.h"

namespace graphrw {

template <typename T>
using ByName = absl::flat_hash_map<absl::string_view, T>;

// A later definition hides an earlier one, so that a new built-in name breaks no user's file.
struct Definitions {
  // What an expression can name. The built-in rules see only the built-in ones, whose meaning a
  // user's file therefore cannot change.
  struct Names {
    ByName<const Helper*> helpers;
    ByName<const Expression*> constants;
    ByName<const DeclaredOp*> ops;
  };

  // With the helpers and families that come from C++.
  Definitions();
  Definitions(const Definitions&) = delete;
  Definitions& operator=(const Definitions&) = delete;

  // A declared op, or else TensorFlow's op of that name.
  Op OpNamed(absl::string_view name) const;

  ByName<OpSet> families;
  ByName<const NamedPattern*> patterns;
  Names built_in;
  Names users;
  std::vector<std::string> included_files;
  absl::flat_hash_set<absl::string_view> included_built_ins;

  // What the maps, rules and targets point into.
  std::deque<Source> owned_sources;
  std::deque<Helper> owned_helpers;
  std::deque<NamedPattern> owned_patterns;
  std::deque<Clause> owned_clauses;
  std::deque<Expression> owned_constants;
  std::deque<DeclaredOp> owned_ops;
};

}  // namespace graphrw
