// Which rules are worth trying at a node.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/module.h"
#include "language/syntax.h"
#include "rewrite/rule.h"

namespace graphrw {

// One way for a rule to apply: a clause, or its C++ function where that is null.
struct Candidate {
  const Rule* rule = nullptr;
  const Clause* clause = nullptr;
};

// It is filled as ops are met, so that a node costs one lookup however many rules there are. What
// it returns is in the order of the rules, and stays valid.
class RuleIndex {
 public:
  RuleIndex(const Module& module, std::vector<const Rule*> rules)
      : module_(module), rules_(std::move(rules)) {}

  absl::Span<const Rule* const> rules() const { return rules_; }
  // Those with this op at their root.
  absl::Span<const Candidate> ForOp(Op op);
  // Of those, the ones that the ops of its first two operands do not rule out.
  absl::Span<const Candidate> ForNode(const Node& node);

 private:
  const Module& module_;
  const std::vector<const Rule*> rules_;
  std::vector<std::optional<std::vector<Candidate>>> by_op_;
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, std::vector<Candidate>> by_operands_;
};

}  // namespace graphrw
