// Reading files without copying them. Errors name the path.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace graphrw {

// The bytes of a file. A pipe or a small file is read into memory; any other is mapped.
class MappedFile {
 public:
  static absl::StatusOr<std::shared_ptr<const MappedFile>> Open(
      const std::string& path, int64_t max_bytes = std::numeric_limits<int64_t>::max());
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& path() const { return path_; }
  absl::string_view bytes() const { return bytes_; }
  // Fails where the file has been cut short or overwritten since it was opened, so that bytes()
  // may have shown anything.
  absl::Status CheckUnchanged() const;

 private:
  struct Mapping;
  MappedFile();

  std::string path_;
  absl::string_view bytes_;
  std::string copy_;
  std::unique_ptr<Mapping> mapping_;
};

// Reading a page that a mapped file no longer has raises SIGBUS. After this call, which is a
// program's to make and not a library's, that ends the process with a message and status 1.
void ExitWhenInputIsCutShort();

// `text` without a UTF-8 byte-order mark. Fails on UTF-16.
absl::StatusOr<absl::string_view> WithoutByteOrderMark(absl::string_view text);

// `text` with LF for CRLF and for CR, after which a comment would otherwise go on.
std::string WithLineFeeds(absl::string_view text);

// A file of at most 64 MiB, such as rules, without its byte-order mark and with line feeds.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

}  // namespace graphrw
