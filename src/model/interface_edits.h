// Changes to the inputs and outputs of a model whose interface has been selected.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "formats/model_file.h"
#include "model/interface.h"

namespace graphrw {

// Turns each variable `v` that the outputs write into an input `v` and an output `v_next`. The
// calls that are passed its handle must have been inlined.
absl::Status ExposeState(StoredModel& model, Interface& interface);

// Each pair is the name of an input or an output, or its key in a signature, and its new name.
absl::Status Rename(absl::Span<const std::pair<std::string, std::string>> pairs, StoredModel& model,
                    Interface& interface);

}  // namespace graphrw
