// Makes of a saved training graph the model that its callers see.
#pragma once

#include "absl/status/statusor.h"
#include "io/meta_graph.h"
#include "io/model_file.h"
#include "io/tensor_proto.h"
#include "passes/freeze.h"

namespace graphrw {

// Imports the graph, names the inputs and outputs of the chosen signatures by their keys, and
// freezes it. The caller sets all that depends on files.
absl::StatusOr<StoredModel> BuildServingGraph(const MetaGraph& meta, Format format,
                                              const Owner& owner,
                                              const CheckpointReader& read_checkpoint,
                                              const ReadOptions& options);

}  // namespace graphrw
