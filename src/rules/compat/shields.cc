#include "rules/compat/shields.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "ir/edits.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

constexpr absl::string_view kKeptByGrappler = "_grappler_do_not_remove";

Op ShieldOp() {
  static const Op op = Op::Named("Shield");
  return op;
}

Outcome ShieldChecks(Node& node, Rewriter& rewriter) {
  // Grappler keeps an Identity that is fetched.
  if (!rewriter.guards().FollowsCheck(node) || !node.is_pure() || node.operand_count() == 0 ||
      node.op() == ShieldOp() || (node.Is("Identity") && node.is_pinned())) {
    return Outcome::Declined("it follows no check, or Grappler leaves it alone");
  }
  auto is_check = [&](const Node* control) { return rewriter.guards().FollowsCheck(*control); };
  Nodes waiting;
  if (absl::c_any_of(node.controls(), is_check)) waiting.push_back(&node);
  // Grappler may also drop a constant operand, such as a Reshape's shape, with its edges. In a
  // TensorFlow 1 loop, though, those edges are also what places the constant in the loop.
  for (const Value* operand : node.operands()) {
    Node& producer = *operand->producer();
    const bool is_own =
        producer.is_constant() && operand->use_count() == 1 && !producer.is_pinned();
    if (is_own && !rewriter.IsInLoop(node) && absl::c_any_of(producer.controls(), is_check))
      waiting.push_back(&producer);
  }
  if (waiting.empty()) return Outcome::Declined("it has no control input that leads to a check");

  const Values operands = node.operands();
  const auto* computed =
      absl::c_find_if(operands, [](const Value* value) { return value->constant() == nullptr; });
  const int index = computed != operands.end() ? static_cast<int>(computed - operands.begin()) : 0;
  const bool is_identity = node.Is("Identity");
  Value* shield = is_identity ? node.output() : Builder(rewriter).Op("Shield", {operands[index]});
  if (shield == nullptr) return Outcome::Declined("the type of its operand is not known");
  auto rewire = [&] {
    is_identity ? Graph::SetOp(&node, ShieldOp(), node.attrs())
                : Graph::SetOperand(&node, index, shield);
    for (Node* user : waiting) {
      // The shield already waits for all that its own operand does.
      if (!is_identity && user == operands[index]->producer()) continue;
      const Nodes controls = user->controls();
      DropControlInputs(user);
      for (Node* control : controls)
        rewriter.graph().AddControl(is_check(control) ? shield->producer() : user, control);
      rewriter.Revisit(user);
    }
    rewriter.Revisit(&node);
  };
  return rewriter.Commit({.matched = {&node}, .rewire = rewire});
}

}  // namespace

std::vector<Rule> ShieldRules() {
  return {{
      .name = "shield-checks",
      .law = "A default session may rewrite an op that waits for an assertion, and forget the "
             "control edge. It keeps one that leads to a shield before the op.",
      .location = "src/rules/compat/shields.cc",
      .stage = Rule::kLower,
      .examples = {{.text = "x = f32[]; Neg(x, ^Assert(Less(x, 9.0), x))",
                    .gives = "Neg(Shield(_))"},
                   {"x = f32[]; Neg(x, ^Exp(x))", false},
                   {"x = f32[]; Identity(x, ^Assert(Less(x, 9.0), x))", false}},
      .apply = ShieldChecks,
  }};
}

void RecognizeShields(Graph& graph) {
  for (Node* node : graph.AllNodes()) {
    const AttrValue* is_kept =
        node->Is("Identity") && node->is_pure() ? node->attrs().Find(kKeptByGrappler) : nullptr;
    if (is_kept != nullptr && is_kept->as_bool()) Graph::SetOp(node, ShieldOp(), node->attrs());
  }
}

void SpellOutShield(Node& node) {
  if (node.op() == ShieldOp())
    Graph::SetOp(&node, Op::Named("Identity"), node.attrs().With(kKeptByGrappler, true));
}

}  // namespace graphrw
