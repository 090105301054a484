// Turns lookups in tables that never change into searches among constants.
#pragma once

#include "absl/status/status.h"
#include "eval/evaluator.h"

namespace graphrw {

// `search` is an op that gives the place of each element of its first operand in its second, or the
// length of that. The initializers and the assets then go. Tables that cannot be
// filled here, and lookups within functions, are left as they are.
absl::Status MakeTablesConstant(Module& module, const Setup& setup, Op search);

}  // namespace graphrw
