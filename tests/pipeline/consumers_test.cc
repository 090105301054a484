// What XLA, a GPU, TensorFlow Serving and the converters need of the result.

#include <string>

#include "absl/strings/str_cat.h"
#include "testing/optimizing.h"

namespace graphrw {
namespace {

std::string DeviceOf(const Graph& graph, absl::string_view name) {
  return std::string(NodeNamed(graph, name)->device());
}

TEST(Devices, AWishOfAFunctionDoesNotBecomeADemand) {
  const auto module = Optimized(R"(
    function f(x: f32) {
      a = Exp(x) @"/device:GPU:0"; b = Sin(a) @"/job:worker/cpu:0"; c = Cos(b) @"/device:CPU:1"
      d = Tanh(c) @"/device:CPU:0"; return d
    }
    Neg(PartitionedCall(f32[2]) {f = f}))");
  for (const char* name : {"a", "b", "c"}) EXPECT_EQ(DeviceOf(module->graph, name), "") << name;
  EXPECT_EQ(DeviceOf(module->graph, "d"), "/device:CPU:0");
}

TEST(Devices, ACallPassesOnItsHostButNotItsAccelerator) {
  const auto module = Optimized(R"(
    function f(x: string) { a = StringLower(x); StringStrip(a) }
    StringUpper(PartitionedCall(string[2]) {f = f} @"/job:worker/device:GPU:0"))");
  EXPECT_EQ(DeviceOf(module->graph, "a"), "/job:worker");
}

TEST(Devices, ALoopThatLeavesACallLosesItsWishes) {
  const auto module = Optimized(R"(
    function c(x: f32) { Less(x, 9.0) } function b(x: f32) { a = Exp(x) @"/gpu:0"; return a }
    function f(x: f32) { While(x) {cond = c, body = b} }
    Neg(PartitionedCall(f32[]) {f = f}))");
  EXPECT_EQ(DeviceOf(module->FindFunction("b")->body, "a"), "");
}

constexpr absl::string_view kDense = "Relu(BiasAdd(MatMul(a, const f32[3,4]), const f32[4]))";

TEST(Xla, WhatItCompilesGetsNoPrivateOp) {
  const std::string branches = absl::StrCat("function t(a: f32) { ", kDense,
                                            " } function e(a: f32) { Pad(a, [[0,0],[0,1]]) }");
  auto fused_ops = [&](absl::string_view attributes, absl::string_view call) {
    const std::string text = absl::StrCat(branches, "function f(a: f32, p: bool) { ", attributes,
                                          "If(p, a) {then_branch = t, else_branch = e} } ",
                                          "PartitionedCall(f32[2,3], bool[]) {f = f", call, "}");
    return CountOps(*Optimized(text, {.target = "onednn"}), "_FusedMatMul");
  };
  EXPECT_EQ(fused_ops("", ""), 1);
  EXPECT_EQ(fused_ops("attributes {_XlaMustCompile = true} ", ""), 0);
  EXPECT_EQ(fused_ops("", ", _XlaMustCompile = true"), 0);
}

TEST(Xla, ASharedFunctionIsInlinedWhereItsShapesAllow) {
  const auto module = Optimized(R"(
    function f(a: f32) { attributes {_XlaMustCompile = true} Mul(a, [[2.0], [3.0]]) }
    output f(f32[2,2]), f(f32[2,1,2,1,2,2]))");
  EXPECT_EQ(CountOps(*module, "f"), 1);
  EXPECT_EQ(CountOps(*module, "Mul"), 2);
}

TEST(Xla, AMemberOfAClusterIsLeftAlone) {
  EXPECT_TRUE(Stays(R"(Exp(Neg(Neg(f32[2]) {_xla_compile_id = "c"}) {_xla_compile_id = "c"}))"));
}

TEST(Gpu, TheTensorflowTargetFusesOnlyWhatAGpuRuns) {
  const std::string biased = R"(BiasAdd(Conv2D(f32[1,4,4,2], const f32[3,3,2,4])
    {strides = [1,1,1,1], padding = "SAME"}, const f32[4]))";
  auto fused = [](const std::string& text, const char* target) {
    const auto module = Optimized(text, {.target = target});
    return CountOps(*module, "_FusedConv2D") + CountOps(*module, "_MklSwish");
  };
  EXPECT_EQ(fused("Relu(" + biased + ")", "tensorflow"), 1);
  for (const std::string& text :
       {biased, "Relu6(" + biased + ")", std::string("x = f32[2]; Mul(x, Sigmoid(x))")}) {
    EXPECT_EQ(fused(text, "tensorflow"), 0) << text;
    EXPECT_EQ(fused(text, "onednn"), 1) << text;
  }
}

TEST(Converters, ARecognizableFunctionKeepsItsBodyAndItsCall) {
  for (const char* attribute : {"_implements", "api_implements"}) {
    const std::string text =
        absl::StrCat("function g(a: f32) { Neg(Neg(a)) } function f(a: f32, b: f32) { attributes {",
                     attribute, R"( = "op"} g(a) } Exp(f(f32[2], 1.0)))");
    EXPECT_TRUE(Stays(text));
    EXPECT_TRUE(Becomes(text, "Exp(f32[2])", {.target = "onednn"}));
  }
}

TEST(Converters, TheShapesOfADummyAreNotBelieved) {
  EXPECT_TRUE(
      Stays(R"(function f(a: f32) { attributes {_implements = "op"} 0.0 } Shape(f(f32[2])))"));
}

TEST(Converters, ALoopKeepsItsCounterItsLimitAndItsWeights) {
  constexpr absl::string_view kLoop = R"(
    function c(n: i32, most: i32, i: i32, h: f32, w: f32) { Less(i, 3) }
    function b(n: i32, most: i32, i: i32, h: f32, w: f32) {
      return AddV2(n, 1), most, AddV2(i, 1), MatMul(h, w), w
    }
    loop = While(0, -1, 0, f32[2,2], const f32[2,2]) {cond = c, body = b}; Neg(loop:3))";
  EXPECT_EQ(NodeNamed(Optimized(kLoop)->graph, "loop")->operand_count(), 5);
  EXPECT_EQ(NodeNamed(Optimized(kLoop, {.target = "tensorflow"})->graph, "loop")->operand_count(),
            2);
}

TEST(Converters, TheCounterOfATensorFlow1LoopKeepsTheNameOfItsStart) {
  constexpr absl::string_view kLoop = R"(
    zero = 0; time = 0; m = Merge(Enter(time) {frame_name = "l"}, next)
    s = Switch(m, LoopCond(Less(m, Const(^m) {value = 9}))); i = Identity(s:1)
    next = NextIteration(AddV2(i, Const(^i) {value = 1})); Maximum(Exit(s), zero))";
  EXPECT_NO_THROW(NodeNamed(Optimized(kLoop)->graph, "time"));
  EXPECT_ANY_THROW(NodeNamed(Optimized(kLoop, {.target = "tensorflow"})->graph, "time"));
}

TEST(Converters, ActivationsKeepTheSpellingsThatTfLiteKnows) {
  EXPECT_TRUE(Stays("x = f32[?,2]; AddV2(Relu(x), Mul([-0.3, -0.2], Relu(Neg(x))))"));
  EXPECT_TRUE(Stays(R"(x = f32[?,4]
    Mul(Mul(x, 0.5), AddV2(Tanh(Mul(AddV2(x, Mul(Pow(x, 3.0), 0.044715)), 0.7978846)), 1.0)))"));
}

}  // namespace
}  // namespace graphrw
