#include "ir/verifier.h"

#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

TEST(Verifier, ChecksOperandsAgainstTheSignature) {
  EXPECT_ERROR(ParseModule("y = Relu(1.0, 2.0) {T = f32}"),
               "node 'y': Relu takes 1 operand, not 2");
  EXPECT_ERROR(ParseModule("x = i32[2]; y = Relu(x) {T = f32}"),
               "node 'y': operand 0, 'x', is i32, but Relu takes f32");
  EXPECT_ERROR(ParseModule("y = Relu(1.0) -> (i32)"), "output 0 is i32, but Relu gives f32");
  EXPECT_OK(ParseModule("Relu(Custom()) {T = f32}"));
  EXPECT_OK(ParseModule("Relu(VariableV2() {dtype = f32, shape = [2]})"));
}

TEST(Verifier, ChecksAttributes) {
  EXPECT_ERROR(ParseModule("c = Const() {dtype = f32, value = 1}"),
               "node 'c': its value is i32, but its dtype is f32");
  EXPECT_ERROR(ParseModule("y = CheckNumerics(1.0)"), "needs the attribute 'message'");
  EXPECT_OK(ParseModule("Squeeze(f32[1]) {squeeze_dims = none, from_a_later_version = 1}"));

  const auto module = Parse("y = LeakyRelu(1.0)");
  Node* y = NodeNamed(module->graph, "y");
  Graph::SetAttrs(y, y->attrs().With("alpha", "steep"));
  EXPECT_ERROR(Verify(*module), "node 'y': its attribute 'alpha' is of the wrong kind");
}

TEST(Verifier, ChecksEachNodeThatSharesAttributes) {
  const auto module = Parse("a = Relu(1.0); b = Relu(2)");
  Graph::SetAttrs(NodeNamed(module->graph, "b"), NodeNamed(module->graph, "a")->attrs());
  EXPECT_ERROR(Verify(*module), "node 'b'");
}

TEST(Verifier, RefusesDuplicateNames) {
  const auto module = Parse("a = f32[]; b = f32[]");
  module->graph.SetName(NodeNamed(module->graph, "b"), "a");
  EXPECT_ERROR(Verify(*module), "node 'a': another node has the same name");
  EXPECT_OK(Verify(*module, {.check_names = false}));
}

TEST(Verifier, RefusesAUseOfAnErasedNode) {
  const auto module = Parse("a = f32[]; b = Relu(a)");
  module->graph.Erase(NodeNamed(module->graph, "a"));
  EXPECT_ERROR(Verify(*module), "node 'b': it reads a node that is erased");
}

TEST(Verifier, AllowsCyclesOnlyFromNextIterationIntoMerge) {
  EXPECT_OK(ParseModule("m = Merge(1.0, n); n = NextIteration(m)"));
  EXPECT_ERROR(ParseModule("after = NoOp(^a); a = NoOp(^a)"), "node 'a': it depends on itself");
  EXPECT_ERROR(ParseModule("r = Relu(n) {T = f32}; n = NextIteration(r)"), "depends on itself");
  EXPECT_ERROR(ParseModule("m = Merge(1.0, ^r); r = Relu(m)"), "depends on itself");
}

TEST(Verifier, ChecksFunctionsAndTheirCallers) {
  EXPECT_ERROR(ParseModule("function f(a: f32) -> (b: i32) { return a }"),
               "function 'f': operand 0, 'a', is f32, but its list of results takes i32");
  const std::string f = "function f(a: f32) { Relu(a) }\n";
  EXPECT_ERROR(ParseModule(f + "y = f(1.0, 2.0)"), "function 'f' takes 1 operand, not 2");
  EXPECT_ERROR(ParseModule(f + "y = PartitionedCall(1) {f = f}"), "function 'f' takes f32");
  EXPECT_ERROR(ParseModule(f + "y = If(true, 1.0) {then_branch = f, else_branch = f, Tout = []}"),
               "function 'f' gives 1 result, not 0");
  EXPECT_ERROR(ParseModule(f + "function c(a: f32) {} y = While(1.0) {cond = c, body = f}"),
               "its condition, function 'c', must give one result");
  // TensorFlow loads this, and fails only if the call runs.
  EXPECT_OK(ParseModule("PartitionedCall(1.0) {f = missing, Tout = [f32]}"));
}

}  // namespace
}  // namespace graphrw
