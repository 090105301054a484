// Writing files beside a model, such as reports and arrays, without losing any other.
//
// The path "-" is standard input where a file is read, and standard output where one is written.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace graphrw {

// Writes all of `contents` or changes nothing, and makes any folders that are missing. A file that
// is replaced keeps its permissions and the links to it. A pipe or a device is written to directly.
absl::Status WriteFile(const std::string& path, absl::string_view contents);

// Fails where WriteFile has no hope of writing `path`.
absl::Status CheckWritable(const std::string& path);

// Fails where `path` ends in the extension of a well-known format that is not among `extensions`.
// The message ends with `advice`.
absl::Status CheckExtension(const std::string& path, absl::Span<const absl::string_view> extensions,
                            absl::string_view advice);

// Is `path` the file or folder `place`, or within that folder, however either is spelled? Neither
// need exist yet.
bool IsAtOrWithin(const std::string& path, const std::string& place);

// Fails where replacing `output`, which may be a folder, would destroy one of `inputs`.
absl::Status CheckSpares(const std::string& output, absl::Span<const std::string> inputs);

// Is `path` another name for what standard output leads to?
bool IsStandardOutput(const std::string& path);

// From now on, SIGINT, SIGTERM, SIGHUP and SIGQUIT wait until a write that is under way has removed
// its temporary files. They then end the process as they otherwise would.
void CleanUpWhenInterrupted();

}  // namespace graphrw
