// Tells the integers that shape a model from those that are its data.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "ir/module.h"

namespace graphrw {

// The values from which a model works out shapes, axes, the trip counts of loops and the bounds
// that it asserts. With other values in their place, it would no longer load or run.
absl::flat_hash_set<const Value*> FindStructuralValues(const Module& module);

// The input of its op that an operand belongs to; empty for an unknown op.
absl::string_view InputNameOf(const Use& use);

}  // namespace graphrw
