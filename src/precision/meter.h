// Measures how far a changed model's outputs are from the original's.
#pragma once

#include <functional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "eval/evaluator.h"

namespace graphrw {

class Meter {
 public:
  using Watch = std::function<void(const Value&, const Tensor&)>;

  // Runs the original on each of `runs`, and keeps its outputs.
  static absl::StatusOr<Meter> Of(const Module& original, Setup setup,
                                  std::vector<NamedTensors> runs);

  struct Error {
    double measured = 0;
    // What it could be on other inputs like these, were they all like the worst run.
    double likely_bound = 0;
  };

  // The error of each output of `changed`, over the first `most_runs` runs.
  absl::StatusOr<std::vector<Error>> Errors(const Module& changed,
                                            size_t most_runs = SIZE_MAX) const;
  // Shows `watch` each value that `module` computes in those runs.
  absl::Status Observe(const Module& module, const Watch& watch, size_t most_runs = SIZE_MAX) const;

  const std::vector<std::string>& outputs() const { return outputs_; }
  size_t run_count() const { return runs_.size(); }

 private:
  absl::StatusOr<std::vector<std::vector<Tensor>>> Run(const Module& module, const Watch& watch,
                                                       size_t most_runs) const;

  Setup setup_;
  std::vector<NamedTensors> runs_;
  std::vector<std::string> outputs_;
  std::vector<std::vector<Tensor>> expected_;
};

}  // namespace graphrw
