// Watching an optimization: for reports, explanations, and finding the rewrite at fault.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/graph.h"

namespace graphrw {

// A rewrite that is about to be made. Both sides are still whole, with their edges and shapes.
struct RewriteEvent {
  absl::string_view rule;
  const Graph& graph;
  const Node& root;
  absl::Span<Node* const> matched;       // The root first.
  absl::Span<Node* const> built;         // Each after its operands; their names are not final.
  absl::Span<Value* const> replacement;  // For each output of the root; empty for a direct edit.
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnRewrite(const RewriteEvent& /*event*/) {}

  // Reasons take time to put into words, so OnMiss is only called where this returns true.
  virtual bool WantsMiss(absl::string_view /*rule*/, const Node& /*root*/) { return false; }
  // The attempt that got furthest: `progress` counts the steps that it passed, from 0 where not
  // even the root's operands began to fit. `reason` reads like "conv1 has a second user: add_3".
  virtual void OnMiss(absl::string_view /*rule*/, const Node& /*root*/, int /*progress*/,
                      const std::string& /*reason*/) {}
};

}  // namespace graphrw
