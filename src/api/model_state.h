// What lies behind a Model.
#pragma once

#include <string>

#include "graphrw/model.h"
#include "io/model_file.h"
#include "passes/interface.h"
#include "support/status.h"

namespace graphrw {

struct Model::State {
  // `status`, with the model's path before its message.
  absl::Status Blame(const absl::Status& status) const {
    return path.empty() ? status : At(path, status);
  }
  template <typename T>
  absl::StatusOr<T> Blame(absl::StatusOr<T> result) const {
    if (!result.ok()) return Blame(result.status());
    return result;
  }
  // The last part of its path. A page that is passed around should not tell the rest.
  std::string Title() const;

  std::string path;  // Empty unless it was loaded from one.
  ModelOptions options;
  StoredModel stored;
  WriteOptions write_options = {};  // What the target that it was optimized for needs.

  bool is_pruned = false;
  Interface interface = {};
};

}  // namespace graphrw
