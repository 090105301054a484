// Memory that is handed out in order and freed all at once.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/strings/string_view.h"

namespace graphrw {

class Arena {
 public:
  // The destructors of these objects are the caller's to run.
  template <typename T, typename... Args>
  T* New(Args... args) {
    static_assert(alignof(T) <= kAlignment);
    return new (Allocate(sizeof(T))) T(args...);
  }
  template <typename T>
  T* NewArray(size_t count) {
    static_assert(alignof(T) <= kAlignment);
    T* objects = static_cast<T*>(Allocate(count * sizeof(T)));
    std::uninitialized_default_construct_n(objects, count);
    return objects;
  }

  absl::string_view Copy(absl::string_view text);

 private:
  static constexpr size_t kAlignment = 8;

  void* Allocate(size_t bytes) {
    bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
    if (bytes > free_) AddBlock(bytes);
    free_ -= bytes;
    next_ += bytes;
    return next_ - bytes;
  }
  void AddBlock(size_t at_least);

  std::vector<std::shared_ptr<char>> blocks_;
  size_t block_size_ = 2048;
  char* next_ = nullptr;
  size_t free_ = 0;
};

// Uninitialized memory, aligned for any scalar. A large buffer asks for huge pages, since
// faulting in small ones costs more than filling them.
std::shared_ptr<char> AllocateBuffer(size_t bytes);

}  // namespace graphrw
