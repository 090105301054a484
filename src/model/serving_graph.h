// Makes of a saved training graph the model that its callers see.
#pragma once

#include <string>

#include "formats/model_file.h"

namespace graphrw {

// Names the inputs and outputs of the chosen signatures by their keys, and freezes the graph. It
// does nothing to a model that has no start-up.
absl::Status PrepareToServe(StoredModel& model, const ReadOptions& options);

// ReadModel, and then the above.
absl::StatusOr<StoredModel> LoadModel(const std::string& path, const ReadOptions& options = {});

}  // namespace graphrw
