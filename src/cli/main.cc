#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "cli/command_line.h"
#include "cli/commands.h"

namespace {

// Page faults take a fifth of a typical run. So the heap starts as one stretch of huge pages, which
// all threads share, and keeps what is freed.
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
  madvise(start, static_cast<char*>(sbrk(0)) - start, MADV_HUGEPAGE);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace graphrw::cli;
  // A write past the limit on file size then fails with a message, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  PrepareHeap();
  graphrw::Model::ExitWhenAFileIsCutShort();
  graphrw::CleanUpWhenInterrupted();

  auto parsed = ParseCommandLine(argc, argv);
  auto* invocation = std::get_if<Invocation>(&parsed);
  if (invocation == nullptr) return *std::get_if<ExitStatus>(&parsed);
  Commands commands(std::move(invocation->arguments));
  // Unlike a return, this does not destroy `commands` and the models in it.
  std::exit(commands.Execute(invocation->command));
}
