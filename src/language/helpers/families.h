// The built-in helpers, by topic.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/shape.h"
#include "rewrite/helpers.h"

namespace graphrw {

std::vector<Helper> OperatorHelpers();
std::vector<Helper> ConstantHelpers();
std::vector<Helper> ShapeHelpers();
std::vector<Helper> LayerHelpers();
std::vector<Helper> TracingHelpers();

// The value of a static dimension.
inline std::optional<int64_t> StaticValue(const Dim& dim) {
  return dim.is_static() ? std::optional(dim.factor()) : std::nullopt;
}

// 1 for a channels-first node, else -1.
int64_t ChannelAxis(const Node& node);

}  // namespace graphrw
