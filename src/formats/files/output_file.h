// Writing a file whole or not at all.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "formats/files/file.h"
#include "formats/files/interrupts.h"
#include "formats/files/posix.h"
#include "formats/files/rope.h"

namespace graphrw {

struct WriteCare {
  // The files that the bytes are borrowed from. Nothing is written once one of them has changed.
  absl::Span<const std::shared_ptr<const MappedFile>> sources = {};
  // Does the output take the place of its own input? It must then be on the disk before that goes.
  bool replaces_source = false;
};

// As WriteFile. An error starts with the path at fault.
absl::Status WriteRope(const std::string& path, const Rope& rope, const WriteCare& care);

// The parts from which files and folders are written:

// A hidden name, which nothing is likely to have.
inline constexpr absl::string_view kTemporaryPrefix = ".graphrw-";
std::filesystem::path TemporaryNameIn(const std::filesystem::path& folder);

// Waits until a folder's list of files is on the disk.
absl::Status SyncFolder(const std::filesystem::path& folder);

// Makes the folders that are missing on the way to an output, and removes those that stay empty.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders();

  absl::Status Make(const std::filesystem::path& folder);

 private:
  std::vector<std::filesystem::path> made_;
};

// A file that gets its name only once it is whole. Where the file system allows, it has no name at
// all until then, so that even a killed process leaves nothing behind.
class PendingFile {
 public:
  explicit PendingFile(const WriteCare& care) : care_(care) {}
  ~PendingFile();

  absl::Status Open(const std::filesystem::path& folder, mode_t mode = 0666);
  absl::Status Write(const Rope& rope);
  absl::Status MoveTo(const std::filesystem::path& target);
  // For a target that cannot be replaced. Where this fails halfway, the file keeps a hidden name,
  // which the error gives.
  absl::Status CopyOver(const std::filesystem::path& target);

  int descriptor() const { return file_.get(); }

 private:
  absl::Status GiveHiddenName();

  const HeldInterrupts held_;
  const WriteCare care_;
  Descriptor file_;
  std::filesystem::path name_;
  bool has_name_ = false;
};

}  // namespace graphrw
