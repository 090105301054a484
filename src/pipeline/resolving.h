// Seeing through calls, without optimizing.
#pragma once

#include "absl/status/status.h"
#include "graphrw/ir/module.h"

namespace graphrw {

// Inlines the calls that optimizing would. It keeps every node of the main graph, so the interface
// need not have been selected.
absl::Status InlineCalls(Module& module);

// Shapes are lost at a function that has several callers, and at a branch whose sides differ. This
// inlines calls and takes known branches, with none of the rules that change the work. The
// interface must have been selected.
absl::Status ResolveCalls(Module& module);

}  // namespace graphrw
