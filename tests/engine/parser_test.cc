#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

std::string ErrorIn(const std::string& rules) { return MessageOf(LoadRules(WithRules(rules))); }
std::string ErrorInTarget(const std::string& text) {
  return MessageOf(LoadRules({.target = Source{"my.target", text}}));
}

TEST(RuleParser, NamesThePlaceAndTheCauseOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"rule a\n  Rellu(x) => x", "my.rules:2:3: unknown op 'Rellu'; did you mean 'Relu'?"},
      {"rule a Relu(x, y) => x", "my.rules:1:8: Relu takes (features), not 2 operands"},
      {"rule a Relu(x) => Mul(x)", "my.rules:1:19: Mul takes (x, y), not 1 operand"},
      {"rule a Relu(x) => y", "my.rules:1:19: 'y' is not bound"},
      {"rule a Relu(x) | Tanh(y) => x", "my.rules:1:29: 'x' is not bound by every alternative"},
      {"rule a Relu(x) if rnk(x) == 1 => x",
       "my.rules:1:19: unknown helper 'rnk'; did you mean 'rank'?"},
      {"rule a Relu(x) if rank(x, 1) == 1 => x", "wrong number of arguments for rank(x)"},
      {"rule a Relu(x) if rank(x) => x", "my.rules:1:19: expected a condition, found an integer"},
      {"rule a Relu(x) if dim(x, \"last\") == 1 => x", "expected an integer, found a string"},
      {"rule a LeakyRelu(x) {alfa = 1} => x",
       "1:22: LeakyRelu has no attribute 'alfa'; did you mean 'alpha'?"},
      {"rule a r: Relu(x) if r.alpha > 0 => x", "1:24: Relu has no attribute 'alpha'"},
      {"rule a Relu(x) => LeakyRelu(x) {alpha = \"steep\"}", "expected a number, found a string"},
      {"rule a LeakyRelu(x) {alpha = rank(x)} => x", "expected a literal"},
      {"rule a Relu(x) => x(x)", "'x' does not name an op of the pattern"},
      {"rule a x => x", "1:8: a pattern must have an op at its root"},
      {"rule a AddN(xs..., ys...) => xs", "an op takes at most one '...'"},
      {"rule a Relu(x) let x = 1 => x", "'x' is already bound"},
      {"rule a Relu(x)", "expected 'if', 'let' or '=>', found the end of the text"},
      {"rule a Relu(x) => x rule a Tanh(x) => x", "there is already a rule 'a'"},
      {"rule a Relu(x) => x rule b Relu(x) => Abs(x)",
       "rule 'a' has this pattern and no condition"},
      {"rule a Cube(x, y) => x", "Cube has 1 parameters, not 2"},
      {"pattern P(x, y) = Relu(x)", "parameter 'y' is not bound"},
      {"family lower_case = Relu", "expected a name that starts with a capital"},
      {"format 2", "format 2 needs a later graphrw"},
      {"Relu(x) => x", "1:1: expected 'rule', 'pattern', 'family'"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(ErrorIn(text), testing::HasSubstr(message)) << text;
}

TEST(RuleParser, RefusesWhatIsTooDeepOrTooLarge) {
  std::string sum = "1";
  std::string negations;
  std::string doubling = "pattern P0 = Relu\n";
  for (int i = 1; i < 5000; ++i) {
    sum += " + 1";
    negations += "not ";
    if (i < 40) absl::StrAppend(&doubling, "pattern P", i, " = P", i - 1, " | P", i - 1, "\n");
  }
  EXPECT_THAT(ErrorIn("rule a " + std::string(5000, '(')), testing::HasSubstr("brackets nest"));
  EXPECT_THAT(ErrorIn("rule a Relu(x) if " + sum + " > 0 => x"), testing::HasSubstr("nests over"));
  EXPECT_THAT(ErrorIn("rule a Relu(x) if " + negations + "true => x"),
              testing::HasSubstr("nests over"));
  EXPECT_THAT(ErrorIn(doubling), testing::HasSubstr("parts"));
}

TEST(RuleParser, ReadsAFileAsWindowsSavesIt) {
  const std::string text =
      "# Sines\n# and cosines.\nrule swap\n  Sin(x)\n  => Cos(x)\n  example Sin(f32[2])\n\n";
  const RuleSet rules =
      *LoadRules(WithRules("\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})));
  const Rule& rule = *rules.Find("swap");
  EXPECT_EQ(rule.law, "Sines and cosines.");
  EXPECT_EQ(rule.location, "my.rules:3");
  EXPECT_EQ(rule.examples.at(0).text, "Sin(f32[2])");
}

TEST(RuleParser, NamesMistakesInATarget) {
  EXPECT_THAT(ErrorInTarget("op Relu"), testing::HasSubstr("my.target:1:1: expected 'target'"));
  EXPECT_THAT(ErrorInTarget("target t extends onedn"),
              testing::HasSubstr("did you mean 'onednn'?"));
  EXPECT_THAT(ErrorInTarget("target t set runs_public_op = true"),
              testing::HasSubstr("did you mean 'runs_public_ops'?"));
  EXPECT_THAT(ErrorInTarget("target t disable swich"), testing::HasSubstr("did you mean 'swish'?"));
}

TEST(RuleSet, LetsAUsersRuleReplaceABuiltInOne) {
  EXPECT_TRUE(Becomes("x = f32[2]; y = Neg(Neg(x)); output y", "x = f32[2]; y = Abs(x); output y",
                      WithRules("rule cancel-involution Neg(Neg(x)) => Abs(x)")));
}

TEST(RuleSet, SwitchesRulesByNameOrByFile) {
  const char* text = "x = f32[2]; y = Exp(Neg(Neg(x))); output y";
  EXPECT_TRUE(Stays(text, {.disable = {"cancel-involution"}}));
  EXPECT_TRUE(Stays(text, {.enable = {"cancel-involution"}, .disable = {"algebra"}}));
  EXPECT_ERROR(LoadRules({.enable = {"space-to-dept"}}), "did you mean 'space-to-depth'?");
  const RuleSet rules = *LoadRules();
  EXPECT_FALSE(rules.IsEnabled(*rules.Find("space-to-depth")));
}

TEST(RuleSet, CallsAUsersHelper) {
  RuleSetOptions options = WithRules("rule even Sin(x) if is_even(dim(x, 0)) => Cos(x)");
  options.helpers = {MakeHelper(
      "is_even(n): is it?", +[](int64_t n) { return n % 2 == 0; })};
  EXPECT_EQ(CountOps(*Optimized("Sin(f32[2])", options), "Cos"), 1);
  EXPECT_EQ(CountOps(*Optimized("Sin(f32[3])", options), "Cos"), 0);
  EXPECT_EQ(CountOps(*Optimized("Sin(f32[?])", options), "Cos"), 0);
}

}  // namespace
}  // namespace graphrw
