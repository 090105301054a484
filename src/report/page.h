// The HTML report of an optimization.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "engine/rule_set.h"
#include "graphrw/optimize.h"
#include "ir/module.h"
#include "report/history.h"

namespace graphrw {

// One page that loads nothing else. `module` is the optimized one.
std::string RenderPage(absl::string_view title, const Report& report, const History& history,
                       const Module& module, const RuleSet& rules);

}  // namespace graphrw
