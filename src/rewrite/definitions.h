// What rule files have defined, for later ones to use.
#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "rewrite/helpers.h"
#include "rewrite/syntax.h"

namespace graphrw {

// A later definition hides an earlier one, so that a new built-in name breaks no user's file.
struct Definitions {
  absl::flat_hash_map<absl::string_view, OpSet> families;
  absl::flat_hash_map<absl::string_view, const NamedPattern*> patterns;
  absl::flat_hash_map<absl::string_view, const Helper*> helpers;

  // What the maps, rules and targets point into.
  std::deque<Source> owned_sources;
  std::deque<Helper> owned_helpers;
  std::deque<NamedPattern> owned_patterns;
  std::deque<Clause> owned_clauses;
};

// The helpers and families that come from C++.
Definitions BuiltInDefinitions();

}  // namespace graphrw
