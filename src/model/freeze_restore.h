// What a saver's restore op does, as nodes of the main graph.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "model/freeze.h"

namespace graphrw {

inline bool MayBeHandle(const Value* value) {
  return value->is_reference() || value->dtype() == DType::kResource ||
         value->dtype() == DType::kUnknown;
}

// The nodes that put what `restore` reads into variables, tables and the like. Those that it calls
// are first copied into the main graph. It leaves alone the nodes that are `in_use`, by id.
absl::StatusOr<std::vector<Node*>> FindRestoringWriters(Module& module, Node* restore,
                                                        const std::vector<bool>& in_use);

// Replaces each checkpoint entry that `writers` depend on by a constant.
absl::Status ReadRestoredValues(Graph& graph, const std::vector<Node*>& writers,
                                const CheckpointReader& read);

}  // namespace graphrw
