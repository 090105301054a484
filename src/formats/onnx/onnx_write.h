// Writes an ONNX model.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "formats/files/rope.h"
#include "formats/model_file.h"

namespace graphrw {

struct EncodedOnnx {
  Rope model;
  Rope external_data;  // Empty unless the weights do not fit the model's own file.
};

// The weights are borrowed, and not copied. If the model would take more than `most_bytes`, the
// large ones go to a file that it knows as `data_name`.
absl::StatusOr<EncodedOnnx> EncodeOnnx(const StoredModel& model, const std::string& data_name,
                                       int64_t most_bytes);

}  // namespace graphrw
