// Protobuf's text format, by way of the wire format and the schema in proto/.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/files/rope.h"

namespace graphrw {

enum class MessageType { kGraph, kMetaGraph, kSavedModel };

// A field of a graph that the schema lacks is an error. An error starts with "`file`:line:column".
absl::StatusOr<std::string> TextToWire(absl::string_view text, MessageType type,
                                       absl::string_view file);
// Fails where `graph` holds a field that the schema lacks, which has no name in text.
absl::StatusOr<Rope> GraphToText(absl::string_view graph, int64_t most_bytes);

}  // namespace graphrw
