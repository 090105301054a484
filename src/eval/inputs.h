// Seeded inputs for a module.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "eval/evaluator.h"
#include "eval/shape_fitter.h"
#include "ir/module.h"

namespace graphrw {

struct InputOptions {
  uint32_t seed = 0;
  PreferredSizes sizes = {};
  // Floats lie in [-scale, scale], or else in [0, scale]; or [0, 255] where they are then scaled as
  // pixels are.
  double scale = 1;
  bool positive = false;
  // The assets are not seeded, and strings are drawn from their lines too.
  absl::Span<const Setup::Asset> assets = {};
};

// Uniform in [low, high). Integers are rounded down, and strings spell such integers.
absl::StatusOr<Tensor> RandomTensor(DType dtype, const Ints& shape, double low, double high,
                                    std::mt19937& random);

// Seeded values that the uses of `value` are likely to accept, as MakeInputs describes them.
absl::StatusOr<Tensor> SeededFor(const Value& value, DType dtype, const Ints& shape,
                                 const InputOptions& options, std::mt19937& random);

// `given`, and a tensor for each other Placeholder that `outputs` need. Integers are below the
// size of any table that they index, 0 or 1 where they are cast like a mask, and else digits; bytes
// take any value. It fails for a type that has no random values, such as a resource.
absl::StatusOr<NamedTensors> MakeInputs(const Module& module, absl::Span<const std::string> outputs,
                                        const NamedTensors& given = {},
                                        const InputOptions& options = {});

}  // namespace graphrw
