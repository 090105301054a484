// The values here are TensorFlow's. conformance/ asks it for many more.
#include "ops/compute.h"

#include <cmath>
#include <string>
#include <vector>

#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

// Runs the last node of `text`, whose operands are constants.
absl::StatusOr<Tensors> RunText(absl::string_view text, const ComputeOptions& options = {}) {
  const auto module = Parse(text);
  const Node& node = *module->graph.sink()->operand(0)->producer();
  std::vector<Tensor> operands;
  for (const Value* operand : node.operands()) operands.push_back(*operand->constant());
  return Compute(node.op(), node.attrs(), operands, options);
}

void ExpectResult(absl::string_view text, absl::string_view expected) {
  const absl::StatusOr<Tensors> results = RunText(text);
  ASSERT_OK(results) << text;
  EXPECT_TRUE(results->front() == *Parse(expected)->graph.sink()->operand(0)->constant())
      << text << " gives " << PrintAttrValue(results->front());
}

absl::StatusCode CodeOf(absl::string_view text, const ComputeOptions& options = {}) {
  return RunText(text, options).status().code();
}

Tensor RunOp(absl::string_view op, const std::vector<Tensor>& operands, bool may_defer) {
  return Compute(Op::Named(op), {}, operands, {.may_defer = may_defer}).value()[0];
}

// Weights as they lie in a mapped file: at an odd address.
Tensor UnalignedWeights(const Ints& shape) {
  auto bytes = std::make_shared<std::string>("?");
  for (int64_t i = 0; i < ElementCount(shape); ++i) {
    const auto value = static_cast<float>(i % 1013 - 600);
    bytes->append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
  return Tensor::View(DType::kF32, shape, absl::string_view(*bytes).substr(1), bytes);
}

TEST(Compute, DividesIntegers) {
  ExpectResult("FloorDiv([7,-7,7,-7], [2,2,-2,-2])", "[3,-4,-4,3]");
  ExpectResult("FloorMod([7,-7,7,-7], [2,2,-2,-2])", "[1,1,-1,-1]");
  ExpectResult("Div([7,-7], 2)", "[3,-3]");
  ExpectResult("Mod([7,-7], 2)", "[1,-1]");
  ExpectResult("FloorDiv(i64[]{-9223372036854775808}, i64[]{-1})", "i64[]{-9223372036854775808}");
}

TEST(Compute, WrapsAroundAndRoundsEachStep) {
  ExpectResult("AddV2(2147483647, 1)", "i32[]{-2147483648}");
  ExpectResult("Mul(u8[]{200}, u8[]{2})", "u8[]{144}");
  ExpectResult("AddN(f16[]{2048}, f16[]{1}, f16[]{1})", "f16[]{2048}");
  ExpectResult("Round([0.5, 1.5, 2.5])", "[0.0, 2.0, 2.0]");
  ExpectResult("Greater(1e-40, 0.0)", "bool[]{false}");
}

TEST(Compute, SlicesAndReduces) {
  ExpectResult(
      "StridedSlice([[1,2,3],[4,5,6]], [-1,0], [0,0], [1,-2]) {shrink_axis_mask = 1, begin_mask = "
      "2, end_mask = 2}",
      "[6,4]");
  ExpectResult("Range(0.0, 1.0, 0.375)", "[0.0, 0.375, 0.75]");
  ExpectResult("Max(f32[0]{}, [0])", "f32[]{-inf}");
  ExpectResult("Min(i8[0]{}, [0])", "i8[]{127}");
  ExpectResult("Prod(i32[2,0]{}, [1])", "[1,1]");
  ExpectResult("Mean([-1,-2], [0])", "i32[]{-1}");
  ExpectResult(R"(Pad(string[1]{"a"}, [[1,0]]))", R"(string[2]{"","a"})");
}

TEST(Compute, RunsCompositesAndFusedOps) {
  ExpectResult("HardSwish([-4.0, 3.0])", "[-0.0, 3.0]");
  ExpectResult("LayerNorm([[1.0, 5.0]], [2.0, 2.0], [0.0, 1.0]) {epsilon = 0}", "[[-2.0, 3.0]]");
  ExpectResult(
      R"(_FusedMatMul([[1.0, 2.0]], [[1.0, -1.0], [1.0, -1.0]], [0.5, 0.5], [[1.0, 1.0]]) {fused_ops = ["BiasAdd", "Add", "Relu"]})",
      "[[4.5, 0.0]]");
}

TEST(Compute, RefusesWhatTensorFlowRefuses) {
  for (const char* text : {"FloorDiv(1, 0)", "Pow(2, -1)", "GatherV2([1,2], [-1], 0)",
                           "Range(0, 5, -1)", "Reshape([1,2,3], [2,-1])", "ArgMax(f32[0]{}, 0)",
                           "CheckNumerics(f32[]{nan}) {message = \"\"}"}) {
    EXPECT_EQ(CodeOf(text), absl::StatusCode::kInvalidArgument) << text;
  }
}

TEST(Compute, DeclinesWhatDependsOnThePlatform) {
  for (const char* text : {"Cast(f32[]{nan}) {DstT = i32}", "Cast(300.0) {DstT = u8}", "Round(3)",
                           "ArgMax(f32[2]{1,nan}, 0)",
                           R"(QuantizeV2([1.0], 0.0, 2.0) {T = qu8, mode = "MIN_FIRST"})"}) {
    EXPECT_EQ(CodeOf(text), absl::StatusCode::kUnimplemented) << text;
  }
}

TEST(Compute, KeepsToItsLimits) {
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  EXPECT_EQ(CodeOf("Range(0, 1000, 1)", {.max_bytes = 100}), kExhausted);
  EXPECT_EQ(CodeOf("Sum(f32[1000000,1000000]{1}, [0,1])"), kExhausted);
  EXPECT_EQ(
      CodeOf("AddV2(const f32[1000,1], const f32[1000])", {.max_bytes = 10000, .may_defer = true}),
      kExhausted);
  EXPECT_EQ(CodeOf("MatMul(const f32[8,8], const f32[8,8])", {.max_work = 500}), kExhausted);
}

TEST(Compute, NeverExpandsASplat) {
  for (const char* text :
       {"Fill([1000000,1000000], 2.0)", "ZerosLike(f32[1000000,1000000]{1})",
        "Mul(f32[1000000,1]{2}, f32[1000000]{3})", "Cast(f32[1000000,1000000]{1}) {DstT = i8}",
        "Transpose(f32[1000000,1000000]{1}, [1,0])", "Tile(f32[1,1]{1}, [1000000,1000000])",
        "ConcatV2(f32[1000000,500000]{1}, f32[1000000,500000]{1}, 1)"}) {
    const absl::StatusOr<Tensors> results = RunText(text, {.max_bytes = 64});
    ASSERT_OK(results) << text;
    EXPECT_EQ(results->front().size(), 1'000'000'000'000) << text;
    EXPECT_EQ(results->front().stored_size(), 1) << text;
  }
}

TEST(Compute, ReshapingSharesStorage) {
  const Tensor weights = UnalignedWeights({6, 50});
  const Tensor flat = RunOp("Reshape", {weights, Tensor::Of<int32_t>({1}, {-1})}, false);
  EXPECT_EQ(flat.stored_view().value_or("").data(), weights.stored_view().value_or("").data());
}

TEST(Compute, DefersLargeResultsWithTheSameBits) {
  const Tensor weights = UnalignedWeights({3, 70, 61});
  for (const Ints& shape : {Ints{}, Ints{61}, Ints{70, 1}, Ints{70, 61}, Ints{3, 1, 61}}) {
    Tensor deferred = weights;
    Tensor eager = weights;
    for (int step = 1; step <= 20; ++step) {
      const char* op = step % 2 == 0 ? "RealDiv" : "Sub";
      deferred = RunOp(op, {UnalignedWeights(shape), deferred}, true);
      eager = RunOp(op, {UnalignedWeights(shape), eager}, false);
      ASSERT_EQ(deferred.deferred_depth(), step % 9);
    }
    const Tensor axis = Tensor::Scalar(-2);
    deferred = RunOp("ConcatV2", {weights, deferred, axis}, true);
    eager = RunOp("ConcatV2", {weights, eager, axis}, false);
    EXPECT_GT(deferred.deferred_depth(), 0);
    EXPECT_TRUE(deferred == eager);
    std::vector<float> part(5000);
    std::vector<float> wanted(5000);
    deferred.Read(4999, 5000, part.data());
    eager.Read(4999, 5000, wanted.data());
    EXPECT_TRUE(Tensor::Of<float>({5000}, part) == Tensor::Of<float>({5000}, wanted));
  }
}

TEST(Compute, MultipliesMatricesInOrderOfDepth) {
  const Tensor a = RunOp("Sin", {UnalignedWeights({13, 300})}, false);
  const Tensor b = UnalignedWeights({300, 67});
  const Tensor product = RunOp("MatMul", {a, b}, false);
  for (int64_t i = 0; i < product.size(); ++i) {
    float sum = 0;
    for (int64_t k = 0; k < 300; ++k) {
      const float term = a.values<float>()[i / 67 * 300 + k] * b.values<float>()[k * 67 + i % 67];
      sum += term;
    }
    ASSERT_EQ(product.values<float>()[i], sum) << i;
  }
}

TEST(MaxMagnitude, IsInfiniteUnlessAllIsFinite) {
  EXPECT_EQ(MaxMagnitude(UnalignedWeights({100000})), 600);
  EXPECT_EQ(MaxMagnitude(Tensor::Splat(DType::kF16, {1 << 30}, -2.5)), 2.5);
  EXPECT_EQ(MaxMagnitude(Tensor::Of<double>({2}, {1, NAN})), INFINITY);
  EXPECT_EQ(MaxMagnitude(Tensor::Uninitialized(DType::kF32, {0})), 0);
}

}  // namespace
}  // namespace graphrw
