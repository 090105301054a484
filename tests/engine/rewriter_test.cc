// What the rewriter and the driver look after, whichever rule fires.
#include <string>

#include "absl/strings/str_cat.h"
#include "ir/text_form.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

constexpr const char* kChecked =
    "x = f32[2]; z = f32[2]; check = CheckNumerics(z) {message = \"\"};";

TEST(Names, StayOnOutputs) {
  EXPECT_TRUE(
      Becomes("x = f32[2]; y = Neg(Neg(x)); output y", "x = f32[2]; y = Identity(x); output y"));
  EXPECT_TRUE(Becomes("x = f32[2]; y = Identity(Pow(x, 2.0)); output y",
                      "x = f32[2]; y = Square(x); output y"));
  EXPECT_TRUE(Becomes("a = Exp(0.0); b = Cos(0.0); output a, b", "a = 1.0; b = 1.0; output a, b"));
}

TEST(Names, StayOnNodesThatAreNotPure) {
  EXPECT_TRUE(Stays("x = f32[2]; y = Identity(CheckNumerics(x) {message = \"\"}); output y"));
  EXPECT_TRUE(Stays("x = f32[2]; s = Sin(x); y = Identity(s); output s, y"));
}

TEST(Names, OfNewNodesAvoidThoseInUse) {
  const auto module = Optimized("x = f32[2]; y/Exp = Cos(x); y = Sin(y/Exp); output y",
                                WithRules("rule r Sin(x) => Tan(Exp(x))"));
  EXPECT_TRUE(NodeNamed(module->graph, "y/Exp")->Is("Cos"));
  EXPECT_TRUE(NodeNamed(module->graph, "y/Exp_1")->Is("Exp"));
}

TEST(Inputs, StayWhereTheyAreNoLongerRead) {
  EXPECT_TRUE(Becomes("x = f32[2,3]; y = Shape(x); output y", "x = f32[2,3]; y = [2,3]; output y"));
}

// So that a control edge is seen where the rewriter leaves it.
RuleSetOptions WithoutShields() {
  return {.target = Source{"my.target", "target mine extends portable without Shield"}};
}

TEST(Effects, PassToTheReplacement) {
  EXPECT_TRUE(Becomes(absl::StrCat(kChecked, "y = Square(Sub(x, z, ^check)); output y"),
                      absl::StrCat(kChecked, "y = SquaredDifference(x, z, ^check); output y"),
                      WithoutShields()));
  EXPECT_TRUE(Becomes(absl::StrCat(kChecked, "y = Sin(Identity(x, ^check)); output y"),
                      absl::StrCat(kChecked, "y = Sin(x, ^check); output y"), WithoutShields()));
}

TEST(Effects, OutliveTheValuesThatTheyWereBehind) {
  EXPECT_TRUE(Becomes(
      absl::StrCat(kChecked, "y = Shape(Exp(check)); output y"),
      absl::StrCat(kChecked, "y = Const(^check) {value = i32[1]{2}, dtype = i32}; output y")));
  EXPECT_TRUE(Becomes(absl::StrCat(kChecked, "y = Sin(IdentityN(x, check)); output y"),
                      absl::StrCat(kChecked, "y = Sin(x, ^check); output y"), WithoutShields()));
}

TEST(Effects, AreNotInvented) {
  EXPECT_TRUE(Becomes("x = f32[2]; e = Exp(x); n = NoOp(^e); y = Sin(x, ^n); output y",
                      "x = f32[2]; y = Sin(x); output y"));
}

TEST(Branches, KeepAFoldedValueInsideThem) {
  EXPECT_TRUE(
      Becomes("p = bool[]; x = f32[2]; s = Switch(x, p); y = Merge(Size(s), Rank(s:1)); output y",
              "p = bool[]; x = f32[2]; s = Switch(x, p); f = Identity(s); t = Identity(s:1);"
              "y = Merge(Const(^f) {value = i32[]{2}, dtype = i32}, Const(^t) {value = i32[]{1}, "
              "dtype = i32}); output y"));
}

TEST(Branches, HideTheOperandsOfAnOpThatCannotRun) {
  const auto module = Optimized(
      "s = Switch(f32[2], bool[]); y = Merge(Sin(s), Mul(Exp(s:1), Abs([1.0, 2.0, 3.0]))); output "
      "y");
  EXPECT_EQ(CountOps(*module, "PlaceholderWithDefault"), 2);
  EXPECT_EQ(CountOps(*Optimized(PrintModule(*module)), "PlaceholderWithDefault"), 2);
}

TEST(Loops, KeepANewConstantInTheirFrame) {
  const auto module = Optimized(R"(
    x = f32[]
    top = Merge(Enter(x) {frame_name = "f"}, next)
    s = Switch(top, LoopCond(IsFinite(top)))
    next = NextIteration(Sin(s:1))
    y = Exit(s)
    output y)",
                                WithRules("rule r Sin(x) => Mul(x, 3)"));
  ASSERT_EQ(CountOps(*module, "Const"), 1);
  for (const Node* node : module->graph.AllNodes())
    EXPECT_EQ(node->control_count(), node->Is("Const") ? 1 : 0);
}

TEST(Devices, AreNeitherCrossedNorLost) {
  EXPECT_TRUE(Stays("x = f32[2]; y = Square(Sub(x, x) @\"/gpu:0\") @\"/cpu:0\"; output y"));
  EXPECT_TRUE(Stays("x = f32[2]; y = Sin(Identity(Exp(x) @\"/gpu:0\") @\"/cpu:0\"); output y"));
  EXPECT_TRUE(Stays("x = f32[2]; y = Sub(Exp(x) @\"/gpu:0\", Exp(x) @\"/cpu:0\"); output y"));
  EXPECT_TRUE(Becomes("x = f32[2]; y = Square(Sub(x, x) @\"/gpu:0\") @\"/gpu:0\"; output y",
                      "x = f32[2]; y = SquaredDifference(x, x) @\"/gpu:0\"; output y"));
}

TEST(Colocation, ForgetsANodeThatIsGone) {
  EXPECT_TRUE(Becomes(
      "x = f32[2]; i = Identity(x); y = Sin(i) {_class = [\"loc:@i\", \"loc:@x\"]}; output y",
      "x = f32[2]; y = Sin(x) {_class = [\"loc:@x\"]}; output y"));
}

TEST(Growth, StopsCopiesOfLargeSharedWeights) {
  auto products_left = [](int size) {
    const auto module =
        Optimized(absl::StrCat("w = const f32[", size, ",", size, "]; Sub(Mul(MatMul(f32[1,", size,
                               "], w), 3.0), MatMul(f32[1,", size, "], w))"));
    return CountOps(*module, "Mul");
  };
  EXPECT_EQ(products_left(8), 0);
  EXPECT_EQ(products_left(512), 1);
}

TEST(Growth, LetsLargeWeightsOfItsOwnFold) {
  EXPECT_EQ(
      CountOps(*Optimized("MatMul(f32[1,512], Exp(Transpose(const f32[512,512], [1,0])))"), "Exp"),
      0);
}

TEST(Driver, NamesTheRulesInACycle) {
  const auto module = Parse("Sin(f32[2])");
  const RuleSet rules =
      *LoadRules(WithRules("rule there Sin(x) => Cos(x)\nrule back Cos(x) => Sin(x)"));
  EXPECT_ERROR(Optimize(*module, rules), "keep firing: there (my.rules:1), back (my.rules:2)");
}

TEST(Driver, StopsARuleThatGrowsTheGraph) {
  const auto module = Parse("x = f32[2]; AddN(x, x)");
  EXPECT_ERROR(
      Optimize(*module,
               *LoadRules(WithRules(
                   "rule double AddN(xs...) if count(xs) < 1000000 => AddN(xs..., xs...)"))),
      "keep firing: double");
}

TEST(Driver, StopsAfterSoManyRewrites) {
  const auto module = Parse("Sin(Identity(Identity(Identity(f32[2]))))");
  ASSERT_OK(Optimize(*module, *LoadRules(), {.max_rewrites = 2}));
  EXPECT_EQ(CountOps(*module, "Identity"), 1);
}

TEST(Targets, GateRulesAndListWhatIsLeft) {
  auto target = [](const std::string& text) {
    return RuleSetOptions{.target = Source{"my.target", "target mine " + text}};
  };
  EXPECT_TRUE(Stays("x = f32[2]; y = Square(Sub(x, x)); output y", target("op Square | Sub")));
  EXPECT_TRUE(Becomes("x = f32[2]; y = Neg(x); output y", "x = f32[2]; y = Mul(x, -1.0); output y",
                      target("extends portable without Neg lower negate Neg(x) => Mul(x, -1)")));
  const auto module = Parse("y = Sin(f32[2,2]); z = Cos(y); output z");
  EXPECT_ERROR(
      Optimize(*module, *LoadRules(target("op Sin(x) if rank(x) == 1"))),
      "2 nodes cannot be lowered to target 'mine':\n  'z', op 'Cos': the target lacks this op\n"
      "  'y', op 'Sin': `rank(x) == 1` does not hold");
}

TEST(Targets, GiveCostsAndOperandsThatMustBeConstant) {
  const auto module =
      Optimized("y = MatMul(f32[?,3], f32[3,4]); z = Tile(y, i32[2]); s = Sin(y); output s, z");
  const RuleSet rules =
      *LoadRules({.target = Source{"my.target",
                                   "target mine set needs_constant_shapes = true op MatMul(_, "
                                   "const) op Sin(x) cost 10 * elements(x)"}});
  const Target& target = rules.target();
  EXPECT_EQ(target.Cost(*module, *NodeNamed(module->graph, "y")), 12);
  EXPECT_EQ(target.Cost(*module, *NodeNamed(module->graph, "s")), 40);
  EXPECT_THAT(target.VariableOperands(*module, *NodeNamed(module->graph, "y")),
              testing::ElementsAre(1));
  EXPECT_THAT(target.VariableOperands(*module, *NodeNamed(module->graph, "z")),
              testing::ElementsAre(1));
}

}  // namespace
}  // namespace graphrw
