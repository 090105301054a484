#include "formats/checkpoint/table.h"

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <memory>
#include <new>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "formats/protobuf/wire.h"

namespace graphrw {
namespace {

constexpr size_t kBlockTrailerBytes = 5;

class TableBytes : public leveldb::RandomAccessFile {
 public:
  explicit TableBytes(absl::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    // Each block has a trailer, so a shorter read comes of a size that overflowed.
    if (count < kBlockTrailerBytes || offset > bytes_.size() || count > bytes_.size() - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    *result = {bytes_.data() + offset, count};
    return {};
  }

 private:
  absl::string_view bytes_;
};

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

// No checksum covers the places of the first blocks, and LevelDB allocates whatever they say.
bool IsFooterPlausible(absl::string_view table) {
  constexpr size_t kFooterBytes = 48;
  constexpr size_t kMagicBytes = 8;
  if (table.size() < kFooterBytes || !IsTable(table)) return false;
  std::vector<int64_t> places;
  const auto footer = table.substr(table.size() - kFooterBytes, kFooterBytes - kMagicBytes);
  return ReadVarints(footer, places).ok() &&
         absl::c_all_of(places, [&](uint64_t place) { return place <= table.size(); });
}

}  // namespace

std::string EncodeTable(const TableRows& rows) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  StringFile file;
  leveldb::TableBuilder table(options, &file);
  for (const auto& [key, value] : rows) table.Add(key, value);
  table.Finish();  // Only the file could fail.
  return std::move(file.bytes);
}

bool IsTable(absl::string_view bytes) {
  return absl::EndsWith(bytes, "\x57\xFB\x80\x8B\x24\x75\x47\xDB");
}

absl::StatusOr<TableRows> ReadTable(absl::string_view bytes) try {
  if (!IsFooterPlausible(bytes)) return FieldReader::Damaged();
  TableBytes file(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  if (!leveldb::Table::Open(options, &file, bytes.size(), &opened).ok()) {
    return FieldReader::Damaged();
  }
  const std::unique_ptr<leveldb::Table> table(opened);
  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(reading));
  TableRows rows;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    // Keys ascend, which also keeps a block from being listed over and over.
    if (!rows.empty() && row->key().compare(rows.back().first) <= 0) return FieldReader::Damaged();
    rows.emplace_back(row->key().ToString(), row->value().ToString());
  }
  if (!row->status().ok()) return FieldReader::Damaged();
  return rows;
} catch (const std::bad_alloc&) {
  return FieldReader::Damaged();
}

}  // namespace graphrw
