// Builds expressions for a C++ rule.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "engine/rewriter.h"

namespace graphrw {

// What cannot be built is null, and so is all that is built from it; so a rule checks once.
class Builder {
 public:
  explicit Builder(Rewriter& rewriter) : rewriter_(rewriter) {}

  // The first output of a new node.
  Value* Op(absl::string_view op, const Values& operands, const Attrs& attrs = {});
  // The same, with the op and attributes of `model`.
  Value* Like(const Node& model, const Values& operands);

  // Integer constants: of 32 bits where that is enough.
  Value* Scalar(int64_t value) { return IntConstant({}, {value}); }
  Value* Vector(const Ints& values) { return IntConstant({std::ssize(values)}, values); }
  // The constant that concatenating `parts` gives.
  Value* Joined(std::vector<Tensor> parts, int32_t axis);

 private:
  Value* IntConstant(Ints shape, const Ints& values);

  Rewriter& rewriter_;
};

}  // namespace graphrw
