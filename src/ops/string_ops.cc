// Ops on text.

#include <farmhash.h>
#include <re2/re2.h>

#include <array>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

using Strings = std::vector<std::string>;

absl::Status ReturnStrings(KernelContext& c, Ints shape, Strings strings) {
  int64_t bytes = 0;
  for (const std::string& text : strings) bytes += std::ssize(text);
  RETURN_IF_ERROR(c.CheckFits(DType::kU8, {bytes}));
  return c.Return(Tensor::Strings(std::move(shape), std::move(strings)));
}

// Returns `change` of each string of operand 0.
absl::Status MapStrings(KernelContext& c, absl::FunctionRef<void(std::string&)> change) {
  Strings strings;
  for (int64_t i = 0; i < c.operand(0).size(); ++i)
    change(strings.emplace_back(c.operand(0).string_at(i)));
  return ReturnStrings(c, c.extents(), std::move(strings));
}

template <typename T, typename Measure>
absl::Status MeasureStrings(KernelContext& c, Measure measure) {
  Tensor result = Tensor::Uninitialized(kDTypeOf<T>, c.extents());
  for (int64_t i = 0; i < result.size(); ++i)
    result.mutable_values<T>()[i] = static_cast<T>(measure(c.operand(0).string_at(i)));
  return c.Return(std::move(result));
}

absl::Status CheckCountsBytes(const KernelContext& c) {
  if (c.attr("encoding").as_string().empty() && c.attr("unit").as_string() != "UTF8_CHAR")
    return absl::OkStatus();
  return Unsupported("there is no kernel for Unicode");
}

absl::Status HashBucket(KernelContext& c) {
  const int64_t buckets = c.attr("num_buckets").as_int();
  if (buckets < 1) return Invalid("it has no buckets");
  return MeasureStrings<int64_t>(c, [&](const std::string& text) {
    return util::Fingerprint64(text.data(), text.size()) % static_cast<uint64_t>(buckets);
  });
}

absl::Status Length(KernelContext& c) {
  RETURN_IF_ERROR(CheckCountsBytes(c));
  return MeasureStrings<int32_t>(c, [](const std::string& text) { return text.size(); });
}

template <void (*kChange)(std::string*)>
absl::Status ChangeText(KernelContext& c) {
  RETURN_IF_ERROR(CheckCountsBytes(c));
  return MapStrings(c, [](std::string& text) { kChange(&text); });
}

absl::Status AsString(KernelContext& c) {
  const Tensor& x = c.operand(0);
  const bool is_styled = c.attr("precision").as_int() != -1 || c.attr("width").as_int() != -1 ||
                         c.attr("scientific").as_bool() || c.attr("shortest").as_bool() ||
                         !c.attr("fill").as_string().empty();
  if (is_styled) return Unsupported("there is no kernel for this style");
  if (!IsSignedInteger(x.dtype()) && !IsFloating(x.dtype()) && x.dtype() != DType::kBool)
    return c.UnsupportedType();
  Strings strings;
  for (int64_t i = 0; i < x.size(); ++i) {
    strings.push_back(IsFloating(x.dtype())  ? absl::StrFormat("%f", x.RealAt(i))
                      : IsInteger(x.dtype()) ? absl::StrCat(x.IntAt(i))
                      : x.IntAt(i) != 0      ? "true"
                                             : "false");
  }
  return ReturnStrings(c, c.extents(), std::move(strings));
}

template <typename T>
absl::Status ParseNumbers(KernelContext& c, bool (*parse)(absl::string_view, T*)) {
  // TensorFlow's parser is its own, and only on plain decimals is it sure to agree.
  static const LazyRE2 kPlain = {R"(-?\d{1,18}(\.\d{1,9})?)"};
  bool is_plain = true;
  RETURN_IF_ERROR(MeasureStrings<T>(c, [&](const std::string& text) {
    T number = 0;
    is_plain &= RE2::FullMatch(text, *kPlain) && parse(text, &number);
    return number;
  }));
  return is_plain ? absl::OkStatus()
                  : Unsupported("there is no kernel for text that is not a plain number");
}

absl::Status ToNumber(KernelContext& c) {
  switch (c.attr("out_type").as_type()) {
    case DType::kF32:
      return ParseNumbers<float>(c, absl::SimpleAtof);
    case DType::kF64:
      return ParseNumbers<double>(c, absl::SimpleAtod);
    case DType::kI32:
      return ParseNumbers<int32_t>(c, absl::SimpleAtoi<int32_t>);
    case DType::kI64:
      return ParseNumbers<int64_t>(c, absl::SimpleAtoi<int64_t>);
    default:
      return Unsupported("there is no kernel for this out_type");
  }
}

// Regular expressions, which are attributes of the static ops and operands of the others

absl::StatusOr<std::string> Setting(const KernelContext& c, const char* name, int operand) {
  if (c.operand_count() == 1) return std::string(c.attr(name).as_string());
  if (c.operand(operand).rank() != 0) return Invalid("its ", name, " is not a scalar");
  return c.operand(operand).string_at(0);
}

absl::Status RegexReplace(KernelContext& c) {
  ASSIGN_OR_RETURN(const std::string pattern, Setting(c, "pattern", 1));
  ASSIGN_OR_RETURN(const std::string rewrite, Setting(c, "rewrite", 2));
  const RE2 regex(pattern, RE2::Quiet);
  if (!regex.ok()) return Invalid("its pattern is malformed");
  if (std::string problem; !regex.CheckRewriteString(rewrite, &problem))
    return Unsupported("there is no kernel for this rewrite");
  const bool is_global = c.attr("replace_global").as_bool();
  return MapStrings(c, [&](std::string& text) {
    if (is_global) {
      RE2::GlobalReplace(&text, regex, rewrite);
    } else {
      RE2::Replace(&text, regex, rewrite);
    }
  });
}

absl::Status RegexFullMatch(KernelContext& c) {
  ASSIGN_OR_RETURN(const std::string pattern, Setting(c, "pattern", 1));
  const RE2 regex(pattern, RE2::Quiet);
  if (!regex.ok()) return Invalid("its pattern is malformed");
  return MeasureStrings<bool>(c,
                              [&](const std::string& text) { return RE2::FullMatch(text, regex); });
}

// Joining and cutting

Shape JoinShape(ShapeContext& c) {
  Shape shape = Shape::Scalar();
  for (int i = 0; i < c.operand_count(); ++i) {
    if (!c.shape(i).has_rank()) return {};
    if (c.shape(i).rank() > 0) shape = shape.rank() == 0 ? c.shape(i) : c.Unify(shape, c.shape(i));
  }
  return shape;
}

absl::Status Join(KernelContext& c) {
  Strings strings(Volume(c.extents()));
  for (int64_t i = 0; i < std::ssize(strings); ++i) {
    strings[i] = absl::StrJoin(c.operands(), c.attr("separator").as_string(),
                               [&](std::string* text, const Tensor& part) {
                                 *text += part.string_at(part.rank() == 0 ? 0 : i);
                               });
  }
  return ReturnStrings(c, c.extents(), std::move(strings));
}

absl::Status ReduceJoin(KernelContext& c) {
  const Tensor& x = c.operand(0);
  if (c.operand(1).size() != 1) return Unsupported("there is no kernel for several axes");
  const std::optional<int> axis = c.Axis(c.operand(1).IntAt(0), x.rank());
  if (!axis) return Invalid("an axis is out of range");
  Ints shape = x.shape();
  const int64_t length = std::exchange(shape[*axis], 1);
  const int64_t inner = Volume(shape, *axis);
  RETURN_IF_ERROR(c.CheckFits(DType::kString, shape));
  Strings strings(Volume(shape));
  for (int64_t i = 0; i < std::ssize(strings); ++i) {
    for (int64_t k = 0; k < length; ++k) {
      absl::StrAppend(&strings[i], k > 0 ? c.attr("separator").as_string() : "",
                      x.string_at((i / inner * length + k) * inner + i % inner));
    }
  }
  if (!c.attr("keep_dims").as_bool()) shape.erase(shape.begin() + *axis);
  return ReturnStrings(c, std::move(shape), std::move(strings));
}

Shape SubstrShape(ShapeContext& c) {
  return c.Broadcast(c.shape(0), c.Unify(c.shape(1), c.shape(2)));
}

absl::Status Substr(KernelContext& c) {
  RETURN_IF_ERROR(CheckCountsBytes(c));
  if (c.operand(1).rank() != 0 || !IsSignedInteger(c.dtype(1)))
    return Unsupported("there is no kernel for several positions");
  const int64_t position = c.operand(1).IntAt(0);
  const int64_t length = c.operand(2).IntAt(0);
  bool is_inside = true;
  RETURN_IF_ERROR(MapStrings(c, [&](std::string& text) {
    const int64_t first = position < 0 ? position + std::ssize(text) : position;
    is_inside &= first >= 0 && first <= std::ssize(text);
    if (is_inside) text = text.substr(first, length);
  }));
  return is_inside ? absl::OkStatus() : Invalid("a position is out of range");
}

// The result is a sparse matrix, with the pieces of each string in a row.
Shape SplitShape(ShapeContext& c) {
  c.WithRank(0, 1);
  c.WithRank(1, 0);
  c.SetOutput(1, Shape::OfRank(1));
  c.SetOutput(2, Shape::Of({2}));
  return Shape::Of({-1, 2});
}

absl::Status ReturnPieces(KernelContext& c, absl::FunctionRef<Strings(const std::string&)> split) {
  Ints places;
  Strings pieces;
  int64_t longest = 0;
  for (int64_t row = 0; row < c.operand(0).size(); ++row) {
    int64_t column = 0;
    for (std::string& piece : split(c.operand(0).string_at(row))) {
      places.insert(places.end(), {row, column++});
      pieces.push_back(std::move(piece));
    }
    longest = std::max(longest, column);
    RETURN_IF_ERROR(c.CheckFits(DType::kString, {std::ssize(pieces)}));
  }
  const int64_t count = std::ssize(pieces);
  RETURN_IF_ERROR(c.Return(Tensor::OfInts(DType::kI64, {count, 2}, places)));
  RETURN_IF_ERROR(ReturnStrings(c, {count}, std::move(pieces)));
  return c.Return(Tensor::OfInts(DType::kI64, {2}, {c.operand(0).size(), longest}));
}

absl::Status SplitAtAnyOf(KernelContext& c) {
  const std::string& delimiters = c.operand(1).string_at(0);
  return ReturnPieces(c, [&](const std::string& text) {
    if (text.empty()) return Strings();
    Strings pieces = absl::StrSplit(text, absl::ByAnyChar(delimiters));
    if (c.attr("skip_empty").as_bool()) std::erase(pieces, "");
    return pieces;
  });
}

absl::Status SplitAsPython(KernelContext& c) {
  const std::string& separator = c.operand(1).string_at(0);
  if (c.attr("maxsplit").as_int() > 0) return Unsupported("there is no kernel for maxsplit");
  return ReturnPieces(c, [&](const std::string& text) -> Strings {
    if (!separator.empty()) return absl::StrSplit(text, separator);
    return absl::StrSplit(text, absl::ByAnyChar(" \t\n\v\f\r"), absl::SkipEmpty());
  });
}

Shape NGramsShape(ShapeContext& c) {
  c.WithRank(0, 1);
  c.SetOutput(1, c.WithRank(1, 1));
  return Shape::OfRank(1);
}

absl::Status NGrams(KernelContext& c) {
  if (c.attr("pad_width").as_int() != 0 || c.attr("preserve_short_sequences").as_bool() ||
      c.operand(0).size() == 0)
    return Unsupported("there is no kernel for padding or for no words");
  ASSIGN_OR_RETURN(const Ints splits, RowSplits(c.operand(1), c.operand(0).size()));
  Strings grams;
  Ints ends = {0};
  for (size_t row = 1; row < splits.size(); ++row) {
    for (const int64_t width : c.attr("ngram_widths").as_ints()) {
      if (width < 1) return Invalid("a width is not positive");
      for (int64_t first = splits[row - 1]; width <= splits[row] - first; ++first) {
        std::string& gram = grams.emplace_back(c.operand(0).string_at(first));
        for (int64_t i = 1; i < width; ++i)
          absl::StrAppend(&gram, c.attr("separator").as_string(),
                          c.operand(0).string_at(first + i));
      }
    }
    ends.push_back(std::ssize(grams));
  }
  const int64_t count = std::ssize(grams);
  RETURN_IF_ERROR(ReturnStrings(c, {count}, std::move(grams)));
  return c.Return(Vector(c.dtype(1), ends));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"StringToHashBucketFast", SameShape, HashBucket},
    {"StringToHashBucket", SameShape},
    {"StringToHashBucketStrong", SameShape},
    {"StringLength", SameShape, Length},
    {"StringLower", SameShape, ChangeText<absl::AsciiStrToLower>},
    {"StringUpper", SameShape, ChangeText<absl::AsciiStrToUpper>},
    {"StringStrip", SameShape, ChangeText<absl::StripAsciiWhitespace>},
    {"AsString", SameShape, AsString},
    {"StringToNumber", SameShape, ToNumber},
    {"RegexReplace", SameShape, RegexReplace},
    {"StaticRegexReplace", SameShape, RegexReplace},
    {"RegexFullMatch", SameShape, RegexFullMatch},
    {"StaticRegexFullMatch", SameShape, RegexFullMatch},
    {"StringJoin", JoinShape, Join},
    {"ReduceJoin", UnknownShape, ReduceJoin, kDataDependent},
    {"Substr", SubstrShape, Substr},
    {"StringSplit", SplitShape, SplitAtAnyOf, kDataDependent},
    {"StringSplitV2", SplitShape, SplitAsPython, kDataDependent},
    {"StringNGrams", NGramsShape, NGrams, kDataDependent},
});

}  // namespace

OpFamily StringOps() { return kOps; }

}  // namespace graphrw::ops
