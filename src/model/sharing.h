// One graph for the signatures that compute the same.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "formats/model_file.h"

namespace graphrw {

// Gives a signature the inputs and the values of an earlier one that computes the same, and erases
// its own. A signature stays apart if `named`, the tensors that the user names, holds one of its
// inputs.
void ShareEqualSignatures(StoredModel& model, absl::Span<const std::string> named);

}  // namespace graphrw
