// Remembers enough of an optimization to draw each rule and to trace each node.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "engine/observer.h"
#include "report/drawing.h"
#include "report/labels.h"

namespace graphrw {

class History : public Observer {
 public:
  // The first place at which a rule fired.
  struct Sample {
    Drawing before;
    Drawing after;  // Empty where nothing took the place of the root.
  };
  // What a node came from. Both lists are empty for a node that no rule made.
  struct Origin {
    std::vector<absl::string_view> nodes;  // Of the input.
    std::vector<absl::string_view> rules;  // The latest first.
    bool is_cut_short = false;
  };

  explicit History(const Module& module) : module_(module), functions_(module) {}

  void OnRewrite(const RewriteEvent& event) override;
  // It asks only where a user would expect a node to have gone.
  bool WantsMiss(absl::string_view rule, const Node& root) override;
  void OnMiss(absl::string_view rule, const Node& root, int progress,
              const std::string& reason) override;
  // Why such a node is still there; or null.
  const std::string* WhyKept(const std::string& function, const Node& node) const;
  // Call it when the optimization has ended.
  void Finish() { DrawOutcomeOfEdit({}); }

  // Null for a rule that did not fire.
  const Sample* SampleOf(const std::string& rule) const;
  // Takes bounded time, however long the node's history.
  Origin Trace(const std::string& function, const Node& node) const;

 private:
  // One rewrite. The nodes that it built all count as coming from all that it consumed.
  struct Step {
    const std::string* rule = nullptr;
    std::vector<std::string> original_nodes;
    std::vector<uint32_t> earlier_steps;
  };
  // Ids only grow, so a step made the nodes from its first id up to that of the graph's next step.
  struct Era {
    uint32_t first_id = 0;
    uint32_t step = 0;
  };
  // A direct edit, whose outcome can be seen only once it has been made.
  struct PendingEdit {
    Sample* sample = nullptr;
    std::string function;
    const Graph* graph = nullptr;
    uint32_t first_id = 0;
    Node* root = nullptr;
    std::vector<std::pair<const Node*, int>> readers;  // Of the root's outputs, with the operand.
  };

  // Null for a node of the input, or a copy of one.
  const Era* EraOf(const std::string& function, const Node& node) const;
  // `later` are the nodes that the next rewrite has built since.
  void DrawOutcomeOfEdit(absl::Span<Node* const> later);

  const Module& module_;
  FunctionNames functions_;
  std::map<std::string, Sample> samples_;
  std::vector<Step> steps_;
  absl::flat_hash_map<std::string, std::vector<Era>> eras_;  // By function.
  // By function and id. A copy, such as inlining makes, still stands for the node that it was.
  std::set<std::pair<std::string, uint32_t>> copies_;
  std::map<std::pair<std::string, uint32_t>, std::string> reasons_;
  std::optional<PendingEdit> pending_;
};

}  // namespace graphrw
