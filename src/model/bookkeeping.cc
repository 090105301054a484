#include "model/bookkeeping.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/handle_classes.h"
#include "ir/calls.h"
#include "ir/frames.h"
#include "ir/traversal.h"
#include "model/interface.h"
#include "ops/purposes.h"

namespace graphrw {
namespace {

// Remembers the purposes of ops, and of the functions that nodes call.
class Purposes {
 public:
  explicit Purposes(const Module& module) : module_(module) {}

  uint8_t Of(const Node& node) {
    const std::optional<CallSite> site = FindCallSite(module_, node);
    if (!site || site->kind != CallSite::kCall) return Of(node.op());
    const auto [entry, is_new] = of_functions_.try_emplace(site->functions[0]);
    if (is_new) {
      for (const Node* inner : site->functions[0]->body.AllNodes())
        entry->second |= Of(inner->op());
    }
    return entry->second & (kProducing | kInitializing | kCheckpointing);
  }

 private:
  uint8_t Of(Op op) {
    if (op.index() >= of_ops_.size()) of_ops_.resize(op.index() + 1, -1);
    int& purpose = of_ops_[op.index()];
    if (purpose < 0) purpose = PurposeOf(op);
    return purpose;
  }

  const Module& module_;
  std::vector<int> of_ops_;
  absl::flat_hash_map<const Function*, uint8_t> of_functions_;
};

// By id, the purposes of each node and of all that it depends on.
std::vector<uint8_t> Origins(const Graph& graph, Purposes& purposes) {
  std::vector<uint8_t> origins(graph.id_bound());
  // Most nodes come after their predecessors, so one pass in that order leaves little to spread.
  std::vector<const Node*> pending;
  for (const Node* node : graph.AllNodes()) {
    origins[node->id()] = purposes.Of(*node);
    node->ForEachPredecessor([&](const Node* from) {
      origins[node->id()] |= origins[from->id()];
      if (from->id() > node->id()) pending.push_back(from);
    });
  }
  absl::c_sort(pending);
  pending.erase(std::unique(pending.begin(), pending.end()), pending.end());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    node->ForEachSuccessor([&](const Node* next) {
      if ((origins[node->id()] & ~origins[next->id()]) == 0) return;
      origins[next->id()] |= origins[node->id()];
      pending.push_back(next);
    });
  }
  return origins;
}

bool IsGrouped(const Node& node) {
  return absl::c_any_of(node.control_successors(),
                        [](const Use& use) { return use.user()->Is("NoOp"); });
}

// Does the value that `assignment` writes depend on the variable that it writes?
bool IsUpdate(const Node& assignment) {
  const Node* variable = &SourceOf(*assignment.operand(0));
  std::vector<const Node*> pending = {assignment.operand(1)->producer()};
  absl::flat_hash_set<const Node*> seen = {pending[0]};
  while (!pending.empty() && !seen.contains(variable)) {
    const Node* node = pending.back();
    pending.pop_back();
    node->ForEachPredecessor([&](const Node* from) {
      if (seen.insert(from).second) pending.push_back(from);
    });
  }
  return seen.contains(variable);
}

// By id: does the node come of differentiating a loss? Gradient ops have other uses too, so they
// count only in a graph that trains.
std::vector<bool> FindGradients(const Graph& graph) {
  std::vector<bool> is_gradient(graph.id_bound());
  for (const Node* node : graph.SortedNodes()) {
    const absl::string_view op = node->op().name();
    bool found = absl::StrContains(op, "Grad") && op != "StopGradient" && op != "PreventGradient";
    // TensorFlow passes on the gradients of each op together, behind a NoOp.
    found = found || (node->Is("Identity") && node->control_count() == 1 &&
                      node->control(0)->Is("NoOp") && node->attrs().Find("_class") != nullptr);
    node->ForEachPredecessor([&](const Node* from) { found = found || is_gradient[from->id()]; });
    is_gradient[node->id()] = found;
  }
  return is_gradient;
}

}  // namespace

Initializers::Initializers(const Module& module) {
  Purposes purposes(module);
  for (Node* node : module.graph.AllNodes()) {
    if (node->op().role() == Op::kPure) continue;
    const bool is_assignment = node->Is("Assign") || node->Is("AssignVariableOp");
    const bool may_be_custom = !node->op().is_registered() && IsGrouped(*node);
    if (!is_assignment && !may_be_custom && (purposes.Of(*node) & kInitializing) == 0) continue;
    for (int i = 0; i < (is_assignment ? 1 : node->operand_count()); ++i) {
      const Node& handle = SourceOf(*node->operand(i));
      if (!is_assignment && purposes.Of(handle) == kHoldingVariable) continue;
      if (std::string name = StateName(handle); !name.empty()) writers_[name].push_back(node);
    }
  }
  if (!writers_.empty()) origins_ = Origins(module.graph, purposes);
}

std::vector<Node*> Initializers::Of(const Node& node) const {
  const auto found = writers_.empty() ? writers_.end() : writers_.find(StateName(node));
  if (found == writers_.end()) return {};
  std::vector<Node*> writers = found->second;
  std::erase_if(writers, [&](const Node* writer) {
    return (origins_[writer->id()] & (kCheckpointing | kTraining)) != 0;
  });
  if (PurposeOf(node.op()) != kHoldingVariable) return writers;

  // A variable has other assignments too. Best are those that need nothing; else the first that
  // takes another variable, or that is fed and belongs to a group.
  auto origin = [&](const Node* writer) { return origins_[writer->operand(1)->producer()->id()]; };
  std::vector<Node*> chosen;
  absl::c_copy_if(writers, std::back_inserter(chosen), [&](const Node* writer) {
    return (origin(writer) & (kFeeding | kHoldingVariable)) == 0;
  });
  if (absl::c_any_of(chosen, [](const Node* writer) { return IsGrouped(*writer); })) return chosen;
  const auto first = absl::c_find_if(writers, [&](const Node* writer) {
    const bool is_plausible =
        IsGrouped(*writer) || (chosen.empty() && (origin(writer) & kFeeding) == 0);
    return is_plausible && !IsUpdate(*writer);
  });
  if (first != writers.end() && (chosen.empty() || (*first)->id() < chosen[0]->id())) {
    chosen.push_back(*first);
  }
  return chosen;
}

std::vector<Node*> EvidentOutputs(const Module& module) {
  const Graph& graph = module.graph;
  Purposes purposes(module);
  const std::vector<uint8_t> origins = Origins(graph, purposes);
  const std::vector<Node*> nodes = graph.AllNodes();
  const bool trains = absl::c_any_of(origins, [](uint8_t of) { return (of & kTraining) != 0; });
  const bool loops = absl::c_any_of(nodes, [](const Node* node) { return node->closes_loop(); });
  const std::vector<bool> is_gradient = trains ? FindGradients(graph) : std::vector<bool>();
  const std::vector<int> depths = loops ? LoopDepths(graph) : std::vector<int>();

  // Only the first of these that is not empty counts.
  enum Rank { kComputedFromData, kLeavingLoop, kComputed, kConstant, kRankCount };
  std::array<std::vector<Node*>, kRankCount> ranks;
  for (Node* node : nodes) {
    bool is_read = false;
    node->ForEachSuccessor([&](const Node* next) {
      const bool only_fetches = next == graph.sink() || next->Is("_Retval");
      is_read = is_read || (!only_fetches && purposes.Of(*next) != kSummarizing);
    });
    const uint8_t origin = origins[node->id()];
    if (is_read || node->output_count() == 0 || IsFlow(*node, Flow::kSwitch) ||
        (node->Is("Identity") && IsFlow(*node->operand(0)->producer(), Flow::kSwitch)) ||
        (purposes.Of(*node) & (kFeeding | kAssigning | kInitializing)) != 0 ||
        (origin & (kCheckpointing | kTraining | kSummarizing)) != 0 ||
        (trains && is_gradient[node->id()]) || (loops && depths[node->id()] > 0)) {
      continue;
    }
    const bool is_handle = node->output()->dtype() == DType::kResource;
    const bool has_data = (origin & (kFeeding | kProducing)) != 0 && !is_handle;
    const Rank rank = IsFlow(*node, Flow::kExit) ? kLeavingLoop
                      : node->Is("Const")        ? kConstant
                      : has_data                 ? kComputedFromData
                                                 : kComputed;
    ranks[rank].push_back(node);
  }
  auto* best = absl::c_find_if(ranks, [](const auto& rank) { return !rank.empty(); });
  return best != ranks.end() ? *best : std::vector<Node*>();
}

}  // namespace graphrw
