// --precision and --weights, through the command.

#include <nlohmann/json.hpp>

#include "cli/shell.h"

namespace graphrw {
namespace {

using testing::HasSubstr;
using testing::Not;

class Precision : public Shell {
 protected:
  Precision() {
    Put("net.grw", R"(
      x = f32[?,16,16,64]
      a = Conv2D(x, const f32[3,3,64,64]) {strides = [1,1,1,1], padding = "SAME"}
      b = Conv2D(Relu(BiasAdd(a, const f32[64])), const f32[3,3,64,64]) {strides = [1,1,1,1], padding = "SAME"}
      y = Relu(BiasAdd(b, const f32[64])))");
    PutArray("x", "const f32[8,16,16,64]");
  }

  void PutArray(const std::string& name, const std::string& value) const {
    Put("array.grw", "y = Identity(" + value + ")");
    Output("graphrw run array.grw -o " + name + ".npy");
  }

  nlohmann::json Narrowing(const std::string& options) const {
    return Json("graphrw optimize net.grw -o out.grw " + options + " 2>notes")["precision"];
  }
};

TEST_F(Precision, IsLeftAloneUnlessAskedFor) {
  EXPECT_TRUE(Narrowing("--target onednn").is_null());
}

TEST_F(Precision, Bfloat16HasCastsOnlyAtItsEdges) {
  const nlohmann::json narrowing = Narrowing("--target onednn --precision bfloat16");
  EXPECT_EQ(narrowing["work"]["bf16"], 1);
  EXPECT_EQ(narrowing["seeded"], true);
  EXPECT_EQ(Json("graphrw inspect out.grw")["nodes_by_op"]["Cast"], 2);
}

TEST_F(Precision, AChainOfLayersStaysIn8BitsOnOneDnn) {
  EXPECT_EQ(Narrowing("--target onednn --precision int8 --samples x.npy")["work"]["i8"], 1);
  const nlohmann::json ops = Json("graphrw inspect out.grw")["nodes_by_op"];
  EXPECT_EQ(ops["_FusedQuantizedConv2D"], 2);
  EXPECT_EQ(ops["QuantizeV2"], 1);
  EXPECT_EQ(ops["Dequantize"], 1);
  Output("graphrw verify net.grw out.grw --input x.npy --tolerance 0.2");
}

TEST_F(Precision, TheSameInputGivesTheSameBytes) {
  Output(R"(for name in a b; do
              graphrw optimize net.grw -o $name.onnx --precision int8 --samples x.npy; done
            cmp a.onnx b.onnx)");
  EXPECT_THAT(Get("a.onnx"), HasSubstr("QuantizeLinear"));
}

TEST_F(Precision, LayersStayWideToKeepTheBound) {
  const nlohmann::json narrowing =
      Narrowing("--target onnx --precision int8 --samples x.npy --max-error 0.0001");
  EXPECT_EQ(narrowing["narrowed"], 0);
  EXPECT_LE(narrowing["errors"]["y"], 0.0001);
  EXPECT_THAT(narrowing["kept"][0]["reason"].get<std::string>(), HasSubstr("causes an error"));
}

TEST_F(Precision, ASureSoftmaxDoesNotHideTheErrorOfItsLogits) {
  Put("net.grw", R"(logits = MatMul(f32[?,256], const f32[256,2])
                    y = Softmax(AddV2(logits, [40.0, 0.0])))");
  EXPECT_EQ(Narrowing("--weights int8 --max-error 0.0001")["narrowed"], 0);
}

TEST_F(Precision, ASmallLayerIsNotWorthItsConversions) {
  Put("net.grw", "y = MatMul(f32[1,4], const f32[4,4])");
  EXPECT_THAT(Narrowing("--target onednn --precision bfloat16")["kept"][0]["reason"].dump(),
              HasSubstr("cost more than it saves"));
}

TEST_F(Precision, WeightsShrinkTheFile) {
  Output(R"(graphrw optimize net.grw -o wide.pb
            for type in int8 float16; do
              graphrw optimize net.grw -o $type.pb --weights $type --samples x.npy; done)");
  const auto wide = static_cast<double>(Get("wide.pb").size());
  EXPECT_GT(wide / static_cast<double>(Get("int8.pb").size()), 3.7);
  EXPECT_GT(wide / static_cast<double>(Get("float16.pb").size()), 1.9);
}

TEST_F(Precision, ATableIsDecodedAfterItsGather) {
  Put("net.grw", "y = GatherV2(const f32[100,32], i32[?], 0)");
  Narrowing("--weights int8");
  EXPECT_EQ(Json("graphrw match 'Cast(GatherV2(const & i8, _, _))' out.grw")["matches"].size(), 1);
}

TEST_F(Precision, Float32RemovesTheCastsOfAMixedModel) {
  Put("net.grw", R"(h = Cast(f32[?,8]) {DstT = f16}
                    y = Cast(Relu(MatMul(h, const f16[8,8]))) {DstT = f32})");
  Narrowing("--precision float32");
  EXPECT_THAT(Get("out.grw"), Not(HasSubstr("f16")));
}

TEST_F(Precision, WhatCannotBeDoneIsRefusedWithItsCause) {
  PutArray("few", "const f32[2,16,16,64]");
  PutArray("flat", "const f32[8,16]");
  PutArray("wide", "const f64[8,16,16,64]");
  PutArray("nan", "Log(const f32[8,16,16,64])");
  const std::string command = "graphrw optimize net.grw -o out.onnx --precision int8";
  EXPECT_TRUE(Fails(command, 1, "--samples"));
  EXPECT_TRUE(Fails(command + " --samples few.npy", 1, "too few"));
  EXPECT_TRUE(Fails(command + " --samples flat.npy", 1, "their shape"));
  EXPECT_TRUE(Fails(command + " --samples wide.npy", 1, "of type f64"));
  EXPECT_TRUE(Fails(command + " --samples nan.npy", 1, "NaN"));
  EXPECT_TRUE(
      Fails("graphrw optimize net.grw -o out.pb --precision bfloat16", 1, "cannot compute"));
  EXPECT_FALSE(Exists("out.onnx"));
}

}  // namespace
}  // namespace graphrw
