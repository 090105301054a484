// Whether a rule changed the graph, and if not, why.
#pragma once

#include "absl/strings/string_view.h"

namespace graphrw {

// Most attempts fail, so a reason is a literal and costs nothing.
class [[nodiscard]] Outcome {
 public:
  static constexpr Outcome Applied() { return Outcome(nullptr); }
  // `reason` is about the root, and reads like "its condition is not a constant".
  static constexpr Outcome Declined(const char* reason) { return Outcome(reason); }

  bool applied() const { return reason_ == nullptr; }
  absl::string_view reason() const { return applied() ? "" : reason_; }

 private:
  explicit constexpr Outcome(const char* reason) : reason_(reason) {}

  const char* reason_;
};

}  // namespace graphrw
