#include "rules/built_in.h"

#include "absl/algorithm/container.h"

namespace graphrw {

absl::StatusOr<RuleSet> LoadRules(RuleSetOptions options) {
  std::vector<Rule> last;
  for (auto* family :
       {ConcatRules, SiblingRules, SortRules, DropoutRules, InliningRules, ArgumentRules, LoopRules,
        SequenceRules, SwitchRules, FrameRules, RecurrentRules, SessionRules, ShieldRules}) {
    absl::c_move(family(), std::back_inserter(last));
  }
  std::vector<Rule> first = GeneralRules();
  absl::c_move(ListLowerings(), std::back_inserter(first));
  return RuleSet::Load(std::move(options), std::move(first), std::move(last));
}

std::vector<Op> OpsNamed(std::initializer_list<absl::string_view> names) {
  std::vector<Op> ops;
  for (absl::string_view name : names) ops.push_back(Op::Named(name));
  return ops;
}

}  // namespace graphrw
