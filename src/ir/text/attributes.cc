// Attributes, as text.
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "ir/text/literals.h"
#include "ir/text/parser.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace text {
namespace {

using Kind = AttrValue::Kind;

template <typename T>
absl::StatusOr<AttrValue> AsAttr(absl::StatusOr<T> parsed) {
  if (!parsed.ok()) return parsed.status();
  return AttrValue(*std::move(parsed));
}

absl::StatusOr<AttrValue> ParseFloat(Lexer& lexer) {
  if (lexer.Accept("bits")) {
    ASSIGN_OR_RETURN(const int64_t bits, lexer.Integer("the bits of a float"));
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  }
  ASSIGN_OR_RETURN(const double value, lexer.Real("a number"));
  return static_cast<float>(value);
}

std::string PrintFloat(float value) {
  const float plain_nan = std::copysign(std::numeric_limits<float>::quiet_NaN(), value);
  if (std::isnan(value) && AttrValue(value) != AttrValue(plain_nan)) {
    return absl::StrCat("bits ", std::bit_cast<uint32_t>(value));
  }
  const std::string text = PrintReal(value, DType::kF32);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

absl::StatusOr<AttrValue> ParseTensor(Lexer& lexer) {
  if (SeesNestedList(lexer)) return AsAttr(ParseNestedList(lexer, DType::kUnknown));
  ASSIGN_OR_RETURN(const DType dtype, ParseType(lexer));
  ASSIGN_OR_RETURN(const Shape shape, ParseShape(lexer));
  return AsAttr(ParseElements(lexer, dtype, shape));
}

absl::StatusOr<AttrValue> ParseFunctionRef(Lexer& lexer) {
  lexer.Accept("@");
  FunctionRef function;
  ASSIGN_OR_RETURN(function.name, ParseName(lexer, "the name of a function"));
  if (lexer.Sees("{")) {
    ASSIGN_OR_RETURN(function.attrs, ParseAttrList(lexer, std::nullopt));
  }
  return function;
}

Kind KindBySpelling(const Lexer& lexer) {
  if (SeesReal(lexer) || lexer.Sees("bits")) return Kind::kFloat;
  if (lexer.peek().kind == Token::kNumber || lexer.Sees("-")) return Kind::kInt;
  if (lexer.peek().kind == Token::kString) return Kind::kString;
  if (lexer.Sees("true") || lexer.Sees("false")) return Kind::kBool;
  if (lexer.Sees("shape")) return Kind::kShape;
  if (lexer.Sees("@")) return Kind::kFunction;
  if (lexer.Sees("[")) return Kind::kList;
  if (SeesTensorType(lexer)) return Kind::kTensor;
  return ParseDType(lexer.peek().text) ? Kind::kType : Kind::kNone;
}

absl::StatusOr<AttrValue> ParseValue(Lexer& lexer, Kind kind, bool is_list);

absl::StatusOr<AttrValue> ParseItems(Lexer& lexer, Kind kind) {
  RETURN_IF_ERROR(lexer.Expect("["));
  std::vector<AttrValue> items;
  RETURN_IF_ERROR(ParseList(lexer, "]", [&]() -> absl::Status {
    if (kind == Kind::kNone && lexer.Sees("[")) return lexer.Expected("an item that is no list");
    ASSIGN_OR_RETURN(items.emplace_back(), ParseValue(lexer, kind, false));
    return absl::OkStatus();
  }));
  return AttrValue::List(std::move(items));
}

// `kind` is kNone where the spelling decides.
absl::StatusOr<AttrValue> ParseValue(Lexer& lexer, Kind kind, bool is_list) {
  if (lexer.Accept("none")) return AttrValue();
  if (lexer.Sees("opaque") && PeekSecond(lexer).kind == Token::kString) {
    lexer.Next();
    ASSIGN_OR_RETURN(std::string encoded, ParseBytes(lexer));
    return OpaqueAttr{std::move(encoded)};
  }
  if (is_list) return ParseItems(lexer, kind);
  switch (kind != Kind::kNone ? kind : KindBySpelling(lexer)) {
    case Kind::kInt:
      return AsAttr(lexer.Integer("an integer"));
    case Kind::kFloat:
      return ParseFloat(lexer);
    case Kind::kBool:
      if (!lexer.Sees("true") && !lexer.Sees("false")) return lexer.Expected("true or false");
      return lexer.Next().text == "true";
    case Kind::kString:
      return AsAttr(lexer.String("a string"));
    case Kind::kType:
      return AsAttr(ParseType(lexer));
    case Kind::kShape:
      lexer.Accept("shape");
      return AsAttr(ParseShape(lexer));
    case Kind::kTensor:
      return ParseTensor(lexer);
    case Kind::kFunction:
      return ParseFunctionRef(lexer);
    case Kind::kList:
      return ParseItems(lexer, Kind::kNone);
    default:
      return lexer.Expected("the value of an attribute");
  }
}

}  // namespace

absl::StatusOr<Attrs> ParseAttrList(Lexer& lexer, std::optional<Op> op,
                                    std::vector<std::string>* absent) {
  RETURN_IF_ERROR(lexer.Expect("{"));
  std::vector<Attr> attrs;
  absl::flat_hash_set<std::string> names;
  RETURN_IF_ERROR(ParseList(lexer, "}", [&]() -> absl::Status {
    const Token start = lexer.peek();
    ASSIGN_OR_RETURN(std::string name, ParseName(lexer, "the name of an attribute"));
    if (!names.insert(name).second) {
      return lexer.Error(start, absl::StrCat("the attribute ", Quoted(name), " is given twice"));
    }
    RETURN_IF_ERROR(lexer.Expect("="));
    if (absent != nullptr && lexer.Accept("default")) {
      absent->push_back(std::move(name));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(AttrValue value, ParseAttrValue(lexer, op ? op->FindAttr(name) : nullptr));
    attrs.push_back({std::move(name), std::move(value)});
    return absl::OkStatus();
  }));
  return Attrs(std::move(attrs));
}

std::string PrintAttrList(const Attrs& attrs, std::optional<Op> op, const PrintOptions& options,
                          absl::Span<const std::string> absent) {
  std::vector<std::string> items;
  for (const Attr& attr : attrs.all()) {
    const AttrSignature* signature = op ? op->FindAttr(attr.name) : nullptr;
    items.push_back(
        absl::StrCat(PrintName(attr.name), " = ", PrintAttrValue(attr.value, signature, options)));
  }
  for (const std::string& name : absent) items.push_back(absl::StrCat(name, " = default"));
  return items.empty() ? "" : absl::StrCat(" {", absl::StrJoin(items, ", "), "}");
}

}  // namespace text

absl::StatusOr<AttrValue> ParseAttrValue(Lexer& lexer, const AttrSignature* signature) {
  if (signature == nullptr) return text::ParseValue(lexer, AttrValue::kNone, false);
  return text::ParseValue(lexer, signature->kind, signature->is_list);
}

absl::StatusOr<Attrs> ParseAttrs(Lexer& lexer, Op op) { return text::ParseAttrList(lexer, op); }

std::string PrintAttrValue(const AttrValue& value, const AttrSignature* signature,
                           const PrintOptions& options) {
  switch (value.kind()) {
    case AttrValue::kInt:
      return absl::StrCat(value.as_int());
    case AttrValue::kFloat:
      return text::PrintFloat(value.as_float());
    case AttrValue::kBool:
      return value.as_bool() ? "true" : "false";
    case AttrValue::kString:
      return text::PrintString(value.as_string());
    case AttrValue::kType:
      return DTypeName(value.as_type());
    case AttrValue::kShape:
      return absl::StrCat(signature == nullptr ? "shape" : "", value.as_shape().ToString());
    case AttrValue::kTensor:
      return text::PrintTensor(*value.as_tensor(), options);
    case AttrValue::kFunction:
      return absl::StrCat("@", text::PrintName(value.as_function()->name),
                          text::PrintAttrList(value.as_function()->attrs, std::nullopt, options));
    case AttrValue::kInts:
      return absl::StrCat("[", absl::StrJoin(value.as_ints(), ","), "]");
    case AttrValue::kList: {
      auto print_item = [&](std::string* out, const AttrValue& item) {
        out->append(PrintAttrValue(item, signature, options));
      };
      return absl::StrCat("[", absl::StrJoin(value.as_list(), ", ", print_item), "]");
    }
    case AttrValue::kOpaque:
      return absl::StrCat("opaque ", text::PrintBytes(value.as_opaque()));
    default:
      return "none";
  }
}

}  // namespace graphrw
