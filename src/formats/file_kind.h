// Tells from a file's bytes what it is.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/protobuf/text_proto.h"

namespace graphrw {

struct FileKind {
  enum Syntax { kWire, kProtobufText, kTextForm };

  Syntax syntax = kWire;
  MessageType type = MessageType::kGraph;
  absl::string_view content;  // Without a byte-order mark.
};

// Fails on anything but a model that graphrw reads, and says what it is and what to do with it.
absl::StatusOr<FileKind> IdentifyModel(absl::string_view bytes);

// Fails where `bytes` stand in for a file that was never fetched.
absl::Status RefuseLfsPointer(absl::string_view bytes);

}  // namespace graphrw
