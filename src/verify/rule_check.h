// Tests a rule on its examples, and on variations of them.
#pragma once

#include <cstdint>
#include <string>

#include "engine/rule_set.h"
#include "rewrite/rule.h"
#include "verify/results.h"

namespace graphrw {

// `rule` is one of `rules`. It must fire on each example that says so and on no other, and keep the
// results wherever it fires. A rule that was never compared does not pass.
RuleCheck CheckRule(const RuleSet& rules, const Rule& rule, uint32_t seed = 0);

}  // namespace graphrw
