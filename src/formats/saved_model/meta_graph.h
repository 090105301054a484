// What a MetaGraphDef says about its graph: how to start it and how to call it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/model_file.h"
#include "formats/protobuf/wire.h"

namespace graphrw {

// Gives `model` all that the message holds but the graph, which it returns as a GraphDef.
absl::StatusOr<absl::string_view> DecodeMetaGraph(absl::string_view message, StoredModel& model);

// Appends the fields of a MetaGraphDef that both of TensorFlow's loaders open.
absl::Status EncodeMetaGraph(const StoredModel& model, bool expand, MessageWriter& out);

}  // namespace graphrw
