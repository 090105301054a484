// CRC-32C, in the form in which LevelDB and TensorFlow store it.
#pragma once

#include <isa-l/crc.h>

#include <bit>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace graphrw {

class Checksum {
 public:
  void Add(absl::string_view bytes) {
    for (absl::string_view piece; !bytes.empty(); bytes.remove_prefix(piece.size())) {
      piece = bytes.substr(0, 1 << 30);
      state_ = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data())),
                           static_cast<int>(piece.size()), state_);
    }
  }
  uint32_t Masked() const { return std::rotr(~state_, 15) + 0xA282EAD8; }

 private:
  uint32_t state_ = ~uint32_t{0};
};

}  // namespace graphrw
