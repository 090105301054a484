// A MetaGraphDef, through freezing. Every entry of its checkpoint is a vector of two floats.
#include "entry.h"
#include "formats/graphdef/graph_def.h"
#include "formats/saved_model/meta_graph.h"
#include "ir/verifier.h"
#include "model/serving_graph.h"

void graphrw::Fuzz(absl::string_view input) {
  StoredModel model;
  model.format = Format::kSavedModel;
  const absl::StatusOr<absl::string_view> graph = DecodeMetaGraph(input, model);
  if (!graph.ok() || !model.start_up) return;
  model.start_up->read_checkpoint = [](absl::string_view, absl::string_view) {
    return Tensor::Of<float>({2}, {1, 2});
  };
  auto module =
      ImportGraphDef(*graph, nullptr, model.DeclaredOutputs(), model.start_up->custom_ops);
  if (!module.ok()) return;
  model.module = *std::move(module);
  if (!PrepareToServe(model, {}).ok()) return;
  Require(Verify(*model.module), "verifying the frozen model");
  MessageWriter out;
  EncodeMetaGraph(model, /*expand=*/false, out).IgnoreError();
}
