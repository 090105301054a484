// What the user would want to know of a model that has been optimized.
#pragma once

#include <string>
#include <vector>

#include "engine/target.h"
#include "graphrw/ir/module.h"
#include "model/interface.h"

namespace graphrw {

// In whole sentences. The module's shapes must have been inferred.
std::vector<std::string> AdviceOn(const Module& module, const Interface& interface,
                                  const Target& target);

}  // namespace graphrw
