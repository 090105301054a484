#include "ir/graph.h"

#include <map>
#include <random>
#include <set>

#include "ir/verifier.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;

std::vector<std::string> Names(const std::vector<Node*>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const Node* node : nodes) names.emplace_back(node->name());
  return names;
}

TEST(Graph, SortsNodesAndLeavesOutBackEdges) {
  const auto module = Parse(R"(
    next = NextIteration(body); body = Relu(merge, ^first); merge = Merge(x, next)
    x = f32[]; first = NoOp())");
  EXPECT_THAT(Names(module->graph.SortedNodes()),
              ElementsAre("x", "merge", "first", "body", "next"));
}

TEST(Graph, GivesEachNodeANameOfItsOwn) {
  const auto module = Parse("a = f32[]; a_1 = f32[]; b = Relu(a); c = Relu(a); d = Relu(a)");
  Graph& graph = module->graph;
  graph.SetName(NodeNamed(graph, "b"), "a", Naming::kPreferred);
  graph.SetName(NodeNamed(graph, "c"), "a", Naming::kDerived);
  graph.SetName(NodeNamed(graph, "d"), "free", Naming::kPreferred);
  graph.AssignNames();
  EXPECT_THAT(Names(graph.AllNodes()), ElementsAre("a", "a_1", "a_2", "a/Relu", "free"));
}

TEST(Graph, KnowsWhichNodesArePure) {
  const auto module = Parse(R"(
    v = VariableV2() {dtype = f32, shape = []}
    plain = Relu(1.0) {_note = 1}; reads = Relu(v); later = Relu(1.0) {new = 1}; custom = Custom())");
  EXPECT_TRUE(NodeNamed(module->graph, "plain")->is_pure());
  for (const char* name : {"v", "reads", "later", "custom"}) {
    EXPECT_FALSE(NodeNamed(module->graph, name)->is_pure()) << name;
  }
}

TEST(Graph, AgreesWithPlainListsUnderRandomEdits) {
  Module module;
  Graph& graph = module.graph;
  std::mt19937 random(1);
  std::vector<Node*> sources(20);
  std::vector<Node*> users(5);
  for (Node*& source : sources) source = graph.AddConstant(Tensor::Scalar(1.0F))->producer();
  for (Node*& user : users) user = graph.AddBare(Op::Named("Custom"), {}, {});
  std::map<Node*, Values> operands;
  std::map<Node*, std::set<Node*>> controls;
  for (int step = 0; step < 2000; ++step) {
    Node* user = users[random() % users.size()];
    Node* source = sources[random() % sources.size()];
    Value* other = sources[random() % sources.size()]->output();
    const auto edit = random() % 5;
    if (edit == 0) {
      operands[user].resize(random() % 6, source->output());
      graph.SetOperands(user, operands[user]);
    } else if (edit == 1) {
      Graph::ReplaceAllUses(source->output(), other);
      for (auto& [node, values] : operands) absl::c_replace(values, source->output(), other);
    } else if (edit == 2 && user->control_count() > 0) {
      const int index = static_cast<int>(random() % user->control_count());
      controls[user].erase(user->control(index));
      Graph::RemoveControl(user, index);
    } else {
      controls[user].insert(source);
      graph.AddControl(user, source);
    }
    ASSERT_EQ(user->operands(), operands[user]);
    ASSERT_THAT(user->controls(), testing::UnorderedElementsAreArray(controls[user]));
    ASSERT_OK(Verify(module));
  }
}

TEST(Module, FindsTheFunctionsThatANodeNames) {
  const auto module = Parse("function f() {} n = f() {a = [@g], b = @h {c = @i}}");
  std::vector<std::string> names;
  module->ForEachFunctionName(*NodeNamed(module->graph, "n"),
                              [&](absl::string_view name) { names.emplace_back(name); });
  EXPECT_THAT(names, ElementsAre("f", "g", "h", "i"));
  EXPECT_EQ(module->AddFunction("f"), nullptr);
  module->EraseFunctionsIf([](const Function&) { return true; });
  EXPECT_EQ(module->FindFunction("f"), nullptr);
}

}  // namespace
}  // namespace graphrw
