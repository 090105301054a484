// Matches clauses against a graph, by backtracking. It changes nothing.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/module.h"
#include "language/evaluation.h"
#include "language/syntax.h"

namespace graphrw {

// The attempt that got furthest.
struct Miss {
  int progress = -2;  // -1 where the root itself does not fit.
  std::string reason;
};

// It keeps its working memory from one match to the next.
class Matcher {
 public:
  enum Purpose {
    // Each node must be pure and, unless it is the root or marked `shared`, used only in the match.
    kToRewrite,
    kToLook,
  };

  Matcher(const Module& module, Purpose purpose) : module_(module), purpose_(purpose) {}

  // Calls `accept` for each way in which the pattern fits `root`, until it returns true. Where
  // `miss` is given, it is kept up to date with why attempts fail.
  bool Match(const Clause& clause, const Node& root, Miss* miss, absl::FunctionRef<bool()> accept);

  // The rest is for `accept`.

  // The nodes that ops of the pattern matched, each once, the root first.
  absl::Span<Node* const> nodes() const { return nodes_; }
  Environment environment(NodeBuilder* builder = nullptr) const {
    return {variables_, &module_, builder, nodes().empty() ? nullptr : nodes()[0]};
  }
  // Evaluates conditions and binds `let` variables in turn, until one fails.
  bool Holds(absl::Span<const Step> steps, NodeBuilder* builder = nullptr);
  // Records why this attempt ends, and returns false.
  bool Fail(absl::FunctionRef<std::string()> reason) {
    if (miss_ != nullptr && progress_ > miss_->progress) *miss_ = {progress_, reason()};
    return false;
  }

 private:
  struct Frame;
  struct Goal;

  bool Solve(const Goal* goal);
  bool SolveVariable(const Goal& goal);
  bool SolveOp(const Goal& goal);
  bool SolveOperands(const Goal& goal);
  bool SolveLeaf(const Goal& goal);
  bool SolveAndUnbind(int variable, const Goal* goal);
  bool IsSelfContained();

  const Module& module_;
  const Purpose purpose_;
  const Node* root_ = nullptr;
  const absl::FunctionRef<bool()>* accept_ = nullptr;
  Miss* miss_ = nullptr;
  int progress_ = 0;
  int steps_left_ = 0;
  std::vector<Term> variables_;  // All unbound between matches.
  std::vector<Node*> nodes_;
  std::vector<const Node*> unshared_;
};

}  // namespace graphrw
