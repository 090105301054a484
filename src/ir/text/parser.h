// The parts of the text form's parser that rules and the user's options share.
#pragma once

#include "ir/text_form.h"
#include "support/lexer.h"

namespace graphrw {

// As the public one, where `find_op` gives the op of each name.
absl::StatusOr<std::unique_ptr<Module>> ParseModule(
    absl::string_view text, absl::string_view file,
    absl::FunctionRef<Op(absl::string_view)> find_op);

// One attribute value, such as `2`, `"SAME"`, `f32`, `[1,2]` or `f32[2]{1,2}`. It takes its kind
// from `signature`, or where that is null from its spelling.
absl::StatusOr<AttrValue> ParseAttrValue(Lexer& lexer, const AttrSignature* signature);
// `{name = value, ...}`, for a node of `op`.
absl::StatusOr<Attrs> ParseAttrs(Lexer& lexer, Op op);
// One element or nested lists of them, such as `false` or `[[1,2],[3,4]]`. Where `dtype` is
// kUnknown it follows from the elements: i32, f32, bool or string.
absl::StatusOr<Tensor> ParseNestedList(Lexer& lexer, DType dtype);

}  // namespace graphrw
