#include "engine/rule_index.h"

#include "absl/algorithm/container.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

constexpr int kOperandsSeen = 2;

// One use of a named pattern.
struct Call {
  const Pattern* pattern;
  const Call* caller;
};

// Could `pattern` match an output of `node`? It looks at ops only: that of `node`, and for the root
// those of its first operands.
bool CouldMatch(const Pattern& pattern, const Node& node, const Call* call, bool is_root) {
  auto could_match = [&](const Pattern& part) { return CouldMatch(part, node, call, is_root); };
  switch (pattern.form) {
    case Pattern::kConstant:
    case Pattern::kSplat:
    case Pattern::kNumber:
      return node.Is("Const");
    case Pattern::kVariable: {
      const bool is_parameter = call != nullptr && pattern.index < std::ssize(call->pattern->parts);
      // A parameter is matched where it is first seen, and is the same value elsewhere.
      return absl::c_all_of(pattern.parts, could_match) &&
             (!is_parameter ||
              CouldMatch(call->pattern->parts[pattern.index], node, call->caller, is_root));
    }
    case Pattern::kNamed: {
      const Call inner = {&pattern, call};
      return CouldMatch(pattern.named->body, node, &inner, is_root);
    }
    case Pattern::kEither:
      return absl::c_any_of(pattern.parts, could_match);
    case Pattern::kOp:
      break;
    default:
      return absl::c_all_of(pattern.parts, could_match);
  }
  if (!pattern.ops.Contains(node.op())) return false;
  auto operands_fit = [&](bool is_swapped) {
    for (int i = 0;
         i < std::min<int64_t>({kOperandsSeen, node.operand_count(), std::ssize(pattern.parts)});
         ++i) {
      if (pattern.parts[i].form == Pattern::kRest) break;
      if (!CouldMatch(pattern.parts[i], *node.operand(is_swapped ? 1 - i : i)->producer(), call,
                      false))
        return false;
    }
    return true;
  };
  return !is_root || operands_fit(false) ||
         (node.operand_count() >= 2 && HasTrait(node.op(), kCommutative) && operands_fit(true));
}

}  // namespace

absl::Span<const Candidate> RuleIndex::ForOp(Op op) {
  if (op.index() >= by_op_.size()) by_op_.resize(op.index() + 1);
  std::optional<std::vector<Candidate>>& candidates = by_op_[op.index()];
  if (candidates) return *candidates;
  candidates.emplace();
  const bool names_function = !op.is_registered() && module_.FindFunction(op.name()) != nullptr;
  const Op root = names_function ? Op::Named("PartitionedCall") : op;
  for (const Rule* rule : rules_) {
    if (rule->body == nullptr) {
      if (rule->roots.empty() || absl::c_linear_search(rule->roots, root))
        candidates->push_back({rule});
      continue;
    }
    for (const Clause& clause : rule->body->clauses) {
      if (clause.roots.Contains(op)) candidates->push_back({rule, &clause});
    }
  }
  return *candidates;
}

absl::Span<const Candidate> RuleIndex::ForNode(const Node& node) {
  if (node.operand_count() == 0) return ForOp(node.op());
  uint64_t operands = 0;
  for (const Use& use : node.operand_uses().subspan(0, kOperandsSeen)) {
    operands = operands << 32 | (use.value()->producer()->op().index() + 1);
  }
  auto [entry, is_new] = by_operands_.try_emplace({operands, node.op().index()});
  if (is_new) {
    absl::c_copy_if(ForOp(node.op()), std::back_inserter(entry->second),
                    [&](const Candidate& candidate) {
                      return candidate.clause == nullptr ||
                             CouldMatch(candidate.clause->pattern, node, nullptr, true);
                    });
  }
  return entry->second;
}

}  // namespace graphrw
