// The parts of a partitioned tensor.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/tensor.h"

namespace graphrw {
namespace checkpoint {
class Entry;
class Slice;
}  // namespace checkpoint

// A box within a tensor.
struct Slice {
  static constexpr int64_t kWholeAxis = -1;

  static Slice Whole(const Ints& shape);
  static absl::StatusOr<Slice> Decode(const checkpoint::Slice& message, const Ints& shape);
  // As RestoreV2 takes it: "12 6 4,4:-" is rows 4 to 7 of a 12 by 6 matrix.
  static absl::StatusOr<Slice> Parse(absl::string_view text, const Ints& shape);

  // The key under which an index lists this part of the tensor `name`.
  std::string Key(absl::string_view name) const;
  Ints ExtentsIn(const Ints& shape) const;
  // Have the two an element in common?
  bool Meets(const Slice& other, const Ints& shape) const;

  Ints starts;
  Ints lengths;
};

// The box `wanted` of a tensor of `shape`, from `parts`, which must tile that box.
absl::StatusOr<Tensor> Assemble(DType dtype, const Ints& shape, const Slice& wanted,
                                const std::vector<std::pair<Slice, Tensor>>& parts);

}  // namespace graphrw
