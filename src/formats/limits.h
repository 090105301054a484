// What is refused as too large. docs/formats.md states these.
#pragma once

#include <cstdint>

namespace graphrw {

// Protobuf's own limit on a message, and so TensorFlow's on a graph.
inline constexpr int64_t kMaxMessageBytes = (int64_t{1} << 31) - 1;
// Text is held to the same limit as it is read, so none larger is written.
inline constexpr const char* kTextIsTooLarge =
    "as text it would take over 2 GiB, which could not be read back; write a .pb file";

// Protobuf's default limit on messages within messages.
inline constexpr int kMaxMessageDepth = 100;
// Of a rule file, a target file or the like.
inline constexpr int64_t kMaxTextFileBytes = 64 << 20;

// A few bytes can declare a million outputs, so a model has this many in all, and some more for
// each of its nodes.
inline constexpr int64_t kOutputAllowance = 1 << 21;
inline constexpr int64_t kOutputAllowancePerNode = 8;

}  // namespace graphrw
