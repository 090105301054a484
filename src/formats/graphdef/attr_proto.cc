#include "formats/graphdef/attr_proto.h"

#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "formats/limits.h"
#include "formats/protobuf/fields.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

class AttrDecoder {
 public:
  explicit AttrDecoder(const Owner& owner) : owner_(owner) {}

  absl::StatusOr<std::vector<Attr>> Map(absl::string_view message, Tag tag) {
    std::vector<Attr> attrs;
    attrs.reserve(2);
    FieldReader field(message);
    while (field.Next()) {
      if (field.tag() != tag) continue;
      absl::string_view name;
      absl::string_view encoded;
      FieldReader entry(field.bytes());
      while (entry.Next()) {
        if (entry.tag() == map_entry::kKey) name = entry.bytes();
        if (entry.tag() == map_entry::kValue) encoded = entry.bytes();
      }
      RETURN_IF_ERROR(entry.status());
      absl::StatusOr<AttrValue> value = Value(encoded);
      if (!value.ok()) {
        return depth_ > 0 ? value.status() : At("attribute " + Quoted(name), value.status());
      }
      attrs.push_back({std::string(name), *std::move(value)});
    }
    RETURN_IF_ERROR(field.status());
    return attrs;
  }

 private:
  absl::StatusOr<AttrValue> Value(absl::string_view message) {
    AttrValue value;
    FieldReader field(message);
    while (field.Next()) {
      ASSIGN_OR_RETURN(AttrValue found, Alternative(field));
      if (found.kind() != AttrValue::kNone) value = std::move(found);
    }
    RETURN_IF_ERROR(field.status());
    if (value.kind() == AttrValue::kNone) return AttrValue(OpaqueAttr{std::string(message)});
    return value;
  }

  // Of kind kNone where the field has no form here.
  absl::StatusOr<AttrValue> Alternative(const FieldReader& field) {
    switch (field.tag()) {
      case attr_value::kList:
        return List(field.bytes());
      case attr_value::kString:
        return AttrValue(std::string(field.bytes()));
      case attr_value::kInt:
        return AttrValue(field.integer());
      case attr_value::kFloat:
        return AttrValue(std::bit_cast<float>(static_cast<uint32_t>(field.integer())));
      case attr_value::kBool:
        return AttrValue(field.integer() != 0);
      case attr_value::kType:
        return AttrValue(static_cast<DType>(field.integer()));
      case attr_value::kShape:
        return DecodeShape(field.bytes());
      case attr_value::kTensor:
        return DecodeTensor(field.bytes(), owner_);
      case attr_value::kFunction:
        return Reference(field.bytes());
      default:
        return AttrValue();
    }
  }

  absl::StatusOr<AttrValue> List(absl::string_view message) {
    std::vector<AttrValue> items;
    std::vector<int64_t> ints;
    bool is_known = true;
    FieldReader field(message);
    while (field.Next()) {
      if (field.IsRepeated(list_value::kInts, kVarintWire)) {
        RETURN_IF_ERROR(ReadVarints(field.bytes(), ints));
      } else {
        ASSIGN_OR_RETURN(const bool is_read, AppendItems(field, items));
        is_known = is_known && is_read;
      }
    }
    RETURN_IF_ERROR(field.status());
    auto is_like_first = [&](const AttrValue& item) { return item.kind() == items[0].kind(); };
    if (!is_known || !absl::c_all_of(items, is_like_first) || (!ints.empty() && !items.empty())) {
      return AttrValue();
    }
    return items.empty() ? Ints(ints.begin(), ints.end()) : AttrValue::List(std::move(items));
  }

  // Returns whether it is one of a list's fields.
  absl::StatusOr<bool> AppendItems(const FieldReader& field, std::vector<AttrValue>& items) {
    const absl::string_view bytes = field.bytes();
    const bool is_type = field.IsRepeated(list_value::kTypes, kVarintWire);
    if (is_type || field.IsRepeated(list_value::kBools, kVarintWire)) {
      std::vector<int64_t> values;
      RETURN_IF_ERROR(ReadVarints(bytes, values));
      for (const int64_t value : values) {
        items.push_back(is_type ? AttrValue(static_cast<DType>(value)) : AttrValue(value != 0));
      }
    } else if (field.IsRepeated(list_value::kFloats, kFixed32Wire)) {
      if (bytes.size() % sizeof(float) != 0) return FieldReader::Damaged();
      for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, bytes.data() + offset, sizeof(float));
        items.emplace_back(value);
      }
    } else if (field.tag() == list_value::kFunctions) {
      ASSIGN_OR_RETURN(items.emplace_back(), Reference(bytes));
    } else if (field.tag() == list_value::kStrings || field.tag() == list_value::kShapes ||
               field.tag() == list_value::kTensors) {
      ASSIGN_OR_RETURN(items.emplace_back(), Alternative(field));  // These three tags agree.
    } else {
      return false;
    }
    return true;
  }

  absl::StatusOr<AttrValue> Reference(absl::string_view message) {
    // Each level is a map entry, an AttrValue and a NameAttrList.
    constexpr int kMaxDepth = kMaxMessageDepth / 3;
    if (depth_ == kMaxDepth) return Invalid("functions are nested over ", kMaxDepth, " deep");
    ++depth_;
    absl::StatusOr<std::vector<Attr>> attrs = Map(message, name_attr_list::kAttr);
    --depth_;
    RETURN_IF_ERROR(attrs.status());
    return AttrValue(FunctionRef{std::string(BytesField(message, name_attr_list::kName)),
                                 Attrs(*std::move(attrs))});
  }

  const Owner& owner_;
  int depth_ = 0;
};

void EncodeReference(const FunctionRef& function, bool expand, MessageWriter& out) {
  out.Bytes(name_attr_list::kName, function.name);
  EncodeAttrs(function.attrs, name_attr_list::kAttr, expand, out);
}

// A number, without a tag.
void EncodeNumber(const AttrValue& value, MessageWriter& out) {
  if (value.kind() == AttrValue::kFloat) {
    const float number = value.as_float();
    out.rope().Append({reinterpret_cast<const char*>(&number), sizeof(number)});
  } else if (value.kind() == AttrValue::kType) {
    out.Varint(static_cast<int64_t>(value.as_type()));
  } else {
    out.Varint(value.kind() == AttrValue::kBool ? int64_t{value.as_bool()} : value.as_int());
  }
}

void EncodeValue(const AttrValue& value, bool expand, MessageWriter& out);

void EncodeList(absl::Span<const AttrValue> items, bool expand, MessageWriter& out) {
  auto packed = [&](Tag tag) {
    out.Nested(tag, [&] {
      for (const AttrValue& item : items) EncodeNumber(item, out);
    });
  };
  if (items[0].kind() == AttrValue::kFloat) return packed(list_value::kFloats);
  if (items[0].kind() == AttrValue::kBool) return packed(list_value::kBools);
  if (items[0].kind() == AttrValue::kType) return packed(list_value::kTypes);
  for (const AttrValue& item : items) {
    if (const FunctionRef* function = item.as_function()) {
      out.Nested(list_value::kFunctions, [&] { EncodeReference(*function, expand, out); });
    } else {
      EncodeValue(item, expand, out);
    }
  }
}

void EncodeValue(const AttrValue& value, bool expand, MessageWriter& out) {
  auto number = [&](Tag tag) {
    out.Varint(tag);
    EncodeNumber(value, out);
  };
  switch (value.kind()) {
    case AttrValue::kInt:
      return number(attr_value::kInt);
    case AttrValue::kFloat:
      return number(attr_value::kFloat);
    case AttrValue::kBool:
      return number(attr_value::kBool);
    case AttrValue::kType:
      return number(attr_value::kType);
    case AttrValue::kString:
      return out.Bytes(attr_value::kString, value.as_string());
    case AttrValue::kShape:
      return out.Nested(attr_value::kShape, [&] { EncodeShape(value.as_shape(), out); });
    case AttrValue::kTensor:
      return out.Nested(attr_value::kTensor,
                        [&] { EncodeTensor(*value.as_tensor(), expand, out); });
    case AttrValue::kFunction:
      return out.Nested(attr_value::kFunction,
                        [&] { EncodeReference(*value.as_function(), expand, out); });
    case AttrValue::kInts:
      return out.Nested(attr_value::kList, [&] {
        if (value.as_ints().empty()) return;
        out.Nested(list_value::kInts, [&] {
          for (const int64_t item : value.as_ints()) out.Varint(item);
        });
      });
    case AttrValue::kList:
      return out.Nested(attr_value::kList, [&] { EncodeList(value.as_list(), expand, out); });
    case AttrValue::kOpaque:
    case AttrValue::kNone:
      return out.rope().Append(value.as_opaque());
  }
}

}  // namespace

absl::StatusOr<std::vector<Attr>> DecodeAttrs(absl::string_view message, Tag tag,
                                              const Owner& owner) {
  return AttrDecoder(owner).Map(message, tag);
}

void EncodeAttrs(const Attrs& attrs, Tag tag, bool expand, MessageWriter& out) {
  for (const Attr& attr : attrs.all()) {
    out.Nested(tag, [&] {
      out.Bytes(map_entry::kKey, attr.name);
      out.Nested(map_entry::kValue, [&] { EncodeValue(attr.value, expand, out); });
    });
  }
}

}  // namespace graphrw
