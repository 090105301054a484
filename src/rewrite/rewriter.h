// The one way in which rules change a graph.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/graph.h"
#include "ir/module.h"
#include "rewrite/guards.h"
#include "rewrite/outcome.h"
#include "rewrite/session.h"
#include "rewrite/twins.h"
#include "rewrite/worklist.h"

namespace graphrw {

// A rule builds new nodes, then asks for its root to be replaced by them. The rewriter checks that
// this is sound, and looks after names, devices and control edges. Whatever a rule has built is
// thrown away if it declines.
class Rewriter {
 public:
  // `function` is null for the main graph, whose shapes must have been inferred.
  Rewriter(Session& session, Function* function);

  Module& module() const { return session_.module; }
  Graph& graph() const { return graph_; }
  // Whose body the graph is; null for the main graph.
  Function* function() const { return function_; }
  const Target& target() const { return session_.target; }
  CallGraph& calls() const { return session_.calls; }
  const Guards& guards() const { return guards_; }

  // A node with its shapes inferred, and the types and counts among its attributes filled in.
  absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands, const Attrs& attrs = {});
  Value* BuildConstant(Tensor tensor);
  // Makes a node that the rule added to the graph itself, after its operands, count as built.
  // It keeps the name, device and control inputs that it has.
  void Adopt(Node* node);
  bool IsBuilt(const Node& node) const { return node.id() >= first_built_id_; }
  // Is the root a node that the target refuses, which must be lowered at any cost?
  bool MustLowerRoot() const;
  // How many bytes of constants this rewrite may add to the model.
  int64_t GrowthAllowance() const;

  // Gives the users of each output of `matched[0]`, the root, the value at that port in
  // `replacement`, which may be null for an output that has none.
  //
  // The matched nodes are those whose work the replacement takes over. It inherits their control
  // inputs, and stays behind any Switch, assertion or other effect that their operands were
  // behind. The root's name and control successors go to the built node that gives the
  // replacement, or to an Identity, IdentityN or NoOp that is added for them.
  Outcome Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement);
  Outcome Replace(absl::Span<Node* const> matched, Value* replacement);

  // Replaces several values at once, each by a built one. No matched node may have a control edge
  // or be pinned, and the replacement must read all that they read, but for free constants.
  Outcome ReplaceValues(absl::Span<Node* const> matched, absl::Span<Value* const> old_values,
                        absl::Span<Value* const> new_values);

  // For a rule that changes more than a root's outputs. Unless this declines, the rule counts as
  // applied and may edit the graph and the module directly; it then calls Revisit on each node
  // that gained or lost an edge. The driver erases those that are left unused.
  Outcome BeginEdit(absl::Span<Node* const> matched);
  void Revisit(Node* node);
  // Such an edit: gives the users and control successors of `node` to `twin`, and erases it.
  void Redirect(Node& node, Node& twin);
  // Another: gives the users of each output of `node` the value at that port, its name and control
  // successors to `heir`, and erases it.
  void Supplant(Node& node, absl::Span<Value* const> values, Node& heir);
  // For the nodes that a rule copies. It has limits of its own, and each copy may need simplifying.
  void AllowEffortFor(size_t nodes) {
    session_.effort_left += Session::kEffortPerNode * static_cast<int64_t>(nodes);
  }

  // May the node be left out or repeated, since it is neither in a branch or a loop of
  // TensorFlow 1 nor behind an effect?
  bool IsUnguarded(const Node& node) const { return !guards_.Of(node).exists(); }
  bool IsInLoop(const Node& node) const { return guards_.IsInLoop(node); }
  // Does the target run this node as it is? It may be of any graph, with its shapes inferred.
  bool TargetSupports(const Node& node) const;
  // Does XLA compile this graph?
  bool is_compiled() const { return is_compiled_; }
  // Another node that computes the same as this pure one; or null.
  Node* FindTwin(Node& node) { return twins_.Find(node, worklist_); }

 private:
  friend class Driver;
  class Replacement;

  // The driver brackets each attempt with these two. The second erases what was built in vain.
  void BeginAttempt(const Rule& rule, const Node& root) {
    rule_ = &rule;
    root_ = &root;
    first_built_id_ = graph_.id_bound();
  }
  void Discard();
  // Counts the rewrite, and shows it to the observer.
  void Announce(absl::Span<Node* const> matched, absl::Span<Value* const> replacement);
  // Has the driver visit what was built, next and in order.
  void KeepBuilt();
  // Erases at once what an edit left unused, so that the next rule does not count it as a user.
  void EraseLeftovers();
  void MarkChanged(Node* node);
  // Brings shapes and guards up to date, and has the driver visit the users if they changed.
  void Refresh(Node& node);
  void MoveUses(Value& old, Value& value);
  void MoveControlSuccessors(Node& old, Node* node);
  bool StaysUnused(const Node& node) const;
  bool IsDead(const Node& node) const { return node.is_unused() && !StaysUnused(node); }
  // Erases `node`, which is unused, and all that only it needed.
  void Erase(Node* node);

  Session& session_;
  Function* const function_;
  Graph& graph_;
  const bool is_compiled_;
  Worklist worklist_;
  Guards guards_;
  Twins twins_;
  const Rule* rule_ = nullptr;
  const Node* root_ = nullptr;
  size_t first_built_id_ = 0;
  std::vector<Node*> built_;
  std::vector<Node*> edited_;
  std::vector<Node*> doomed_;
};

}  // namespace graphrw
