// What a path leads to.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace graphrw {

// In lower case, with its dot; or empty.
std::string ExtensionOf(const std::string& path);

// The open descriptor that a path such as /dev/stdout or /dev/fd/3 names. It is `dash` for "-".
// Opening such a path anew would fail for a socket, and for another user's pipe.
std::optional<int> DescriptorNamed(const std::string& path, int dash);

// Is it a device, a pipe or an open descriptor, none of which can be replaced?
bool IsStream(const std::string& path);

// Where the symbolic links at the end of `path` lead, whether or not anything is there.
absl::StatusOr<std::filesystem::path> FollowLinks(std::filesystem::path path);

// The folder that holds `path`, which is "." for a bare name.
std::filesystem::path FolderOf(const std::filesystem::path& path);

}  // namespace graphrw
