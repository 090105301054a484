// A checkpoint's index and shards.
#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include <map>
#include <string>
#include <vector>

#include "entry.h"
#include "formats/checkpoint/bundle.h"
#include "formats/protobuf/fields.h"

namespace graphrw {
namespace {

struct StringFile : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string bytes;
};

std::string IndexOf(absl::string_view input) {
  std::map<std::string, std::string> rows;
  for (absl::string_view row : RepeatedField(input, bundle_input::kRow)) {
    rows.emplace(BytesField(row, map_entry::kKey), BytesField(row, map_entry::kValue));
  }
  if (rows.empty()) return std::string(BytesField(input, bundle_input::kIndex));
  StringFile file;
  leveldb::TableBuilder builder({}, &file);
  for (const auto& [key, value] : rows) builder.Add(key, value);
  builder.Finish();
  return file.bytes;
}

}  // namespace

void Fuzz(absl::string_view input) {
  const std::string index = IndexOf(input);
  std::vector<absl::string_view> files = RepeatedField(input, bundle_input::kShard);
  files.insert(files.begin(), index);
  size_t opened = 0;
  const auto bundle = Bundle::Open("", [&](const std::string&) -> absl::StatusOr<Bundle::Bytes> {
    if (opened == files.size()) return absl::NotFoundError("");
    return Bundle::Bytes{files[opened++], nullptr};
  });
  if (!bundle.ok()) return;
  for (const std::string& key : bundle->keys()) {
    for (const auto slice : {absl::string_view(), BytesField(input, bundle_input::kSlice)}) {
      const absl::StatusOr<Tensor> tensor = bundle->Read(key, slice);
      MessageWriter out;
      if (tensor.ok()) EncodeTensor(*tensor, /*expand=*/true, out);
      out.rope().Flatten();
    }
  }
}

}  // namespace graphrw
