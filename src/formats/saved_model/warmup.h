// The requests that TensorFlow Serving runs as it loads a model. It refuses the model if one fails.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "formats/model_file.h"

namespace graphrw {

inline constexpr absl::string_view kWarmupFile = "assets.extra/tf_serving_warmup_requests";

struct Warmup {
  std::string file;
  int64_t dropped = 0;  // Requests.
};

// `file`, which suited the signatures `before`, made to suit the signatures `after`. A request
// loses the inputs and outputs that are gone, and is dropped if it still does not fit.
Warmup AdaptWarmup(absl::string_view file, absl::Span<const Signature> before,
                   absl::Span<const Signature> after);

}  // namespace graphrw
