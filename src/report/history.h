// Remembers enough of an optimization to draw each rule and to trace each node.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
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

  static const Era* EraOf(const Node& node, const std::vector<Era>& eras);
  // `later` are the nodes that the next rewrite has built since.
  void DrawOutcomeOfEdit(absl::Span<Node* const> later);

  const Module& module_;
  FunctionNames functions_;
  std::map<std::string, Sample> samples_;
  std::vector<Step> steps_;
  absl::flat_hash_map<std::string, std::vector<Era>> eras_;  // By function.
  std::optional<PendingEdit> pending_;
};

}  // namespace graphrw
