// Lowers a model's precision as far as a bound on its error allows.
#pragma once

#include "absl/status/statusor.h"
#include "engine/target.h"
#include "eval/evaluator.h"
#include "graphrw/precision.h"

namespace graphrw {

// Fails where the target cannot run or hold what the options ask for.
absl::Status CheckPrecision(const PrecisionOptions& options, const Target& target);

// The module has been simplified, but not lowered. `simplify` runs after it has been widened. The
// shapes of the result have been inferred.
absl::StatusOr<Narrowing> ChangePrecision(Module& module, const PrecisionOptions& options,
                                          const Target& target, const Setup& setup,
                                          absl::FunctionRef<absl::Status()> simplify);

}  // namespace graphrw
