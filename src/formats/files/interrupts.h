// Holds back the signals that end a process while it has temporary files to remove.
#pragma once

#include "absl/status/status.h"

namespace graphrw {

// While one of these lives, and once CleanUpWhenInterrupted has been called, such a signal is only
// noted. The last one to be destroyed lets it end the process.
class HeldInterrupts {
 public:
  HeldInterrupts();
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts();
};

// Fails where a signal is waiting, so that long work can stop early.
absl::Status CheckNotInterrupted();

}  // namespace graphrw
