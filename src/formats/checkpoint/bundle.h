// A checkpoint's tensors: an index, which is a LevelDB table, and shards of raw bytes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/checkpoint/bundle_slices.h"
#include "formats/graphdef/tensor_proto.h"
#include "ir/tensor.h"

namespace graphrw {

// The tensor that a checkpoint has under `key`, or the part of it that RestoreV2's
// `shape_and_slices` would name as `slice`.
using CheckpointReader =
    std::function<absl::StatusOr<Tensor>(absl::string_view key, absl::string_view slice)>;

inline constexpr absl::string_view kVersion1Checkpoint =
    "it is a version 1 checkpoint; restore it in TensorFlow and save it with "
    "tf.compat.v1.train.Saver(write_version=2)";

// The entry that holds a checkpoint::ObjectGraph.
inline constexpr const char* kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// What follows a checkpoint's prefix in the name of a shard.
std::string ShardSuffix(int64_t index, int64_t count);

class Bundle {
 public:
  struct Bytes {
    absl::string_view view;
    Owner owner;
  };
  // Gives the file whose name ends in `suffix`, such as ".index".
  using Opener = std::function<absl::StatusOr<Bytes>(const std::string& suffix)>;

  // Verifies every checksum. An error names the file, which is `prefix` and a suffix.
  static absl::StatusOr<Bundle> Open(const std::string& prefix, const Opener& open);

  // Sorted, and without the keys of a partitioned tensor's parts.
  const std::vector<std::string>& keys() const { return keys_; }
  // As a CheckpointReader. A tensor that is stored in one piece is a view of its shard.
  absl::StatusOr<Tensor> Read(absl::string_view key, absl::string_view slice = "") const;

 private:
  struct Entry {
    DType dtype = DType::kUnknown;
    Ints shape;
    Bytes data;
    std::vector<Slice> parts;  // Where there are any, each has an entry that holds the data.
  };

  static absl::StatusOr<Entry> DecodeEntry(const checkpoint::Entry& message);
  static absl::StatusOr<Tensor> TensorOf(const Entry& entry);

  std::vector<std::string> keys_;
  absl::flat_hash_map<std::string, Entry> entries_;
};

}  // namespace graphrw
