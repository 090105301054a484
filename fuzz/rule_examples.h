// Tries the rules of a fuzzed file on that file's own examples.
#pragma once

#include <utility>

#include "absl/strings/match.h"
#include "checks.h"
#include "ir/text_form.h"
#include "pipeline/pipeline.h"

namespace graphrw {

inline constexpr const char* kFuzzedFile = "fuzzed";

inline void CheckOnExamples(RuleSetOptions options) {
  const absl::StatusOr<RuleSet> rules = LoadRules(std::move(options));
  if (!rules.ok()) return;
  for (const Rule& rule : rules->rules()) {
    if (!absl::StartsWith(rule.location, kFuzzedFile)) continue;
    for (const Example& example : rule.examples) {
      auto module = ParseModule(example.text);
      if (!module.ok()) continue;
      StoredModel model;
      model.module = *std::move(module);
      CheckOptimizing(model, *rules);
    }
  }
}

}  // namespace graphrw
