// Choosing a target and the rules to optimize with.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/rewrite/helpers.h"
#include "graphrw/rewrite/outcome.h"
#include "graphrw/rewrite/rule.h"

namespace graphrw {

class RuleSet;

// How a rule written in C++ changes a graph: it builds nodes, then asks for its root to be
// replaced. What it has built is thrown away if it declines.
class Edit {
 public:
  explicit Edit(Rewriter& rewriter) : rewriter_(rewriter) {}

  // The attributes that follow from the operands, such as `T`, are filled in.
  absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands, const Attrs& attrs = {});
  Value* BuildConstant(Tensor tensor);

  // Gives the users of each output of `matched[0]`, the root, the value at that port in
  // `replacement`. The other matched nodes are those whose work the replacement takes over. This
  // looks after names, devices and control edges, and declines where a type or a shape would change
  // or the target does not run the new nodes.
  Outcome Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement);

 private:
  Rewriter& rewriter_;
};

// A rule that is tried at each node of one of the ops `roots`.
Rule MakeRule(std::string name, absl::Span<const absl::string_view> roots,
              std::function<Outcome(Node& root, Edit& edit)> apply);

struct RuleOptions {
  // One of Rules::BuiltInTargets(), or the path of a target file.
  std::string target = "portable";

  // More rules: in files, as text, and from MakeRule. They are tried before the built-in ones, and
  // replace any of the same name.
  std::vector<std::string> files = {};
  std::string text = {};
  std::vector<Rule> native_rules = {};
  // More functions for text rules to call; see MakeHelper.
  std::vector<Helper> helpers = {};

  // Names of rules, or of built-in rule files such as "transposes". Disabling wins.
  std::vector<std::string> enable = {};
  std::vector<std::string> disable = {};
};

// A target and its rules, parsed and checked. Immutable and cheap to copy.
class Rules {
 public:
  // A mistake in a rule is reported as "file:line:column: ...".
  static absl::StatusOr<Rules> Load(RuleOptions options = {});
  static std::vector<std::string> BuiltInTargets();

  // In the order in which they are tried, enabled or not.
  absl::Span<const Rule> all() const;
  // The error suggests a name that is near.
  absl::StatusOr<const Rule*> Find(absl::string_view name) const;
  // `rule` is one of all().
  bool IsEnabled(const Rule& rule) const;
  absl::string_view target_name() const;

  // The files that its rule files include.
  const std::vector<std::string>& included_files() const;

 private:
  friend struct Internals;

  explicit Rules(std::shared_ptr<const RuleSet> set) : set_(std::move(set)) {}

  std::shared_ptr<const RuleSet> set_;
};

}  // namespace graphrw
