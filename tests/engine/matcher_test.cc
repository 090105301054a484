#include <string>

#include "absl/strings/str_cat.h"
#include "engine/query.h"
#include "ops/inference.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

// "fired", or why `clause` did not at the node `y`.
std::string Verdict(const std::string& clause, absl::string_view text) {
  struct Reason : Observer {
    bool WantsMiss(absl::string_view /*rule*/, const Node& root) override {
      return root.name() == "y";
    }
    void OnMiss(absl::string_view /*rule*/, const Node& /*root*/, int /*progress*/,
                const std::string& reason) override {
      text = reason;
    }
    std::string text;
  } reason;
  const absl::StatusOr<RuleSet> rules = LoadRules(WithRules("rule mine " + clause));
  if (!rules.ok()) return MessageOf(rules);
  const auto module = Parse(absl::StrCat(text, "; output y"));
  return *ApplyRule(*module, *rules, *rules->Find("mine"), {.observer = &reason}) > 0 ? "fired"
                                                                                      : reason.text;
}

bool Holds(const std::string& condition) {
  const std::string verdict = Verdict("Sin(x) if " + condition + " => Cos(x)", "y = Sin(f32[?,3])");
  EXPECT_THAT(verdict, testing::AnyOf("fired", testing::EndsWith("does not hold")));
  return verdict == "fired";
}

TEST(Matcher, KeepsWhatIsInsideAMatchToItself) {
  const std::string rule = "Sin(Exp(x)) => Cos(x)";
  EXPECT_EQ(Verdict(rule, "y = Sin(Exp(f32[2]))"), "fired");
  EXPECT_EQ(Verdict(rule, "e = Exp(f32[2]); y = Sin(e); z = Tan(e); output z"),
            "'e' has a second user: 'z'");
  EXPECT_EQ(Verdict(rule, "e = Exp(f32[2]); y = Sin(e); z = Tan(f32[], ^e); output z"),
            "'e' has a second user: 'z'");
  EXPECT_EQ(Verdict(rule, "e = Exp(f32[2]); y = Sin(e); output e"),
            "'e' is an output of the model");
  EXPECT_EQ(Verdict("Sin(shared Exp(x)) => Cos(x)", "e = Exp(f32[2]); y = Sin(e); output e"),
            "fired");
  EXPECT_EQ(Verdict("Sub(e: Exp(x), Sin(e)) => Cos(x)", "e = Exp(f32[2]); y = Sub(e, Sin(e))"),
            "fired");
}

TEST(Matcher, TriesBothOrdersOfACommutativeOp) {
  EXPECT_EQ(Verdict("Mul(Exp(a), Sin(b)) => Sub(a, b)", "y = Mul(Sin(f32[2]), Exp(f32[2]))"),
            "fired");
  EXPECT_EQ(Verdict("Mul(a, b) if rank(a) == 0 => Sub(a, b)", "y = Mul(f32[2], f32[])"), "fired");
  EXPECT_EQ(Verdict("Sub(Exp(a), b) => Mul(a, b)", "s = f32[2]; y = Sub(s, Exp(s))"),
            "'s' is 'Placeholder', not Exp");
  EXPECT_EQ(Verdict("Add(const, b) => StringStrip(b)", "s = string[]; y = Add(s, string[]{\"a\"})"),
            "'s' is not `const`");
}

TEST(Matcher, TakesANumberForASplatThatKeepsTheShape) {
  const std::string rule = "Mul(x, 0.1) => Sin(x)";
  EXPECT_EQ(Verdict(rule, "y = Mul(f32[?,2], f32[1,2]{0.1})"), "fired");
  EXPECT_EQ(Verdict(rule, "y = Mul(f16[2], f16[]{0.1})"), "fired");
  EXPECT_EQ(Verdict(rule, "c = [0.1, 0.2]; y = Mul(f32[2], c)"), "'c' is not `0.1`");
  EXPECT_EQ(Verdict(rule, "c = f64[]{0.10000001}; y = Mul(f64[2], c)"), "'c' is not `0.1`");
  EXPECT_EQ(Verdict(rule, "c = f32[2]{0.1}; y = Mul(f32[?], c)"),
            "'c' may change the broadcast shape");
  EXPECT_EQ(Verdict("Mul(x, 1) => Sin(x)", "c = 1.0000001; y = Mul(f32[2], c)"), "'c' is not `1`");
}

TEST(Matcher, ChecksTypesRanksAttributesAndPorts) {
  EXPECT_EQ(Verdict("Neg(x: float & rank 1) => Abs(x)", "y = Neg(f64[2])"), "fired");
  EXPECT_EQ(Verdict("Neg(x: float & rank 1) => Abs(x)", "x = i32[2]; y = Neg(x)"),
            "'x' is not `float`");
  EXPECT_EQ(Verdict("Neg(x: f32 & rank 1) => Abs(x)", "x = f32[*]; y = Neg(x)"),
            "'x' is not `rank 1`");
  EXPECT_EQ(Verdict("Sum(x, a) {keep_dims = false} => Max(x, a)", "y = Sum(f32[2], 0)"), "fired");
  EXPECT_EQ(Verdict("Sum(x, a) {keep_dims = true} => Max(x, a)", "y = Sum(f32[2], 0)"),
            "'y' has keep_dims = false");
  const char* second = "u = Unpack(f32[2]) {num = 2}; y = Neg(u:1)";
  EXPECT_EQ(Verdict("Neg(u: Unpack) => Abs(u)", second), "output 1 of 'u' is read, not 0");
  EXPECT_EQ(Verdict("Neg(u: Unpack@1) => Abs(u@0)", second), "fired");
}

TEST(Matcher, BindsANameToOneValue) {
  EXPECT_EQ(Verdict("Sub(x, x) => Neg(x)", "a = f32[2]; b = f32[2]; y = Sub(a, b)"),
            "`x` is both 'a' and 'b'");
  EXPECT_EQ(Verdict("ClipByValue(x, c, c) => Maximum(x, c)", "y = ClipByValue(f32[2], 1.0, 1.0)"),
            "fired");
  EXPECT_EQ(Verdict("AddN(a, rest..., z) if count(rest) == 2 => AddN(rest..., z)",
                    "x = f32[]; y = AddN(x, x, x, x)"),
            "fired");
}

TEST(Matcher, LeavesWhatItDoesNotUnderstand) {
  const std::string reason = "'y' has an effect or an unknown attribute";
  EXPECT_EQ(Verdict("Sin(x) => Cos(x)", "y = Sin(f32[2]) {degrees = true}"), reason);
  EXPECT_EQ(Verdict("Sin(x) => Cos(x)", "y = Sin(VariableV2() {dtype = f32, shape = [2]})"),
            reason);
  EXPECT_EQ(Verdict("Sin(x) => Cos(x)", "y = Sin(f32[2]) {_note = true}"), "fired");
  EXPECT_EQ(Verdict("Einsum(x) => x", "y = Einsum(f32[2]) {equation = opaque \"\"}"), reason);
}

TEST(Matcher, ReportsWhatTheRewriterRefuses) {
  EXPECT_EQ(Verdict("Sin(x) => Cast(x) {DstT = f64}", "y = Sin(f32[2])"),
            "the result has another type");
  EXPECT_EQ(Verdict("Sin(x) => Sum(x, 0)", "y = Sin(f32[2])"), "the result has another shape");
  EXPECT_EQ(Verdict("Sin(x) => _MklSwish(x)", "y = Sin(f32[2])"),
            "the target does not run the result");
  EXPECT_EQ(Verdict("Sin(x) => Mul(x, 0.5)", "y = Sin(c64[2])"), "the result cannot be built");
  EXPECT_EQ(Verdict("s: Sin(x) => s", "y = Sin(f32[2])"), "the result is the root itself");
  EXPECT_EQ(Verdict("s: Sin(x) => Abs(s)", "y = Sin(f32[2])"),
            "the result reads the root that it replaces");
}

TEST(Expressions, Evaluate) {
  EXPECT_TRUE(Holds("1 + 2 * 3 == 7 and -7 / 2 == -4 and -7 % 2 == 1 and 1 / 4.0 == 0.25"));
  EXPECT_TRUE(Holds("[1, 2] + 1 == [2, 3] and [0, range(2)...][-1] == 1"));
  EXPECT_TRUE(
      Holds("dtype(x) in [f16, f32] and not rank(x) < 2 and (dim(x, 1) == 3 ? true : false)"));
  EXPECT_TRUE(Holds("Mul([1, 2], 3) == [3, 6] and shape(x) == shape(x)"));
  EXPECT_FALSE(Holds("shape(x) == [-1, 3]"));
}

TEST(Expressions, FailWhereAHelperHasNoAnswer) {
  EXPECT_FALSE(Holds("dim(x, 0) == 1"));
  EXPECT_FALSE(Holds("dim(x, 0) != 1"));
  EXPECT_FALSE(Holds("not dim(x, 0) == 1"));
  EXPECT_FALSE(Holds("1 / 0 == 0"));
  EXPECT_FALSE(Holds("9223372036854775807 + 1 < 0"));
  EXPECT_TRUE(Holds("dim(x, 0) == 1 or true"));
}

TEST(Query, FindsSharedNodesAndWhatTheyBind) {
  const auto module = Parse("x = f32[2]; e = Exp(x); y = AddV2(Sin(e), e); output y");
  InferShapes(module->graph);
  const RuleSet rules = *LoadRules();
  const auto found = FindOccurrences(*module, rules, "Sin(Exp(input)) if rank(input) == 1");
  ASSERT_OK(found);
  ASSERT_EQ(found->size(), 1U);
  EXPECT_EQ(found->front().nodes.size(), 2U);
  EXPECT_EQ(found->front().bindings.at(0).first, "input");
  EXPECT_EQ(found->front().bindings.at(0).second.at(0)->producer()->name(), "x");
  EXPECT_ERROR(FindOccurrences(*module, rules, "Sin(x) => x"), "pattern:1:8");
}

}  // namespace
}  // namespace graphrw
