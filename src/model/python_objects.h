// Gives a SavedModel the form in which TensorFlow 2 saves one.
//
// Python's loader ignores the main graph of such a model. It builds objects, and calls functions
// that capture them. So each computation becomes a function, which the main graph then calls too.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "formats/model_file.h"
#include "model/weights.h"

namespace graphrw {

// Did TensorFlow 2 save the model, and can its graph be divided into functions?
bool CanKeepPythonObjects(const StoredModel& model);

// What the input offered Python's callers, and the output does not.
std::vector<std::string> LostEndpoints(const StoredModel& model);

absl::Status AddPythonObjects(StoredModel& model, absl::Span<const SavedVariable> variables);

}  // namespace graphrw
