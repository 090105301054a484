// The text form of a module (.grw), which docs/text-form.md describes.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graphrw/ir/module.h"

namespace graphrw {

// A verified module in which every name is exact. Shapes are not inferred. An error starts with
// "`file`:line:column".
absl::StatusOr<std::unique_ptr<Module>> ParseModule(absl::string_view text,
                                                    absl::string_view file = "<text>");

struct PrintOptions {
  // Shows `...` for the elements of a large tensor. Such text does not parse.
  bool abbreviate_weights = false;
  // Ends each line with a comment that holds the types and shapes that the node's outputs have.
  bool show_shapes = false;
};

// Parsing the text gives the same module. A name that is not exact gets the node's id as a suffix.
std::string PrintModule(const Module& module, const PrintOptions& options = {});
// The same text, a piece at a time.
void PrintModule(const Module& module, const PrintOptions& options,
                 absl::FunctionRef<void(absl::string_view)> write);

// One line, without its end: `y = Conv2D(x, w) {padding = "SAME", strides = [1,1,1,1]}`.
std::string PrintNode(const Node& node, const PrintOptions& options = {});
// With a `signature`, it leaves out what follows from that, as it does in a node.
std::string PrintAttrValue(const AttrValue& value, const AttrSignature* signature = nullptr,
                           const PrintOptions& options = {});

}  // namespace graphrw
