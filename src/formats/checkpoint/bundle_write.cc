#include "formats/checkpoint/bundle_write.h"

#include <cstdint>
#include <utility>

#include "formats/checkpoint/checksum.h"
#include "formats/checkpoint/table.h"
#include "formats/protobuf/wire.h"
#include "graphrw/checkpoint.pb.h"

namespace graphrw {
namespace {

absl::string_view BytesOf(const uint32_t& word) {
  return {reinterpret_cast<const char*>(&word), sizeof word};
}

// Each of these two returns the checksum of what it appends.
uint32_t AppendPlain(const Tensor& tensor, Rope& shard) {
  Checksum checksum;
  tensor.ForEachPiece(tensor.size(), [&](absl::string_view piece) {
    checksum.Add(piece);
    return true;
  });
  shard.AppendElements(tensor);
  return checksum.Masked();
}

uint32_t AppendStrings(const Tensor& tensor, MessageWriter& shard) {
  Checksum checksum;
  auto append = [&](absl::string_view bytes) {
    checksum.Add(bytes);
    shard.rope().Append(bytes);
  };
  for (int64_t i = 0; i < tensor.size(); ++i) {
    shard.Varint(tensor.string_at(i).size());
    checksum.Add(BytesOf(static_cast<uint32_t>(tensor.string_at(i).size())));
  }
  append(BytesOf(checksum.Masked()));
  for (int64_t i = 0; i < tensor.size(); ++i) append(tensor.string_at(i));
  return checksum.Masked();
}

}  // namespace

EncodedBundle EncodeBundle(const std::map<std::string, Tensor>& tensors) {
  checkpoint::Header header;
  header.set_num_shards(1);
  header.mutable_version()->set_producer(1);
  TableRows rows = {{"", header.SerializeAsString()}};
  MessageWriter shard;
  for (const auto& [key, tensor] : tensors) {
    checkpoint::Entry entry;
    entry.set_dtype(static_cast<graph::DType>(tensor.dtype()));
    graph::Shape& shape = *entry.mutable_shape();
    for (const int64_t extent : tensor.shape()) shape.add_dim()->set_size(extent);
    entry.set_offset(shard.rope().size());
    entry.set_crc32c(tensor.is_plain() ? AppendPlain(tensor, shard.rope())
                                       : AppendStrings(tensor, shard));
    entry.set_size(shard.rope().size() - entry.offset());
    rows.emplace_back(key, entry.SerializeAsString());
  }
  EncodedBundle bundle = {.index = {}, .shard = std::move(shard.rope())};
  bundle.index.Append(EncodeTable(rows));
  return bundle;
}

}  // namespace graphrw
