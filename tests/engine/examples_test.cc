// Every built-in rule against the examples that it carries. tests/verify compares the values.
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/text/parser.h"
#include "language/definitions.h"
#include "pipeline/pipeline.h"
#include "support/embedded.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

// Collects why a rule did not fire.
struct Reasons : Observer {
  bool WantsMiss(absl::string_view /*rule*/, const Node& /*root*/) override { return true; }
  void OnMiss(absl::string_view /*rule*/, const Node& /*root*/, int /*progress*/,
              const std::string& reason) override {
    absl::StrAppend(&text, reason, "\n");
  }

  std::string text;
};

void CheckExamples(const RuleSet& rules, const Rule& rule) {
  SCOPED_TRACE(absl::StrCat(rule.name, " at ", rule.location));
  std::string refusals;
  for (const Example& example : rule.examples) {
    Reasons reasons;
    const auto module = ParseModule(example.text, "example", [&](absl::string_view name) {
                          return rules.definitions()->OpNamed(name);
                        }).value();
    const absl::StatusOr<int64_t> firings =
        ApplyRule(*module, rules, rule, {.observer = &reasons, .verify_each_rewrite = true});
    ASSERT_OK(firings) << example.text;
    EXPECT_EQ(*firings > 0, example.fires) << example.text << "\n" << reasons.text;
    if (!example.fires) refusals += reasons.text;
  }
  EXPECT_TRUE(absl::c_any_of(rule.examples, [](const Example& example) { return example.fires; }));
  EXPECT_FALSE(rule.law.empty());
  if (rule.body == nullptr) return;
  for (const Clause& clause : rule.body->clauses) {
    ASSERT_OK(clause.Complete());
    for (const Step& step : clause.steps) {
      if (step.variable != Step::kCondition) continue;
      EXPECT_TRUE(absl::StrContains(refusals, absl::StrCat("`", step.text, "` does not hold")))
          << "no `except` fails at `" << step.text << "`";
    }
  }
}

bool BelongsToATarget(const Rule& rule) {
  return absl::StrContains(rule.location, "targets/") ||
         absl::StrContains(rule.location, "lowerings");
}

// As a user's file, which is parsed whole and so shows any mistake.
TEST(BuiltInFiles, Parse) {
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    const Source copy = {std::string(file.path), std::string(file.text)};
    if (absl::EndsWith(file.path, ".rules")) {
      EXPECT_OK(LoadRules({.files = {copy}}));
    } else if (absl::EndsWith(file.path, ".target")) {
      EXPECT_OK(LoadRules({.target = copy}));
    }
  }
}

TEST(Examples, OfGeneralRules) {
  const absl::StatusOr<RuleSet> loaded = LoadRules({.target = "onednn"});
  ASSERT_OK(loaded);
  const RuleSet& rules = *loaded;
  for (const Rule& rule : rules.rules()) {
    if (!BelongsToATarget(rule)) CheckExamples(rules, rule);
  }
}

TEST(Examples, OfEachTargetsOwnRules) {
  for (const std::string& target : RuleSet::BuiltInTargets()) {
    const RuleSet rules = *LoadRules({.target = target});
    for (const Rule& rule : rules.rules()) {
      if (BelongsToATarget(rule) && (rule.body != nullptr || rules.IsEnabled(rule)))
        CheckExamples(rules, rule);
    }
  }
}

}  // namespace
}  // namespace graphrw
