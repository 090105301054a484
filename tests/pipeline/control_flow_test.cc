#include "absl/strings/str_cat.h"
#include "analysis/call_graph.h"
#include "analysis/shape_refinement.h"
#include "ir/edits.h"
#include "ops/inference.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

TEST(Inlining, LeavesOnlyTheWork) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function inner(a: f32) { Identity(Exp(a)) }
    function outer(a: f32, unused: f32) { return PartitionedCall(a) {f = inner}, Sin(a) }
    x = f32[2]; Neg(StatefulPartitionedCall(x, Cos(x)) {f = outer}))"),
                         "x = f32[2]; Neg(Exp(x))"));
}

TEST(Inlining, KeepsEffectsThatNoResultNeeds) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function f(a: f32, ok: bool) { check = Assert(ok, a); Exp(a) }
    x = f32[2]; p = bool[]; Neg(f(x, p)))"),
                         "x = f32[2]; p = bool[]; Neg(Identity(Exp(x), ^Assert(p, x)) "
                         "{_grappler_do_not_remove = true})"));
}

TEST(Inlining, StartsEffectsOnlyOnceEveryArgumentIsThere) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function read(v: resource, unused: f32) { ReadVariableOp(v) {dtype = f32} }
    v = resource[]; x = f32[]
    Neg(read(v, Identity(x, ^AssignVariableOp(v, x)))))"),
                         R"(v = resource[]; x = f32[]
    Neg(ReadVariableOp(v, ^AssignVariableOp(v, x)) {dtype = f32}))"));
}

TEST(Inlining, StaysInsideABranchOfTensorFlow1) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function one(unused: f32) { 1.0 }
    x = f32[]; p = bool[]; s = Switch(x, p); Merge(s, one(s:1)))"),
                         R"(x = f32[]; p = bool[]; s = Switch(x, p)
    Merge(s, Const(^Identity(s:1)) {value = 1.0}))"));
}

TEST(Inlining, GivesTheCallsDeviceToNodesWithoutOne) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function f(a: f32) { Sin(Exp(a) @"/gpu:0") }
    x = f32[2]; Neg(PartitionedCall(x) {f = f} @"/cpu:1"))"),
                         R"(x = f32[2]; Neg(Sin(Exp(x) @"/cpu:1") @"/cpu:1"))"));
}

TEST(Inlining, StopsWhereCopiesWouldMultiply) {
  std::string text = "function f0(a: f32) { Sin(a) }";
  for (int i = 1; i <= 60; ++i) {
    absl::StrAppend(&text, "function f", i, "(a: f32) { f", i - 1, "(f", i - 1, "(a)) }");
  }
  const auto module = Optimized(text + "f60(f32[2])");
  EXPECT_EQ(CountOps(*module, "Sin"), 1);
  EXPECT_EQ(module->functions().size(), 60);
}

TEST(Branches, AChainOfKnownConditionsIsResolved) {
  std::string text =
      "function t(a: bool) { LogicalNot(a) } function e(a: bool) { LogicalNot(a) }"
      "c0 = true;";
  for (int i = 1; i <= 50; ++i) {
    absl::StrAppend(&text, "c", i, " = If(c", i - 1, ", c", i - 1,
                    ") {then_branch = t, else_branch = e};");
  }
  EXPECT_TRUE(SameModule(*Optimized(text + "Identity(c50)"), "true"));
}

TEST(Branches, AResolvedMergeKeepsItsIndex) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    x = f32[2]; s = Switch(x, true); m = Merge(Exp(s), Sin(s:1))
    a = Neg(m); b = Identity(m:1); output a, b)"),
                         "x = f32[2]; a = Neg(Sin(x)); b = 1; output a, b"));
}

TEST(Branches, AnInputThatNothingFetchesKeepsNoCheckRunning) {
  const auto module = Parse(R"(
    x = f32[]; s = Switch(x, false); t = Switch(CheckNumerics(x) {message = ""}, false)
    v = PlaceholderWithDefault(t:1) {shape = []}; Merge(s, AddV2(s:1, v)))");
  SetPinned(NodeNamed(module->graph, "v"), true);
  ASSERT_OK(Optimize(*module, *LoadRules(), {}));
  EXPECT_FALSE(NodeNamed(module->graph, "v")->is_unused());
}

// The first Switch to be resolved leaves `Sin` unused, and the check then hangs on the second.
TEST(Branches, ACheckThatTwoDeadBranchesReadKeepsRunning) {
  const auto module = Optimized(R"(
    x = f32[]; c = CheckNumerics(x) {message = ""}; s = Switch(x, true); t = Switch(c, true)
    Sub(Merge(s:1, Mul(s, Sin(c))), Merge(Neg(t), Exp(x))))");
  EXPECT_EQ(CountOps(*module, "CheckNumerics"), 1);
}

TEST(Branches, ADeadLoopGoesWhole) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    x = f32[]; s = Switch(x, false)
    m = Merge(Enter(s:1) {frame_name = "l"}, next)
    step = Switch(m, LoopCond(Less(m, Const(^m) {value = 9.0})))
    next = NextIteration(Exp(step:1))
    Neg(Merge(Exit(step), Sin(s))))"),
                         "x = f32[]; Neg(Sin(x))"));
}

TEST(Loops, LoseWhatDoesNotChange) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    function c(count: i32, i: i32, n: i32, a: f32, w: f32, b: f32, idle: f32) { Less(i, n) }
    function f(count: i32, i: i32, n: i32, a: f32, w: f32, b: f32, idle: f32) {
      return AddV2(count, 1), AddV2(i, 1), Identity(n), Sub(Mul(a, w), Exp(b)), w, b, Neg(idle)
    }
    x = f32[2]; y = f32[2]
    l = While(0, 0, 5, x, [2.0, 3.0], y, x) {cond = c, body = f}
    p = Neg(l:3); q = Neg(l); r = Neg(l:5); output p, q, r)"),
                         R"(
    function c(i: i32, a: f32, e: f32) { Less(i, 5) }
    function f(i: i32, a: f32, e: f32) { return AddV2(i, 1), Sub(Mul(a, [2.0, 3.0]), e), e }
    x = f32[2]; y = f32[2]
    l = While(0, x, Exp(y)) {cond = c, body = f}
    p = Neg(l:1); q = Neg(l); r = Neg(y); output p, q, r)"));
}

TEST(Loops, ASharedBodyIsCopiedBeforeItChanges) {
  const auto module = Optimized(R"(
    function c(a: f32, k: f32) { Less(a, 9.0) }
    function f(a: f32, k: f32) { return Mul(a, k), k }
    x = f32[]; Sub(While(x, 2.0) {cond = c, body = f}, While(x, 3.0) {cond = c, body = f}))");
  EXPECT_TRUE(SameModule(*module, R"(
    function c(a: f32) { Less(a, 9.0) } function f(a: f32) { Mul(a, 2.0) }
    function d(a: f32) { Less(a, 9.0) } function g(a: f32) { Mul(a, 3.0) }
    x = f32[]; Sub(While(x) {cond = c, body = f}, While(x) {cond = d, body = g}))"));
}

Shape RefinedShape(absl::string_view text) {
  const auto module = Parse(text);
  for (Graph* graph : module->Graphs()) InferShapes(*graph);
  RefineShapesAcrossFunctions(*module);
  EXPECT_FALSE(RefineShapesAcrossFunctions(*module));
  const Shape shape = module->graph.sink()->operand(0)->shape();
  return shape.has_rank() ? Shape::Of(shape.extents()) : shape;
}

TEST(Shapes, AreThoseThatEveryBranchGives) {
  EXPECT_EQ(RefinedShape(R"(
    function t(a: f32) { Exp(a) } function e(a: f32) { ConcatV2(a, a, 0) }
    Neg(If(bool[], f32[2,3]) {then_branch = t, else_branch = e}))"),
            Shape::Of({-1, 3}));
}

TEST(Shapes, OfOneCallerDoNotReachASharedFunction) {
  EXPECT_EQ(RefinedShape("function f(a: f32) { Exp(a) } output f(f32[2]), f(f32[3])"), Shape());
}

TEST(Shapes, OfLoopVariablesHoldInEveryIteration) {
  // `a` takes the grown shape of `b` only in the second iteration.
  EXPECT_EQ(RefinedShape(R"(
    function c(a: f32, b: f32, p: bool) { p }
    function f(a: f32, b: f32, p: bool) { return b, ConcatV2(b, b, 0), p }
    While(f32[2,3], f32[2,3], bool[]) {cond = c, body = f})"),
            Shape::Of({-1, 3}));
  EXPECT_EQ(RefinedShape(R"(
    m = Merge(Enter(f32[2,3]) {frame_name = "l"}, next)
    s = Switch(m, LoopCond(Enter(bool[]) {frame_name = "l", is_constant = true}))
    next = NextIteration(ConcatV2(s:1, s:1, Const(^m) {value = 1}))
    Exit(s))"),
            Shape::Of({2, -1}));
}

TEST(Functions, StayIfASessionMayCallThem) {
  const auto module = Parse(R"(
    function used(a: f32) { attributes {api_implements = "i"} a }
    function alternative(a: f32) { attributes {api_implements = "i"} a }
    function derivative(a: f32) { a }
    function unused(a: f32) { used(a) }
    gradient used = derivative; gradient unused = derivative
    used(f32[]))");
  RemoveUnusedFunctions(*module);
  EXPECT_EQ(module->functions().size(), 3);
  EXPECT_EQ(module->FindFunction("unused"), nullptr);
  EXPECT_EQ(module->gradients.size(), 1);
}

}  // namespace
}  // namespace graphrw
