// The elements of tensors, as text.
#include <cmath>
#include <limits>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "ir/text/literals.h"
#include "support/status.h"

namespace graphrw {
namespace text {
namespace {

// Past this many stored elements, a tensor is printed in Base64 or abbreviated.
constexpr int64_t kMostSpelledOut = 64;
constexpr int64_t kMostShownWhenAbbreviating = 16;

// The real type in which an element is stored: of a complex one, each of its two parts.
DType PartType(DType dtype) {
  switch (dtype) {
    // clang-format off
    case DType::kQI8: return DType::kI8;
    case DType::kQU8: return DType::kU8;
    case DType::kQI16: return DType::kI16;
    case DType::kQU16: return DType::kU16;
    case DType::kQI32: return DType::kI32;
    case DType::kC64: return DType::kF32;
    case DType::kC128: return DType::kF64;
    default: return dtype;
      // clang-format on
  }
}

std::string StoredBytes(const Tensor& tensor) {
  if (!tensor.is_plain()) return std::string(tensor.stored_view().value_or(""));
  std::string bytes;
  tensor.ForEachPiece(tensor.stored_size(), [&](absl::string_view piece) {
    absl::StrAppend(&bytes, piece);
    return true;
  });
  return bytes;
}

std::string Encode(DType dtype, double value) {
  return StoredBytes(Tensor::Splat(dtype, {}, value));
}

// Gathers the elements of one tensor.
class ElementReader {
 public:
  ElementReader(Lexer& lexer, DType dtype) : lexer_(lexer), dtype_(dtype) {}

  absl::Status Read() {
    ++count_;
    if (dtype_ == DType::kString) {
      ASSIGN_OR_RETURN(strings_.emplace_back(), lexer_.String("a string"));
      return absl::OkStatus();
    }
    if (ElementSize(dtype_) == 0) return lexer_.Expected("'base64'");
    if (!IsComplex(dtype_)) return ReadPart();
    if (!lexer_.Accept("(")) {
      RETURN_IF_ERROR(ReadPart());
      bytes_ += Encode(PartType(dtype_), 0);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(ReadPart());
    RETURN_IF_ERROR(lexer_.Expect(","));
    RETURN_IF_ERROR(ReadPart());
    return lexer_.Expect(")");
  }

  int64_t count() const { return count_; }

  Tensor Finish(Ints shape) && {
    return dtype_ == DType::kString ? Tensor::Strings(std::move(shape), std::move(strings_))
                                    : Tensor::Copy(dtype_, std::move(shape), bytes_);
  }

 private:
  absl::Status ReadPart() {
    const DType dtype = PartType(dtype_);
    if (IsInteger(dtype)) return ReadInteger(dtype);
    if (dtype == DType::kBool) {
      const bool value = lexer_.Sees("true") || lexer_.Sees("1");
      if (!value && !lexer_.Sees("false") && !lexer_.Sees("0")) {
        return lexer_.Expected("true or false");
      }
      lexer_.Next();
      bytes_.push_back(value ? 1 : 0);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const double value, lexer_.Real("a number"));
    bytes_ += Encode(dtype, value);
    return absl::OkStatus();
  }

  absl::Status ReadInteger(DType dtype) {
    const Token start = lexer_.peek();
    int64_t value = 0;
    if (uint64_t large = 0; dtype == DType::kU64 && absl::SimpleAtoi(start.text, &large)) {
      value = static_cast<int64_t>(large);
      lexer_.Next();
    } else {
      ASSIGN_OR_RETURN(value, lexer_.Integer("an integer"));
    }
    const Tensor element = Tensor::OfInts(dtype, {}, {value});
    if (element.IntAt(0) != value || (IsUnsignedInteger(dtype) && start.text == "-")) {
      return lexer_.Error(start, absl::StrCat(value, " does not fit in ", DTypeName(dtype_)));
    }
    bytes_ += StoredBytes(element);
    return absl::OkStatus();
  }

  Lexer& lexer_;
  DType dtype_;
  int64_t count_ = 0;
  std::string bytes_;
  std::vector<std::string> strings_;
};

// Of the element or the nested lists that come next.
DType GuessType(Lexer lexer) {
  DType dtype = DType::kI32;
  int open = 0;
  do {
    while (lexer.Accept("-")) continue;
    if (SeesReal(lexer)) dtype = DType::kF32;
    if (lexer.Sees("true") || lexer.Sees("false")) dtype = DType::kBool;
    if (lexer.peek().kind == Token::kString) dtype = DType::kString;
    open += (lexer.Sees("[") ? 1 : 0) - (lexer.Sees("]") ? 1 : 0);
  } while (lexer.Next().kind != Token::kEnd && open > 0);
  return dtype;
}

// Returns the shape of what it read.
absl::StatusOr<Ints> ReadNested(Lexer& lexer, ElementReader& elements) {
  if (!lexer.Accept("[")) {
    RETURN_IF_ERROR(elements.Read());
    return Ints();
  }
  Ints shape;
  int64_t length = 0;
  RETURN_IF_ERROR(ParseList(lexer, "]", [&]() -> absl::Status {
    const Token start = lexer.peek();
    ASSIGN_OR_RETURN(const Ints item, ReadNested(lexer, elements));
    if (length++ > 0 && item != shape) return lexer.Error(start, "these lists differ in length");
    shape = item;
    return absl::OkStatus();
  }));
  shape.insert(shape.begin(), length);
  return shape;
}

// Nothing where the text would not give back the same bits, as for a NaN with a payload.
std::optional<std::string> PrintPart(DType dtype, absl::string_view bytes) {
  const Tensor part = Tensor::View(dtype, {}, bytes, nullptr);
  if (dtype == DType::kU64) return absl::StrCat(static_cast<uint64_t>(part.IntAt(0)));
  if (IsInteger(dtype)) return absl::StrCat(part.IntAt(0));
  double value = part.RealAt(0);
  if (std::isnan(value)) value = std::copysign(std::numeric_limits<double>::quiet_NaN(), value);
  if (Encode(dtype, value) != bytes) return std::nullopt;
  if (dtype == DType::kBool) return value != 0 ? "true" : "false";
  return PrintReal(value, dtype);
}

std::optional<std::string> SpellOut(DType dtype, absl::string_view bytes) {
  const size_t width = ElementSize(PartType(dtype));
  std::string text;
  for (size_t i = 0; i * width < bytes.size(); ++i) {
    const auto part = PrintPart(PartType(dtype), bytes.substr(i * width, width));
    if (!part) return std::nullopt;
    absl::StrAppend(&text, i > 0 ? "," : "", IsComplex(dtype) && i % 2 == 0 ? "(" : "", *part,
                    IsComplex(dtype) && i % 2 == 1 ? ")" : "");
  }
  return text;
}

std::string PrintElements(const Tensor& tensor, const PrintOptions& options) {
  const int64_t count = tensor.stored_size();
  if (options.abbreviate_weights && count > kMostShownWhenAbbreviating) return "...";
  if (tensor.dtype() == DType::kString) {
    std::vector<std::string> strings(count);
    for (int64_t i = 0; i < count; ++i) strings[i] = PrintString(tensor.string_at(i));
    return absl::StrJoin(strings, ",");
  }
  const std::string bytes = StoredBytes(tensor);
  if (tensor.is_plain() && count <= kMostSpelledOut) {
    if (std::optional<std::string> text = SpellOut(tensor.dtype(), bytes)) return *text;
  }
  return absl::StrCat("base64 ", PrintBytes(bytes));
}

}  // namespace

bool SeesTensorType(const Lexer& lexer) {
  return lexer.peek().kind == Token::kWord && PeekSecond(lexer).text == "[" &&
         ParseDType(lexer.peek().text);
}

bool SeesNestedList(const Lexer& lexer) {
  const Token::Kind kind = lexer.peek().kind;
  return kind == Token::kNumber || kind == Token::kString || lexer.Sees("[") || lexer.Sees("-") ||
         lexer.Sees("true") || lexer.Sees("false") || lexer.Sees("inf") || lexer.Sees("nan");
}

absl::StatusOr<Tensor> ParseElements(Lexer& lexer, DType dtype, const Shape& shape) {
  const Token start = lexer.peek();
  RETURN_IF_ERROR(lexer.Expect("{"));
  const std::optional<int64_t> size = ElementCount(shape.extents());
  const auto width = static_cast<int64_t>(ElementSize(dtype));
  if (!shape.is_static()) return lexer.Error(start, "a constant's shape must be known in full");
  if (!size) return lexer.Error(start, "this shape has too many elements");
  if (lexer.Sees("...")) return lexer.Error(start, "these elements were left out when printing");
  auto check_count = [&](int64_t count) {
    if (count <= *size && (count > 0 || *size == 0)) return absl::OkStatus();
    return lexer.Error(start, absl::StrCat("the shape ", shape.ToString(), " does not take ", count,
                                           count == 1 ? " element" : " elements"));
  };
  if (dtype != DType::kString && lexer.Accept("base64")) {
    ASSIGN_OR_RETURN(const std::string bytes, ParseBytes(lexer));
    RETURN_IF_ERROR(lexer.Expect("}"));
    if (width > 0) {
      if (std::ssize(bytes) % width != 0)
        return lexer.Error(start, "the last element is cut short");
      RETURN_IF_ERROR(check_count(std::ssize(bytes) / width));
    }
    return Tensor::Copy(dtype, shape.extents(), bytes);
  }
  ElementReader elements(lexer, dtype);
  RETURN_IF_ERROR(ParseList(lexer, "}", [&] { return elements.Read(); }));
  RETURN_IF_ERROR(check_count(elements.count()));
  return std::move(elements).Finish(shape.extents());
}

std::string PrintTensor(const Tensor& tensor, const PrintOptions& options) {
  return absl::StrCat(DTypeName(tensor.dtype()), "[", absl::StrJoin(tensor.shape(), ","), "]{",
                      PrintElements(tensor, options), "}");
}

absl::StatusOr<Tensor> RandomTensor(DType dtype, Ints shape, bool positive, uint32_t seed) {
  if (ElementSize(dtype) == 0) return Invalid("there are no random values of ", DTypeName(dtype));
  const DType part = PartType(dtype);
  std::mt19937 random(seed);  // The standard fixes its output, unlike that of a distribution.
  const int64_t count = ElementCount(shape).value_or(0) * (IsComplex(dtype) ? 2 : 1);
  std::string bytes;
  for (int64_t i = 0; i < count; ++i) {
    const double unit = std::ldexp(static_cast<double>(random()), -32);
    const double real = positive ? 0.5 + 1.5 * unit : 2 * unit - 1;
    const double whole = std::floor(unit * (part == DType::kBool ? 2 : 8)) + (positive ? 1 : 0);
    bytes += Encode(part, IsFloating(part) ? real : whole);
  }
  return Tensor::Copy(dtype, std::move(shape), bytes);
}

}  // namespace text

absl::StatusOr<Tensor> ParseNestedList(Lexer& lexer, DType dtype) {
  text::ElementReader elements(lexer, dtype == DType::kUnknown ? text::GuessType(lexer) : dtype);
  ASSIGN_OR_RETURN(Ints shape, text::ReadNested(lexer, elements));
  return std::move(elements).Finish(std::move(shape));
}

}  // namespace graphrw
