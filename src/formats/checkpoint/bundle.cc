#include "formats/checkpoint/bundle.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "formats/checkpoint/checksum.h"
#include "formats/checkpoint/table.h"
#include "formats/file_kind.h"
#include "graphrw/checkpoint.pb.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr size_t kChecksumBytes = 4;

// Strings are stored as their lengths, a checksum of those, and their bytes. The checksum of the
// whole takes each length as four bytes.
absl::StatusOr<uint32_t> ChecksumOf(DType dtype, int64_t count, absl::string_view data) {
  Checksum checksum;
  if (dtype == DType::kString) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> lengths, ConsumeVarints(data, count));
    const std::vector<uint32_t> words(lengths.begin(), lengths.end());
    checksum.Add({reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)});
  }
  checksum.Add(data);
  return checksum.Masked();
}

// The 8-bit floats and the 4-bit and 2-bit integers are types that graphrw only carries through.
// Each element takes one byte.
DType StoredAs(DType dtype) {
  constexpr DType kFloat8E5M2{24};
  constexpr DType kUint2{32};
  return dtype >= kFloat8E5M2 && dtype <= kUint2 ? DType::kU8 : dtype;
}

struct Shard {
  std::string name;
  Bundle::Bytes bytes;
  int64_t unclaimed = 0;  // No two tensors share bytes, which bounds the work of checking them.
};

absl::StatusOr<std::vector<Shard>> OpenShards(const std::string& prefix, absl::string_view row,
                                              const Bundle::Opener& open) {
  const absl::StatusOr<checkpoint::Header> header = ParseMessage<checkpoint::Header>(row);
  if (!header.ok()) return At(prefix + ".index", header.status());
  if (header->is_big_endian()) {
    return Unsupported(prefix, ".index: it was written by a big-endian machine");
  }
  const int64_t count = header->num_shards();
  std::vector<Shard> shards;
  for (int64_t index = 0; index < count; ++index) {
    const std::string suffix = ShardSuffix(index, count);
    absl::StatusOr<Bundle::Bytes> bytes = open(suffix);
    if (absl::IsNotFound(bytes.status())) {
      return absl::NotFoundError(absl::StrCat(
          prefix, suffix, ": this shard of the checkpoint is missing; copy the model again"));
    }
    RETURN_IF_ERROR(bytes.status());
    RETURN_IF_ERROR(At(prefix + suffix, RefuseLfsPointer(bytes->view)));
    shards.push_back({prefix + suffix, *bytes, std::ssize(bytes->view)});
  }
  return shards;
}

}  // namespace

std::string ShardSuffix(int64_t index, int64_t count) {
  return absl::StrFormat(".data-%05d-of-%05d", index, count);
}

absl::StatusOr<Bundle::Entry> Bundle::DecodeEntry(const checkpoint::Entry& message) {
  Entry entry;
  entry.dtype = static_cast<DType>(message.dtype());
  ASSIGN_OR_RETURN(entry.shape, DecodeExtents(message.shape().SerializeAsString()));
  for (const checkpoint::Slice& part : message.slices()) {
    ASSIGN_OR_RETURN(entry.parts.emplace_back(), Slice::Decode(part, entry.shape));
  }
  return entry;
}

absl::StatusOr<Bundle> Bundle::Open(const std::string& prefix, const Opener& open) {
  const std::string index_name = prefix + ".index";
  ASSIGN_OR_RETURN(const Bytes index, open(".index"));
  RETURN_IF_ERROR(At(index_name, RefuseLfsPointer(index.view)));
  absl::StatusOr<TableRows> rows = ReadTable(index.view);
  // The header has the empty key.
  if (rows.ok() && (rows->empty() || !rows->front().first.empty())) rows = FieldReader::Damaged();
  if (!rows.ok()) return At(index_name, rows.status());
  ASSIGN_OR_RETURN(std::vector<Shard> shards, OpenShards(prefix, rows->front().second, open));

  Bundle bundle;
  for (const auto& [key, row] : absl::MakeSpan(*rows).subspan(1)) {
    checkpoint::Entry message;
    absl::StatusOr<Entry> entry =
        message.ParseFromString(row) ? DecodeEntry(message) : FieldReader::Damaged();
    const uint64_t shard_index = message.shard_id();
    if (entry.ok() && entry->parts.empty() && shard_index >= shards.size()) {
      entry = Invalid("it is in a shard that the index does not list");
    }
    if (!entry.ok()) return At(absl::StrCat(index_name, ": ", Quoted(key)), entry.status());
    if (entry->parts.empty()) {
      Shard& shard = shards[shard_index];
      const uint64_t size = message.size();
      const absl::string_view data = absl::ClippedSubstr(shard.bytes.view, message.offset(), size);
      shard.unclaimed -= std::ssize(data);
      // A variant has a layout of its own, and is never read.
      if (data.size() != size || shard.unclaimed < 0 ||
          (entry->dtype != DType::kVariant &&
           ChecksumOf(entry->dtype, *ElementCount(entry->shape), data) !=
               absl::StatusOr<uint32_t>(message.crc32c()))) {
        return absl::DataLossError(absl::StrCat(shard.name, ": this shard of the checkpoint is ",
                                                data.size() != size
                                                    ? "cut short, before the end of "
                                                    : "corrupt: the checksum fails for ",
                                                Quoted(key), "; copy the model again"));
      }
      entry->data = {data, shard.bytes.owner};
    }
    if (key[0] != '\0') bundle.keys_.push_back(key);
    bundle.entries_.emplace(key, *std::move(entry));
  }
  return bundle;
}

absl::StatusOr<Tensor> Bundle::TensorOf(const Entry& entry) {
  if (entry.dtype == DType::kString) {
    return DecodeStrings(entry.shape, entry.data.view, kChecksumBytes);
  }
  if (ElementSize(StoredAs(entry.dtype)) == 0) {
    return Unsupported("its type, ", DTypeName(entry.dtype), ", cannot be read");
  }
  return ViewOfElements(StoredAs(entry.dtype), entry.shape, entry.data.view, entry.data.owner);
}

absl::StatusOr<Tensor> Bundle::Read(absl::string_view key, absl::string_view slice) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return Invalid("the checkpoint has no ", Quoted(key));
  const Entry& entry = found->second;
  absl::StatusOr<Tensor> tensor = [&]() -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const Slice wanted, Slice::Parse(slice, entry.shape));
    std::vector<std::pair<Slice, Tensor>> parts;
    if (entry.parts.empty()) {
      ASSIGN_OR_RETURN(Tensor whole, TensorOf(entry));
      parts.emplace_back(Slice::Whole(entry.shape), std::move(whole));
    }
    for (const Slice& part : entry.parts) {
      if (!part.Meets(wanted, entry.shape)) continue;
      const auto stored = entries_.find(part.Key(key));
      if (stored == entries_.end() || stored->second.dtype != entry.dtype ||
          stored->second.shape != part.ExtentsIn(entry.shape)) {
        return Invalid("a part of it is missing");
      }
      ASSIGN_OR_RETURN(Tensor piece, TensorOf(stored->second));
      parts.emplace_back(part, std::move(piece));
    }
    ASSIGN_OR_RETURN(Tensor whole, Assemble(StoredAs(entry.dtype), entry.shape, wanted, parts));
    return whole.dtype() == entry.dtype ? whole : WithOpaqueType(whole, entry.dtype);
  }();
  return tensor.ok() ? tensor : At("the checkpoint's " + Quoted(key), tensor.status());
}

}  // namespace graphrw
