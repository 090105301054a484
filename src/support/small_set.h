// A set that is nearly always tiny, but must stay linear where it is not. It keeps its order.
#pragma once

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace graphrw {

template <typename T>
class SmallSet {
 public:
  bool Contains(const T& item) const {
    return items_.size() <= kSmall ? absl::c_linear_search(items_, item) : index_.contains(item);
  }
  void Insert(const T& item) {
    if (Contains(item)) return;
    items_.push_back(item);
    if (items_.size() > kSmall) index_.insert(items_.begin() + index_.size(), items_.end());
  }
  absl::Span<const T> items() const { return items_; }

 private:
  static constexpr size_t kSmall = 16;

  absl::InlinedVector<T, 8> items_;
  absl::flat_hash_set<T> index_;
};

}  // namespace graphrw
