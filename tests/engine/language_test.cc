// Declared ops, named constants, optional nodes, includes and expected results.
#include <filesystem>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "graphrw/graphrw.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

using testing::HasSubstr;

constexpr const char* kScaledSum = R"(
declare ScaledSum(x: T, y: T) -> T {factor: float = 1}
  => AddV2(x, Mul(y, factor))
rule fuse-scaled-sum
  Add(x: f32, Mul(y, c: splat))
  => ScaledSum(x, y) {factor = c}
  example Relu(AddV2(f32[?,3], Mul(f32[3], 2.5)))
  gives   Relu(ScaledSum(_, _) {factor = 2.5})
)";

std::string ProblemOf(const std::string& text, absl::string_view rule) {
  const Rules rules = Rules::Load({.text = text}).value();
  return CheckRule(rules, *rules.Find(rule).value()).problem;
}

TEST(DeclaredOps, AreEmittedVerifiedAndReadBack) {
  const Model original = Model::FromBytes("y = Relu(AddV2(f32[?,3], Mul(f32[3], 2.5)))").value();
  Model model = original.Clone();
  // The model outlives the rules that declare its op.
  ASSERT_OK(Optimize(model, Rules::Load({.text = kScaledSum}).value(), {.verify = Trial()}));
  EXPECT_EQ(CountOps(model.module(), "ScaledSum"), 1);
  EXPECT_EQ(NodeNamed(model.module().graph, "y")->output()->shape().extents(), (Ints{-1, 3}));

  const Rules rules = Rules::Load({.text = kScaledSum}).value();
  for (const Format format : {Format::kBinaryGraph, Format::kTextForm}) {
    const Model read = Model::FromBytes(model.ToBytes(format).value()).value();
    EXPECT_TRUE(Compare(original, read, {.rules = &rules}).value().same());
  }
}

TEST(DeclaredOps, ARuleIsCheckedAgainstTheMeaning) {
  EXPECT_EQ(ProblemOf(kScaledSum, "fuse-scaled-sum"), "");
  EXPECT_THAT(ProblemOf(absl::StrReplaceAll(kScaledSum, {{"ScaledSum(x, y)", "ScaledSum(y, x)"}}),
                        "fuse-scaled-sum"),
              HasSubstr("differs"));
}

TEST(DeclaredOps, MayHaveOnlyAShapeOrAnEffect) {
  const RuleSetOptions rules = WithRules(
      "declare Blur(x: T) -> T shape shape(x)\ndeclare stateful Tick(x: T) -> T shape shape(x)");
  EXPECT_EQ(
      CountOps(*Optimized("x = f32[2]; Sub(Blur(x) -> (f32), Blur(x) -> (f32))", rules), "Blur"),
      1);
  EXPECT_EQ(
      CountOps(*Optimized("x = f32[2]; Sub(Tick(x) -> (f32), Tick(x) -> (f32))", rules), "Tick"),
      2);
  EXPECT_EQ(CountOps(*Optimized("Shape(Blur(f32[2]) -> (f32))", rules), "Blur"), 0);
}

TEST(DeclaredOps, MistakesAreReported) {
  EXPECT_ERROR(LoadRules(WithRules("declare Relu(x: T) -> T")), "TensorFlow already has");
  EXPECT_ERROR(LoadRules(WithRules("declare Mine(x: T, x: T) -> T")), "'x' is declared twice");
  EXPECT_ERROR(LoadRules(WithRules("declare Mine(x: T) -> T => Mine(x)")), "unknown op 'Mine'");
  Model model = Model::FromBytes("ScaledSum(f32[2]) -> (f32)").value();
  EXPECT_ERROR(Optimize(model, Rules::Load({.text = kScaledSum}).value()),
               "does not take 1 operand");
}

TEST(Language, AnExampleMayStateItsResult) {
  EXPECT_THAT(ProblemOf(absl::StrReplaceAll(kScaledSum, {{"gives   Relu", "gives   Tanh"}}),
                        "fuse-scaled-sum"),
              HasSubstr("it does not give `Tanh("));
}

TEST(Language, AnOptionalNodeAndItsConditionsMayBeAbsent) {
  const RuleSetOptions rules = WithRules(
      "constant most = 2 * 2\nrule r Sin(m: Mul?(Cos(x), c: const)) if largest(c) <= most => "
      "m(Tan(x), c)");
  EXPECT_TRUE(
      Becomes("x = f32[2]; y = Sin(Cos(x)); output y", "x = f32[2]; y = Tan(x); output y", rules));
  EXPECT_TRUE(Becomes("x = f32[2]; y = Sin(Mul(Cos(x), 3.0)); output y",
                      "x = f32[2]; y = Mul(Tan(x), 3.0); output y", rules));
  EXPECT_TRUE(Stays("x = f32[2]; y = Sin(Mul(Cos(x), 5.0)); output y", rules));
}

TEST(Language, AUsersConstantLeavesTheBuiltInRulesAlone) {
  EXPECT_EQ(
      CountOps(*Optimized("Mul(Mul(f32[2], 3.0), 5.0)", WithRules("constant safe_factor = 0")),
               "Mul"),
      1);
}

TEST(Language, IncludesAreRelativeAndReadOnce) {
  const std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / "includes";
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "a.rules") << "include \"b.rules\"\nrule a Sin(x) => Mul(x, k)";
  std::ofstream(folder / "b.rules") << "include \"b.rules\"\nconstant k = 3\nrule b Cos(x) => x";
  const Rules rules = Rules::Load({.files = {folder / "a.rules"}}).value();
  EXPECT_OK(rules.Find("b"));
  EXPECT_THAT(rules.included_files(), testing::ElementsAre(folder / "b.rules"));
  EXPECT_ERROR(Rules::Load({.text = "include \"absent.rules\""}), "<text>:1:9: absent.rules");
}

// The files in data/released are as the first release had them, and must never be edited.
TEST(ReleasedFormats, StillLoadAndWork) {
  const std::string folder = "tests/engine/data/released/";
  const Rules rules =
      Rules::Load({.target = folder + "tiny.target", .files = {folder + "mine.rules"}}).value();
  for (const char* name : {"transpose-of-product", "drop-rounding", "negate"}) {
    EXPECT_EQ(CheckRule(rules, *rules.Find(name).value()).problem, "") << name;
  }
  Model model = Model::Load(folder + "classifier.grw").value();
  EXPECT_OK(Optimize(model, Rules::Load({.target = folder + "opencv.target"}).value(),
                     {.verify = Trial()}));
}

}  // namespace
}  // namespace graphrw
