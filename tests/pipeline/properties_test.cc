// What must hold of any graph, on seeded random ones.
#include <array>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "ir/edits.h"
#include "ir/text_form.h"
#include "testing/optimizing.h"
#include "verify/comparison.h"

namespace graphrw {
namespace {

constexpr uint32_t kGraphCount = 150;

// Each makes an f32[?,4] from two others, $0 and $1. $2 is a name that is not taken, and $3 a
// bool that may be constant. None of them turns rounding into a step.
constexpr auto kSteps = std::to_array<absl::string_view>({
    "Tanh($0)",
    "Relu($0)",
    "Neg($0)",
    "Identity($0, ^$1)",
    "AddV2($0, $1)",
    "Sub($0, Neg($1))",
    "Mul($0, Sigmoid($0))",
    "Maximum($0, Mul($0, 0.25))",
    "Mul($0, const f32[4])",
    "RealDiv($0, positive f32[])",
    "AddV2(const f32[1,4], $0)",
    "Mul(AddV2($0, 0.0), 1.0)",
    "BiasAdd(MatMul($0, const f32[4,4]), const f32[4])",
    "Transpose(Sin(Transpose($0, [1,0])), [1,0])",
    "Reshape(Reshape($0, [-1,2,2]), Shape($1))",
    "Squeeze(ExpandDims($0, 1)) {squeeze_dims = [1]}",
    "ConcatV2(Slice($0, [0,0], [-1,1]), Slice($0, [0,1], [-1,3]), 1)",
    "Slice(Pad($0, [[0,0],[1,2]]), [0,2], [-1,4])",
    "Sub($0, Mean($0, [1]) {keep_dims = true})",
    "Cast(Cast($0) {DstT = f64}) {DstT = f32}",
    "CheckNumerics($0) {message = \"\"}",
    "PartitionedCall($0, $1) {f = blend}",
    "If($3, $0, $1) {then_branch = blend, else_branch = second}",
    "While(0, $0, $1, const f32[4]) {cond = twice, body = step}:1",
    "Merge(Sin($2), Neg($2:1)); $2 = Switch($0, $3)",
});

constexpr absl::string_view kFunctions = R"(
  function blend(a: f32, b: f32) { AddV2(Mul(a, 0.5), Identity(b)) }
  function second(a: f32, b: f32) { b }
  function twice(i: i32, a: f32, b: f32, w: f32) { Less(i, 2) }
  function step(i: i32, a: f32, b: f32, w: f32) { return AddV2(i, 1), blend(Mul(a, w), Tanh(b)), b, w }
)";

std::string RandomGraph(uint32_t seed) {
  std::mt19937 random(seed);
  std::string text = absl::StrCat(kFunctions, "p = bool[]; v0 = f32[?,4]\n");
  const uint32_t count = 2 + random() % 12;
  for (uint32_t i = 1; i <= count; ++i) {
    const absl::string_view step = kSteps[random() % kSteps.size()];
    const std::string other = absl::StrCat("v", random() % i);
    const absl::string_view condition = std::array{"p", "true", "false"}[random() % 3];
    const std::string value =
        absl::Substitute(step, absl::StrCat("v", i - 1), other, absl::StrCat("t", i), condition);
    absl::StrAppend(&text, "v", i, " = ", value, "\n");
  }
  return absl::StrCat(text, "a = Identity(v", count, "); b = Identity(v", random() % count,
                      "); output a, b");
}

std::multiset<std::string> LinesOf(const std::string& text) { return absl::StrSplit(text, '\n'); }

TEST(Properties, TheTextFormRoundTrips) {
  for (uint32_t seed = 0; seed < kGraphCount; ++seed) {
    const std::string text = RandomGraph(seed);
    for (const auto& module : {Parse(text), Optimized(text)}) {
      const std::string printed = PrintModule(*module);
      ASSERT_EQ(PrintModule(*Parse(printed)), printed);
      ASSERT_TRUE(SameModule(*module, printed));
    }
  }
}

TEST(Properties, ASecondRunChangesNothing) {
  for (uint32_t seed = 0; seed < kGraphCount; ++seed) {
    const std::string once = PrintModule(*Optimized(RandomGraph(seed)));
    // A composite that is recognized and lowered again has its lines further down.
    ASSERT_EQ(LinesOf(PrintModule(*Optimized(once))), LinesOf(once)) << RandomGraph(seed);
  }
}

TEST(Properties, WhatIsRecognisedAndLoweredKeepsItsPlace) {
  const auto module = Optimized(R"(
    x = f32[?,4]; m/Sigmoid = Sigmoid(x); m = Mul(x, m/Sigmoid); c = const f32[4]
    y = Sub(m, c); output y)");
  std::vector<std::string> names;
  for (const Node* node : module->graph.SortedNodes()) names.emplace_back(node->name());
  EXPECT_THAT(names, testing::ElementsAre("x", "m/Sigmoid", "m", "c", "y"));
}

TEST(Properties, ANodeThatIsReplacedKeepsItsPlace) {
  const auto module = Optimized(R"(
    x = f32[4]; a = Pow(x, 2.0); b = Exp(x); y = Mul(b, a); output y)");
  EXPECT_EQ(module->graph.SortedNodes()[1]->name(), "a");
}

TEST(Properties, ThePartsOfAnInlinedCompositeKeepTheirNames) {
  const std::string once = PrintModule(*Optimized(R"(
    function f(a: f32) { m = Mul(a, Sigmoid(a)); return m }
    Exp(f(f(f32[4]))))"));
  EXPECT_EQ(PrintModule(*Optimized(once)), once);
}

TEST(Properties, ASizeThatOnlyAnErasedOpImpliedHidesNothing) {
  EXPECT_TRUE(SameModule(*Optimized("x = f32[?,5]; Exp(Select(bool[1,5]{true}, x, x))"),
                         "x = f32[?,5]; Exp(x)"));
}

TEST(Properties, AShuffledWorklistGivesAnEquivalentGraph) {
  for (uint32_t seed = 0; seed < kGraphCount; ++seed) {
    const std::string text = RandomGraph(seed);
    const auto optimized = Optimized(text, *LoadRules(), seed);
    const absl::StatusOr<Comparison> comparison = CompareModules(*Parse(text), *optimized);
    ASSERT_OK(comparison) << text;
    ASSERT_TRUE(comparison->same()) << text << "\nbecomes\n" << PrintModule(*optimized);
  }
}

}  // namespace
}  // namespace graphrw
