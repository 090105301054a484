// Changes the signature of a branch or a loop, together with those of its functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/rewriter.h"
#include "ir/calls.h"

namespace graphrw {

// Nothing where the node has an attribute that is not known, or a function has no body.
std::optional<CallSite> UnderstoodCallSite(const Node& node, const Rewriter& rewriter);
inline constexpr const char* kNotUnderstood = "its functions or attributes are not understood";

// Arguments are numbered from the site's first, as the parameters are.
class CallEdit {
 public:
  // Commits the changes that `describe` makes through a CallEdit. A function that has another
  // caller is copied first.
  static Outcome Commit(Rewriter& rewriter, Node& call, const CallSite& site,
                        absl::FunctionRef<void(CallEdit&)> describe);

  // In the order of the site's. A copy has ids of its own, but its nodes are in the same order.
  absl::Span<Function* const> functions() const { return site_.functions; }

  // Adds a variable to a loop that holds `value` throughout. Returns its index.
  int AddInvariant(Value* value);
  // Nothing may need the parameters or the outputs that go. For a loop, the two are the same.
  void DropArgument(int index) { drops_argument_[index] = true; }
  void DropResult(int index) { drops_result_[index] = true; }

 private:
  CallEdit(Rewriter& rewriter, Node& call, CallSite site);
  // Replaces the node.
  void Finish();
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
