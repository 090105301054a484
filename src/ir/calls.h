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

// Does the node run its functions through XLA, which has other kernels than TensorFlow?
bool CompilesCallees(const Node& node);
bool MustBeCompiled(const Function& function);

// TFLite's converter replaces such a function by an op of its own, whatever its body does. The
// body may be a dummy, whose results have other shapes than the op's.
inline bool StandsForConverterOp(const Function& function) {
  return function.attrs.Find("_implements") != nullptr;
}
// Does a consumer know the function by an attribute, and put something else in its place? Besides
// the above, a session swaps a Keras 2 LSTM for its cuDNN form, and TFLite makes one op of it.
inline bool IsRecognizable(const Function& function) {
  return StandsForConverterOp(function) || function.attrs.Find("api_implements") != nullptr;
}

// Nothing for any other node, or where a function is missing from the library or is opaque.
std::optional<CallSite> FindCallSite(const Module& module, Op op, const Attrs& attrs);
inline std::optional<CallSite> FindCallSite(const Module& module, const Node& node) {
  return FindCallSite(module, node.op(), node.attrs());
}

}  // namespace graphrw
