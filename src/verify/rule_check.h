// Tests a rule on its examples, and on variations of them.
#pragma once

#include <cstdint>
#include <string>

#include "rewrite/rule.h"
#include "rewrite/rule_set.h"

namespace graphrw {

struct RuleCheck {
  bool passed() const { return problem.empty(); }

  int graphs = 0;    // Examples and variations that were tried,
  int firings = 0;   // those on which the rule fired,
  int compared = 0;  // and those of them whose two sides were run and compared.
  // One line, like "output 'y' differs: element [0] is 0, not nan".
  std::string problem;
  // Several lines: the graph before and after, and the inputs. Empty where there is none.
  std::string counterexample;
};

// `rule` is one of `rules`. It must fire on each example that says so and on no other, and keep the
// results wherever it fires. A rule that was never compared does not pass.
RuleCheck CheckRule(const RuleSet& rules, const Rule& rule, uint32_t seed = 0);

}  // namespace graphrw
