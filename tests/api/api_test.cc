#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "graphrw/graphrw.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Model FromText(const std::string& text, const ModelOptions& options = {}) {
  return Model::FromBytes(text, options).value();
}

TEST(Model, PruningSettlesTheInterfaceOnce) {
  Model model = FromText("x = f32[2]; y = Exp(x); z = Neg(y); output z", {.outputs = {"y"}});
  EXPECT_THAT(model.outputs(), ElementsAre("y"));
  EXPECT_EQ(CountOps(model.module(), "Neg"), 1);
  ASSERT_OK(model.Prune());
  ASSERT_OK(model.Prune());
  EXPECT_THAT(model.inputs(), ElementsAre("x"));
  EXPECT_THAT(model.outputs(), ElementsAre("y"));
  EXPECT_EQ(CountOps(model.module(), "Neg"), 0);
}

TEST(Model, GoesThroughBytes) {
  Model model = FromText("x = f32[2]; y = AddV2(x, [1.0, 2.0])");
  Model again = Model::FromBytes(model.ToBytes().value()).value();
  ASSERT_OK(again.Prune());
  EXPECT_TRUE(SameModule(again.module(), "x = f32[2]; y = AddV2(x, [1.0, 2.0]); output y"));
}

TEST(Model, RefusesAModuleThatIsNotWellFormed) {
  auto module = std::make_unique<Module>();
  module->graph.AddBare(Op::Named("Neg"), {{"T", DType::kF32}}, {DType::kF32});
  EXPECT_ERROR(Model::FromModule(std::move(module)), "Neg");
}

TEST(Model, AFedPortIsSavedUnderALegalName) {
  Model model = FromText("s = Split(0, f32[4]) {num_split = 2}; y = Neg(s:1)", {.inputs = {"s:1"}});
  ASSERT_OK(model.Prune());
  Model again = Model::FromBytes(model.ToBytes().value()).value();
  EXPECT_EQ(NodeNamed(again.module().graph, "s")->output_count(), 2);
}

TEST(Rules, SuggestNames) {
  EXPECT_ERROR(Rules::Load({.target = "onedn"}), "did you mean 'onednn'");
  EXPECT_ERROR(Rules::Load({.target = "no/such.target"}), "no/such.target");
  EXPECT_EQ(Rules::Load({.target = "OneDNN"})->target_name(), "onednn");
  EXPECT_ERROR(Rules::Load()->Find("drop-passthrough"), "did you mean 'drop-pass-through'");
}

TEST(Optimize, ReportsWhatItDid) {
  Model model = FromText("x = f32[2]; unused = f32[]{1}; y = Exp(Identity(Identity(x)))");
  const Report report = Optimize(model, Rules::Load().value()).value();
  EXPECT_EQ(report.target, "portable");
  EXPECT_THAT(report.outputs, ElementsAre("y"));
  EXPECT_EQ(report.before.nodes, 5);
  EXPECT_EQ(report.before.ops, 3);
  EXPECT_EQ(report.after.nodes, 2);
  EXPECT_EQ(report.after.ops, 1);
  ASSERT_EQ(report.firings.size(), 1);
  EXPECT_EQ(report.firings[0].name, "drop-pass-through");
  EXPECT_EQ(report.firings[0].count, 2);
}

TEST(Optimize, ACppRuleCannotChangeAShape) {
  auto widen = [](Node& root, Edit& edit) {
    return edit.Replace({&root}, {edit.BuildConstant(Tensor::Splat(DType::kF32, {3}, 0))});
  };
  const Rules rules = Rules::Load({.native_rules = {MakeRule("widen", {"Exp"}, widen)}}).value();
  Model model = FromText("x = f32[2]; y = Neg(Exp(x))");
  EXPECT_THAT(Optimize(model, rules)->firings, IsEmpty());
}

TEST(Optimize, ThreadsShareRulesAndGiveTheSameBytes) {
  constexpr int kThreads = 4;
  const Rules rules = Rules::Load({.target = "tensorflow"}).value();
  auto optimized = [&](int variant) {
    // An op that no other graph has makes the threads intern names at the same time.
    Model custom = FromText(absl::StrCat("y = Custom", variant, "(Identity(f32[2])) -> (f32)"));
    Model model = Model::Load("examples/classifier.grw").value();
    Optimize(custom, rules).value();
    Optimize(model, rules).value();
    return custom.ToBytes().value() + model.ToBytes().value();
  };
  std::vector<std::vector<std::string>> results(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 0; i < 20; ++i) results[thread].push_back(optimized(thread * 100 + i));
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int i = 0; i < 20; ++i) EXPECT_TRUE(results[thread][i] == optimized(thread * 100 + i));
  }
}

TEST(Explain, GivesTheConditionThatFailed) {
  const Rules rules = Rules::Load({.text = "rule undo  Log(Exp(x)) => x"}).value();
  const std::string text = R"(
    x = f32[2]
    first = Log(Exp(x))
    exp = Exp(Neg(first)); second = Log(exp); other = Sin(exp)
    y = AddV2(second, other))";
  for (const Question& question : {Question{.rule = "undo"}, Question{.node = "exp"}}) {
    Model model = FromText(text);
    const Explanation explanation = Explain(model, rules, question).value();
    EXPECT_EQ(explanation.firings.size(), question.rule.empty() ? 0 : 1);
    ASSERT_THAT(explanation.misses, testing::Not(IsEmpty()));
    EXPECT_EQ(explanation.misses[0].rule, "undo");
    EXPECT_EQ(explanation.misses[0].root.node, "second");
    EXPECT_THAT(explanation.misses[0].reason, testing::ContainsRegex("exp.*second user.*other"));
  }
}

TEST(Explain, SaysWhyNothingWasTried) {
  const Rules rules = Rules::Load({.disable = {"drop-pass-through"}}).value();
  Model model = FromText("x = f32[2]; stray = Neg(x); y = Exp(x); output y");
  EXPECT_ERROR(Explain(model, rules, {.rule = "drop-pass-through"}), "is not enabled");
  EXPECT_ERROR(Explain(model, rules, {.node = "strey"}), "did you mean 'stray'");
  EXPECT_ERROR(Explain(model, rules, {.node = "stray"}), "do not need 'stray'");
}

TEST(Model, QueriesAndFailuresLeaveItAsItWas) {
  Model model = FromText("x = f32[2]; y = Erfinv(Neg(Neg(x))); unread = Sin(x); output y");
  const std::string before = PrintModule(model.module());
  const Rules rules = Rules::Load().value();
  EXPECT_OK(Inspect(model, &rules));
  EXPECT_OK(Explain(model, rules, {.rule = "cancel-involution"}));
  EXPECT_OK(RandomInputs(model));
  EXPECT_ERROR(Optimize(model, Rules::Load({.target = "opencv"}).value()), "cannot be lowered");
  EXPECT_EQ(PrintModule(model.module()), before);

  Model copy = model.Clone();
  ASSERT_OK(Optimize(copy, rules));
  EXPECT_EQ(CountOps(copy.module(), "Neg"), 0);
  EXPECT_EQ(PrintModule(model.module()), before);
}

TEST(Model, IsWrittenInTheFormatThatIsAskedForUnlessMalformed) {
  Model model = FromText("i = i32[2]; y = Exp(f32[2]); output y, i");
  EXPECT_THAT(model.ToBytes(Format::kTextGraph).value(), testing::HasSubstr("op: \"Exp\""));
  Graph& graph = model.module().graph;
  Graph::SetOperand(NodeNamed(graph, "y"), 0, NodeNamed(graph, "i")->output());
  EXPECT_ERROR(model.ToBytes(), "'i', is i32, but Exp takes f32");
}

}  // namespace
}  // namespace graphrw
