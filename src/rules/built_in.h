// The rules that are written in C++, by family.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "engine/rule_set.h"

namespace graphrw {

// All the built-in rules, with what `options` adds and chooses.
absl::StatusOr<RuleSet> LoadRules(RuleSetOptions options = {});

// Control edges, assertions, constant folding and common subexpressions. These concern every op,
// and are tried first.
std::vector<Rule> GeneralRules();
// These walk lists of operands or users, which the rule language would make obscure.
std::vector<Rule> ConcatRules();
std::vector<Rule> SiblingRules();
std::vector<Rule> SortRules();
std::vector<Rule> DropoutRules();
// Calls, branches and loops.
std::vector<Rule> InliningRules();
std::vector<Rule> ArgumentRules();
std::vector<Rule> LoopRules();
std::vector<Rule> SequenceRules();
std::vector<Rule> SwitchRules();
std::vector<Rule> FrameRules();
// For a target without the ops that take or give lists.
std::vector<Rule> ListLowerings();
// For a target with ops for whole recurrent layers.
std::vector<Rule> RecurrentRules();
// Workarounds for TensorFlow's sessions.
std::vector<Rule> SessionRules();
std::vector<Rule> ShieldRules();

// A constant up to this size may be held both inside and outside a branch or a loop.
inline constexpr int64_t kSmallConstantBytes = 256;

std::vector<Op> OpsNamed(std::initializer_list<absl::string_view> names);

}  // namespace graphrw
