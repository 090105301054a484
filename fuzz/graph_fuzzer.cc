// A binary or text GraphDef, from its bytes through the optimizer.
#include <string>

#include "entry.h"

void graphrw::Fuzz(absl::string_view input) {
  absl::StatusOr<StoredModel> model = ParseModel(std::string(input));
  if (!model.ok() || model->format == Format::kTextForm) return;
  CheckRoundTrip(*model, Format::kBinaryGraph);
  CheckOptimizing(*model, input.size());
}
