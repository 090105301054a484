// Consumers recognise some computations by one spelling alone.

#include "testing/optimizing.h"

namespace graphrw {
namespace {

// TFLite has no Erf, so its converter refuses a GELU that halves the sum instead of x.
TEST(Spelling, HalvesTheInputOfAnExactGelu) {
  const auto module = Optimized(R"(
    x = f32[?,4]
    y = Mul(x, Mul(AddV2(Erf(Mul(x, 0.70710677)), 1.0), 0.5)); output y)");
  const Node* product = NodeNamed(module->graph, "y");
  ASSERT_TRUE(product->Is("Mul"));
  const Node* half = product->operand(0)->producer();
  ASSERT_TRUE(half->Is("Mul"));
  EXPECT_EQ(half->operand(0)->producer(), NodeNamed(module->graph, "x"));
  EXPECT_TRUE(product->operand(1)->producer()->Is("AddV2"));
}

}  // namespace
}  // namespace graphrw
