#include "support/platform.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace graphrw {

#if defined(__linux__) && defined(__GLIBC__)

constexpr const char* kDescriptors = "/proc/self/fd/";

int CoreCount() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void AdviseHugePages(void* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

void PopulatePages(const void* start, size_t bytes) {
  madvise(const_cast<void*>(start), bytes, MADV_POPULATE_READ);
}

// Page faults take a fifth of a typical run.
void PrepareHeap() {
  constexpr int kHugePage = 2 << 20;
  constexpr int kStretch = 512 << 20;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 16 * kHugePage);
  mallopt(M_TOP_PAD, kStretch);
  mallopt(M_TRIM_THRESHOLD, 2 * kStretch);
  char* start = static_cast<char*>(sbrk(0));
  void* volatile growth = std::malloc(kHugePage / 2);
  std::free(growth);
  AdviseHugePages(start, static_cast<char*>(sbrk(0)) - start);
}

bool ReserveBlocks(int file, int64_t bytes) {
  return fallocate(file, FALLOC_FL_KEEP_SIZE, 0, bytes) == 0 || errno != ENOSPC;
}

int OpenUnnamedFile(const char* folder, mode_t mode) {
  return access(kDescriptors, X_OK) == 0 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
}

bool NameUnnamedFile(int file, const char* path) {
  return linkat(AT_FDCWD, (kDescriptors + std::to_string(file)).c_str(), AT_FDCWD, path,
                AT_SYMLINK_FOLLOW) == 0;
}

bool ExchangePaths(const char* a, const char* b) {
  return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE) == 0;
}

#else

int CoreCount() { return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1); }
void AdviseHugePages(void* /*start*/, size_t /*bytes*/) {}
void PopulatePages(const void* start, size_t bytes) {
  posix_madvise(const_cast<void*>(start), bytes, POSIX_MADV_WILLNEED);
}
void PrepareHeap() {}
bool ReserveBlocks(int /*file*/, int64_t /*bytes*/) { return true; }
int OpenUnnamedFile(const char* /*folder*/, mode_t /*mode*/) { return -1; }
bool NameUnnamedFile(int /*file*/, const char* /*path*/) { return false; }
bool ExchangePaths(const char* /*a*/, const char* /*b*/) { return false; }

#endif

}  // namespace graphrw
