// The whole pipeline, for each kind of target.
#include "absl/strings/str_cat.h"
#include "formats/files/file.h"
#include "testing/optimizing.h"
#include "verify/comparison.h"

namespace graphrw {
namespace {

RuleSetOptions ForTarget(const std::string& lines) {
  return {.target = Source{"my.target", "target mine\n" + lines}};
}

TEST(Targets, EachBuiltInOneKeepsTheExampleModelsResults) {
  const std::string text = ReadTextFile("examples/classifier.grw").value() + "output probabilities";
  for (const std::string& target : RuleSet::BuiltInTargets()) {
    const auto module = Optimized(text, {.target = target});
    EXPECT_TRUE(CompareModules(*Parse(text), *module).value().same()) << target;
    EXPECT_EQ(CountOps(*module, "_FusedConv2D") > 0, target == "tensorflow" || target == "onednn")
        << target;
  }
}

TEST(Targets, AWorkaroundReachesOnlyThoseThatAskForIt) {
  const char* pool =
      R"(AvgPool(f32[1,4,2,1]) {ksize = [1,3,3,1], strides = [1,2,2,1], padding = "VALID"})";
  EXPECT_EQ(CountOps(*Optimized(pool), "PlaceholderWithDefault"), 1);
  EXPECT_TRUE(Stays(pool, ForTarget("op AvgPool")));
}

TEST(Targets, OpenCvGetsATransposedConvolutionAsKerasSpelledIt) {
  for (const auto& [padding, side] : {std::pair("SAME", 4), std::pair("VALID", 5)}) {
    const std::string text = absl::StrCat(
        "x = f32[?,2,2,2]; batch = StridedSlice(Shape(x), [0], [1], [1]) {shrink_axis_mask = 1}; y "
        "= Conv2DBackpropInput(Pack(batch, ",
        side, ", ", side, ", 3), const f32[3,3,3,2], x) {strides = [1,2,2,1], padding = \"",
        padding, "\"}; output y");
    const auto module = Optimized(text, {.target = "opencv"});
    EXPECT_EQ(CountOps(*module, "StridedSlice"), 3);
    EXPECT_TRUE(CompareModules(*Parse(text), *module).value().same());
  }
}

TEST(Targets, AChannelsFirstModelKeepsTransposesOnlyAtItsEnds) {
  const char* text = R"(
    a = Conv2D(f32[?,3,8,8], const f32[3,3,3,4]) {strides = [1,1,1,1], padding = "SAME", data_format = "NCHW"}
    b = FusedBatchNormV3(Relu(a), const f32[4], const f32[4], const f32[4], positive f32[4]) {is_training = false, data_format = "NCHW"}
    c = ConcatV2(AddV2(a, b), Tanh(a), 1)
    MaxPool(c) {ksize = [1,1,2,2], strides = [1,1,2,2], padding = "VALID", data_format = "NCHW"})";
  EXPECT_EQ(CountOps(*Optimized(text), "Transpose"), 2);
  EXPECT_EQ(CountOps(*Optimized(text, {.target = "onednn"}), "Transpose"), 0);
}

TEST(Targets, AFormOnTheWayNeedNotRun) {
  auto normalized = [](const char* x) {
    return absl::StrCat(
        "y = FusedBatchNormV3(Conv2D(f32[1,8,8,3], ", x,
        R"() {padding = "SAME", strides = [1,1,1,1]}, const f32[4], const f32[4], const f32[4], positive f32[4]) {is_training = false})");
  };
  EXPECT_EQ(CountOps(*Optimized(normalized("const f32[3,3,3,4]"), ForTarget("op Conv2D | BiasAdd")),
                     "BiasAdd"),
            1);
  EXPECT_THAT(
      [&] { Optimized(normalized("const f32[3,3,3,4]"), ForTarget("op Conv2D")); },
      testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("'y', op 'FusedBatchNormV3'")));
}

TEST(Targets, TheirCostsDecideWhetherLayersMerge) {
  const char* layers = "x = f32[8,3]; Mul(MatMul(x, const f32[3,2]), MatMul(x, const f32[3,2]))";
  auto products = [&](const std::string& lines) {
    return CountOps(*Optimized(layers, ForTarget("op MatMul | Mul\n" + lines)), "MatMul");
  };
  EXPECT_EQ(products("op SplitV"), 2);
  EXPECT_EQ(products("op SplitV\nset launch_cost = 100"), 1);
  EXPECT_EQ(products("op SplitV cost 101\nset launch_cost = 100"), 2);
}

TEST(Growth, AChainOfChecksGathersNoEdges) {
  std::string text = "x = f32[]; c0 = Neg(x)\n";
  for (int i = 0; i < 100; ++i)
    absl::StrAppend(&text, "c", i + 1, " = Identity(c", i, ", ^Assert(Less(x, ", i, ".5), x))\n");
  const auto module = Optimized(text + "y = Relu(c100); output y");
  EXPECT_EQ(CountOps(*module, "Assert"), 100);
  for (const Node* node : module->graph.AllNodes()) EXPECT_LT(node->control_count(), 10);
}

TEST(Growth, ManySiblingsMergeAtOnce) {
  std::string layers;
  for (int i = 0; i < 300; ++i) absl::StrAppend(&layers, "MatMul(x, const f32[4,4]), ");
  const RuleSet rules = LoadRules().value();
  const auto module = Parse("x = f32[?,4]; ConcatV2(" + layers + "1)");
  const Firings firings = Optimize(*module, rules).value();
  EXPECT_EQ(firings.at("merge-sibling-layers"), 1);
}

}  // namespace
}  // namespace graphrw
