// Applies rules to a graph until none applies.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "engine/rewriter.h"
#include "engine/rule_index.h"
#include "engine/session.h"
#include "language/matcher.h"

namespace graphrw {

struct DriverOptions {
  // For tests: visit nodes in a random order, and verify the module after each rewrite.
  std::optional<uint32_t> shuffle_seed;
  bool verify_each_rewrite = false;
};

class Driver {
 public:
  // `rules` are tried in order.
  Driver(Session& session, std::vector<const Rule*> rules, const DriverOptions& options);

  // Sweeps over the body of `function`, or the main graph if that is null, until a sweep changes
  // nothing. With `is_simplified`, only a lowering can start a change. Fails where the rules are in
  // a cycle, and names them.
  absl::Status Run(Function* function, bool is_simplified = false);

 private:
  absl::Status Sweep(absl::Span<Node* const> nodes, Rewriter& rewriter);
  // Returns the rule that applied, if any.
  const Rule* Visit(Node& node, Rewriter& rewriter);
  bool Try(const Candidate& candidate, Node& node, Rewriter& rewriter, Miss* miss);
  absl::Status CheckAfter(const Rule& rule);

  Session& session_;
  RuleIndex index_;
  const DriverOptions options_;
  Matcher matcher_;
  std::minstd_rand random_;
  absl::flat_hash_set<const Rule*> last_rules_;  // Those that fired as the effort ran out.
};

}  // namespace graphrw
