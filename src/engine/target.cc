#include "engine/target.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/costs.h"
#include "language/matcher.h"
#include "ops/traits.h"
#include "support/names.h"

namespace graphrw {
namespace {

// Does one of `clauses` fit? `cost` gets that of the first which does, if it gives one.
bool AnyFits(absl::Span<const Clause* const> clauses, const Module& module, const Node& node,
             Miss* miss = nullptr, std::optional<double>* cost = nullptr) {
  Matcher matcher(module, Matcher::kToLook);
  return absl::c_any_of(clauses, [&](const Clause* clause) {
    const bool fits = clause->roots.Contains(node.op()) && matcher.Match(*clause, node, miss, [&] {
      if (!matcher.Holds(clause->steps)) return false;
      if (cost != nullptr && clause->result)
        *cost = Evaluate(*clause->result, matcher.environment()).ToReal();
      return true;
    });
    // A condition is quoted only where the target has no words for it.
    if (miss != nullptr && absl::StartsWith(miss->reason, "`") && !clause->comment.empty())
      miss->reason = clause->comment;
    return fits;
  });
}

// The operands that determine a shape and are not constant.
std::vector<int> VariableShapeOperands(const Node& node) {
  std::vector<int> indices;
  int64_t first = 0;
  for (const ArgSignature& arg : node.op().inputs()) {
    const int64_t end =
        std::min<int64_t>(first + node.op().CountOf(arg, node.attrs()), node.operand_count());
    for (; first < end; ++first) {
      const bool is_variable = node.operand(static_cast<int>(first))->constant() == nullptr;
      if (is_variable && DeterminesShape(node.op(), arg.name))
        indices.push_back(static_cast<int>(first));
    }
  }
  return indices;
}

bool NeedsConstant(const Pattern& pattern) {
  switch (pattern.form) {
    case Pattern::kConstant:
    case Pattern::kSplat:
    case Pattern::kNumber:
      return true;
    case Pattern::kVariable:
    case Pattern::kAll:
    case Pattern::kWhere:
      return absl::c_any_of(pattern.parts, NeedsConstant);
    case Pattern::kEither:
      return absl::c_all_of(pattern.parts, NeedsConstant);
    default:
      return false;
  }
}

// Does this form of an op, which has `count` operands, need a constant at `index`?
bool NeedsConstantAt(const Pattern& form, int index, int count) {
  if (form.form != Pattern::kOp) {
    auto of_part = [&](const Pattern& part) { return NeedsConstantAt(part, index, count); };
    return form.form != Pattern::kNamed && !form.parts.empty() &&
           absl::c_all_of(form.parts, of_part);
  }
  const auto rest =
      absl::c_find_if(form.parts, [](auto& part) { return part.form == Pattern::kRest; });
  const int64_t before_rest = rest - form.parts.begin();
  const int64_t part = index < before_rest ? index : std::ssize(form.parts) - (count - index);
  return (index < before_rest || part > before_rest) && NeedsConstant(form.parts[part]);
}

bool Runs(const Target& target, const Module& module, const Node& node, Miss* miss) {
  auto refuse = [&](const char* reason) {
    if (miss != nullptr) miss->reason = reason;
    return false;
  };
  if (target.needs_constant_shapes && !VariableShapeOperands(node).empty()) {
    return refuse("an operand that determines a shape is not constant");
  }
  const Op op = node.op();
  if (const auto forms = target.forms.find(op);
      forms != target.forms.end() && forms->second.is_listed) {
    if (!forms->second.runs.empty()) return AnyFits(forms->second.runs, module, node, miss);
  } else if (node.Is("Const") || node.Is("Placeholder") || node.Is("_Arg") ||
             op.declaration() != nullptr) {
    return true;
  } else if (target.runs_public_ops && !op.is_internal() && !op.is_private()) {
    if (op.is_registered() || module.FindFunction(op.name()) != nullptr) return true;
  }
  return refuse("the target lacks this op");
}

}  // namespace

bool Target::Supports(const Module& module, const Node& node) const {
  return Runs(*this, module, node, nullptr);
}

std::optional<std::string> Target::WhyUnsupported(const Module& module, const Node& node) const {
  Miss miss;
  return Runs(*this, module, node, &miss) ? std::nullopt : std::optional(miss.reason);
}

bool Target::Lowers(const Module& module, const Node& node) const {
  const auto found = forms.find(node.op());
  return found != forms.end() && AnyFits(found->second.lowers, module, node);
}

bool Target::RunsUncompiled(const Module& module, const Node& node) const {
  if (!Supports(module, node) && !Lowers(module, node)) return false;
  return runs_xla ? AnyFits(uncompiled, module, node) : node.is_pure();
}

bool Target::Lists(Op op) const {
  const auto found = forms.find(op);
  return found != forms.end() && !found->second.runs.empty();
}

std::vector<int> Target::VariableOperands(const Module& /*module*/, const Node& node) const {
  std::vector<int> indices =
      needs_constant_shapes ? VariableShapeOperands(node) : std::vector<int>();
  const auto found = forms.find(node.op());
  if (found == forms.end() || found->second.runs.empty()) return indices;
  for (int i = 0; i < node.operand_count(); ++i) {
    auto needs_constant = [&](const Clause* form) {
      return NeedsConstantAt(form->pattern, i, node.operand_count());
    };
    const bool is_variable =
        node.operand(i)->constant() == nullptr && !absl::c_linear_search(indices, i);
    if (is_variable && absl::c_all_of(found->second.runs, needs_constant)) indices.push_back(i);
  }
  absl::c_sort(indices);
  return indices;
}

std::optional<double> Target::NarrowCost(DType dtype, const Module& module,
                                         const Node& node) const {
  const auto found = narrow_forms.find(dtype);
  std::optional<double> share;
  if (found == narrow_forms.end() || !AnyFits(found->second, module, node, nullptr, &share))
    return std::nullopt;
  return share.value_or(1);
}

double Target::Cost(const Module& module, const Node& node) const {
  std::optional<double> cost;
  if (const auto found = forms.find(node.op()); found != forms.end()) {
    AnyFits(found->second.runs, module, node, nullptr, &cost);
  }
  return cost.value_or(EstimateWork(node));
}

}  // namespace graphrw
