// Attributes as the entries of a map from names to AttrValue messages.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/protobuf/wire.h"
#include "ir/attr.h"

namespace graphrw {

// The map that `message` holds under `tag`.
absl::StatusOr<std::vector<Attr>> DecodeAttrs(absl::string_view message, Tag tag,
                                              const Owner& owner);
// `expand` is as for EncodeTensor.
void EncodeAttrs(const Attrs& attrs, Tag tag, bool expand, MessageWriter& out);

}  // namespace graphrw
