// Writing a folder whole or not at all.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "formats/files/output_file.h"
#include "formats/files/rope.h"

namespace graphrw {

// The root of a volume has this folder, which is not ours to replace.
inline constexpr absl::string_view kLostAndFound = "lost+found";

struct FolderEntry {
  std::filesystem::path name;         // Within the folder.
  std::optional<Rope> contents = {};  // Nothing for a folder.
};

// Makes `target`, which has no links in its path, hold just `entries`. Each folder comes before
// what it holds. The last entry is the file whose presence tells a reader that the rest is there.
absl::Status WriteFolder(const std::filesystem::path& target,
                         const std::vector<FolderEntry>& entries, const WriteCare& care);

}  // namespace graphrw
