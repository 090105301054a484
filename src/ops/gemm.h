// The matrix product behind MatMul, Einsum and the convolutions.
#pragma once

#include <cstdint>

#include "ir/dtype.h"

namespace graphrw::ops {

// Elements that need not be aligned, with strides counted in elements.
struct MatrixView {
  const char* bytes;
  int64_t row_stride;
  int64_t column_stride;
};

struct ProductSize {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Writes the product to `out`, whose rows lie `out_stride` elements apart. `dtype` is a wide type.
// The order of each sum, and so its bits, do not depend on the processor.
void MultiplyMatrices(DType dtype, const ProductSize& size, const MatrixView& a,
                      const MatrixView& b, void* out, int64_t out_stride);

}  // namespace graphrw::ops
