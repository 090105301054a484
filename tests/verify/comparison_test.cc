#include "verify/comparison.h"

#include <cmath>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "eval/inputs.h"
#include "ops/compute.h"
#include "pipeline/pipeline.h"
#include "testing/modules.h"
#include "verify/bisection.h"

namespace graphrw {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<Comparison> Compare(absl::string_view expected, absl::string_view actual) {
  return CompareModules(*Parse(expected), *Parse(actual));
}

std::string Problem(absl::string_view expected, absl::string_view actual) {
  return Compare(expected, actual).value().outputs[0].difference.problem;
}

constexpr absl::string_view kNetwork = R"(
    x = f32[?,8,8,3]
    conv = Conv2D(x, const f32[3,3,3,2]) {strides = [1,1,1,1], padding = "SAME"}
    norm = FusedBatchNormV3(conv, positive f32[2], const f32[2], [0.5, 0.25], positive f32[2]) {is_training = false}
    Mean(Tanh(Neg(Neg(Relu(norm)))), [1,2]))";

TEST(CompareTensors, MeasuresAgainstTheLargestMagnitude) {
  const Tensor expected = Tensor::Of<float>({3}, {100, 0, NAN});
  EXPECT_EQ(CompareTensors(expected, Tensor::Of<float>({3}, {100, 0.001F, NAN})).problem, "");
  EXPECT_EQ(CompareTensors(expected, Tensor::Of<float>({3}, {100, 0.5F, NAN})).error, 0.005);
  EXPECT_EQ(CompareTensors(expected, Tensor::Of<float>({3}, {100, 0, 0})).problem,
            "element [2] is 0, not nan");
  EXPECT_EQ(CompareTensors(expected, expected.Reshaped({1, 3})).problem,
            "it is f32[1,3], not f32[3]");
  EXPECT_EQ(CompareTensors(Tensor::Scalar(1000000), Tensor::Scalar(1000001)).error, INFINITY);
}

TEST(CompareModules, PassesRightOutputAndFailsOnAChangedMean) {
  const auto optimized = Parse(kNetwork);
  ASSERT_OK(Optimize(*optimized, *LoadRules()));
  const Comparison right = CompareModules(*Parse(kNetwork), *optimized).value();
  EXPECT_TRUE(right.same());
  EXPECT_THAT(right.runs,
              ElementsAre("'x' = f32[1,8,8,3]", "'x' = f32[3,8,8,3]", "'x' = f32[1,8,8,3]"));
  const auto changed = Parse(absl::StrReplaceAll(kNetwork, {{"[0.5, 0.25]", "[0.51, 0.255]"}}));
  EXPECT_FALSE(CompareModules(*changed, *optimized).value().same());
}

// On negative inputs the outputs are so large that the change would pass for rounding.
TEST(CompareModules, TriesTheRangeThatAModelExpects) {
  EXPECT_NE(Problem("x = f32[500]; Sub(Mul(Relu(Neg(x)), 1e6), 1.0)",
                    "x = f32[500]; Sub(Mul(Relu(Neg(x)), 1e6), 1.02)"),
            "");
}

TEST(CompareModules, AllowsAnUnstableModelMoreRounding) {
  const std::string steep = "x = f32[64]; Sin(Mul(x, 100.0))";
  EXPECT_EQ(Problem(steep, "x = f32[64]; Sin(Mul(x, 100.0003))"), "");
  EXPECT_NE(Problem(steep, "x = f32[64]; Sin(Mul(x, 100.002))"), "");
  EXPECT_NE(Problem("x = f32[64]; Sin(x)", "x = f32[64]; Sin(Mul(x, 1.0003))"), "");
}

TEST(CompareModules, FindsWhatHoldsForOneSizeOnly) {
  EXPECT_THAT(Problem("x = f32[?,2]; Reshape(x, [-1])", "x = f32[?,2]; Reshape(x, [2])"),
              HasSubstr("it fails"));
}

TEST(CompareModules, FindsALostAssertionOrOutput) {
  EXPECT_EQ(Problem("x = f32[2]; check = Assert(false, x); Neg(x, ^check)", "x = f32[2]; Neg(x)"),
            "an assertion no longer fails");
  EXPECT_THAT(Problem("x = f32[2]; y = Neg(x); output y", "x = f32[2]; z = Neg(x); output z"),
              HasSubstr("no node is named 'y'"));
}

TEST(CompareModules, NeverPassesOnNothing) {
  for (const char* text : {"Neg(f32[0])", "AddV2(f32[2], f32[3])", "Mul(f32[2], f32[]{nan})"}) {
    EXPECT_ERROR(Compare(text, text), "nothing was compared") << text;
  }
  EXPECT_ERROR(Compare("Neg(f32[2])", "Lgamma(f32[2])"), "cannot run this op");
}

std::string AroundACut(absl::string_view before, absl::string_view after) {
  return absl::StrCat("x = f32[?,2]; cut = Lgamma(Mul(x, ", before, ")); y = Mul(cut, ", after,
                      "); output y");
}

TEST(CompareModules, ComparesBeforeAndAfterACut) {
  const Comparison same = Compare(AroundACut("2.0", "3.0"), AroundACut("2.0", "3.0")).value();
  EXPECT_TRUE(same.same());
  ASSERT_EQ(same.cuts.size(), 1);
  EXPECT_EQ(same.cuts[0].node, "cut");
  EXPECT_THAT(Compare(AroundACut("2.0", "3.0"), AroundACut("2.1", "3.0")).value().problems,
              ElementsAre(HasSubstr("an operand of 'cut' differs")));
  EXPECT_NE(Problem(AroundACut("2.0", "3.0"), AroundACut("2.0", "3.1")), "");
}

TEST(CompareModules, TellsTwoRandomOpsApart) {
  const std::string draws =
      "a = RandomUniform([4]) {dtype = f32}; b = RandomUniform([4]) {dtype = f32}; ";
  EXPECT_EQ(Problem(draws + "y = Sub(a, b); output y", draws + "y = AddV2(Neg(b), a); output y"),
            "");
  EXPECT_NE(Problem(draws + "y = Sub(a, b); output y", draws + "y = Sub(b, a); output y"), "");
}

TEST(CompareModules, SeedsWhatADecoderOrAParserGives) {
  const std::string wav =
      "wav = string[]; Neg(DecodeWav(wav) {desired_channels = 1, desired_samples = 9})";
  EXPECT_EQ(Compare(wav, wav).value().cuts.at(0).op, "DecodeWav");
}

TEST(CompareModules, ComparesStateThatNoOutputShows) {
  auto counter = [](absl::string_view step) {
    return absl::StrCat(
        "total = VarHandleOp() {dtype = f32, shape = []}; x = f32[]; add = "
        "AssignAddVariableOp(total, ",
        step, "); y = Neg(x, ^add); output y");
  };
  EXPECT_THAT(Compare(counter("1.0"), counter("1.0")).value().state, ElementsAre("total"));
  EXPECT_THAT(Compare(counter("1.0"), counter("2.0")).value().problems,
              ElementsAre(HasSubstr("'total' differs")));
}

TEST(MakeInputs, WorksOutShapesFromTheirUses) {
  auto shape_for = [](absl::string_view use) {
    const auto module = Parse(absl::StrCat("x = Placeholder() {dtype = f32}; ", use));
    return MakeInputs(*module, OutputNames(*module), {}, {.sizes = {.unknown_rank = 2}})
        ->at("x")
        .shape();
  };
  EXPECT_THAT(shape_for("MatMul(Relu(x), const f32[700,2])"), ElementsAre(1, 700));
  EXPECT_THAT(shape_for("Reshape(x, [-1,28,28,1])"), ElementsAre(1, 784));
  EXPECT_THAT(
      shape_for(
          R"(y = Conv2D(x, const f32[3,3,5,2]) {strides = [1,1,1,1], padding = "VALID"}; MatMul(Reshape(y, [1,-1]), const f32[242,2]))"),
      ElementsAre(1, 13, 13, 5));
}

TEST(MakeInputs, GivesValidIndicesAndMasks) {
  const auto module = Parse(R"(
      ids = i32[?,200]; mask = i32[?,200]
      Mul(GatherV2(const f32[5], Identity(ids), 0), Cast(mask) {DstT = f32}))");
  const NamedTensors inputs = MakeInputs(*module, OutputNames(*module)).value();
  const Ints ids = inputs.at("ids").ToInts();
  const Ints mask = inputs.at("mask").ToInts();
  EXPECT_EQ(*absl::c_min_element(ids), 0);
  EXPECT_EQ(*absl::c_max_element(ids), 4);
  EXPECT_EQ(*absl::c_max_element(mask), 1);
  const NamedTensors given = {{"ids", Tensor::Splat(DType::kI32, {7, 200}, 1)}};
  EXPECT_THAT(MakeInputs(*module, OutputNames(*module), given).value().at("mask").shape(),
              ElementsAre(7, 200));
}

TEST(MakeInputs, GivesPixelsWhereTheyAreExpected) {
  auto largest = [](absl::string_view text) {
    const auto module = Parse(absl::StrCat("x = f32[500]; ", text));
    return MaxMagnitude(MakeInputs(*module, OutputNames(*module), {}, {.positive = true})->at("x"));
  };
  EXPECT_GT(largest("Mul(0.00392, Identity(x))"), 250);
  EXPECT_GT(largest("RealDiv(x, 127.5)"), 250);
  EXPECT_GT(largest("Sub(x, 103.9)"), 250);
  EXPECT_LE(largest("Mul(x, 127.5)"), 1);
  EXPECT_LE(largest("Mul(x, 1e-6)"), 1);
  EXPECT_LE(largest("Maximum(x, 100.0)"), 1);
}

TEST(FindFaultyRewrite, NamesTheRuleAndTheNode) {
  auto load = []() -> absl::StatusOr<std::unique_ptr<Module>> { return Parse(kNetwork); };
  const RuleSet rules =
      LoadRules({.files = {{"wrong.rules", "rule drop-tanh Tanh(x) => x"}}}).value();
  const absl::StatusOr<FaultyRewrite> fault = FindFaultyRewrite(load, rules, {});
  ASSERT_OK(fault);
  EXPECT_EQ(fault->rule, "drop-tanh");
  EXPECT_EQ(fault->node, "Tanh");
  EXPECT_GT(fault->number, 1);
  EXPECT_ERROR(FindFaultyRewrite(load, *LoadRules(), {}), "no rewrite changes the result");
}

}  // namespace
}  // namespace graphrw
