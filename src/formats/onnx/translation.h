// Turns a module that has been lowered to the target `onnx` into ONNX's graphs.
#pragma once

#include "absl/status/statusor.h"
#include "formats/model_file.h"
#include "formats/onnx/emitter.h"

namespace graphrw::onnx {

// Fills `main`, to which `emit` adds, with all but the initializers.
absl::Status Translate(const StoredModel& model, Graph& main, Emitter& emit);

}  // namespace graphrw::onnx
