// Runs a module without TensorFlow, on the constant folder's kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "eval/handles.h"
#include "ir/module.h"
#include "ops/compute.h"
#include "verify/results.h"

namespace graphrw {

namespace eval {
class Session;
}

// What a model's loader does before the first call.
struct Setup {
  struct Asset {
    std::string tensor;  // It is fed the file's name.
    std::string file_name;
    absl::string_view contents;
  };

  // The names of nodes that run once. Those that the graph lacks are skipped.
  std::vector<std::string> initializers = {};
  std::vector<Asset> assets = {};
};

// Takes the place of what graphrw cannot run or does not know.
class StandIns {
 public:
  virtual ~StandIns() = default;
  // The outputs of `node`. `path` names it and the calls that lead to it, joined by slashes.
  virtual absl::StatusOr<eval::Data> Outputs(const Node& node, const std::string& path,
                                             const eval::Data& operands) = 0;
  // The first value of a variable that has none.
  virtual absl::StatusOr<Tensor> InitialValue(const Node& variable) = 0;
};

struct EvaluatorOptions {
  ComputeOptions limits = {};
  // The most calls of functions in one run, so that a loop without end is an error.
  int64_t max_calls = 2'000'000;
  // Without them, a node that cannot be run is an error.
  StandIns* stand_ins = nullptr;
  // Sees each tensor that a node gives, in any graph, and may put another in its place.
  std::function<void(const Value&, Tensor&)> observer = nullptr;
};

// The names of the values that the main graph's sink uses (see model/interface.h).
std::vector<std::string> OutputNames(const Module& module);

// Runs a module any number of times. Its variables and tables last from one run to the next.
class Evaluator {
 public:
  explicit Evaluator(const Module& module, EvaluatorOptions options = {}, Setup setup = {});
  Evaluator(Evaluator&& other) noexcept;
  Evaluator& operator=(Evaluator&& other) noexcept;
  ~Evaluator();

  // The values of `outputs`, in order. Only what they and the sink's control inputs need is run,
  // and any value of the main graph may be fed. A node without outputs gives an empty f32 vector.
  // Every name must be exact. The first run starts with the initializers.
  //
  // An error names the node. It is kInvalidArgument where TensorFlow would raise one too, kNotFound
  // for a wrong name or an input that is not fed, kUnimplemented for an op that cannot be run here,
  // and kResourceExhausted past a limit.
  absl::StatusOr<std::vector<Tensor>> Run(const NamedTensors& inputs,
                                          absl::Span<const std::string> outputs);

  // Runs the initializers, unless they have run.
  absl::Status Initialize(const NamedTensors& inputs = {});
  const eval::State& state() const;

 private:
  std::unique_ptr<eval::Session> session_;
};

// One run of a module that needs no setup.
inline absl::StatusOr<std::vector<Tensor>> Evaluate(const Module& module,
                                                    const NamedTensors& inputs,
                                                    absl::Span<const std::string> outputs,
                                                    const EvaluatorOptions& options = {}) {
  return Evaluator(module, options).Run(inputs, outputs);
}

// Is this error of Evaluate that of an Assert or a CheckNumerics?
bool IsFailedAssertion(const absl::Status& status);

}  // namespace graphrw
