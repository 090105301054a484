// Which functions a node runs, and on which of its operands.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "ir/module.h"

namespace graphrw {

// A node whose operands, from `first_argument` on, are the parameters of each of its functions.
struct CallSite {
  enum Kind {
    kCall,    // PartitionedCall, StatefulPartitionedCall, or a function's name as the op.
    kBranch,  // If, with the functions {then, else}, or Case. Operand 0 chooses one.
    kLoop,    // While, with the functions {cond, body}.
  };
  static constexpr int kCondition = 0;
  static constexpr int kBody = 1;

  Kind kind = kCall;
  int first_argument = 0;
  absl::InlinedVector<Function*, 2> functions;
};

// Nothing for any other node, or where a function is missing from the library or is opaque.
std::optional<CallSite> FindCallSite(const Module& module, Op op, const Attrs& attrs);
inline std::optional<CallSite> FindCallSite(const Module& module, const Node& node) {
  return FindCallSite(module, node.op(), node.attrs());
}

}  // namespace graphrw
