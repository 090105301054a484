// How much work a node does, on any runtime. A target may know better.
#pragma once

#include "ir/node.h"

namespace graphrw {

// The multiply-adds of a convolution or a matrix product; for another op, the size of its largest
// operand or output, or 0 if it moves no data. An unknown dimension counts as 1.
double EstimateWork(const Node& node);
// The number of elements, where an unknown dimension counts as 1.
double EstimateSize(const Shape& shape);

}  // namespace graphrw
