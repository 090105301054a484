// Modules as binary GraphDef messages.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/protobuf/wire.h"
#include "ir/module.h"

namespace graphrw {

// The module has passed the verifier. A node of an unknown op gets as many outputs as the graph and
// the names in `also_read` read from it, and at least one.
absl::StatusOr<std::unique_ptr<Module>> ImportGraphDef(
    absl::string_view message, const Owner& owner, absl::Span<const std::string> also_read = {},
    std::shared_ptr<const CustomOps> custom_ops = nullptr);

// Appends the fields of a GraphDef, which borrow from `module`. Every name must be exact.
// `expand` is as for EncodeTensor.
absl::Status ExportGraphDef(const Module& module, bool expand, MessageWriter& out);

}  // namespace graphrw
