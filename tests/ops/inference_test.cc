#include "ops/inference.h"

#include <string>

#include "ops/traits.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

const Value& InferredOutput(Module& module) {
  InferShapes(module.graph);
  for (Node* node : module.graph.SortedNodes()) {
    EXPECT_FALSE(InferShapes(module.graph, *node)) << node->name() << " changed again";
  }
  return *module.graph.sink()->operand(0);
}

std::string ShapeOf(absl::string_view text) {
  return InferredOutput(*Parse(text)).shape().ToString();
}

std::string Contents(absl::string_view text) {
  const auto module = Parse(text);
  const std::optional<Dims> contents = ContentsOf(InferredOutput(*module));
  return contents ? Shape(*contents).ToString() : "none";
}

TEST(Inference, TrustsOnlyWhatIsCertain) {
  EXPECT_EQ(ShapeOf("Relu(f32[*]) {_output_shapes = [shape[2,3]]}"), "[*]");
  EXPECT_EQ(ShapeOf("PlaceholderWithDefault(const f32[2,3]) {shape = [?,3]}"), "[s1,3]");
  EXPECT_EQ(ShapeOf("Identity(VariableV2() {dtype = f32, shape = [2]})"), "[*]");
  EXPECT_EQ(ShapeOf("Relu(f32[2]) {from_a_later_version = true}"), "[*]");
  EXPECT_EQ(ShapeOf("Equal(f32[?], f32[3]) {incompatible_shape_error = false}"), "[*]");
  EXPECT_EQ(ShapeOf("Squeeze(f32[?,1,3])"), "[*]");
}

TEST(Inference, ASymbolMayBeOne) {
  EXPECT_EQ(ShapeOf("x = f32[?,1]; AddV2(x, Mul(x, f32[4]))"), "[s1,4]");
  EXPECT_EQ(ShapeOf("AddV2(f32[?], f32[?])"), "[s3]");
  EXPECT_EQ(ShapeOf("AddV2(f32[?], f32[3])"), "[3]");
  EXPECT_EQ(ShapeOf("AddV2(Reshape(f32[?,2], [-1]), f32[?])"), "[2*s1]");
}

TEST(Inference, ASymbolMayBeZero) {
  const std::string batch =
      "x = f32[?,4,6]; n = StridedSlice(Shape(x), [0], [1], [1]) {shrink_axis_mask = 1};";
  EXPECT_EQ(ShapeOf("Reshape(f32[?,4,6], [-1,3])"), "[8*s1,3]");
  EXPECT_EQ(ShapeOf(batch + "Reshape(x, Pack(n, -1, 3))"), "[s1,8,3]");
  // For an empty batch, TensorFlow makes the last size 6.
  EXPECT_EQ(ShapeOf(batch + "Reshape(Reshape(x, [-1,6]), Pack(n, -1))"), "[s1,s2]");
  EXPECT_EQ(ShapeOf("Reshape(f32[0,4,6], [0,-1])"), "[0,24]");
  EXPECT_EQ(Contents(batch + "Greater(n, 0)"), "[?]");
  EXPECT_EQ(Contents(batch + "Greater(n, -1)"), "[1]");
  EXPECT_EQ(Contents(batch + "Maximum(n, 1)"), "[?]");
}

TEST(Inference, ALoopsMergeKnowsNothing) {
  EXPECT_EQ(ShapeOf(R"(
      merge = Merge(Enter(f32[1]) {frame_name = "loop"}, next)
      switch = Switch(merge, LoopCond(Less(Size(merge), Enter(4) {frame_name = "loop", is_constant = true})))
      next = NextIteration(ConcatV2(switch:1, switch:1, Enter(0) {frame_name = "loop", is_constant = true})) {T = f32}
      Exit(switch))"),
            "[*]");
  EXPECT_EQ(ShapeOf("s = Switch(f32[2,3], bool[]); Merge(s, Tile(s:1, [2,1]))"), "[s1,3]");
}

TEST(Inference, CarriesContentsThroughATensordot) {
  EXPECT_EQ(ShapeOf(R"(
      x = f32[?,?,8]
      free = GatherV2(Shape(x), [0,1], 0)
      rows = Reshape(x, Pack(Prod(free, [0]), 8))
      Reshape(MatMul(rows, f32[8,5]), ConcatV2(free, [5], 0)))"),
            "[s1,s2,5]");
}

TEST(Inference, CarriesContentsThroughArithmetic) {
  const std::string sizes = "s = Unpack(Shape(f32[?,56])) {num = 2};";
  EXPECT_EQ(Contents(sizes + "FloorDiv(Mul(s, s:1), 7)"), "[8*s1]");
  EXPECT_EQ(Contents(sizes + "Pack(FloorMod(Mul(s, 4), 2), FloorDiv(s, 2), Sub(s, s))"), "[0,?,0]");
  EXPECT_EQ(Contents(sizes + "Cast(Pack(s:1, i32[])) {DstT = i64}"), "[56,?]");
  EXPECT_EQ(Contents(sizes + "Mul(Mul(s, 65536), 65536)"), "[?]");
  EXPECT_EQ(Contents(sizes + "Mul(s:1, 2147483647)"), "[-56]");
  EXPECT_EQ(ShapeOf(sizes + "Fill(Pack(s, 2), 0.0)"), "[s1,2]");
  EXPECT_EQ(ShapeOf(sizes + "Range(0, s, 1)"), "[s1]");
  EXPECT_EQ(ShapeOf(sizes + "StridedSlice(f32[9], [0], Pack(s), [1])"), "[s2]");
}

TEST(Inference, FollowsWindows) {
  EXPECT_EQ(
      ShapeOf(R"(Conv2D(f32[?,?,9,3], f32[3,3,3,8]) {strides = [1,1,2,1], padding = "SAME"})"),
      "[s1,s2,5,8]");
  EXPECT_EQ(
      ShapeOf(
          R"(MaxPool(f32[1,3,?,9]) {ksize = [1,1,2,2], strides = [1,1,2,2], padding = "VALID", data_format = "NCHW"})"),
      "[1,3,s2,4]");
  EXPECT_EQ(ShapeOf("SpaceToBatchND(f32[?,5,2], [2], [[0,1]])"), "[2*s1,3,2]");
}

TEST(Inference, KnowsNothingOfANodeThatMustFail) {
  EXPECT_EQ(ShapeOf("Transpose(f32[2,3], [0,5])"), "[*]");
  EXPECT_EQ(ShapeOf("Fill([-2], 0.0)"), "[*]");
  EXPECT_EQ(ShapeOf("AddV2(f32[2], f32[3])"), "[*]");
  EXPECT_EQ(ShapeOf(R"(Conv2D(f32[1,4,4,3], f32[3,3,3,8]) {strides = [1,0], padding = "SAME"})"),
            "[*]");
}

TEST(Inference, KeepsWhatWasKnown) {
  const auto module = Parse("y = Custom() -> (f32); Relu(y)");
  NodeNamed(module->graph, "y")->output()->set_shape(Shape::Of({-1, 3}));
  EXPECT_EQ(InferredOutput(*module).shape().ToString(), "[s1,3]");
}

TEST(Inference, AnElementwiseOpSharesItsOperandsShape) {
  const auto module = Parse("x = f32[?,3]; Mul(2.0, AddV2(Relu(x), f32[3]))");
  const Value& output = InferredOutput(*module);
  EXPECT_EQ(output.shape().dims().data(),
            NodeNamed(module->graph, "x")->output()->shape().dims().data());
}

TEST(Traits, TellFamiliesApart) {
  EXPECT_TRUE(HasTrait(Op::Named("Mul"), kCommutative));
  EXPECT_FALSE(HasTrait(Op::Named("Sub"), kCommutative));
  EXPECT_FALSE(HasTrait(Op::Named("BiasAdd"), kBinaryElementwise));
  EXPECT_FALSE(HasTrait(Op::Named("NoSuchOp"), kUnaryElementwise));
  EXPECT_TRUE(DeterminesShape(Op::Named("Slice"), "size"));
  EXPECT_FALSE(DeterminesShape(Op::Named("Slice"), "input"));
}

}  // namespace
}  // namespace graphrw
