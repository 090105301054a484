#include "optimize/shields.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ops/inference.h"
#include "passes/frames.h"
#include "rewrite/guards.h"

namespace graphrw {
namespace {

constexpr absl::string_view kKeptByGrappler = "_grappler_do_not_remove";

Op ShieldOp() { return Op::Named("Shield"); }

// The graphs that may hold shields.
std::vector<Graph*> ShieldedGraphs(Session& session) {
  if (!session.target.Lists(ShieldOp())) return {};
  std::vector<Graph*> graphs = {&session.module.graph};
  for (const auto& function : session.module.functions()) {
    if (!session.Preserves(*function)) graphs.push_back(&function->body);
  }
  return graphs;
}

// An op that reads a table or an array is needed for its result, and not through a control edge.
bool IsCheck(const Node& node, const Session& session) {
  auto is_handle = [](const Use& use) { return use.value()->dtype() == DType::kResource; };
  return session.calls.IsObservable(node) &&
         (node.output_count() == 0 || FindCallSite(session.module, node) ||
          absl::c_none_of(node.operand_uses(), is_handle));
}

class CheckShielder {
 public:
  CheckShielder(Graph& graph, const Session& session)
      : graph_(graph), follows_check_(graph.id_bound()) {
    auto is_check = [&](const Node* node) { return IsCheck(*node, session); };
    if (absl::c_none_of(graph.AllNodes(), is_check)) return;
    nodes_ = graph.SortedNodes();
    for (const Node* node : nodes_) {
      // What comes before a TensorFlow 1 branch or loop runs for the sake of the whole.
      if (IsSwitch(*node) || IsFlow(*node, "Enter")) continue;
      bool follows = is_check(node);
      node->ForEachPredecessor([&](const Node* from) { follows |= follows_check_[from->id()]; });
      follows_check_[node->id()] = follows;
    }
  }

  void Run() {
    for (Node* node : nodes_) {
      if (node->is_pure() && node->operand_count() > 0 && node->op() != ShieldOp()) Shield(*node);
    }
  }

 private:
  // Removes from `node` the control inputs that lead to a check, and appends them to `checks`.
  void TakeChecks(Node& node, Nodes& checks) {
    for (int i = node.control_count() - 1; i >= 0; --i) {
      if (!follows_check_[node.control(i)->id()]) continue;
      checks.push_back(node.control(i));
      Graph::RemoveControl(&node, i);
    }
  }

  void Shield(Node& node) {
    if (node.Is("Identity") && node.is_pinned()) return;  // Grappler keeps what is fetched.
    auto is_computed = [](const Use& use) { return use.value()->constant() == nullptr; };
    const absl::Span<const Use> uses = node.operand_uses();
    const auto* computed = absl::c_find_if(uses, is_computed);
    const int index = computed != uses.end() ? computed->index() : 0;
    Value* operand = node.operand(index);
    // A Shield would have to name the type of an unknown op's output.
    if (operand->dtype() == DType::kUnknown && !node.Is("Identity")) return;

    Nodes checks;
    TakeChecks(node, checks);
    // Grappler may also drop a constant operand, such as a Reshape's shape, with its edges.
    for (const Use& use : node.operand_uses()) {
      Node& producer = *use.value()->producer();
      if (use.value()->constant() != nullptr && use.value()->use_count() == 1 &&
          !producer.is_pinned() && producer.control_count() > 0 && !has_loops_) {
        TakeChecks(producer, checks);
      }
    }
    if (checks.empty()) return;

    Node* shield = &node;
    if (node.Is("Identity")) {
      Graph::SetOp(&node, ShieldOp(), node.attrs());
    } else {
      shield = graph_.AddBare(ShieldOp(), {{"T", operand->dtype()}}, {operand->dtype()});
      graph_.SetOperands(shield, {operand});
      Graph::ShareName(shield, node, Naming::kDerived);
      Graph::ShareDevice(shield, node);
      InferShapes(graph_, *shield);
      Graph::SetOperand(&node, index, shield->output());
    }
    absl::c_sort(checks, [](const Node* a, const Node* b) { return a->id() < b->id(); });
    for (Node* check : checks) graph_.AddControl(shield, check);
  }

  Graph& graph_;
  std::vector<Node*> nodes_;  // In order; empty where the graph has no check.
  std::vector<bool> follows_check_;
  // In a TensorFlow 1 loop, a constant's control edge is also what places it in the loop.
  const bool has_loops_ =
      absl::c_any_of(graph_.AllNodes(), [](const Node* node) { return node->closes_loop(); });
};

}  // namespace

void RecognizeShields(Session& session) {
  const Op identity = Op::Named("Identity");
  for (const Graph* graph : ShieldedGraphs(session)) {
    for (Node* node : graph->AllNodes()) {
      if (node->op() != identity || !node->is_pure()) continue;
      const AttrValue* is_kept = node->attrs().Find(kKeptByGrappler);
      if (is_kept != nullptr && is_kept->as_bool()) Graph::SetOp(node, ShieldOp(), node->attrs());
    }
  }
}

void ShieldChecks(Session& session) {
  for (Graph* graph : ShieldedGraphs(session)) CheckShielder(*graph, session).Run();
}

void SpellOutShields(Module& module) {
  const Op shield = ShieldOp();
  for (const Graph* graph : module.Graphs()) {
    for (Node* node : graph->AllNodes()) {
      if (node->op() != shield) continue;
      Graph::SetOp(node, Op::Named("Identity"), node->attrs().With(kKeptByGrappler, true));
    }
  }
}

}  // namespace graphrw
