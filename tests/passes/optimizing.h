// Runs the whole optimizer on a text.
#pragma once

#include <memory>

#include "optimize/optimizer.h"
#include "rewrite/rule_set.h"
#include "testing/modules.h"

namespace graphrw {

inline std::unique_ptr<Module> Optimized(absl::string_view text) {
  static const RuleSet& rules = *new RuleSet(*LoadRules({}));
  std::unique_ptr<Module> module = Parse(text);
  OptimizerOptions options;
  options.verify_each_rewrite = true;
  EXPECT_OK(Optimize(*module, rules, options));
  return module;
}

}  // namespace graphrw
