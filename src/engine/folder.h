// The constant folder.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/node.h"
#include "rewrite/rule.h"

namespace graphrw {

Rule FoldConstantsRule();

}  // namespace graphrw
