// Tells a ProgressWatcher what is being done.
#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace graphrw {

// A stretch of work in equal steps. One that starts within another is a part of that one's step.
class Activity {
 public:
  // `name` is a literal, such as "comparing".
  Activity(const char* name, int64_t steps);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  void CountStep() { ++done_; }

  // Calls the watcher, if there is one, and fails with kCancelled if that asks to stop.
  static absl::Status Report();

 private:
  const char* name_;
  int64_t steps_;
  int64_t done_ = 0;
  const Activity* outer_;
};

}  // namespace graphrw
