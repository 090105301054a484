// The text form, through the printer and the optimizer.
#include <utility>

#include "entry.h"
#include "ir/text_form.h"

void graphrw::Fuzz(absl::string_view input) {
  auto module = ParseModule(input);
  if (!module.ok()) return;
  StoredModel model;
  model.module = *std::move(module);
  CheckRoundTrip(model, Format::kTextForm);
  CheckOptimizing(model, input.size());
}
