#include "io/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/files/file.h"
#include "formats/limits.h"
#include "io/files.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";

// Of two types with one code, the first is read.
constexpr std::array<std::pair<absl::string_view, DType>, 19> kCodes = {{
    {"f2", DType::kF16},  {"f4", DType::kF32},   {"f8", DType::kF64},  {"i1", DType::kI8},
    {"i2", DType::kI16},  {"i4", DType::kI32},   {"i8", DType::kI64},  {"u1", DType::kU8},
    {"u2", DType::kU16},  {"u4", DType::kU32},   {"u8", DType::kU64},  {"b1", DType::kBool},
    {"c8", DType::kC64},  {"c16", DType::kC128}, {"i1", DType::kQI8},  {"u1", DType::kQU8},
    {"i2", DType::kQI16}, {"u2", DType::kQU16},  {"i4", DType::kQI32},
}};

struct Header {
  DType dtype = DType::kUnknown;
  size_t width = 0;  // Of an element.
  size_t word = 1;   // Of the parts of an element, whose bytes have an order.
  bool is_big_endian = false;
  bool is_column_major = false;
  Ints shape;
};

absl::Status DamagedHeader() { return Invalid("its header is cut short or damaged"); }

// What follows `key` in the header, which is a Python dictionary.
absl::string_view ValueOf(absl::string_view text, absl::string_view key) {
  const size_t colon = text.find(':', text.find(key));
  if (colon == absl::string_view::npos) return {};
  return absl::StripLeadingAsciiWhitespace(text.substr(colon + 1));
}

absl::Status ParseType(absl::string_view text, Header& header) {
  if (absl::StartsWith(text, "[")) return Unsupported("it holds records, not numbers or strings");
  if (text.size() < 2) return DamagedHeader();
  absl::string_view code = text.substr(1, text.find(text[0], 1) - 1);
  header.is_big_endian = absl::StartsWith(code, ">");
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  for (const auto& [known, dtype] : kCodes) {
    if (code != known) continue;
    header.dtype = dtype;
    header.width = ElementSize(dtype);
    header.word = IsComplex(dtype) ? header.width / 2 : header.width;
    return absl::OkStatus();
  }
  if (code == "O") return Unsupported("it holds Python objects; save it with astype(str)");
  uint32_t length = 0;
  if (code.empty() || (code[0] != 'S' && code[0] != 'U') ||
      !absl::SimpleAtoi(code.substr(1), &length)) {
    return Unsupported("it holds elements of the NumPy type ", Quoted(code));
  }
  header.dtype = DType::kString;
  header.word = code[0] == 'U' ? 4 : 1;
  header.width = length * header.word;
  return absl::OkStatus();
}

// Leaves the elements in `bytes`.
absl::StatusOr<Header> ConsumeHeader(absl::string_view& bytes) {
  if (absl::StartsWith(bytes, "PK")) return Invalid("it is an .npz archive; give one .npy file");
  if (!absl::ConsumePrefix(&bytes, kMagic)) return Invalid("it is not a .npy file");
  const size_t length_bytes = absl::StartsWith(bytes, "\x01") ? 2 : 4;
  uint32_t length = 0;
  if (bytes.size() < 2 + length_bytes) return DamagedHeader();
  std::memcpy(&length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (bytes.size() < length) return DamagedHeader();
  const absl::string_view text = bytes.substr(0, length);
  bytes.remove_prefix(length);

  Header header;
  RETURN_IF_ERROR(ParseType(ValueOf(text, "descr"), header));
  header.is_column_major = absl::StartsWith(ValueOf(text, "fortran_order"), "True");
  absl::string_view shape = ValueOf(text, "shape");
  if (!absl::ConsumePrefix(&shape, "(")) return DamagedHeader();
  for (absl::string_view extent :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    if (std::ssize(header.shape) == kMaxRank) {
      return Invalid("it has more than ", kMaxRank, " dimensions");
    }
    // Python 2 ends a long integer with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &header.shape.emplace_back())) {
      return DamagedHeader();
    }
  }
  return header;
}

void CopyInRowMajorOrder(const Header& header, absl::string_view elements, char* out) {
  if (!header.is_column_major) {
    elements.copy(out, elements.size());
    return;
  }
  const Ints& shape = header.shape;
  for (size_t offset = 0; offset < elements.size(); offset += header.width) {
    size_t rest = offset / header.width;
    size_t index = 0;
    for (const int64_t extent : shape) {
      index = index * extent + rest % extent;
      rest /= extent;
    }
    elements.copy(out + index * header.width, header.width, offset);
  }
}

std::string Utf8Of(absl::string_view utf32) {
  std::string text;
  for (size_t offset = 0; offset < utf32.size(); offset += 4) {
    uint32_t code = 0;
    std::memcpy(&code, utf32.data() + offset, 4);
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>((more == 0 ? 0 : 0xFF80 >> more) | code >> (6 * more));
    for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
  return text;
}

// NumPy pads each string with zeros.
Tensor StringsOf(const Header& header, absl::string_view elements) {
  std::vector<std::string> strings;
  for (size_t offset = 0; offset < elements.size(); offset += header.width) {
    const absl::string_view element = elements.substr(offset, header.width);
    std::string text = header.word == 4 ? Utf8Of(element) : std::string(element);
    text.erase(text.find_last_not_of('\0') + 1);
    strings.push_back(std::move(text));
  }
  return Tensor::Strings(header.shape, std::move(strings));
}

std::string HeaderOf(absl::string_view code, const Ints& shape) {
  std::string text = absl::StrCat("{'descr': '", code, "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  constexpr size_t kPrefix = kMagic.size() + 4;
  text.append(63 - (kPrefix + text.size()) % 64, ' ') += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, text);
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes) {
  ASSIGN_OR_RETURN(const Header header, ConsumeHeader(bytes));
  const std::optional<int64_t> count = ElementCount(header.shape);
  if (!count || ElementCount({*count, static_cast<int64_t>(header.width)}) != std::ssize(bytes)) {
    return Invalid("its ", bytes.size(), " bytes of data do not fit its shape ",
                   Shape::Of(header.shape).ToString());
  }
  const bool is_string = header.dtype == DType::kString;
  std::string text(is_string ? bytes.size() : 0, '\0');
  Tensor tensor = is_string ? Tensor() : Tensor::Uninitialized(header.dtype, header.shape);
  const absl::Span<char> elements(
      is_string ? text.data() : static_cast<char*>(tensor.mutable_data()), bytes.size());
  CopyInRowMajorOrder(header, bytes, elements.data());
  for (size_t i = 0; header.is_big_endian && i < elements.size(); i += header.word) {
    std::reverse(elements.begin() + i, elements.begin() + i + header.word);
  }
  if (header.dtype == DType::kBool) {
    for (char& element : elements) element = element != 0 ? 1 : 0;
  }
  return is_string ? StringsOf(header, text) : tensor;
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(file->bytes());
  RETURN_IF_ERROR(file->CheckUnchanged());
  return tensor.ok() ? std::move(tensor) : At(path, tensor.status());
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  size_t width = dtype == DType::kBF16 ? sizeof(float) : ElementSize(dtype);
  std::string code;
  if (dtype == DType::kString) {
    width = 1;
    for (int64_t i = 0; i < tensor.stored_size(); ++i) {
      width = std::max(width, tensor.string_at(i).size());
    }
    code = absl::StrCat("|S", width);
  } else {
    const DType written = dtype == DType::kBF16 ? DType::kF32 : dtype;
    const auto* known = absl::c_find_if(kCodes, [&](auto& c) { return c.second == written; });
    if (known == kCodes.end()) return Unsupported("NumPy has no type for ", DTypeName(dtype));
    code = absl::StrCat(width == 1 ? "|" : "<", known->first);
  }
  if (tensor.size() > kMaxMessageBytes / static_cast<int64_t>(width)) {
    return Invalid("the array is over 2 GiB");
  }

  std::string bytes = HeaderOf(code, tensor.shape());
  bytes.reserve(bytes.size() + tensor.size() * width);
  if (dtype == DType::kString) {
    for (int64_t i = 0; i < tensor.size(); ++i) {
      bytes.append(tensor.string_at(i)).append(width - tensor.string_at(i).size(), '\0');
    }
    return bytes;
  }
  tensor.ForEachPiece(tensor.size(), [&](absl::string_view piece) {
    if (dtype != DType::kBF16) bytes.append(piece.data(), piece.size());
    // A bfloat16 is the upper half of a float.
    for (size_t i = 0; dtype == DType::kBF16 && i < piece.size(); i += 2) {
      bytes.append(2, '\0').append(piece.data() + i, 2);
    }
    return true;
  });
  return bytes;
}

absl::Status WriteNpy(const Tensor& tensor, const std::string& path) {
  const absl::StatusOr<std::string> bytes = SerializeNpy(tensor);
  return bytes.ok() ? WriteFile(path, *bytes) : At(path, bytes.status());
}

}  // namespace graphrw
