#include "verify/rule_check.h"

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "pipeline/pipeline.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using ::testing::HasSubstr;

RuleCheck Check(absl::string_view body) {
  const RuleSet rules =
      LoadRules({.files = {{"user.rules", absl::StrCat("rule tested\n", body, "\n")}}}).value();
  return CheckRule(rules, *rules.Find("tested"));
}

// The rule is right on its own example, so that only a variation can show its fault.
void ExpectCaught(absl::string_view body, absl::string_view in_counterexample) {
  const RuleCheck check = Check(body);
  EXPECT_THAT(check.problem, HasSubstr("differs")) << body;
  EXPECT_THAT(check.counterexample, HasSubstr(in_counterexample)) << body;
}

TEST(CheckRule, PassesARightRule) {
  const RuleCheck check =
      Check("Abs(Neg(x)) => Abs(x)\n example Abs(Neg(f32[2,3]))\n except Abs(f32[2])");
  EXPECT_EQ(check.problem, "");
  EXPECT_GT(check.compared, 10);
}

TEST(CheckRule, CatchesWhatHoldsForFiniteValuesOnly) {
  ExpectCaught("Sub(x, x) => ZerosLike(x)\n example x = f32[4]; Sub(x, x)", "nan");
  ExpectCaught("RealDiv(Mul(x, y), y) => x\n example y = f32[4]; Exp(RealDiv(Mul(f32[4], y), y))",
               "RealDiv");
}

TEST(CheckRule, CatchesWhatHoldsForSomeShapesOnly) {
  ExpectCaught("Mean(x, a: const) => RealDiv(Sum(x, a), 3.0)\n example Mean(f32[3], [0])", "Mean");
  ExpectCaught(
      "Sum(Mul(x, c: const), a) => Mul(Sum(x, a), c)\n example Sum(Mul(f32[3,3], 2.0), [0])",
      "Sum");
  ExpectCaught(
      "Select(c, a, b) => SelectV2(c, a, b)\n example Select(bool[5,5], f32[5,5], f32[5,5])",
      "bool[5]");
}

TEST(CheckRule, CatchesAnIgnoredAttribute) {
  ExpectCaught("MatMul(Neg(a), b) => Neg(MatMul(a, b))\n example MatMul(Neg(f32[2,2]), f32[2,2])",
               "transpose_a = true");
  ExpectCaught("r: LeakyRelu(x) => Maximum(x, Mul(x, 0.2))\n example LeakyRelu(f32[8])", "alpha");
}

TEST(CheckRule, CatchesAnIgnoredConstantOrType) {
  ExpectCaught("Relu(Mul(x, c: const)) => Mul(Relu(x), c)\n example Relu(Mul(f32[8], 2.0))",
               "Relu");
  ExpectCaught(
      "Transpose(Transpose(x, const), const) => x\n example Exp(Transpose(Transpose(f32[2,2], "
      "[1,0]), [1,0]))",
      "Transpose");
  ExpectCaught("Mul(Div(x, y), z) => Div(Mul(x, z), y)\n example Mul(Div(f32[8], 2.0), f32[8])",
               "Div");
}

TEST(CheckRule, HoldsARuleToItsExamples) {
  EXPECT_EQ(Check("Abs(Neg(x)) => Abs(x)").problem, "it has no example on which it fires");
  EXPECT_EQ(Check("Abs(Neg(x)) => Abs(x)\n example Abs(f32[2])").problem,
            "it does not fire on example 1: at 'output', 'Placeholder' is 'Placeholder', not Neg");
  EXPECT_EQ(Check("Abs(Neg(x)) => Abs(x)\n except Abs(Neg(f32[2]))").problem,
            "it fires on example 1");
  EXPECT_THAT(Check("Abs(Neg(x)) => Abs(x)\n example Abs(").problem, HasSubstr("example 1:1:"));
  EXPECT_THAT(Check("Abs(Neg(x)) => Abs(x)\n example Lgamma(Abs(Neg(f32[2])))").problem,
              HasSubstr("no example could be run"));
}

TEST(CheckRule, LetsOnlyAChosenRuleAssumeFiniteValues) {
  const std::string rule =
      "rule tested assumes finite Sub(x, x) => ZerosLike(x)\n example x = f32[4]; Sub(x, x)\n";
  EXPECT_ERROR(LoadRules({.files = {{"user.rules", rule}}}), "only an optional rule or a lowering");
  const RuleSet rules = LoadRules({.files = {{"user.rules", "optional " + rule}}}).value();
  EXPECT_EQ(CheckRule(rules, *rules.Find("tested")).problem, "");
}

// The general rules are checked where they may make the most ops.
TEST(CheckRule, PassesEveryBuiltInRule) {
  for (const std::string& target : RuleSet::BuiltInTargets()) {
    const RuleSet rules = LoadRules({.target = target}).value();
    for (const Rule& rule : rules.rules()) {
      const bool is_a_targets = absl::StrContains(rule.location, "targets/") ||
                                absl::StrContains(rule.location, "lowerings");
      if (is_a_targets ? rule.body == nullptr && !rules.IsEnabled(rule) : target != "onednn")
        continue;
      const RuleCheck check = CheckRule(rules, rule);
      EXPECT_EQ(check.problem, "") << rule.name << " on " << target << "\n" << check.counterexample;
    }
  }
}

}  // namespace
}  // namespace graphrw
