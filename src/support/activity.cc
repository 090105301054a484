#include "support/activity.h"

#include <algorithm>
#include <utility>

#include "graphrw/progress.h"

namespace graphrw {
namespace {

thread_local const ProgressWatcher::Watch* current_watch = nullptr;
thread_local const Activity* current_activity = nullptr;

}  // namespace

ProgressWatcher::ProgressWatcher(Watch watch) : outer_(std::exchange(current_watch, &watch_)) {
  watch_ = [outer = outer_, own = std::move(watch)](absl::string_view activity, double share) {
    return own(activity, share) && (outer == nullptr || (*outer)(activity, share));
  };
}

ProgressWatcher::~ProgressWatcher() { current_watch = outer_; }

Activity::Activity(const char* name, int64_t steps)
    : name_(name),
      steps_(std::max<int64_t>(steps, 1)),
      outer_(std::exchange(current_activity, this)) {}

Activity::~Activity() { current_activity = outer_; }

absl::Status Activity::Report() {
  if (current_watch == nullptr) return absl::OkStatus();
  const char* name = "optimizing";
  double share = -1;
  for (const Activity* activity = current_activity; activity != nullptr;
       activity = activity->outer_) {
    name = activity->name_;
    share = std::min((static_cast<double>(activity->done_) + std::max(share, 0.0)) /
                         static_cast<double>(activity->steps_),
                     1.0);
  }
  return (*current_watch)(name, share) ? absl::OkStatus() : absl::CancelledError("it was stopped");
}

}  // namespace graphrw
