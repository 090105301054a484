#include "pipeline/functional_control_flow.h"

#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "ir/edits.h"
#include "ir/frames.h"
#include "ir/notes.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

using NodeSet = absl::flat_hash_set<const Node*>;

// The nodes that run only after some of `starts`, up to those that `is_border` accepts. Nothing
// where another branch or loop, or an effect, lies within.
std::optional<NodeSet> RegionAfter(const Values& starts,
                                   absl::FunctionRef<bool(const Node&)> is_border) {
  NodeSet region;
  std::vector<const Node*> pending;
  auto add = [&](const Node* node) {
    if (!is_border(*node) && region.insert(node).second) pending.push_back(node);
  };
  for (const Value* start : starts) {
    for (const Use& use : start->uses()) add(use.user());
    if (IsSwitch(*start->producer())) continue;
    for (const Use& use : start->producer()->control_successors()) add(use.user());
  }
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    const bool is_movable = node.is_pure() || node.Is("While") || node.Is("If") ||
                            node.Is("NoOp") || absl::StartsWith(node.op().name(), "TensorArray");
    if (!is_movable || node.is_pinned()) return std::nullopt;
    node.ForEachSuccessor(add);
  }
  return region;
}

// Copies into a new function what some results need from a region.
class Extraction {
 public:
  Extraction(Module& module, const NodeSet& region) : region_(region) {
    for (size_t number = module.functions().size(); function_ == nullptr; ++number)
      function_ = module.AddFunction(absl::StrCat("control_flow_", number));
    function_->is_stateful = true;
  }

  // Each of `aliases` reads the next parameter.
  Value* AddParameter(DType dtype, const Values& aliases) {
    Value* parameter =
        function_->AddParameter(absl::StrCat("argument_", function_->parameters.size()), dtype);
    for (const Value* alias : aliases) copies_.emplace(alias, parameter);
    return parameter;
  }

  // The values from outside the region that `results` need.
  Values Needs(const Values& results) const {
    Values needs;
    auto note = [&](Value* value) {
      if (!region_.contains(value->producer()) && value->constant() == nullptr &&
          !absl::c_linear_search(needs, value))
        needs.push_back(value);
    };
    absl::c_for_each(results, note);
    for (const Node* node : Inside(results)) absl::c_for_each(node->operands(), note);
    return needs;
  }

  // All that the results need from outside must be parameters by now.
  FunctionRef Finish(const Values& results) {
    Graph& body = function_->body;
    const std::vector<Node*> nodes = Inside(results);
    for (const Node* node : nodes) {
      const Node* copy = Copy(*node);
      for (const Value* output : node->outputs()) copies_[output] = copy->output(output->port());
    }
    for (const Node* node : nodes)
      body.SetOperands(copies_[node->output()]->producer(), Mapped(node->operands()));
    body.SetOperands(body.sink(), Mapped(results));
    for (const Value* result : results)
      function_->results.push_back(
          {absl::StrCat("result_", function_->results.size()), result->dtype(), ""});
    body.AssignNames();
    return {function_->name};
  }

 private:
  std::vector<Node*> Inside(const Values& results) const {
    std::vector<Node*> roots;
    for (const Value* result : results) {
      if (region_.contains(result->producer())) roots.push_back(result->producer());
    }
    return Ancestry(roots, [&](const Value& value) {
      return value.port() != Value::kControlPort && region_.contains(value.producer());
    });
  }

  Node* Copy(const Node& node) {
    Node* copy = function_->body.AddCopyOf(node);
    Graph::SetAttrs(copy, WithoutPlaceNotes(copy->attrs()));
    return copy;
  }

  Values Mapped(Values values) {
    for (Value*& value : values) {
      Value*& copy = copies_[value];
      if (copy == nullptr) copy = Copy(*value->producer())->output();
      value = copy;
    }
    return values;
  }

  const NodeSet& region_;
  Function* function_ = nullptr;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

AttrValue TypesOf(const Values& values) {
  DTypes types;
  for (const Value* value : values) types.push_back(value->dtype());
  return AttrValue::TypeList(types);
}

// `node` goes, and its name and its users pass to an Identity of `value`.
void PassOn(Graph& graph, Node* node, Value* value) {
  Node* identity = graph.AddBare(Op::Named("Identity"), {{"T", value->dtype()}}, {value->dtype()});
  graph.SetOperands(identity, {value});
  PassOnName(*node, identity);
  SetPinned(node, false);
  graph.SetName(node, "", Naming::kDerived);
  Graph::ReplaceAllUses(node->output(), identity->output());
  MoveControlSuccessors(graph, node, identity);
}

bool ConvertLoop(Module& module, const Node& condition) {
  const std::optional<Frame> frame = FrameOf(condition);
  if (!frame) return false;
  Values starts;
  Values operands;
  Values results;
  NodeSet border = {&condition};
  for (const Frame::Variable& variable : frame->variables) {
    starts.insert(starts.end(), {variable.merge->output(), variable.step->output(1)});
    operands.push_back(variable.enter->operand(0));
    results.push_back(variable.next->operand(0));
    border.insert({variable.step, variable.next});
    auto is_exit = [](const Use& use) { return IsFlow(*use.user(), Flow::kExit); };
    if (!absl::c_all_of(variable.step->output(0)->uses(), is_exit)) return false;
  }
  for (const Node* enter : frame->invariants) {
    starts.push_back(enter->output());
    operands.push_back(enter->operand(0));
    results.push_back(enter->output());
  }
  const std::optional<NodeSet> region =
      RegionAfter(starts, [&](const Node& node) { return border.contains(&node); });
  if (!region) return false;
  std::array<Extraction, 2> parts = {Extraction(module, *region), Extraction(module, *region)};
  const std::array<Values, 2> wanted = {Values{condition.operand(0)}, results};
  auto is_given = [&](Value* value) { return absl::c_linear_search(starts, value); };
  if (!absl::c_all_of(parts[0].Needs(wanted[0]), is_given) ||
      !absl::c_all_of(parts[1].Needs(wanted[1]), is_given))
    return false;
  for (Extraction& part : parts) {
    for (const Frame::Variable& variable : frame->variables)
      part.AddParameter(variable.merge->output()->dtype(),
                        {variable.merge->output(), variable.step->output(1)});
    for (const Node* enter : frame->invariants)
      part.AddParameter(enter->output()->dtype(), {enter->output()});
  }
  const absl::StatusOr<Node*> loop = module.graph.Add(
      Op::Named("While"), operands,
      {{"cond", parts[0].Finish(wanted[0])}, {"body", parts[1].Finish(wanted[1])}});
  if (!loop.ok()) return false;
  // An enclosing branch or loop holds the new node by the same edges.
  for (int port = 0; port < std::ssize(frame->variables); ++port) {
    const Frame::Variable& variable = frame->variables[port];
    for (Node* control : variable.enter->controls()) module.graph.AddControl(*loop, control);
    for (const Use& use : variable.step->output(0)->uses())
      PassOn(module.graph, use.user(), (*loop)->output(port));
  }
  return true;
}

bool ConvertMerge(Module& module, Node* merge, Value* predicate, const std::array<Values, 2>& sides,
                  const std::array<NodeSet, 2>& regions) {
  auto is_on = [&](int side, Value* value) {
    return regions[side].contains(value->producer()) || absl::c_linear_search(sides[side], value);
  };
  if (merge->operand_count() != 2 || merge->output(1)->use_count() > 0) return false;
  const int taken = is_on(1, merge->operand(0)) ? 0 : 1;
  const std::array<Value*, 2> results = {merge->operand(1 - taken), merge->operand(taken)};
  if (!is_on(0, results[0]) || !is_on(1, results[1])) return false;
  std::array<Extraction, 2> branches = {Extraction(module, regions[0]),
                                        Extraction(module, regions[1])};
  Values operands = {predicate};
  for (const int side : {0, 1}) {
    for (Value* need : branches[side].Needs({results[side]})) {
      operands.push_back(absl::c_linear_search(sides[side], need) ? need->producer()->operand(0)
                                                                  : need);
      branches[side].AddParameter(need->dtype(), {need});
      branches[1 - side].AddParameter(need->dtype(), {});
    }
  }
  const absl::StatusOr<Node*> branch =
      module.graph.Add(Op::Named("If"), operands,
                       {{"else_branch", branches[0].Finish({results[0]})},
                        {"then_branch", branches[1].Finish({results[1]})},
                        {"Tout", TypesOf({results[0]})}});
  if (branch.ok()) PassOn(module.graph, merge, (*branch)->output());
  return branch.ok();
}

// Each Merge gets an If of its own, since one may depend on another with the same predicate.
bool ConvertBranches(Module& module, const Nodes& switches) {
  std::array<Values, 2> sides;
  std::array<NodeSet, 2> regions;
  std::map<uint32_t, Node*> merges;
  for (const int side : {0, 1}) {
    for (const Node* node : switches) sides[side].push_back(node->output(side));
    std::optional<NodeSet> region = RegionAfter(sides[side], [&](const Node& node) {
      if (IsMerge(node)) merges[node.id()] = module.graph.node(node.id());
      return IsMerge(node);
    });
    if (!region) return false;
    regions[side] = *std::move(region);
  }
  bool has_changed = false;
  for (const auto& [id, merge] : merges)
    has_changed |= ConvertMerge(module, merge, switches[0]->operand(1), sides, regions);
  return has_changed;
}

}  // namespace

bool MakeControlFlowFunctional(Module& module) {
  for (bool has_changed = false;; has_changed = true) {
    bool advances = false;
    std::map<std::pair<uint32_t, int>, Nodes> by_predicate;
    for (Node* node : module.graph.AllNodes()) {
      if (IsFlow(*node, Flow::kLoopCond)) advances |= ConvertLoop(module, *node);
      if (!node->Is("Switch") || IsFlow(*node->operand(1)->producer(), Flow::kLoopCond)) continue;
      const Value& predicate = SkipIdentities(*node->operand(1));
      by_predicate[{predicate.producer()->id(), predicate.port()}].push_back(node);
    }
    // A loop that has just been converted is still there, so branches wait for the next round.
    if (advances) by_predicate.clear();
    for (const auto& [predicate, switches] : by_predicate)
      advances |= ConvertBranches(module, switches);
    if (!advances) return has_changed;
    std::vector<Node*> roots = {module.graph.sink()};
    absl::c_copy_if(module.graph.AllNodes(), std::back_inserter(roots),
                    std::mem_fn(&Node::is_pinned));
    KeepOnly(module.graph, roots);
  }
}

}  // namespace graphrw
