// The one way in which rules change a graph.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "analysis/effects.h"
#include "engine/session.h"
#include "engine/twins.h"
#include "engine/worklist.h"
#include "language/evaluation.h"
#include "rewrite/outcome.h"

namespace graphrw {

// A rewrite, as a rule proposes it.
struct Change {
  // The nodes whose work it takes over or changes. The first is the root.
  absl::Span<Node* const> matched;
  // The users of each old value get the new one in the same place, unless that is null.
  absl::Span<Value* const> old_values = {};
  absl::Span<Value* const> new_values = {};
  // The node that takes over the root's control successors, and its name unless `keeps_name`.
  Node* successor = nullptr;
  bool keeps_name = false;
  // Has the rule made sure that the users do not mind values of another shape?
  bool changes_shapes = false;
  // Makes the edits that the fields above cannot describe, such as those of a function's signature.
  // It calls Rewriter::Revisit on each node that gains or loses an edge.
  std::optional<absl::FunctionRef<void()>> rewire = {};
};

// A rule builds new nodes, which nothing reads yet, and then commits a Change. Until that succeeds
// the graph is as it was, and whatever the rule has built is thrown away if it does not.
class Rewriter final : public NodeBuilder {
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
  const Node& root() const { return *root_; }
  bool is_lowering() const { return session_.is_lowering; }
  // Does XLA compile this graph?
  bool is_compiled() const { return is_compiled_; }
  // May the node be left out or repeated, since it is neither in a branch or a loop of
  // TensorFlow 1 nor behind an effect?
  bool IsUnguarded(const Node& node) const { return !guards_.Of(node).exists(); }
  bool IsInLoop(const Node& node) const { return guards_.IsInLoop(node); }
  // Does the target run this node as it is? It may be of any graph, with its shapes inferred.
  bool TargetSupports(const Node& node) const;
  // Is the root a node that the target refuses, which must be lowered at any cost?
  bool MustLowerRoot() const;
  // Another node that computes the same as this pure one; or null.
  Node* FindTwin(Node& node) { return twins_.Find(node, worklist_); }

  absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands,
                              const Attrs& attrs) override;
  Value* BuildConstant(Tensor tensor) override;
  bool IsBuilt(const Node& node) const override { return node.id() >= first_built_id_; }
  int64_t GrowthAllowance() const override;
  // A NoOp, an Identity or an IdentityN. Its `dtypes` are by default those of the values, which are
  // not known for the outputs of an unknown op.
  Node* BuildPassThrough(absl::Span<Value* const> values, DTypes dtypes = {});
  // Counts as built a copy of a node that the model held before, once it has its edges. It keeps
  // its name and its device, and the target is not asked about it.
  void Adopt(Node* node);

  // Makes the change, unless it would alter a type or a shape, move work to another device, give
  // the target a node that it does not run, or grow the file too much. The new values must already
  // wait for all that the old ones did (see waits.h).
  Outcome Commit(const Change& change);
  // Commits the usual change, which gives each output of the root, `matched[0]`, the value at that
  // port in `replacement`. That may be null for an output without users. This also makes the
  // replacement wait, and finds a node to take over the root's name and control successors.
  Outcome Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement);
  Outcome Replace(absl::Span<Node* const> matched, Value* replacement) {
    return Replace(matched, absl::MakeConstSpan(&replacement, 1));
  }

  // The rest is for a Change's `rewire`.
  // The driver visits the node again, and erases it if it is left unused.
  void Revisit(Node* node);
  // Erases `node`. Its users get `values`, and `successor` is as in a Change.
  void Supplant(Node& node, absl::Span<Value* const> values, Node& successor,
                bool keeps_name = false);
  // For the nodes that a rule copies. It has limits of its own, and each copy may need simplifying.
  void AllowEffortFor(size_t nodes) {
    session_.effort_left += Session::kEffortPerNode * static_cast<int64_t>(nodes);
  }
  // What is known of the shapes after the change no longer follows from the graph.
  void MarkShapesStale() { session_.has_stale_shapes = true; }

 private:
  friend class Driver;

  // The driver brackets each attempt with these two. The second erases what was built in vain.
  void BeginAttempt(const Rule& rule, const Node& root) {
    rule_ = &rule;
    root_ = &root;
    first_built_id_ = graph_.id_bound();
  }
  void Discard();
  // In change_checks.cc. It is null where the change may be made.
  const char* FindObstacle(const Change& change) const;
  bool TargetAllows(const Node& node, const Change& change) const;

  Node* Enlist(Node* node);
  // Has the driver visit what was built, next and in order.
  void KeepBuilt();
  void MarkChanged(Node* node);
  // Brings shapes and guards up to date, and has the driver visit the users if they changed.
  void Refresh(Node& node);
  void MoveUses(Value& old, Value& value);
  void HandOver(Node& old, Node& successor, bool keeps_name);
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
  std::vector<Node*> novel_;  // Those of them that are neither copies nor pass-throughs.
  std::vector<Node*> revisited_;
  std::vector<Node*> doomed_;

  friend class Replacement;
};

}  // namespace graphrw
