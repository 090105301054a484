// Checks that a module is well formed.
#pragma once

#include "absl/status/status.h"
#include "ir/module.h"

namespace graphrw {

// An importer that builds its graphs through Graph and refuses duplicate names needs neither check.
struct VerifyOptions {
  bool check_use_lists = true;
  bool check_names = true;
};

// Checks operands and attributes against the ops' signatures, constants, cycles, and functions
// against their results and their callers. The error names the node and the cause, and `culprit`
// is set to that node, or to the sink of a function whose results are wrong.
absl::Status Verify(const Module& module, const VerifyOptions& options = {},
                    const Node** culprit = nullptr);
// As Verify, for one function that is not opaque.
absl::Status VerifyFunction(const Module& module, const Function& function, const Node** culprit);

}  // namespace graphrw
