#include "formats/files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <future>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "formats/files/paths.h"
#include "formats/files/posix.h"
#include "io/files.h"
#include "support/arena.h"
#include "support/platform.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

// Computed weights are still in the cache when the kernel copies a block of this size.
constexpr int64_t kBlockBytes = 1 << 20;
static_assert(2 * (kBlockBytes / Rope::kShortestLoan + 2) <= IOV_MAX);
constexpr int64_t kSmallestSharedJob = 8 * kBlockBytes;
// The offset that stands for the file's own position.
constexpr int64_t kNoOffset = -1;

absl::Status WriteParts(int file, absl::Span<const absl::string_view> parts, int64_t offset) {
  std::vector<iovec> vectors;
  for (absl::string_view part : parts) {
    vectors.push_back({const_cast<char*>(part.data()), part.size()});
  }
  for (absl::Span<iovec> left(vectors); !left.empty();) {
    const auto size = static_cast<int>(left.size());
    const ssize_t count = offset == kNoOffset ? writev(file, left.data(), size)
                                              : pwritev(file, left.data(), size, offset);
    if (count < 0 && !ShouldRetry(file, POLLOUT)) return SystemError("write it");
    size_t written = std::max<ssize_t>(count, 0);
    if (offset != kNoOffset) offset += static_cast<int64_t>(written);
    for (; !left.empty() && written >= left[0].iov_len; left.remove_prefix(1)) {
      written -= left[0].iov_len;
    }
    if (!left.empty()) {
      left[0] = {static_cast<char*>(left[0].iov_base) + written, left[0].iov_len - written};
    }
  }
  return absl::OkStatus();
}

absl::Status WriteBlocks(int file, const Rope& rope, bool is_seekable) {
  std::atomic<int64_t> next = 0;
  auto work = [&]() -> absl::Status {
    const auto scratch = AllocateBuffer(Rope::ScratchSize(std::min(kBlockBytes, rope.size())));
    for (int64_t first = 0; (first = next.fetch_add(kBlockBytes)) < rope.size();) {
      RETURN_IF_ERROR(CheckNotInterrupted());
      const int64_t count = std::min(kBlockBytes, rope.size() - first);
      RETURN_IF_ERROR(WriteParts(file, rope.Parts(first, count, scratch.get()),
                                 is_seekable ? first : kNoOffset));
    }
    return absl::OkStatus();
  };
  if (!is_seekable || rope.size() < kSmallestSharedJob) return work();
  // Reserving the blocks at once spares the file system doing so for each page. It is only a hint.
  ReserveBlocks(file, rope.size());
  // The kernel takes one write to a file at a time, so one thread computes as the other writes.
  std::future<absl::Status> other = std::async(std::launch::async | std::launch::deferred, work);
  absl::Status status = work();
  status.Update(other.get());
  return status;
}

absl::Status CheckSources(const WriteCare& care) {
  for (const auto& source : care.sources) RETURN_IF_ERROR(source->CheckUnchanged());
  return absl::OkStatus();
}

absl::Status WriteChecked(int file, const Rope& rope, bool is_seekable, const WriteCare& care) {
  RETURN_IF_ERROR(CheckSources(care));
  absl::Status status = WriteBlocks(file, rope, is_seekable);
  // A source that is cut short also fails the write, and is the better explanation.
  RETURN_IF_ERROR(CheckSources(care));
  return status;
}

absl::Status WriteStream(const std::string& path, const Rope& rope, const WriteCare& care) {
  const std::optional<int> inherited = DescriptorNamed(path, STDOUT_FILENO);
  const Descriptor stream(inherited ? fcntl(*inherited, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!stream.is_open()) return SystemError("write it");
  // Names from a model could drive it.
  if (isatty(stream.get()) != 0)
    return Invalid("it is a terminal; redirect it to a file or a pipe");
  return WriteChecked(stream.get(), rope, /*is_seekable=*/false, care);
}

absl::Status ReplaceFile(const fs::path& target, const Rope& rope, const WriteCare& care) {
  const HeldInterrupts held;
  NewFolders folders;
  RETURN_IF_ERROR(folders.Make(FolderOf(target)));
  struct stat old = {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && S_ISDIR(old.st_mode)) return SystemError("write it", EISDIR);
  if (exists && access(target.c_str(), W_OK) != 0) return SystemError("write it");

  // A file that is mounted into a container may be all that can be written in its folder.
  const bool is_confined = exists && access(FolderOf(target).c_str(), W_OK) != 0;
  std::error_code ignored;
  PendingFile file(care);
  RETURN_IF_ERROR(file.Open(is_confined ? fs::temp_directory_path(ignored) : FolderOf(target),
                            exists ? 0600 : 0666));
  RETURN_IF_ERROR(file.Write(rope));
  if (is_confined) return file.CopyOver(target);
  if (exists) {
    // Another group must not gain what the old one was allowed.
    const bool has_group = fchown(file.descriptor(), old.st_uid, old.st_gid) == 0 ||
                           fchown(file.descriptor(), static_cast<uid_t>(-1), old.st_gid) == 0;
    fchmod(file.descriptor(), old.st_mode & (has_group ? 0777 : 0707));
  }
  return file.MoveTo(target);
}

}  // namespace

fs::path TemporaryNameIn(const fs::path& folder) {
  std::random_device random;
  return folder / absl::StrCat(kTemporaryPrefix, absl::Hex(random()), absl::Hex(random()));
}

absl::Status SyncFolder(const fs::path& folder) {
  const Descriptor file(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems have nothing to sync for a folder, and say so.
  const bool is_synced = file.is_open() && (fsync(file.get()) == 0 || errno == EINVAL);
  return is_synced ? absl::OkStatus() : SystemError("write it");
}

NewFolders::~NewFolders() {
  for (; !made_.empty(); made_.pop_back()) rmdir(made_.back().c_str());
}

absl::Status NewFolders::Make(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder, ignored)) return absl::OkStatus();
  fs::path path;
  for (const fs::path& part : folder) {
    path /= part;
    if (fs::exists(path, ignored)) continue;
    if (mkdir(path.c_str(), 0777) == 0) {
      made_.push_back(path);
    } else if (errno != EEXIST) {
      return SystemError("write it");
    }
  }
  return absl::OkStatus();
}

PendingFile::~PendingFile() {
  if (has_name_) unlink(name_.c_str());
}

absl::Status PendingFile::Open(const fs::path& folder, mode_t mode) {
  name_ = TemporaryNameIn(folder);
  file_ = Descriptor(OpenUnnamedFile(folder.c_str(), mode));
  if (file_.is_open()) return absl::OkStatus();
  file_ = Descriptor(open(name_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
  has_name_ = file_.is_open();
  return has_name_ ? absl::OkStatus() : SystemError("write it");
}

absl::Status PendingFile::Write(const Rope& rope) {
  RETURN_IF_ERROR(WriteChecked(descriptor(), rope, /*is_seekable=*/true, care_));
  if (care_.replaces_source && fsync(descriptor()) != 0) return SystemError("write it");
  return CheckNotInterrupted();
}

absl::Status PendingFile::GiveHiddenName() {
  has_name_ = has_name_ || NameUnnamedFile(descriptor(), name_.c_str());
  return has_name_ && file_.Close() ? absl::OkStatus() : SystemError("write it");
}

absl::Status PendingFile::MoveTo(const fs::path& target) {
  RETURN_IF_ERROR(GiveHiddenName());
  if (rename(name_.c_str(), target.c_str()) != 0) {
    // The target is itself a mount point.
    return errno == EBUSY ? CopyOver(target) : SystemError("write it");
  }
  has_name_ = false;
  return care_.replaces_source ? SyncFolder(FolderOf(target)) : absl::OkStatus();
}

absl::Status PendingFile::CopyOver(const fs::path& target) {
  if (file_.is_open()) RETURN_IF_ERROR(GiveHiddenName());
  if (care_.replaces_source) RETURN_IF_ERROR(SyncFolder(FolderOf(name_)));
  ASSIGN_OR_RETURN(const auto whole, MappedFile::Open(name_));
  const auto size = static_cast<off_t>(whole->bytes().size());
  Descriptor file(open(target.c_str(), O_WRONLY | O_CLOEXEC));
  // A full disk should show before the first of the old bytes is overwritten.
  if (!file.is_open() || !ReserveBlocks(file.get(), size)) {
    return SystemError("write it");
  }
  absl::Status status = WriteParts(file.get(), {whole->bytes()}, 0);
  if (status.ok() && (ftruncate(file.get(), size) != 0 || fsync(file.get()) != 0)) {
    status = SystemError("write it");
  }
  if (status.ok()) return status;
  has_name_ = false;
  return Invalid(status.message(), "; the whole output is in ", name_.string());
}

absl::Status WriteRope(const std::string& path, const Rope& rope, const WriteCare& care) {
  absl::Status status;
  if (IsStream(path)) {
    status = WriteStream(path, rope, care);
  } else {
    const absl::StatusOr<fs::path> target = FollowLinks(path);
    status = target.ok() ? ReplaceFile(*target, rope, care) : target.status();
  }
  return absl::IsAborted(status) ? status : At(path, status);  // That names the source.
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  Rope rope;
  rope.Borrow(contents);
  return WriteRope(path, rope, {});
}

}  // namespace graphrw
