#include "formats/files/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "formats/files/paths.h"
#include "formats/files/posix.h"
#include "formats/files/rope.h"
#include "formats/limits.h"
#include "support/platform.h"
#include "support/status.h"

namespace graphrw {
namespace {

// Below this, a copy costs less than a mapping.
constexpr int64_t kSmallestMapping = 128 << 10;

constexpr int64_t kSmallestPagedAhead = 4 << 20;

// Maps the pages on another core, so that whatever reads the weights does not fault on each.
void PageIn(absl::string_view bytes, const std::atomic<bool>* is_closing) {
  constexpr size_t kStep = 1 << 20;  // The kernel holds a lock that allocation needs meanwhile.
  for (size_t done = 0; done < bytes.size() && !*is_closing; done += kStep) {
    PopulatePages(bytes.data() + done, std::min(kStep, bytes.size() - done));
  }
}

absl::Status TooLarge(int64_t max_bytes) {
  return Invalid("it is larger than the limit of ", max_bytes, " bytes");
}

absl::StatusOr<std::string> ReadToEnd(const Descriptor& file, int64_t expected, int64_t max_bytes) {
  std::string bytes(std::max<int64_t>(expected + 1, 4096), '\0');
  int64_t size = 0;
  while (true) {
    const ssize_t count = read(file.get(), bytes.data() + size, bytes.size() - size);
    if (count == 0) break;
    if (count < 0 && !ShouldRetry(file.get(), POLLIN)) return SystemError("read it");
    size += std::max<ssize_t>(count, 0);
    if (size > max_bytes) return TooLarge(max_bytes);
    if (size == std::ssize(bytes)) bytes.resize(std::min(2 * size, max_bytes + 1));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace

struct MappedFile::Mapping {
  Descriptor file;
  timespec modified;
  std::future<void> paging = {};
  std::atomic<bool> is_closing = false;
};

MappedFile::MappedFile() = default;

MappedFile::~MappedFile() {
  if (mapping_ == nullptr) return;
  mapping_->is_closing = true;
  mapping_->paging = {};
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

absl::StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::string& path,
                                                                   int64_t max_bytes) {
  const std::optional<int> inherited = DescriptorNamed(path, STDIN_FILENO);
  Descriptor file(inherited ? fcntl(*inherited, F_DUPFD_CLOEXEC, 0)
                            : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (!file.is_open() || fstat(file.get(), &info) != 0) return At(path, SystemError("read it"));
  const int64_t size = S_ISREG(info.st_mode) ? info.st_size : 0;
  if (size > max_bytes) return At(path, TooLarge(max_bytes));

  std::shared_ptr<MappedFile> result(new MappedFile);
  result->path_ = path;
  if (size < kSmallestMapping) {
    auto bytes = ReadToEnd(file, size, std::min(max_bytes, kMaxMessageBytes));
    if (!bytes.ok()) return At(path, bytes.status());
    result->copy_ = *std::move(bytes);
    result->bytes_ = result->copy_;
    return result;
  }
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return At(path, SystemError("map it"));
  result->bytes_ = {static_cast<const char*>(start), static_cast<size_t>(size)};
  result->mapping_ = std::make_unique<Mapping>();
  Mapping& mapping = *result->mapping_;
  mapping.file = std::move(file);
  mapping.modified = info.st_mtim;
  if (size >= kSmallestPagedAhead) {
    mapping.paging = std::async(std::launch::async | std::launch::deferred, PageIn, result->bytes_,
                                &mapping.is_closing);
  }
  return result;
}

absl::Status MappedFile::CheckUnchanged() const {
  if (mapping_ == nullptr) return absl::OkStatus();
  struct stat info = {};
  if (fstat(mapping_->file.get(), &info) == 0 && info.st_size == std::ssize(bytes_) &&
      info.st_mtim.tv_sec == mapping_->modified.tv_sec &&
      info.st_mtim.tv_nsec == mapping_->modified.tv_nsec) {
    return absl::OkStatus();
  }
  return At(path_, absl::AbortedError("it was changed while it was being read"));
}

void ExitWhenInputIsCutShort() {
  std::signal(SIGBUS, [](int) {
    constexpr absl::string_view kMessage =
        "graphrw: error: an input file was cut short while it was being read\n";
    [[maybe_unused]] const ssize_t count = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(1);
  });
}

absl::StatusOr<absl::string_view> WithoutByteOrderMark(absl::string_view text) {
  if (absl::StartsWith(text, "\xFF\xFE") || absl::StartsWith(text, "\xFE\xFF")) {
    return Invalid("it is UTF-16 text; save it as UTF-8");
  }
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

std::string WithLineFeeds(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path, kMaxTextFileBytes));
  const absl::StatusOr<absl::string_view> text = WithoutByteOrderMark(file->bytes());
  if (!text.ok()) return At(path, text.status());
  return WithLineFeeds(*text);
}

}  // namespace graphrw
