#include "support/arena.h"

#include <algorithm>
#include <memory>
#include <new>

#include "support/platform.h"

namespace graphrw {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

absl::string_view Arena::Copy(absl::string_view text) {
  if (text.empty()) return {};
  char* copy = static_cast<char*>(Allocate(text.size()));
  text.copy(copy, text.size());
  return {copy, text.size()};
}

void Arena::AddBlock(size_t at_least) {
  block_size_ = std::min(2 * block_size_, 4 * kHugePage);
  free_ = std::max(block_size_, at_least);
  next_ = blocks_.emplace_back(AllocateBuffer(free_)).get();
}

std::shared_ptr<char> AllocateBuffer(size_t bytes) {
  if (bytes < kHugePage) {
    return {static_cast<char*>(::operator new(bytes)), [](char* p) { ::operator delete(p); }};
  }
  // glibc does not reuse a freed block for another aligned one of its size, so the heap would grow.
  size_t space = bytes + kHugePage;
  void* buffer = ::operator new(space);
  const std::shared_ptr<void> block(buffer, [](void* p) { ::operator delete(p); });
  std::align(kHugePage, bytes, buffer, space);
  AdviseHugePages(buffer, bytes / kHugePage * kHugePage);
  return {block, static_cast<char*>(buffer)};
}

}  // namespace graphrw
