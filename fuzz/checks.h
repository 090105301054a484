// What must hold of whatever the parsers accept. A breach aborts, which the fuzzer reports.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "engine/rule_set.h"
#include "formats/model_file.h"
#include "formats/protobuf/wire.h"

namespace graphrw {

// Each fuzzer defines this.
void Fuzz(absl::string_view input);

void Require(const absl::Status& status, absl::string_view what);
void Require(bool holds, absl::string_view what);

// What is written in `format` can be read, and gives the same bytes when it is written again.
void CheckRoundTrip(const StoredModel& model, Format format);

// The optimizer may refuse the model, but what it gives is well formed and can be written.
void CheckOptimizing(StoredModel& model, const RuleSet& rules);
// On the built-in target that `choice` selects.
void CheckOptimizing(StoredModel& model, size_t choice);

// The bundle fuzzer's input is a message of these. The index is a whole table, or else is built
// from the rows, so that its checksums do not hide all that lies behind them.
namespace bundle_input {
inline constexpr Tag kIndex = BytesTag(1);
inline constexpr Tag kRow = BytesTag(2);
inline constexpr Tag kShard = BytesTag(3);
inline constexpr Tag kSlice = BytesTag(4);
}  // namespace bundle_input

}  // namespace graphrw
