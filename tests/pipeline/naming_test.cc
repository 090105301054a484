#include "testing/optimizing.h"

namespace graphrw {
namespace {

TEST(Naming, LeavesTheScopeOfABatchNormToADefaultSession) {
  const auto module = Optimized(R"(
    n = FusedBatchNormV3(f32[?,3,3,2], const f32[2], const f32[2], const f32[2], positive f32[2])
        {is_training = false}
    y = BiasAdd(n, const f32[2]); output y)");
  ASSERT_TRUE(NodeNamed(module->graph, "y")->Is("FusedBatchNormV3"));
  for (const Node* node : module->graph.AllNodes()) {
    EXPECT_THAT(std::string(node->name()), testing::Not(testing::StartsWith("y/")));
  }
}

}  // namespace
}  // namespace graphrw
