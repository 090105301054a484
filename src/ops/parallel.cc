#include "ops/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

#include "ops/cpu.h"
#include "support/platform.h"

namespace graphrw::ops {
namespace {

// More ranges than threads let a thread that starts late do less.
constexpr int64_t kRangesForEachThread = 4;

thread_local bool is_working = false;

// The caller takes ranges too, and waits only for those that another thread has begun. So it also
// finishes in a forked process, which has no other threads.
struct Job {
  void TakeRanges() {
    const FlushSubnormals flush;
    is_working = true;
    for (int64_t first = 0; (first = next.fetch_add(length)) < count;) {
      const int64_t end = std::min(first + length, count);
      try {
        work(first, end);
      } catch (const std::bad_alloc&) {
        ran_out_of_memory = true;
      }
      done += end - first;
    }
    is_working = false;
  }

  absl::FunctionRef<void(int64_t, int64_t)> work;
  int64_t count;
  int64_t length;
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> done = 0;
  std::atomic<bool> ran_out_of_memory = false;
};

}  // namespace

void ParallelFor(int64_t count, int64_t step, int64_t cost,
                 absl::FunctionRef<void(int64_t, int64_t)> work) {
  const int64_t least = kWorthAThread / std::max<int64_t>(cost, 1) + 1;
  if (is_working || count <= std::max(step, least)) return work(0, count);
  static const int64_t threads = CoreCount();
  if (threads == 1) return work(0, count);
  static auto& pool = *new Eigen::ThreadPool(static_cast<int>(threads - 1));
  const int64_t wanted = std::max(least / 2, count / (threads * kRangesForEachThread));
  const int64_t length = std::max<int64_t>((wanted + step - 1) / step, 1) * step;
  const std::shared_ptr<Job> job(new Job{work, count, length});
  for (int64_t i = 1; i < threads && i * length < count; ++i)
    pool.Schedule([job] { job->TakeRanges(); });
  job->TakeRanges();
  while (job->done < count) std::this_thread::yield();
  if (job->ran_out_of_memory) throw std::bad_alloc();
}

}  // namespace graphrw::ops
