#include "support/platform.h"

#include <sched.h>

#include <algorithm>
#include <thread>

namespace graphrw {

int CoreCount() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

}  // namespace graphrw
