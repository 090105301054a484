// The families of ControlFlowRules.
#pragma once

#include <vector>

#include "rewrite/rule.h"

namespace graphrw {

std::vector<Rule> InliningRules();
std::vector<Rule> ArgumentRules();
std::vector<Rule> LoopRules();
std::vector<Rule> SequenceRules();
std::vector<Rule> SwitchRules();
std::vector<Rule> FrameRules();

// A constant up to this size may be held both inside and outside a branch or a loop.
inline constexpr int64_t kSmallConstantBytes = 256;

inline std::vector<Op> OpsNamed(std::initializer_list<absl::string_view> names) {
  std::vector<Op> ops;
  for (absl::string_view name : names) ops.push_back(Op::Named(name));
  return ops;
}

}  // namespace graphrw
