// The one way in which rules change a graph.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/graph.h"
#include "ir/module.h"
#include "rewrite/outcome.h"

namespace graphrw {

// A rule builds new nodes, then asks for its root to be replaced by them. The rewriter checks that
// this is sound, and looks after names, devices and control edges. Whatever a rule has built is
// thrown away if it declines.
class Rewriter {
 public:
  Module& module() const;
  Graph& graph() const;
  // Whose body the graph is; null for the main graph.
  Function* function() const;

  // A node with its shapes inferred, and the types and counts among its attributes filled in.
  absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands, const Attrs& attrs = {});
  Value* BuildConstant(Tensor tensor);
  // Makes a node that the rule added to the graph itself, after its operands, count as built.
  // It keeps the name, device and control inputs that it has.
  void Adopt(Node* node);

  // Gives the users of each output of `matched[0]`, the root, the value at that port in
  // `replacement`, which may be null for an output that has none.
  //
  // The matched nodes are those whose work the replacement takes over. It inherits their control
  // inputs, and stays behind any Switch, assertion or other effect that their operands were
  // behind. The root's name and control successors go to the built node that gives the
  // replacement, or to an Identity, IdentityN or NoOp that is added for them.
  Outcome Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement);
  Outcome Replace(absl::Span<Node* const> matched, Value* replacement);

  // For a rule that changes more than a root's outputs. Unless this declines, the rule counts as
  // applied and may edit the graph and the module directly; it then calls Revisit on each node
  // that gained or lost an edge. The driver erases those that are left unused.
  Outcome BeginEdit(absl::Span<Node* const> matched);
  void Revisit(Node* node);

  // May the node be left out or repeated, since it is neither in a branch or a loop of
  // TensorFlow 1 nor behind an effect?
  bool IsUnguarded(const Node& node) const;
  bool IsInLoop(const Node& node) const;
  // Does the target run this node as it is? It may be of any graph, with its shapes inferred.
  bool TargetSupports(const Node& node) const;
};

}  // namespace graphrw
