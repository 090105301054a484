// A MetaGraphDef, through freezing. Every entry of its checkpoint is a vector of two floats.
#include "entry.h"
#include "formats/saved_model/meta_graph.h"
#include "ir/verifier.h"
#include "model/serving_graph.h"

void graphrw::Fuzz(absl::string_view input) {
  const absl::StatusOr<MetaGraph> meta = DecodeMetaGraph(input);
  if (!meta.ok()) return;
  auto read = [](absl::string_view, absl::string_view) { return Tensor::Of<float>({2}, {1, 2}); };
  const auto model = BuildServingGraph(*meta, Format::kSavedModel, nullptr, read, {});
  if (!model.ok()) return;
  Require(Verify(*model->module), "verifying the frozen model");
  MessageWriter out;
  EncodeMetaGraph(*model, /*expand=*/false, out).IgnoreError();
}
