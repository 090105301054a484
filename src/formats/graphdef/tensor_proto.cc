#include "formats/graphdef/tensor_proto.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "formats/protobuf/fields.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr size_t kLargestElement = 16;

// The repeated field that lists the elements of a plain type.
struct ValueField {
  Tag tag;
  WireType type;
  bool is_signed = false;
};

ValueField ValueFieldOf(DType dtype) {
  switch (dtype) {
    // clang-format off
    case DType::kF32: return {tensor_proto::kFloats, kFixed32Wire};
    case DType::kF64: return {tensor_proto::kDoubles, kFixed64Wire};
    case DType::kC64: return {tensor_proto::kComplex64s, kFixed32Wire};
    case DType::kC128: return {tensor_proto::kComplex128s, kFixed64Wire};
    case DType::kF16: case DType::kBF16: return {tensor_proto::kHalves, kVarintWire};
    case DType::kBool: return {tensor_proto::kBools, kVarintWire};
    case DType::kI64: return {tensor_proto::kInt64s, kVarintWire};
    case DType::kU32: return {tensor_proto::kUint32s, kVarintWire};
    case DType::kU64: return {tensor_proto::kUint64s, kVarintWire};
    case DType::kU8: case DType::kU16: case DType::kQU8: case DType::kQU16:
      return {tensor_proto::kInts, kVarintWire};
    default: return {tensor_proto::kInts, kVarintWire, true};
      // clang-format on
  }
}

// TensorFlow repeats the last value of a short list, reads an empty one as zeros, and ignores
// values to spare.
absl::StatusOr<Tensor> DecodeValueList(DType dtype, Ints shape, absl::string_view message,
                                       const Owner& owner) {
  const ValueField list = ValueFieldOf(dtype);
  const size_t width = ElementSize(dtype);
  absl::InlinedVector<absl::string_view, 1> runs;
  for (FieldReader field(message); field.Next();) {
    if (field.IsRepeated(list.tag, list.type)) runs.push_back(field.bytes());
  }
  if (list.type != kVarintWire && runs.size() == 1 && !runs[0].empty() &&
      runs[0].size() % width == 0) {
    return Tensor::View(dtype, std::move(shape), runs[0], owner);
  }
  std::string elements;
  std::vector<int64_t> values;
  for (absl::string_view run : runs) {
    if (list.type == kVarintWire) {
      RETURN_IF_ERROR(ReadVarints(run, values));
    } else {
      elements.append(run.data(), run.size());
    }
  }
  for (int64_t value : values) {
    if (dtype == DType::kBool) value = value != 0 ? 1 : 0;
    elements.append(reinterpret_cast<const char*>(&value), width);
  }
  if (elements.size() % width != 0) return Invalid("a tensor's values end within an element");
  if (elements.empty()) elements.resize(width);
  return Tensor::Copy(dtype, std::move(shape), elements);
}

void EncodeValueList(const Tensor& tensor, int64_t count, MessageWriter& out) {
  const ValueField list = ValueFieldOf(tensor.dtype());
  const size_t width = ElementSize(tensor.dtype());
  out.Nested(list.tag, [&] {
    for (int64_t i = 0; i < count; ++i) {
      alignas(kLargestElement) std::array<int64_t, 2> element = {};
      tensor.Read(i, 1, element.data());
      if (list.type != kVarintWire) {
        out.rope().Append({reinterpret_cast<const char*>(element.data()), width});
      } else {
        const size_t spare_bits = list.is_signed ? 64 - 8 * width : 0;
        out.Varint(element[0] << spare_bits >> spare_bits);
      }
    }
  });
}

void EncodeExtents(absl::Span<const int64_t> extents, MessageWriter& out) {
  for (const int64_t extent : extents) {
    out.Nested(shape_proto::kDim, [&] {
      if (extent != 0) out.Integer(shape_proto::kDimSize, extent);
    });
  }
}

// Returns whether the rank is known.
absl::StatusOr<bool> DecodeDims(absl::string_view message, Ints& extents) {
  bool has_rank = true;
  FieldReader field(message);
  while (field.Next()) {
    if (field.tag() == shape_proto::kUnknownRank) has_rank = field.integer() == 0;
    if (field.tag() != shape_proto::kDim) continue;
    if (std::ssize(extents) == kMaxRank) {
      return Invalid("a shape has more than ", kMaxRank, " dimensions");
    }
    extents.push_back(0);
    FieldReader dim(field.bytes());
    while (dim.Next()) {
      if (dim.tag() == shape_proto::kDimSize) extents.back() = dim.integer();
    }
    RETURN_IF_ERROR(dim.status());
  }
  RETURN_IF_ERROR(field.status());
  return has_rank;
}

}  // namespace

absl::StatusOr<Shape> DecodeShape(absl::string_view message) {
  Ints extents;
  ASSIGN_OR_RETURN(const bool has_rank, DecodeDims(message, extents));
  return has_rank ? Shape::Of(extents) : Shape();
}

absl::StatusOr<Ints> DecodeExtents(absl::string_view message) {
  Ints extents;
  ASSIGN_OR_RETURN(const bool has_rank, DecodeDims(message, extents));
  constexpr int64_t kMostElements = std::numeric_limits<int64_t>::max() / kLargestElement;
  if (!has_rank || ElementCount(extents).value_or(kMostElements) >= kMostElements) {
    return Invalid("a tensor cannot have the shape ",
                   (has_rank ? Shape::Of(extents) : Shape()).ToString());
  }
  return extents;
}

void EncodeShape(const Shape& shape, MessageWriter& out) {
  if (!shape.has_rank()) return out.Integer(shape_proto::kUnknownRank, 1);
  EncodeExtents(shape.extents(), out);
}

absl::StatusOr<Tensor> ViewOfElements(DType dtype, Ints shape, absl::string_view content,
                                      const Owner& owner) {
  const size_t expected = *ElementCount(shape) * ElementSize(dtype);
  if (content.size() != expected) {
    return Invalid("a tensor of type ", DTypeName(dtype), Shape::Of(shape).ToString(), " needs ",
                   expected, " bytes but has ", content.size());
  }
  if (dtype == DType::kBool && absl::c_any_of(content, [](char c) { return (c & ~1) != 0; })) {
    return Invalid("a tensor of booleans holds a value other than 0 and 1");
  }
  return Tensor::View(dtype, std::move(shape), content, owner);
}

absl::StatusOr<Tensor> DecodeStrings(Ints shape, absl::string_view content, size_t gap) {
  ASSIGN_OR_RETURN(const auto lengths, ConsumeVarints(content, *ElementCount(shape)));
  content = absl::ClippedSubstr(content, gap);
  std::vector<std::string> strings;
  for (const uint64_t length : lengths) {
    if (length > content.size()) break;
    strings.emplace_back(content.substr(0, length));
    content.remove_prefix(length);
  }
  if (strings.size() != lengths.size() || !content.empty()) {
    return Invalid("a string tensor's content does not fit its shape");
  }
  return Tensor::Strings(std::move(shape), std::move(strings));
}

absl::StatusOr<Tensor> DecodeTensor(absl::string_view message, const Owner& owner) {
  DType dtype = DType::kUnknown;
  absl::string_view shape_message;
  absl::string_view content;
  FieldReader field(message);
  while (field.Next()) {
    if (field.tag() == tensor_proto::kDType) dtype = static_cast<DType>(field.integer());
    if (field.tag() == tensor_proto::kShape) shape_message = field.bytes();
    if (field.tag() == tensor_proto::kContent) content = field.bytes();
  }
  RETURN_IF_ERROR(field.status());
  ASSIGN_OR_RETURN(Ints shape, DecodeExtents(shape_message));

  if (dtype == DType::kString) {
    if (!content.empty()) return DecodeStrings(std::move(shape), content, 0);
    std::vector<absl::string_view> strings = RepeatedField(message, tensor_proto::kStrings);
    strings.resize(std::min(std::ssize(strings), *ElementCount(shape)));
    return Tensor::Strings(std::move(shape), {strings.begin(), strings.end()});
  }
  if (ElementSize(dtype) == 0) return Tensor::View(dtype, std::move(shape), message, owner);
  if (content.empty() || ElementCount(shape) == 0) {
    return DecodeValueList(dtype, std::move(shape), message, owner);
  }
  return ViewOfElements(dtype, std::move(shape), content, owner);
}

Tensor WithOpaqueType(const Tensor& bytes, DType dtype) {
  MessageWriter out;
  out.Integer(tensor_proto::kDType, static_cast<int32_t>(dtype));
  out.Nested(tensor_proto::kShape, [&] { EncodeExtents(bytes.shape(), out); });
  out.Nested(tensor_proto::kContent, [&] { out.rope().AppendElements(bytes); });
  const auto message = std::make_shared<const std::string>(out.rope().Flatten());
  return Tensor::View(dtype, bytes.shape(), *message, message);
}

void EncodeTensor(const Tensor& tensor, bool expand, MessageWriter& out) {
  if (!tensor.is_plain() && tensor.dtype() != DType::kString) {
    return out.rope().Borrow(tensor.stored_view().value_or(""));
  }
  out.Integer(tensor_proto::kDType, static_cast<int32_t>(tensor.dtype()));
  out.Nested(tensor_proto::kShape, [&] { EncodeExtents(tensor.shape(), out); });
  if (tensor.size() == 0) return;
  const int64_t distinct = tensor.IsSplat() ? 1 : tensor.stored_size();
  // TensorFlow lists a single value, and OpenCV looks for an axis nowhere else. But it ignores the
  // weights of a batch norm that are listed, even for one channel.
  const bool is_weights = tensor.rank() > 0 && IsFloating(tensor.dtype());
  const bool is_listed =
      tensor.size() == 1 ? !(expand && is_weights) : distinct < tensor.size() && !expand;
  if (!tensor.is_plain()) {
    for (int64_t i = 0; i < distinct; ++i) out.Bytes(tensor_proto::kStrings, tensor.string_at(i));
  } else if (is_listed) {
    EncodeValueList(tensor, distinct, out);
  } else {
    out.Nested(tensor_proto::kContent, [&] { out.rope().AppendElements(tensor); });
  }
}

}  // namespace graphrw
