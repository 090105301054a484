// Writing ONNX, through the command. conformance/random_onnx.py asks ONNX Runtime itself.

#include <nlohmann/json.hpp>

#include "cli/shell.h"

namespace graphrw {
namespace {

using testing::HasSubstr;

class Onnx : public Shell {};

TEST_F(Onnx, ImagesAreTransposedOnlyAtTheEnds) {
  Put("net.grw", R"(
    a = Conv2D(f32[?,8,8,3], const f32[3,3,3,4]) {strides = [1,1,1,1], padding = "SAME"}
    b = MaxPool(AddV2(Relu(a), a)) {ksize = [1,2,2,1], strides = [1,2,2,1], padding = "VALID"}
    y = Conv2D(b, const f32[1,1,4,2]) {strides = [1,1,1,1], padding = "SAME"})");
  const nlohmann::json report = Json("graphrw optimize net.grw -o net.onnx --verify");
  EXPECT_EQ(report["target"], "onnx");
  EXPECT_EQ(report["after"]["nodes_by_op"]["OnnxTranspose"], 2);
}

TEST_F(Onnx, AnAssertionIsDroppedWithAWord) {
  Put("net.grw", "x = f32[]; check = Assert(Greater(x, 0.0), x); y = Sqrt(x, ^check)");
  const Finished finished = Try("graphrw optimize net.grw -o net.onnx");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.out + finished.err, HasSubstr("assertion"));
}

TEST_F(Onnx, WhatCannotBeLoweredIsRefusedByOp) {
  Put("net.grw", "y = Neg(StringToNumber(string[2]))");
  EXPECT_TRUE(Fails("graphrw optimize net.grw -o net.onnx", 1, "StringToNumber"));
  EXPECT_TRUE(Fails("graphrw optimize net.grw -o net.onnx", 1, "--inputs"));
  EXPECT_FALSE(Exists("net.onnx"));
}

TEST_F(Onnx, ABranchOfTensorFlow1BecomesAnIf) {
  Put("net.grw", "s = Switch(f32[2], bool[]); y = Neg(Merge(Exp(s), Sin(s:1)))");
  Output("graphrw optimize net.grw -o net.onnx --verify");
  EXPECT_THAT(Get("net.onnx"), HasSubstr("then_branch"));
}

TEST_F(Onnx, ALoopWithLargeWeightsBecomesAnLstm) {
  Put("net.grw", R"(
    function more(i: i32, x: f32, h: f32, c: f32) { Less(i, 3) }
    function step(i: i32, x: f32, h: f32, c: f32) {
      sums = AddV2(MatMul(GatherV2(x, i, 0), const f32[64,512]), MatMul(h, const f32[128,512]))
      gates = Split(1, sums) {num_split = 4}
      cell = AddV2(Mul(Sigmoid(gates:1), c), Mul(Sigmoid(gates), Tanh(gates:2)))
      return AddV2(i, 1), x, Mul(Sigmoid(gates:3), Tanh(cell)), cell
    }
    y = Neg(StatelessWhile(0, f32[3,2,64], f32[2,128], f32[2,128]) {cond = more, body = step}:2))");
  EXPECT_EQ(Json("graphrw optimize net.grw -o net.onnx --verify")["after"]["functions"], 0);
}

TEST_F(Onnx, AnIntegerBecomesABooleanByAComparison) {
  Put("net.grw", "y = Cast(Cast(f32[4]) {DstT = i64}) {DstT = bool}");
  EXPECT_EQ(Json("graphrw optimize net.grw -o net.onnx")["after"]["nodes_by_op"]["OnnxEqual"], 1);
}

}  // namespace
}  // namespace graphrw
