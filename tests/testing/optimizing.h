// Runs the whole optimizer on a text.
#pragma once

#include <memory>
#include <optional>

#include "optimize/optimizer.h"
#include "rewrite/rule_set.h"
#include "testing/modules.h"

namespace graphrw {

inline std::unique_ptr<Module> Optimized(absl::string_view text,
                                         std::optional<uint32_t> shuffle_seed = std::nullopt) {
  static const RuleSet& rules = *new RuleSet(*LoadRules({}));
  std::unique_ptr<Module> module = Parse(text);
  OptimizerOptions options;
  options.verify_each_rewrite = true;
  options.shuffle_seed = shuffle_seed;
  EXPECT_OK(Optimize(*module, rules, options));
  return module;
}

}  // namespace graphrw
