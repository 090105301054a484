// Finds what the values in a loop's body are, as affine functions of a few others.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/node.h"

namespace graphrw {

// Each value is a batch of rows. Its form is a matrix with a row for each column of each of the
// variables, and a last row for what is constant. The form does not depend on how a model spells
// its sums, products and slices.
class AffineForms {
 public:
  // `constant_of` gives the elements of a value that is the same in every iteration, or null. The
  // variables are matrices whose widths are static.
  AffineForms(const Values& variables, absl::FunctionRef<const Tensor*(const Value&)> constant_of);

  // Nothing where the value is no such function.
  std::optional<Tensor> Of(const Value& value, int depth = 0);

 private:
  std::optional<Tensor> Derive(const Value& value, int depth);
  // The form of a constant row that is broadcast to `width` columns.
  std::optional<Tensor> OfConstant(const Tensor& row, int64_t width) const;

  absl::FunctionRef<const Tensor*(const Value&)> constant_of_;
  absl::flat_hash_map<const Value*, std::optional<Tensor>> forms_;
  int64_t rows_ = 1;
};

}  // namespace graphrw
