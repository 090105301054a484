// What a MetaGraphDef says about its graph: how to start it and how to call it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "io/model_file.h"
#include "io/wire.h"

namespace graphrw {

struct MetaGraph {
  // A variable, and its place in a checkpoint as a CheckpointReader takes it.
  struct Variable {
    std::string tensor;
    std::string key;
    std::string slice;
  };

  absl::string_view graph;  // A GraphDef.
  std::vector<std::string> tags;
  std::string restore_op;
  // Where there is no restore op, a loader restores these.
  std::vector<Variable> variables;
  // What a SavedModel's loader runs after restoring.
  std::vector<std::string> main_ops;
  // What fills the tables and the local variables. Python's loader runs these where there is no
  // main op, and so does the user of a checkpoint.
  std::vector<std::string> local_initializers;
  std::vector<Signature> signatures;  // By name, and each one's bindings by key.
  std::vector<Asset> assets;
};

absl::StatusOr<MetaGraph> DecodeMetaGraph(absl::string_view message);

// Appends the fields of a MetaGraphDef that both of TensorFlow's loaders open.
absl::Status EncodeMetaGraph(const StoredModel& model, bool expand, MessageWriter& out);

}  // namespace graphrw
