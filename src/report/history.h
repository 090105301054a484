// Remembers enough of an optimization to draw each rule and to trace each node.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "report/drawing.h"
#include "report/labels.h"
#include "rewrite/observer.h"

namespace graphrw {

class History : public Observer {
 public:
  // The first place at which a rule fired.
  struct Sample {
    Drawing before;
    Drawing after;  // Empty where the rule edited the graph directly.
  };
  // What a node came from. Both lists are empty for a node that no rule made.
  struct Origin {
    std::vector<absl::string_view> nodes;  // Of the input.
    std::vector<absl::string_view> rules;  // The latest first.
    bool is_cut_short = false;
  };

  explicit History(const Module& module) : functions_(module) {}

  void OnRewrite(const RewriteEvent& event) override;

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
  // For each node that was built, by its id, the index of its step.
  using Makers = absl::flat_hash_map<uint32_t, uint32_t>;

  FunctionNames functions_;
  std::map<std::string, Sample> samples_;
  std::vector<Step> steps_;
  absl::flat_hash_map<std::string, Makers> makers_;  // By function.
};

}  // namespace graphrw
