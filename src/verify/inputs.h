// Seeded inputs for a module.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/module.h"
#include "verify/evaluator.h"

namespace graphrw {

struct InputOptions {
  uint32_t seed = 0;
  // What an unknown first dimension becomes, and what any other unknown dimension does.
  int64_t batch_size = 1;
  int64_t other_size = 32;
  // Floats lie in [-scale, scale].
  double scale = 1;
};

// `given`, and a tensor for each other Placeholder that `outputs` need. Integers are below the
// size of any table that they index, and else 0 or 1, which suits masks. A placeholder of unknown
// rank gets a scalar. It fails for a type that has no random values, such as a resource.
absl::StatusOr<NamedTensors> MakeInputs(const Module& module, absl::Span<const std::string> outputs,
                                        const NamedTensors& given = {},
                                        const InputOptions& options = {});

}  // namespace graphrw
