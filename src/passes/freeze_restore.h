// What a saver's restore op does, as nodes of the main graph.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "passes/freeze.h"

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

// `roots` and all that they depend on, short of the edges that `follows` refuses.
std::vector<Node*> Ancestry(const std::vector<Node*>& roots,
                            absl::FunctionRef<bool(const Value&)> follows);
inline std::vector<Node*> Ancestry(const std::vector<Node*>& roots) {
  return Ancestry(roots, [](const Value&) { return true; });
}

}  // namespace graphrw
