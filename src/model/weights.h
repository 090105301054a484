// Moves a model's large weights from its graph into a checkpoint.
//
// TensorFlow copies a constant about ten times as it loads and optimizes a graph, and reads a
// variable once. A small constant, though, costs a call less than a variable does.
#pragma once

#include "absl/status/status.h"
#include "formats/model_file.h"

namespace graphrw {

// The smallest constants stay in the graph while they add up to no more than this.
inline constexpr int64_t kConstantBudgetBytes = 1 << 20;
// One below this size always stays, since it may be a shape.
inline constexpr int64_t kSmallestVariableBytes = 4096;

// A variable of the main graph, and the value that a loader restores it to.
struct SavedVariable {
  Node* handle;
  Tensor value;
};

bool HasLargeWeights(const Module& module);

// Makes variables of the large constants, in functions too. The variables that the model writes
// join them, where its initializer only assigns them a constant.
absl::StatusOr<std::vector<SavedVariable>> MoveWeightsToVariables(StoredModel& model);

// The key of the variable at `index` in the checkpoint.
std::string CheckpointKey(size_t index);

// Fills the model's checkpoint, and adds what a session's loader needs to restore it.
absl::Status AddSaver(StoredModel& model, absl::Span<const SavedVariable> variables);

}  // namespace graphrw
