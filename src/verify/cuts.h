// Comparing two models around the nodes that graphrw cannot run.
//
// While the first model runs, each such node is given seeded outputs, and what went in and out is
// recorded. A node of the second model then gets the outputs of one that had the same op,
// attributes and operands. So the two models need not agree on the names or the order of these
// nodes.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "eval/evaluator.h"
#include "eval/inputs.h"

namespace graphrw {

class Cuts : public StandIns {
 public:
  // Says how two tensors differ, or gives an empty string.
  using Judge = std::function<std::string(const Tensor& expected, const Tensor& actual)>;

  Cuts(const Module& expected, Judge judge) : expected_(expected), judge_(std::move(judge)) {}

  // Call these before each run of the first model, and before the run of the second that follows.
  void Record(const NamedTensors& inputs, const InputOptions& options);
  void Replay() { is_recording_ = false; }

  absl::StatusOr<eval::Data> Outputs(const Node& node, const std::string& path,
                                     const eval::Data& operands) override;
  absl::StatusOr<Tensor> InitialValue(const Node& variable) override;

  // How the second model differed at these nodes in its last run.
  std::vector<std::string> Problems() const;
  // Fails where the second model has no match for a pure node that the first left out. It may
  // compute the same in another way, so that a difference tells nothing.
  absl::Status CheckAllMatched() const;
  // Was a node given a number that could have differed?
  bool saw_operands() const { return saw_operands_; }
  // Every node of the first model that was left out so far, and every variable that was seeded.
  std::vector<Comparison::Cut> all() const;

 private:
  struct Entry {
    const Node* node;
    std::string path;
    std::vector<Tensor> operands;
    eval::Data outputs;
    bool is_replayed = false;
  };

  absl::StatusOr<eval::Data> RecordNew(const Node& node, const std::string& path,
                                       const eval::Data& operands);
  absl::StatusOr<eval::Data> FindRecorded(const Node& node, const std::string& path,
                                          const eval::Data& operands);
  std::string DifferenceOf(const std::vector<Tensor>& expected,
                           const std::vector<Tensor>& actual) const;

  const Module& expected_;
  Judge judge_;
  bool is_recording_ = true;
  bool saw_operands_ = false;
  InputOptions options_;
  std::mt19937 random_;
  std::optional<ShapeFitter> fitter_;
  // By the op and its attributes.
  std::map<std::string, std::vector<Entry>> entries_;
  int64_t handle_count_ = 0;
  std::vector<std::string> problems_;
  std::map<std::string, std::string> ops_by_path_;
  NamedTensors initial_values_;
};

}  // namespace graphrw
