// Runs the whole optimizer on a text.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "model/interface.h"
#include "pipeline/pipeline.h"
#include "testing/modules.h"

namespace graphrw {

inline RuleSetOptions WithRules(std::string text) {
  return {.files = {{"my.rules", std::move(text)}}};
}

// Throws on any error, which fails the test with its message.
inline std::unique_ptr<Module> Optimized(absl::string_view text, const RuleSet& rules,
                                         std::optional<uint32_t> shuffle_seed = std::nullopt) {
  std::unique_ptr<Module> module = Parse(text);
  absl::Status status = SelectInterface(*module).status();
  const PipelineOptions options = {.shuffle_seed = shuffle_seed, .verify_each_rewrite = true};
  if (status.ok()) status = Optimize(*module, rules, options).status();
  if (!status.ok()) throw std::runtime_error(MessageOf(status));
  return module;
}

inline std::unique_ptr<Module> Optimized(absl::string_view text, RuleSetOptions options = {}) {
  const absl::StatusOr<RuleSet> rules = LoadRules(std::move(options));
  if (!rules.ok()) throw std::runtime_error(MessageOf(rules));
  return Optimized(text, *rules);
}

inline testing::AssertionResult Becomes(absl::string_view before, absl::string_view after,
                                        RuleSetOptions options = {}) {
  return SameModule(*Optimized(before, std::move(options)), after);
}

inline testing::AssertionResult Stays(absl::string_view text, RuleSetOptions options = {}) {
  return Becomes(text, text, std::move(options));
}

}  // namespace graphrw
