// Evaluating the expressions of the rule language.
#pragma once

#include "absl/types/span.h"
#include "ir/module.h"
#include "rewrite/syntax.h"

namespace graphrw {

class Rewriter;

struct Environment {
  absl::Span<const Term> variables = {};
  const Module* module = nullptr;
  // Without one, an op has a result only where it folds.
  Rewriter* rewriter = nullptr;
  const Node* root = nullptr;
};

// An op over constants is folded at once; any other is built.
Term Evaluate(const Expression& expression, const Environment& environment);

// A rule's result, as values of the graph for the outputs of `root`; nothing where it is not.
std::optional<Values> ToReplacement(const Term& result, const Node& root, Rewriter& rewriter);

}  // namespace graphrw
