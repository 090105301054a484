// Turns a graph that was saved for training into one that holds its own weights.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/checkpoint/bundle.h"
#include "ir/module.h"

namespace graphrw {

// How a model is used. A loader runs `restore`, then the `initializers`; after that, callers feed
// `fed` and run `fetched`.
struct ModelUse {
  Node* restore = nullptr;
  CheckpointReader read_checkpoint = nullptr;
  std::vector<Node*> initializers = {};
  std::vector<Value*> fed = {};
  std::vector<Node*> fetched = {};
  // Further nodes that must not be erased.
  std::vector<Node*> kept = {};
};

// Erases the nodes and functions that `use` does not need, and makes a constant of each variable
// that only `restore` writes. Returns the node that a loader must now run in place of `restore`
// and the initializers, or null where there is no state left. That node needs no
// checkpoint.
//
// A node that is replaced passes on its name. Those that are added have no exact name yet.
absl::StatusOr<Node*> Freeze(Module& module, const ModelUse& use);

// Optimizing may remove the last writer of a variable, as with a branch that only trains. This
// freezes those too, drops idle counters, and returns whether there were any. The interface must
// have been selected. The initializer is the node from Freeze, which is erased if it has nothing
// left to do.
bool FreezeAgain(Module& module, absl::string_view initializer_name);

}  // namespace graphrw
