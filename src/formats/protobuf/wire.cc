#include "formats/protobuf/wire.h"

#include "formats/limits.h"
#include "support/status.h"

namespace graphrw {

absl::Status FieldReader::Damaged() { return Invalid("the data is cut short or damaged"); }

bool FieldReader::ReadOtherValue() {
  value_ = stream_.CurrentPosition();
  integer_ = 0;
  if ((tag_ & 7) == kVarintWire) return stream_.ReadVarint64(&integer_);
  if ((tag_ & 7) == kFixed64Wire) return stream_.ReadLittleEndian64(&integer_);
  if ((tag_ & 7) != kFixed32Wire) return false;  // TensorFlow has never used groups.
  uint32_t bits = 0;
  const bool is_read = stream_.ReadLittleEndian32(&bits);
  integer_ = bits;
  return is_read;
}

absl::Status CheckFields(absl::string_view message) {
  FieldReader field(message);
  while (field.Next()) {
  }
  return field.status();
}

absl::Status CheckMessageSize(const Rope& message) {
  if (message.size() <= kMaxMessageBytes) return absl::OkStatus();
  return Invalid("the result is over protobuf's limit of 2 GiB, so TensorFlow could not load it");
}

absl::Status ReadVarints(absl::string_view packed, std::vector<int64_t>& values) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(packed.data()),
                                                static_cast<int>(packed.size()));
  while (stream.CurrentPosition() < std::ssize(packed)) {
    uint64_t value = 0;
    if (!stream.ReadVarint64(&value)) return FieldReader::Damaged();
    values.push_back(static_cast<int64_t>(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> ConsumeVarints(absl::string_view& bytes, int64_t count) {
  const absl::string_view within = bytes.substr(0, kMaxMessageBytes);
  size_t end = 0;
  for (int64_t seen = 0; seen < count; seen += (within[end++] & 0x80) == 0 ? 1 : 0) {
    if (end == within.size()) return FieldReader::Damaged();
  }
  std::vector<int64_t> values;
  RETURN_IF_ERROR(ReadVarints(bytes.substr(0, end), values));
  bytes.remove_prefix(end);
  return values;
}

absl::string_view BytesField(absl::string_view message, Tag tag) {
  absl::string_view bytes;
  for (FieldReader field(message); field.Next();) {
    if (field.tag() == tag) bytes = field.bytes();
  }
  return bytes;
}

int64_t IntegerField(absl::string_view message, Tag tag) {
  int64_t integer = 0;
  for (FieldReader field(message); field.Next();) {
    if (field.tag() == tag) integer = field.integer();
  }
  return integer;
}

std::vector<absl::string_view> RepeatedField(absl::string_view message, Tag tag) {
  std::vector<absl::string_view> items;
  for (FieldReader field(message); field.Next();) {
    if (field.tag() == tag) items.push_back(field.bytes());
  }
  return items;
}

}  // namespace graphrw
