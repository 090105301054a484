// The files of a SavedModel and of a checkpoint. Errors name the path.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "formats/files/output_file.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/model_file.h"

namespace graphrw {

// The file that holds the graph of the model at `path`, which may also be a SavedModel's folder,
// or a checkpoint's prefix or one of its other files.
absl::StatusOr<std::string> FindGraphFile(const std::string& path);

// Each takes the message in the file at `path`, in the wire format, and reads the files beside it.
absl::StatusOr<StoredModel> ReadSavedModel(const std::string& path, absl::string_view message,
                                           const Owner& owner, const ReadOptions& options);
absl::StatusOr<StoredModel> ReadCheckpoint(const std::string& path, absl::string_view message,
                                           const Owner& owner, const ReadOptions& options);

// Has a plain graph restore each of its variables from the entry that has the variable's name.
absl::Status AttachCheckpoint(const std::string& path, StoredModel& model);

absl::StatusOr<int64_t> WriteSavedModel(const StoredModel& model, const std::string& path,
                                        const WriteOptions& options, const WriteCare& care);

}  // namespace graphrw
