// The names, shapes and tensors of the text form. Each is parsed and printed side by side.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/text/parser.h"
#include "support/lexer.h"

namespace graphrw::text {

// The version in the header, `graphrw 1`.
inline constexpr int kVersion = 1;

// The token after the next one.
inline Token PeekSecond(Lexer lexer) {
  lexer.Next();
  return lexer.peek();
}

// Calls `parse_item` for each item of a list with commas, and takes the bracket `close` after it.
absl::Status ParseList(Lexer& lexer, absl::string_view close,
                       absl::FunctionRef<absl::Status()> parse_item);

// `conv/kernel`, or `%"any other name"`.
absl::StatusOr<std::string> ParseName(Lexer& lexer, absl::string_view what);
std::string PrintName(absl::string_view name);

std::string PrintString(absl::string_view text);

// A string in Base64.
absl::StatusOr<std::string> ParseBytes(Lexer& lexer);
std::string PrintBytes(absl::string_view bytes);

absl::StatusOr<DType> ParseType(Lexer& lexer);

// `[?,3]` or `[*]`, as Shape::ToString prints it.
absl::StatusOr<Shape> ParseShape(Lexer& lexer);

// Does a number with a fraction or an exponent, `inf` or `nan` come next?
bool SeesReal(Lexer lexer);
// The shortest text that is read back as the same `value` of the floating `dtype`.
std::string PrintReal(double value, DType dtype);

// Does a type with a shape come next, as in `f32[2]`?
bool SeesTensorType(const Lexer& lexer);
// Does what ParseNestedList reads come next?
bool SeesNestedList(const Lexer& lexer);
// `{1,2,3}` or `{base64 "..."}`.
absl::StatusOr<Tensor> ParseElements(Lexer& lexer, DType dtype, const Shape& shape);
// `f32[3]{1,2,3}`.
std::string PrintTensor(const Tensor& tensor, const PrintOptions& options);

// Pseudo-random elements: in [-1, 1], or with `positive` in [0.5, 2]; small ones for integers.
absl::StatusOr<Tensor> RandomTensor(DType dtype, Ints shape, bool positive, uint32_t seed);

// `{name = value, ...}`. Where `absent` is not null, it receives the names that are `= default`.
absl::StatusOr<Attrs> ParseAttrList(Lexer& lexer, std::optional<Op> op,
                                    std::vector<std::string>* absent = nullptr);
// Empty where there are none.
std::string PrintAttrList(const Attrs& attrs, std::optional<Op> op, const PrintOptions& options,
                          absl::Span<const std::string> absent = {});

}  // namespace graphrw::text
