// Turns a graph that was saved for training into one that holds its own weights.
#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/module.h"

namespace graphrw {

// The tensor that a checkpoint has under `key`, or the part of it that RestoreV2's
// `shape_and_slices` would name as `slice`.
using CheckpointReader =
    std::function<absl::StatusOr<Tensor>(absl::string_view key, absl::string_view slice)>;

inline constexpr absl::string_view kVersion1Checkpoint =
    "it is a version 1 checkpoint; restore it in TensorFlow and save it with "
    "tf.compat.v1.train.Saver(write_version=2)";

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
// freezes those too, and returns whether there were any. The interface must have been selected.
// `initializer` is the node from Freeze, which is erased if it has nothing left to do.
bool FreezeAgain(Module& module, Node* initializer);

}  // namespace graphrw
