// Changes the signature of a branch or a loop, together with those of its functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/calls.h"
#include "rewrite/rewriter.h"

namespace graphrw {

// Nothing where the node has an attribute that is not known, or a function has no body.
std::optional<CallSite> UnderstoodCallSite(const Node& node, const Rewriter& rewriter);
inline constexpr const char* kNotUnderstood = "its functions or attributes are not understood";

const Value& SkipIdentities(const Value& value);

inline Value* ParameterOf(const Function& function, int index) {
  return function.parameters[index].node->output();
}
inline Value* ResultOf(const Function& function, int index) {
  return function.body.sink()->operand(index);
}

// Does the variable hold its initial value in every iteration?
bool IsInvariant(const Node& loop, const CallSite& site, int variable);

// Arguments are numbered from the site's first, as the parameters are.
class CallEdit {
 public:
  // Null where the node's functions may be changed; else why not.
  static const char* Obstacle(const CallSite& site, Rewriter& rewriter);

  // Follows Rewriter::BeginEdit. It copies each function that has another caller.
  CallEdit(Rewriter& rewriter, Node& call, CallSite site);

  // In the order of the site's. A copy has ids of its own, but its nodes are in the same order.
  absl::Span<Function* const> functions() const { return site_.functions; }

  // Adds a variable to a loop that holds `value` throughout. Returns its index.
  int AddInvariant(Value* value);
  // Nothing may need the parameters or the outputs that go. For a loop, the two are the same.
  void DropArgument(int index) { drops_argument_[index] = true; }
  void DropResult(int index) { drops_result_[index] = true; }

  // Replaces the node.
  void Finish();

 private:
  void FinishFunction(Function& function, bool has_results) const;
  Attrs NewAttrs(const DTypes& arguments, const DTypes& results) const;

  Rewriter& rewriter_;
  Node& call_;
  CallSite site_;
  Values added_;
  std::string prefix_;  // Of their names.
  std::vector<bool> drops_argument_;
  std::vector<bool> drops_result_;
};

}  // namespace graphrw
