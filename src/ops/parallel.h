// Spreads a kernel's work over the processor's cores.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graphrw::ops {

// About as many multiply-adds as it takes to be worth waking another thread.
inline constexpr int64_t kWorthAThread = 1 << 20;

// Calls `work(first, end)` on ranges that cover [0, count) and that start at multiples of `step`.
// `cost` is that of one item, in multiply-adds. The results must not depend on where the ranges
// end, since that differs with the number of cores. A call from within `work` uses one thread.
void ParallelFor(int64_t count, int64_t step, int64_t cost,
                 absl::FunctionRef<void(int64_t, int64_t)> work);

}  // namespace graphrw::ops
