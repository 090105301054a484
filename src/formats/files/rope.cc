#include "formats/files/rope.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "formats/limits.h"
#include "support/arena.h"

namespace graphrw {
namespace {

constexpr int64_t kAlignment = 64;

// Computes bytes [first, first + count) of `tensor` in `scratch`, and moves that past them.
absl::string_view Compute(const Tensor& tensor, int64_t first, int64_t count, char*& scratch) {
  const auto width = static_cast<int64_t>(ElementSize(tensor.dtype()));
  const int64_t elements = (first % width + count + width - 1) / width;
  tensor.Read(first / width, elements, scratch);
  const absl::string_view bytes(scratch + first % width, count);
  scratch += (elements * width + kAlignment - 1) / kAlignment * kAlignment;
  return bytes;
}

}  // namespace

void Rope::Grow(size_t count) {
  capacity_ = std::max({2 * capacity_, used_ + count, size_t{1024}});
  const std::shared_ptr<char> old = std::exchange(own_, AllocateBuffer(capacity_));
  std::copy_n(old.get(), used_, own_.get());
}

void Rope::AddLoan(int64_t size, const char* data, Tensor tensor) {
  loans_.push_back({used_, lent_bytes_, size, data, std::move(tensor)});
  lent_bytes_ += size;
}

void Rope::Borrow(absl::string_view bytes) {
  if (std::ssize(bytes) < kShortestLoan) return Append(bytes);
  AddLoan(std::ssize(bytes), bytes.data(), {});
}

void Rope::AppendElements(const Tensor& tensor) {
  // Only a splat is larger. No message that holds it is written, and its true size might overflow.
  constexpr int64_t kMostElements = int64_t{1} << 38;
  const int64_t size =
      std::min(tensor.size(), kMostElements) * static_cast<int64_t>(ElementSize(tensor.dtype()));
  if (size >= kShortestLoan) {
    const absl::string_view stored = tensor.stored_view().value_or("");
    return AddLoan(size, std::ssize(stored) == size ? stored.data() : nullptr, tensor);
  }
  alignas(kAlignment) std::array<char, kShortestLoan> elements;
  tensor.Read(0, tensor.size(), elements.data());
  Append({elements.data(), static_cast<size_t>(size)});
}

void Rope::ReplaceByte(Mark mark, absl::string_view bytes) {
  if (const size_t growth = bytes.size() - 1; growth > 0) {
    const size_t moved = used_ - mark.own_bytes;
    Extend(growth);
    std::memmove(own_.get() + mark.own_bytes + growth, own_.get() + mark.own_bytes, moved);
    for (size_t i = mark.loans; i < loans_.size(); ++i) loans_[i].position += growth;
  }
  bytes.copy(own_.get() + mark.own_bytes, bytes.size());
}

size_t Rope::ScratchSize(int64_t count) {
  return count + (count / kShortestLoan + 2) * 2 * kAlignment;
}

std::vector<absl::string_view> Rope::Parts(int64_t first, int64_t count, char* scratch) const {
  std::vector<absl::string_view> parts;
  const int64_t last = first + count;
  auto loan = absl::c_partition_point(
      loans_, [&](const Loan& earlier) { return earlier.offset() + earlier.size <= first; });
  for (int64_t next = first; next < last; next += std::ssize(parts.back())) {
    if (loan == loans_.end()) {
      parts.emplace_back(own_.get() + (next - lent_bytes_), last - next);
    } else if (next < loan->offset()) {
      parts.emplace_back(own_.get() + (next - loan->lent_before),
                         std::min(last, loan->offset()) - next);
    } else {
      const int64_t skipped = next - loan->offset();
      const int64_t length = std::min(last - next, loan->size - skipped);
      parts.push_back(loan->data != nullptr ? absl::string_view(loan->data + skipped, length)
                                            : Compute(loan->tensor, skipped, length, scratch));
      ++loan;
    }
  }
  return parts;
}

std::string Rope::Flatten() const {
  const int64_t step = std::min<int64_t>(size(), 256 << 10);
  const std::shared_ptr<char> scratch = AllocateBuffer(ScratchSize(step));
  std::string bytes;
  bytes.reserve(size());
  for (int64_t first = 0; first < size(); first += step) {
    for (absl::string_view part : Parts(first, std::min(step, size() - first), scratch.get())) {
      bytes.append(part.data(), part.size());
    }
  }
  return bytes;
}

}  // namespace graphrw
