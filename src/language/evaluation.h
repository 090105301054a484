// Evaluating the expressions of the rule language.
#pragma once

#include "absl/types/span.h"
#include "ir/module.h"
#include "language/syntax.h"

namespace graphrw {

// Makes the nodes that an expression asks for.
class NodeBuilder {
 public:
  virtual ~NodeBuilder() = default;
  // A node with its shapes inferred, and the types and counts among its attributes filled in.
  virtual absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands,
                                      const Attrs& attrs) = 0;
  virtual Value* BuildConstant(Tensor tensor) = 0;
  virtual bool IsBuilt(const Node& node) const = 0;
  // How many bytes of constants the expression may add.
  virtual int64_t GrowthAllowance() const = 0;
};

struct Environment {
  absl::Span<const Term> variables = {};
  const Module* module = nullptr;
  // Without one, an op has a result only where it folds.
  NodeBuilder* builder = nullptr;
  const Node* root = nullptr;
};

// An op over constants is folded at once; any other is built.
Term Evaluate(const Expression& expression, const Environment& environment);

// Tests the conditions and binds the `let` variables in turn, and returns how many steps succeed
// before one fails. `variables` are those of `environment`.
size_t TakeSteps(absl::Span<const Step> steps, absl::Span<Term> variables,
                 const Environment& environment);

// A rule's result, as values of the graph for the outputs of `root`; nothing where it is not.
std::optional<Values> ToReplacement(const Term& result, const Node& root, NodeBuilder& builder);

}  // namespace graphrw
