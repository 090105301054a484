// Adds a rule as text, a helper that it calls, and a rule in C++.
#include <iostream>

#include "graphrw/graphrw.h"

using graphrw::Node;
using graphrw::Outcome;

namespace {

bool IsNeverNegative(const Node& node) { return node.Is("Sigmoid") || node.Is("Softmax"); }

Outcome SumOfTwo(Node& root, graphrw::Edit& edit) {
  if (root.operand_count() != 2) return Outcome::Declined("it does not have two operands");
  const absl::StatusOr<Node*> sum = edit.Build(graphrw::Op::Named("AddV2"), root.operands());
  if (!sum.ok()) return Outcome::Declined("AddV2 does not take these operands");
  return edit.Replace({&root}, (*sum)->outputs());
}

}  // namespace

int main() {
  graphrw::RuleOptions options;
  options.text = "rule needless-abs  Abs(x) if never_negative(x) => x";
  options.helpers = {graphrw::MakeHelper("never_negative(x): is x at least 0?", IsNeverNegative)};
  options.native_rules = {graphrw::MakeRule("sum-of-two", {"AddN"}, SumOfTwo)};
  const graphrw::Rules rules = graphrw::Rules::Load(options).value();

  graphrw::Model model =
      graphrw::Model::FromBytes("x = f32[?,4]; y = AddN(x, Abs(Sigmoid(x)))").value();
  graphrw::Optimize(model, rules).value();
  std::cout << graphrw::PrintModule(model.module());
}
