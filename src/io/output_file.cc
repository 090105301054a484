#include "io/output_file.h"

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
#include "io/posix.h"
#include "support/arena.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

// Computed weights are still in the cache when the kernel copies a block of this size.
constexpr int64_t kBlockBytes = 1 << 20;
static_assert(2 * (kBlockBytes / Rope::kShortestLoan + 2) <= IOV_MAX);
constexpr int64_t kSmallestSharedJob = 8 * kBlockBytes;
// The offset that makes pwritev2 write at the file's own position.
constexpr int64_t kNoOffset = -1;

absl::Status WriteParts(int file, absl::Span<const absl::string_view> parts, int64_t offset) {
  std::vector<iovec> vectors;
  for (absl::string_view part : parts) {
    vectors.push_back({const_cast<char*>(part.data()), part.size()});
  }
  for (absl::Span<iovec> left(vectors); !left.empty();) {
    const ssize_t count = pwritev2(file, left.data(), static_cast<int>(left.size()), offset, 0);
    if (count < 0 && errno != EINTR) return SystemError("write it");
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
      const int64_t count = std::min(kBlockBytes, rope.size() - first);
      RETURN_IF_ERROR(WriteParts(file, rope.Parts(first, count, scratch.get()),
                                 is_seekable ? first : kNoOffset));
    }
    return absl::OkStatus();
  };
  if (!is_seekable || rope.size() < kSmallestSharedJob) return work();
  // Reserving the blocks at once spares the file system doing so for each page. It is only a hint.
  (void)!fallocate(file, FALLOC_FL_KEEP_SIZE, 0, rope.size());
  // The kernel takes one write to a file at a time, so one thread computes as the other writes.
  std::future<absl::Status> other = std::async(std::launch::async | std::launch::deferred, work);
  absl::Status status = work();
  status.Update(other.get());
  return status;
}

// A file that takes the place of `target` once it is whole. Where the file system allows, it has
// no name until then, so that a killed process leaves nothing behind.
class Replacement {
 public:
  explicit Replacement(fs::path target) : target_(std::move(target)) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    if (has_name_) unlink(name_.c_str());
  }

  int file() const { return file_.get(); }

  absl::Status Open() {
    struct stat old = {};
    const bool exists = stat(target_.c_str(), &old) == 0;
    if (exists && S_ISDIR(old.st_mode)) return SystemError("write it", EISDIR);
    if (exists && access(target_.c_str(), W_OK) != 0) return SystemError("write it");

    const mode_t mode = exists ? 0600 : 0666;
    if (access(kDescriptors, X_OK) == 0) {
      const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
      file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    }
    if (!file_.is_open()) {
      file_ = Descriptor(open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
      has_name_ = file_.is_open();
      if (!has_name_) return SystemError("write it");
    }
    if (exists) {
      // Another group must not gain what the old one was allowed.
      const bool has_group = fchown(file(), old.st_uid, old.st_gid) == 0 ||
                             fchown(file(), static_cast<uid_t>(-1), old.st_gid) == 0;
      fchmod(file(), old.st_mode & (has_group ? 0777 : 0707));
    }
    return absl::OkStatus();
  }

  absl::Status Commit() {
    if (!has_name_) {
      const std::string self = absl::StrCat(kDescriptors, file());
      has_name_ = linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
    }
    if (!has_name_ || !file_.Close() || rename(name_.c_str(), target_.c_str()) != 0) {
      return SystemError("write it");
    }
    has_name_ = false;
    return absl::OkStatus();
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd/";

  fs::path target_;
  fs::path name_ = TemporaryNameBeside(target_);
  Descriptor file_;
  bool has_name_ = false;
};

}  // namespace

bool IsStream(const std::string& path) {
  for (const char* prefix : {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"}) {
    if (absl::StartsWith(path, prefix)) return true;
  }
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

absl::StatusOr<fs::path> FollowLinks(fs::path path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = path.parent_path() / next;
  }
  return SystemError("write it", ELOOP);
}

fs::path TemporaryNameBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / absl::StrCat(".graphrw-", absl::Hex(random()), absl::Hex(random()));
}

absl::Status WriteRope(const std::string& path, const Rope& rope,
                       absl::Span<const std::shared_ptr<const MappedFile>> sources,
                       absl::string_view shown_name) {
  auto check_sources = [&]() -> absl::Status {
    for (const auto& source : sources) RETURN_IF_ERROR(source->CheckUnchanged());
    return absl::OkStatus();
  };
  // A source that is cut short also fails the write, and is the better explanation.
  auto write = [&](int file, bool is_seekable) -> absl::Status {
    RETURN_IF_ERROR(check_sources());
    const absl::Status status = WriteBlocks(file, rope, is_seekable);
    RETURN_IF_ERROR(check_sources());
    return At(shown_name, status);
  };
  if (IsStream(path)) {
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream.is_open()) return At(shown_name, SystemError("write it"));
    return write(stream.get(), /*is_seekable=*/false);
  }
  const absl::StatusOr<fs::path> target = FollowLinks(path);
  if (!target.ok()) return At(shown_name, target.status());
  Replacement replacement(*target);
  RETURN_IF_ERROR(At(shown_name, replacement.Open()));
  RETURN_IF_ERROR(write(replacement.file(), /*is_seekable=*/true));
  return At(shown_name, replacement.Commit());
}

}  // namespace graphrw
