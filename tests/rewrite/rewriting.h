// Optimizes a text module, for tests of the engine.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "optimize/optimizer.h"
#include "passes/interface.h"
#include "testing/modules.h"

namespace graphrw {

inline RuleSetOptions WithRules(std::string text) {
  return {.files = {{"my.rules", std::move(text)}}};
}

// Throws on any error, which fails the test with its message.
inline std::unique_ptr<Module> Optimized(absl::string_view text, RuleSetOptions options = {}) {
  std::unique_ptr<Module> module = Parse(text);
  const absl::StatusOr<RuleSet> rules = LoadRules(std::move(options));
  absl::Status status = rules.status();
  if (status.ok()) status = SelectInterface(*module).status();
  if (status.ok()) status = Optimize(*module, *rules, {.verify_each_rewrite = true}).status();
  if (!status.ok()) throw std::runtime_error(MessageOf(status));
  return module;
}

inline testing::AssertionResult Becomes(absl::string_view before, absl::string_view after,
                                        RuleSetOptions options = {}) {
  return SameModule(*Optimized(before, std::move(options)), after);
}

inline testing::AssertionResult Stays(absl::string_view text, RuleSetOptions options = {}) {
  return Becomes(text, text, std::move(options));
}

}  // namespace graphrw
