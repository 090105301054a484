// Files that the build puts inside the library (see cmake/Embed.cmake).
#pragma once

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace graphrw {

struct EmbeddedFile {
  absl::string_view path;  // Relative to the root of the source tree.
  absl::string_view text;
};

// Sorted by path.
absl::Span<const EmbeddedFile> EmbeddedFiles();

// Null where there is no such file.
inline const EmbeddedFile* FindEmbeddedFile(absl::string_view path) {
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    if (file.path == path) return &file;
  }
  return nullptr;
}

}  // namespace graphrw
