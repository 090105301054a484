// Writing a file whole or not at all.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "io/file.h"
#include "io/rope.h"

namespace graphrw {

// As WriteFile. It also fails, changing nothing, where one of the `sources` that `rope` borrows
// from has changed. Any other error starts with `shown_name`.
absl::Status WriteRope(const std::string& path, const Rope& rope,
                       absl::Span<const std::shared_ptr<const MappedFile>> sources,
                       absl::string_view shown_name);

// Is it a device, a pipe or an open descriptor such as /dev/stdout, which cannot be replaced?
bool IsStream(const std::string& path);

// Where the symbolic links at the end of `path` lead, whether or not anything is there.
absl::StatusOr<std::filesystem::path> FollowLinks(std::filesystem::path path);

// A hidden name in the same folder, which nothing is likely to have.
std::filesystem::path TemporaryNameBeside(const std::filesystem::path& path);

}  // namespace graphrw
