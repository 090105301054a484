// Watching long work, and stopping it.
#pragma once

#include <functional>

#include "absl/strings/string_view.h"

namespace graphrw {

// While it lives, the work that this thread asks of graphrw calls `watch` often, so that should be
// quick. `share` is how much of `activity` is done, from 0 to 1, or negative where that is not
// known. If `watch` returns false, the work ends with kCancelled.
class ProgressWatcher {
 public:
  using Watch = std::function<bool(absl::string_view activity, double share)>;

  explicit ProgressWatcher(Watch watch);
  ProgressWatcher(const ProgressWatcher&) = delete;
  ProgressWatcher& operator=(const ProgressWatcher&) = delete;
  ~ProgressWatcher();

 private:
  Watch watch_;
  const Watch* outer_;
};

}  // namespace graphrw
