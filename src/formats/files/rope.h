// The bytes of an output, put together without copying or computing its weights.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "ir/tensor.h"

namespace graphrw {

class Rope {
 public:
  // A place between two bytes.
  struct Mark {
    size_t own_bytes = 0;
    size_t loans = 0;
  };
  // Shorter runs of bytes are copied, which bounds the number of parts in a range.
  static constexpr int64_t kShortestLoan = 4096;

  int64_t size() const { return static_cast<int64_t>(used_) + lent_bytes_; }
  Mark end() const { return {used_, loans_.size()}; }

  // Makes room for so many bytes of its own, which cost nothing until they are written.
  void Reserve(size_t count) {
    if (count > capacity_ - used_) Grow(count);
  }
  void Append(absl::string_view bytes) { bytes.copy(Extend(bytes.size()), bytes.size()); }
  // `bytes` must outlive the rope.
  void Borrow(absl::string_view bytes);
  // Every element of a plain tensor.
  void AppendElements(const Tensor& tensor);
  // Replaces the one byte that was appended at `mark` with one or more.
  void ReplaceByte(Mark mark, absl::string_view bytes);

  // The bytes [first, first + count), in parts. Those that must be computed are put in `scratch`,
  // which is aligned and holds ScratchSize(count) bytes. Any thread may call it.
  std::vector<absl::string_view> Parts(int64_t first, int64_t count, char* scratch) const;
  static size_t ScratchSize(int64_t count);
  std::string Flatten() const;

 private:
  // Bytes that come before own_[position]: `data`, or where that is null the tensor's elements.
  struct Loan {
    size_t position;
    int64_t lent_before;
    int64_t size;
    const char* data;
    Tensor tensor;

    int64_t offset() const { return static_cast<int64_t>(position) + lent_before; }
  };

  char* Extend(size_t count) {
    Reserve(count);
    used_ += count;
    return own_.get() + used_ - count;
  }
  void Grow(size_t count);
  void AddLoan(int64_t size, const char* data, Tensor tensor);

  std::shared_ptr<char> own_;
  size_t used_ = 0;
  size_t capacity_ = 0;
  std::vector<Loan> loans_;
  int64_t lent_bytes_ = 0;
};

}  // namespace graphrw
