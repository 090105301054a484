// Protobuf's wire format. Generated code would copy every weight, in and out.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/files/rope.h"

namespace graphrw {

static_assert(std::endian::native == std::endian::little, "Weights are used as they lie on disk.");

// A field's number and wire type. As in protobuf, a field of another type than the schema gives
// it is an unknown field.
using Tag = uint32_t;
enum WireType : uint32_t { kVarintWire = 0, kFixed64Wire = 1, kBytesWire = 2, kFixed32Wire = 5 };
constexpr Tag MakeTag(uint32_t number, WireType type) { return number << 3 | type; }
constexpr Tag VarintTag(uint32_t number) { return MakeTag(number, kVarintWire); }
constexpr Tag BytesTag(uint32_t number) { return MakeTag(number, kBytesWire); }
constexpr Tag Fixed32Tag(uint32_t number) { return MakeTag(number, kFixed32Wire); }

// Steps through the fields of a message of at most kMaxMessageBytes.
class FieldReader {
 public:
  explicit FieldReader(absl::string_view message)
      : message_(message),
        stream_(reinterpret_cast<const uint8_t*>(message.data()),
                static_cast<int>(message.size())) {}

  // False at the end, and at the first byte that makes no sense: see status().
  bool Next() {
    start_ = end_;
    if (start_ == message_.size()) return false;
    tag_ = stream_.ReadTagNoLastTag();
    const bool is_read = (tag_ & 7) == kBytesWire ? ReadBytes() : ReadOtherValue();
    if (!is_read || tag_ < MakeTag(1, kVarintWire)) return false;
    end_ = stream_.CurrentPosition();
    return true;
  }
  // Once Next has returned false: was that the end?
  absl::Status status() const { return start_ == message_.size() ? absl::OkStatus() : Damaged(); }
  static absl::Status Damaged();

  Tag tag() const { return tag_; }
  int64_t integer() const { return static_cast<int64_t>(integer_); }
  // The value, without a length before it.
  absl::string_view bytes() const { return {message_.data() + value_, end_ - value_}; }
  // The whole field.
  absl::string_view encoded() const { return {message_.data() + start_, end_ - start_}; }
  void AppendTo(std::string& fields) const { fields.append(encoded().data(), encoded().size()); }

  // Is this part of a repeated field of numbers, packed under `packed` or given singly as `type`?
  // Either way, bytes() holds some of them.
  bool IsRepeated(Tag packed, WireType type) const {
    return tag_ == packed || tag_ == MakeTag(packed >> 3, type);
  }

 private:
  bool ReadBytes() {
    int length = 0;
    if (!stream_.ReadVarintSizeAsInt(&length)) return false;
    value_ = stream_.CurrentPosition();
    return stream_.Skip(length);
  }
  bool ReadOtherValue();

  absl::string_view message_;
  google::protobuf::io::CodedInputStream stream_;
  Tag tag_ = 0;
  uint64_t integer_ = 0;
  size_t start_ = 0;
  size_t value_ = 0;
  size_t end_ = 0;
};

// Fails unless `message` is a whole number of fields.
absl::Status CheckFields(absl::string_view message);
// Fails where `message` is more than protobuf reads.
absl::Status CheckMessageSize(const Rope& message);

// Appends packed varints to `values`.
absl::Status ReadVarints(absl::string_view packed, std::vector<int64_t>& values);
// Takes `count` varints from the start of `bytes`.
absl::StatusOr<std::vector<int64_t>> ConsumeVarints(absl::string_view& bytes, int64_t count);

// These read a part of a message whose damage would show elsewhere, or is of no consequence. An
// absent field is empty or zero, and of several the last counts.
absl::string_view BytesField(absl::string_view message, Tag tag);
int64_t IntegerField(absl::string_view message, Tag tag);
std::vector<absl::string_view> RepeatedField(absl::string_view message, Tag tag);

// Fills a generated message, which holds no weights.
template <typename Message>
absl::StatusOr<Message> ParseMessage(absl::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return FieldReader::Damaged();
  return message;
}

// Appends fields to a rope.
class MessageWriter {
 public:
  Rope& rope() { return rope_; }

  void Varint(uint64_t value) {
    VarintBuffer buffer;
    rope_.Append(Encode(value, buffer));
  }
  void Integer(Tag tag, int64_t value) {
    Varint(tag);
    Varint(value);
  }
  void Bytes(Tag tag, absl::string_view bytes) {
    Integer(tag, std::ssize(bytes));
    rope_.Append(bytes);
  }
  // A field that holds whatever `write_contents()` appends.
  template <typename Writer>
  void Nested(Tag tag, Writer write_contents) {
    Varint(tag);
    const Rope::Mark length = rope_.end();
    Varint(0);
    const int64_t start = rope_.size();
    write_contents();
    VarintBuffer buffer;
    rope_.ReplaceByte(length, Encode(rope_.size() - start, buffer));
  }

 private:
  using VarintBuffer = std::array<uint8_t, 10>;

  static absl::string_view Encode(uint64_t value, VarintBuffer& buffer) {
    const uint8_t* end =
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data());
    return {reinterpret_cast<const char*>(buffer.data()), static_cast<size_t>(end - buffer.data())};
  }

  Rope rope_;
};

}  // namespace graphrw
