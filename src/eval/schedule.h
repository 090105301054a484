// The order in which the evaluator runs the nodes of a graph.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "eval/request.h"
#include "ir/graph.h"

namespace graphrw::eval {

struct Schedule {
  // Runs `node`, or where that is null all iterations of the frame `loop`.
  struct Step {
    const Node* node = nullptr;
    int loop = 0;
  };
  // The graph itself, or a loop of TensorFlow 1.
  struct Frame {
    int parent = 0;
    std::vector<Step> steps = {};
    std::vector<const Node*> enters = {};
    std::vector<const Node*> next_iterations = {};
    std::vector<const Node*> exits = {};
  };

  // Where a run keeps a value. That of a node's control token says whether the node ran.
  size_t SlotOf(const Value& value) const {
    return first_slots[value.producer()->id()] + value.port() + 1;
  }

  std::vector<Frame> frames;        // The graph's own comes first.
  std::vector<size_t> first_slots;  // By node id.
  std::vector<int> reads;           // By slot: how often a step or the caller reads it.
};

// Of the nodes that `request` needs.
absl::StatusOr<Schedule> MakeSchedule(const Graph& graph, const Request& request);

}  // namespace graphrw::eval
