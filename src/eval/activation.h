// One run of one graph, with the branches and loops of TensorFlow 1.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "eval/datum.h"
#include "eval/schedule.h"

namespace graphrw::eval {

// Runs the nodes for an Activation.
class NodeRunner {
 public:
  virtual ~NodeRunner() = default;
  // A node that is not control flow of TensorFlow 1, on operands that are all live.
  virtual absl::StatusOr<Data> Run(const Node& node, Data operands) = 0;
  // Counts a call, or an iteration of a loop.
  virtual absl::Status Spend() = 0;
};

class Activation {
 public:
  Activation(NodeRunner& runner, const Schedule& schedule)
      : runner_(runner),
        schedule_(schedule),
        slots_(schedule.reads.size()),
        reads_(schedule.reads),
        is_fed_(slots_.size()) {}

  void Feed(const Value& value, Datum datum);
  // Frame 0 is the graph itself.
  absl::Status RunFrame(int index);
  // With `frees`, the last read takes the value out of its slot.
  absl::StatusOr<Datum> Read(const Value& value, bool frees = false);

 private:
  // Nothing where the node is dead.
  absl::StatusOr<std::optional<Data>> RunNode(const Node& node, bool frees);
  // An empty Tensor stands for a live control token, and for an output that a kernel left out.
  void SetOutputs(const Node& node, std::optional<Data> outputs);

  NodeRunner& runner_;
  const Schedule& schedule_;
  std::vector<Datum> slots_;
  std::vector<int> reads_;
  std::vector<bool> is_fed_;
};

inline bool IsDead(const Datum& datum) { return std::holds_alternative<Dead>(datum); }

// The condition of a Switch, a Case or an Assert.
absl::StatusOr<int64_t> ScalarOf(const Datum& datum);

}  // namespace graphrw::eval
