// Forms that are right by TensorFlow's definitions, and that its sessions still get wrong.

#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/text_form.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

bool IsShield(const Node& node) {
  return node.Is("Identity") && node.attrs().Find("_grappler_do_not_remove") != nullptr;
}

int64_t CountShields(const Module& module) {
  return absl::c_count_if(module.graph.AllNodes(),
                          [](const Node* node) { return IsShield(*node); });
}

// The control inputs of a node, which lie on the shield before it where they lead to a check.
Nodes ControlsOf(const Node& node) {
  const Node& before = *node.operand(0)->producer();
  return IsShield(before) && node.control_count() == 0 ? before.controls() : node.controls();
}

// oneDNN aborts on a convolution and a bias with the same control inputs.
TEST(Sessions, ABiasDoesNotRepeatTheControlInputsOfItsConvolution) {
  const auto module = Optimized(R"(
    x = f32[?,3,3,2]; a = Assert(bool[], x); b = Assert(bool[], x)
    c = Conv2D(x, const f32[2,2,2,4], ^a, ^b) {strides = [1,1,1,1], padding = "SAME"}
    y = AddV2(c, const f32[4], ^a, ^b); output y)");
  const Node* bias = NodeNamed(module->graph, "y");
  EXPECT_TRUE(bias->Is("BiasAdd"));
  EXPECT_EQ(bias->control_count(), 0);
  EXPECT_EQ(ControlsOf(*bias->operand(0)->producer()).size(), 2);
}

TEST(Sessions, AShieldOnAConstantKeepsTheCheckThatTheConstantWaitsFor) {
  const auto module = Optimized(R"(
    check = Assert(bool[], 0); c = Const(^check) {value = [1.0, 2.0]}
    y = FakeQuantWithMinMaxVars(c, -1.0, 1.0); output y)");
  EXPECT_EQ(CountOps(*module, "Assert"), 1);
}

TEST(Sessions, ANewBiasWaitsOnlyThroughItsLayer) {
  const auto module = Optimized(R"(
    x = CheckNumerics(f32[2,3]) {message = ""}; a = Assert(bool[], 0)
    y = AddV2(MatMul(x, const f32[3,4], ^a), const f32[4]); output y)");
  EXPECT_EQ(NodeNamed(module->graph, "y")->control_count(), 0);
}

// A default session would join the two Switches itself, and then misplace the factor.
TEST(Sessions, EqualValuesOfABranchAreNotAdded) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    x = f32[2]; p = bool[]; s = Switch(x, p); t = Switch(Identity(x), p)
    Merge(s, AddV2(s:1, t:1)))"),
                         "x = f32[2]; p = bool[]; s = Switch(x, p); Merge(s, Mul(s:1, 2.0))"));
}

// A default session would feed `x` past the IdentityN, and the checks would not run.
TEST(Sessions, NoResultOfACallWaitsThroughAnother) {
  const auto module = Optimized(R"(
    function f(a: f32, b: f32, c: f32) { return a, b, c }
    x = f32[2]; y = f32[2]; z = f32[2]
    n = f(x, CheckNumerics(y) {message = ""}, CheckNumerics(z) {message = ""})
    e = Exp(n); s = Sub(n:1, n:2); output e, s)");
  EXPECT_EQ(CountOps(*module, "IdentityN"), 0);
  const Nodes awaited = ControlsOf(*NodeNamed(module->graph, "e"));
  ASSERT_EQ(awaited.size(), 1);
  EXPECT_EQ(awaited[0]->control_count(), 2);
}

// The bias is one that a rule makes. A default session would give it the mask for an operand.
TEST(Sessions, ANewBiasIsKeptFromANarrowTerm) {
  EXPECT_TRUE(SameModule(*Optimized(R"(
    x = f32[2,3]; w = f32[3,2]; AddV2(AddV2(MatMul(x, w), [1.0, 2.0]), [[3.0], [4.0]]))"),
                         R"(x = f32[2,3]; w = f32[3,2]
    AddV2(Identity(BiasAdd(MatMul(x, w), [1.0, 2.0])) {_grappler_do_not_remove = true}, [[3.0], [4.0]]))"));
}

TEST(Sessions, AConvolutionInGroupsTakesInItsScaleAndGetsNoBiasAdd) {
  const auto module = Optimized(R"(
    c = Conv2D(f32[?,4,4,4], const f32[3,3,2,6]) {strides = [1,1,1,1], padding = "SAME"}
    AddV2(Mul(AddV2(c, const f32[6]), const f32[6]), const f32[6]))");
  EXPECT_EQ(CountOps(*module, "AddV2"), 1);
  EXPECT_EQ(CountOps(*module, "BiasAdd") + CountOps(*module, "Mul"), 0);
  EXPECT_EQ(PrintModule(*Optimized(PrintModule(*module))), PrintModule(*module));
}

// Lowered, the If would give its constant as soon as it had its condition.
TEST(Sessions, AnInlinedBranchWaitsForAllThatTheCallDid) {
  const auto module = Optimized(R"(
    function t(a: f32) { 1.0 } function e(a: f32) { Neg(a) }
    function f(a: f32, p: bool) { choice = If(p, a) {then_branch = t, else_branch = e}; Exp(choice) }
    f(CheckNumerics(f32[]) {message = ""}, bool[]))");
  EXPECT_EQ(NodeNamed(module->graph, "choice")->control_count(), 1);
}

// Other rules may take a form apart before it needs a shield, so they are switched off.
TEST(Sessions, EachShieldedFormGetsOneShieldThatASecondRunLeaves) {
  const RuleSet all = *LoadRules();
  RuleSetOptions options;
  for (const Rule& rule : all.rules()) {
    if (!absl::StartsWith(rule.name, "shield-")) options.disable.push_back(rule.name);
  }
  const RuleSet shields = *LoadRules(options);
  for (const Rule& rule : all.rules()) {
    for (const Example& example : rule.examples) {
      if (!example.fires || !absl::StartsWith(rule.name, "shield-")) continue;
      const auto alone = Parse(example.text);
      ASSERT_OK(Optimize(*alone, shields));
      EXPECT_EQ(CountShields(*alone), 1) << example.text;
      const std::string once = PrintModule(*Optimized(example.text));
      EXPECT_EQ(PrintModule(*Optimized(once)), once);
    }
  }
}

// Grappler turns this negation into a LessEqual, and forgets its control input.
TEST(Sessions, TheEdgeToACheckLiesOnAShield) {
  const auto module = Optimized(R"(
    x = f32[2]; check = Assert(bool[], x)
    y = LogicalNot(Identity(Greater(x, 1.0), ^check)); output y)");
  const Node& y = *NodeNamed(module->graph, "y");
  EXPECT_EQ(y.control_count(), 0);
  EXPECT_THAT(ControlsOf(y), testing::ElementsAre(NodeNamed(module->graph, "check")));
  EXPECT_EQ(PrintModule(*Optimized(PrintModule(*module))), PrintModule(*module));
}

TEST(Sessions, TheEdgeToABranchNeedsNoShield) {
  EXPECT_EQ(CountShields(*Optimized(R"(
    p = bool[]; s = Switch(p, p); x = CheckNumerics(f32[2]) {message = ""}
    Merge(Sin(x, ^Identity(s:1)), Exp(x, ^Identity(s))))")),
            0);
}

TEST(Sessions, AFormIsShieldedAcrossDevices) {
  const auto module = Optimized(R"(x = f32[4]; Maximum(x, Mul(x, 1.5) @"/cpu:1") @"/cpu:0")");
  EXPECT_EQ(CountShields(*module), 1);
}

// A lowered loop runs only what a result or a control output of its body waits for.
TEST(Sessions, ACheckInALoopIsAwaitedOnceItsResultIsDropped) {
  auto control_outputs = [](absl::string_view result) {
    const auto module = Optimized(absl::StrCat(R"(
      function c(i: i32, a: f32, b: f32) { Less(i, 3) }
      l = While(0, f32[2], f32[2]) {cond = c, body = f}; y = Neg(l:1); output y
      function f(i: i32, a: f32, b: f32) {
        check = CheckNumerics(a) {message = ""}; return AddV2(i, 1), Exp(a), )",
                                               result, "}"));
    EXPECT_EQ(CountOps(*module, "CheckNumerics"), 1);
    return module->FindFunction("f")->body.sink()->control_count();
  };
  EXPECT_EQ(control_outputs("check"), 1);
  EXPECT_EQ(control_outputs("b"), 0);
}

// Is `to` reached from `from` by a path that leaves it by a control edge?
bool AwaitsEffects(const Node& to, const Node& from) {
  if (absl::c_linear_search(to.controls(), &from)) return true;
  bool awaits = false;
  to.ForEachPredecessor([&](const Node* before) { awaits |= AwaitsEffects(*before, from); });
  return awaits;
}

// A lowered branch runs its control outputs only if it has a control successor.
TEST(Sessions, ReadingABranchIsNotWaitingForItsEffects) {
  constexpr absl::string_view kFunctions = R"(
    function t(a: f32, ok: bool) { check = Assert(ok, a); return a, ^check }
    function e(a: f32, ok: bool) { Neg(a) }
    function outer(a: f32, p: bool) {
      b = If(p, a, p) {then_branch = t, else_branch = e}; return Exp(b), ^b
    }
    function inner(a: f32) { Exp(a) }
    x = f32[2]; p = bool[]
  )";
  const std::string branch = "b = If(p, x, p) {then_branch = t, else_branch = e}; ";
  for (const std::string& text :
       {branch + "y = Exp(b, ^b)", branch + "y = Exp(Identity(b, ^b))",
        branch + "y = Exp(Sin(b), ^NoOp(^b))", branch + "y = Sin(inner(b, ^b))",
        branch + "y = Mul(b, Cast(Size(b, ^b)) {DstT = f32})",
        std::string("y = Sin(outer(x, p))")}) {
    const auto module = Optimized(absl::StrCat(kFunctions, text, "; output y"));
    EXPECT_TRUE(AwaitsEffects(*NodeNamed(module->graph, "y"), *NodeNamed(module->graph, "b")))
        << text;
  }
}

TEST(Sessions, ACropOfTooMuchIsHiddenButNotTheSizeOfItsBlock) {
  const auto module = Optimized(R"(
    s = Switch(f32[1,2,1], bool[]); y = BatchToSpaceND(s:1, [1], [[1,2]]); Merge(s, y))");
  const Node* block = NodeNamed(module->graph, "y")->operand(1)->producer();
  ASSERT_TRUE(block->Is("PlaceholderWithDefault"));
  EXPECT_EQ(block->attr("shape").as_shape(), Shape::Of({1}));
}

TEST(Sessions, OnlyAWindowThatOverhangsItsInputIsHidden) {
  auto veils = [](absl::string_view input) {
    const std::string text = absl::StrCat(
        "AvgPool(", input, R"() {ksize = [1,3,3,1], strides = [1,2,2,1], padding = "VALID"})");
    return CountOps(*Optimized(text), "PlaceholderWithDefault");
  };
  EXPECT_EQ(veils("f32[1,4,2,1]"), 1);
  EXPECT_EQ(veils("f32[0,4,3,1]"), 0);
}

// TensorFlow would refuse to load it, although the branch may never be taken.
TEST(Sessions, AReshapeThatFitsNoBatchIsHidden) {
  const auto module = Optimized(R"(
    s = Switch(f32[?,3], bool[]); Merge(s, Reshape(s:1, Identity([2,2]))))");
  EXPECT_EQ(CountOps(*module, "PlaceholderWithDefault"), 2);
  const auto open = Optimized("s = Switch(f32[3,3], bool[]); Merge(s, Reshape(s:1, [-1,2]))");
  EXPECT_EQ(CountOps(*open, "PlaceholderWithDefault"), 2);
}

TEST(Sessions, WhatIsHiddenIsLoweredAsASecondRunWouldLowerIt) {
  const std::string once = PrintModule(*Optimized(R"(
    s = Switch(f32[1,4,4,2], bool[]); p = Pad(s:1, [[0,0],[-1,0],[0,1],[0,0]])
    Merge(s, Conv2D(p, const f32[3,3,2,2]) {strides = [1,1,1,1], padding = "SAME"}))"));
  EXPECT_EQ(PrintModule(*Optimized(once)), once);
}

TEST(Sessions, AReaderOfALoopsInvariantKeepsItsEdgeFromThePivot) {
  const auto module = Optimized(R"(
    m = Merge(Enter(f32[]) {frame_name = "l"}, next)
    step = Switch(m, LoopCond(Less(m, Const(^m) {value = 9.0}))); pivot = Identity(step:1)
    y = Mul(Enter(f32[]) {frame_name = "l", is_constant = true}, step:1, ^pivot)
    next = NextIteration(y); Exit(step))");
  EXPECT_EQ(NodeNamed(module->graph, "y")->control_count(), 1);
}

}  // namespace
}  // namespace graphrw
