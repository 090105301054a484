#include "eval/schedule.h"

#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/frames.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw::eval {
namespace {

// Running a loop takes a level of the stack.
constexpr int kMaxLoopDepth = 32;

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Request& request)
      : graph_(graph),
        request_(request),
        fed_(request.fed.begin(), request.fed.end()),
        runs_in_(graph.id_bound()),
        gives_to_(graph.id_bound()) {
    schedule_.frames.emplace_back();
  }

  absl::StatusOr<Schedule> Run() && {
    Nodes roots = request_.targets;
    for (const Value* result : request_.results) {
      if (result != nullptr && !fed_.contains(result)) roots.push_back(result->producer());
    }
    RETURN_IF_ERROR(FindFrames());
    for (const Node* node : Sorted(roots)) AddStep(*node);
    CountReads();
    return std::move(schedule_);
  }

 private:
  // Calls `visit` with the producer of each input of `node` that is not fed.
  template <typename Visitor>
  void ForEachNeed(const Node& node, Visitor visit) const {
    for (const Use& use : node.operand_uses()) {
      if (!fed_.contains(use.value())) visit(use.value()->producer());
    }
    for (Node* control : node.controls()) {
      if (control->output_count() == 0 || !fed_.contains(control->output())) visit(control);
    }
  }

  absl::Status FindFrames() {
    std::map<std::pair<int, absl::string_view>, int> by_name;
    std::vector<int> depths = {0};
    for (const Node* node : graph_.SortedNodes()) {
      int frame = 0;
      node->ForEachPredecessor(
          [&](const Node* before) { frame = std::max(frame, gives_to_[before->id()]); });
      runs_in_[node->id()] = gives_to_[node->id()] = frame;
      if (IsFlow(*node, Flow::kEnter)) {
        const auto [entry, is_new] =
            by_name.try_emplace({frame, node->attr("frame_name").as_string()}, depths.size());
        if (is_new) {
          schedule_.frames.push_back({.parent = frame});
          depths.push_back(depths[frame] + 1);
        }
        if (depths.back() > kMaxLoopDepth)
          return Unsupported("loops nest over ", kMaxLoopDepth, " deep");
        gives_to_[node->id()] = entry->second;
      } else if (IsFlow(*node, Flow::kExit) || node->closes_loop()) {
        if (frame == 0) return Invalid("node ", Quoted(node->name()), " is in no loop");
        if (!node->closes_loop()) gives_to_[node->id()] = schedule_.frames[frame].parent;
      }
    }
    return absl::OkStatus();
  }

  // What `roots` need, each after its inputs, and each Exit after the rest of its loop.
  std::vector<const Node*> Sorted(absl::Span<Node* const> roots) const {
    std::vector<Nodes> loop_parts(schedule_.frames.size());
    for (Node* node : Needed(roots)) {
      if (IsFlow(*node, Flow::kEnter) || node->closes_loop())
        loop_parts[gives_to_[node->id()]].push_back(node);
    }
    std::vector<const Node*> sorted;
    std::vector<bool> seen(graph_.id_bound());
    // A node is pushed twice: to visit its inputs, and then to take its place.
    std::vector<std::pair<const Node*, bool>> stack;
    for (const Node* root : roots) stack.emplace_back(root, false);
    absl::c_reverse(stack);
    while (!stack.empty()) {
      const auto [node, is_ready] = stack.back();
      stack.pop_back();
      if (is_ready) sorted.push_back(node);
      if (seen[node->id()]) continue;
      seen[node->id()] = true;
      stack.emplace_back(node, true);
      ForEachNeed(*node, [&](const Node* need) {
        if (!need->closes_loop()) stack.emplace_back(need, false);
      });
      if (!IsFlow(*node, Flow::kExit)) continue;
      for (const Node* part : std::exchange(loop_parts[runs_in_[node->id()]], {}))
        stack.emplace_back(part, false);
    }
    return sorted;
  }

  std::vector<Node*> Needed(absl::Span<Node* const> roots) const {
    std::vector<Node*> needed;
    std::vector<bool> seen(graph_.id_bound());
    auto add = [&](Node* node) {
      if (!seen[node->id()]) needed.push_back(node);
      seen[node->id()] = true;
    };
    for (Node* root : roots) add(root);
    for (size_t next = 0; next < needed.size();) ForEachNeed(*needed[next++], add);
    return needed;
  }

  void AddStep(const Node& node) {
    const int index = runs_in_[node.id()];
    Schedule::Frame& frame = schedule_.frames[index];
    frame.steps.push_back({&node});
    if (IsFlow(node, Flow::kEnter)) schedule_.frames[gives_to_[node.id()]].enters.push_back(&node);
    if (node.closes_loop()) frame.next_iterations.push_back(&node);
    if (!IsFlow(node, Flow::kExit)) return;
    if (frame.exits.empty()) schedule_.frames[frame.parent].steps.push_back({.loop = index});
    frame.exits.push_back(&node);
  }

  void CountReads() {
    size_t slot_count = 0;
    schedule_.first_slots.resize(graph_.id_bound());
    for (const Node* node : graph_.AllNodes()) {
      schedule_.first_slots[node->id()] =
          std::exchange(slot_count, slot_count + node->output_count() + 1);
    }
    schedule_.reads.resize(slot_count);
    for (const Value* result : request_.results) {
      if (result != nullptr) ++schedule_.reads[schedule_.SlotOf(*result)];
    }
    for (const Schedule::Frame& frame : schedule_.frames) {
      for (const Schedule::Step& step : frame.steps) {
        if (step.node == nullptr) continue;
        for (const Use& use : step.node->operand_uses())
          ++schedule_.reads[schedule_.SlotOf(*use.value())];
      }
    }
  }

  const Graph& graph_;
  const Request& request_;
  absl::flat_hash_set<const Value*> fed_;
  // By node id: the frame that it runs in, and the one that its outputs are in.
  std::vector<int> runs_in_;
  std::vector<int> gives_to_;
  Schedule schedule_;
};

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(const Graph& graph, const Request& request) {
  return Scheduler(graph, request).Run();
}

}  // namespace graphrw::eval
