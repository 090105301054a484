// LevelDB's sorted tables: a checkpoint's index is one, and so is all of a version 1 checkpoint.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace graphrw {

using TableRows = std::vector<std::pair<std::string, std::string>>;

bool IsTable(absl::string_view bytes);

// Every key with its value, in order. It verifies the table's checksums.
absl::StatusOr<TableRows> ReadTable(absl::string_view bytes);

// The keys ascend.
std::string EncodeTable(const TableRows& rows);

}  // namespace graphrw
