// What reading and writing files share.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace graphrw {

// Closes a file descriptor, which is negative where opening it failed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  // A network file system may report a failed write only now.
  bool Close() { return close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

// After a read or a write has failed: is it worth another try? A descriptor that was inherited may
// be non-blocking, and this then waits until it is ready for `event`.
inline bool ShouldRetry(int descriptor, int16_t event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted = {descriptor, event, 0};
  return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

// "cannot `action`: No such file or directory".
inline absl::Status SystemError(absl::string_view action, int error = errno) {
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot ", action, ": ", std::generic_category().message(error))};
}

}  // namespace graphrw
