// Whether a model will run as it would be written, and what its user should know of it.
#pragma once

#include <string>
#include <vector>

#include "formats/model_file.h"

namespace graphrw {

// Fails where the format cannot hold the model's state, or its variables have no values.
absl::Status CheckRunsAs(const StoredModel& model, Format format);

// In whole sentences.
std::vector<std::string> NotesOn(const StoredModel& model, Format format);

// WriteModel, after CheckRunsAs. A SavedModel first gets its variables and its Python objects.
absl::StatusOr<int64_t> SaveModel(const StoredModel& model, const std::string& path,
                                  const WriteOptions& options = {});

}  // namespace graphrw
