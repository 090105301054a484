// Trading a bounded error for speed or size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graphrw/ir/dtype.h"
#include "graphrw/verify/results.h"

namespace graphrw {

inline constexpr double kDefaultMaxError = 0.05;

struct PrecisionOptions {
  bool is_asked_for() const { return arithmetic || weights; }

  // The narrowest type to compute in: kBF16 or kI8. kF32 widens a model that computes in 16 bits.
  std::optional<DType> arithmetic = {};
  // The type to store weights in, which are then decoded to floats: kF16 or kI8.
  std::optional<DType> weights = {};
  // Real inputs, to calibrate and to measure on. Each row of the first axis is one sample.
  NamedTensors samples = {};
  // For each output, the length of its difference from the original over the samples, as a share of
  // its own length.
  double max_error = kDefaultMaxError;
};

struct Narrowing {
  struct Error {
    std::string output;
    double error = 0;
  };
  struct Share {
    DType dtype = DType::kF32;
    double share = 0;
  };
  struct KeptLayer {
    std::string node;
    std::string reason;  // Such as "alone it causes an error of 0.12".
  };

  std::vector<Error> errors;
  int64_t sample_count = 0;
  bool has_seeded_samples = false;
  // Of the multiply-adds of convolutions and matrix products, by the type that they run in.
  std::vector<Share> work;
  // How many layers and weights were narrowed, and those that were not.
  int64_t narrowed_count = 0;
  std::vector<KeptLayer> kept;
};

}  // namespace graphrw
