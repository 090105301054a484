#include "language/matcher.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "ir/text_form.h"
#include "ops/inference.h"
#include "ops/numeric.h"
#include "support/names.h"

namespace graphrw {
namespace {

// Backtracking is exponential at worst; no sensible pattern comes near this.
constexpr int kMostSteps = 100'000;

std::string Named(const Node& node) {
  if (node.name().empty()) return absl::StrCat("a ", Quoted(node.op().name()));
  return Quoted(node.name());
}

// Would `user` give another shape if the constant `value` were a scalar?
bool GrowsBroadcast(const Value& value, const Node* user) {
  if (value.constant()->rank() == 0 || user == nullptr) return false;
  if (!HasTrait(user->op(), kBinaryElementwise)) return false;
  const Shape& other = user->operand(user->operand(0) == &value ? 1 : 0)->shape();
  return !BroadcastsInto(value.shape(), other);
}

}  // namespace

// One use of a named pattern; the clause itself has no `call`.
struct Matcher::Frame {
  const Pattern* call = nullptr;
  const Frame* caller = nullptr;
  int first_variable = 0;
  bool is_shared = false;
};

// Something that is left to match. Goals live on the stack, linked to those that follow them.
struct Matcher::Goal {
  enum Task {
    kValue,      // `value`, an operand of `node`, matches `pattern`. Null stands for the root.
    kOperands,   // The operands of `node` match the parts of `pattern` from `part` on.
    kParts,      // `value` matches each part of `pattern` from `part` on.
    kCondition,  // The condition of `pattern` holds.
  };

  Task task = kValue;
  const Pattern* pattern = nullptr;
  Value* value = nullptr;
  const Node* node = nullptr;
  const Frame* frame = nullptr;
  const Goal* next = nullptr;
  int part = 0;
  int operand = 0;
  bool is_swapped = false;

  // The same value against another pattern, before `then`.
  Goal With(const Pattern& other, const Goal* then) const {
    return {kValue, &other, value, node, frame, then};
  }
};

bool Matcher::Match(const Clause& clause, const Node& root, Miss* miss,
                    absl::FunctionRef<bool()> accept) {
  if (const absl::Status status = clause.Complete(); !status.ok()) {
    if (miss != nullptr) *miss = {0, std::string(status.message())};
    return false;
  }
  if (variables_.size() < clause.variables.size()) variables_.resize(clause.variables.size());
  root_ = &root;
  accept_ = &accept;
  miss_ = miss;
  progress_ = -1;
  steps_left_ = kMostSteps;
  const Frame frame;
  Value* value = root.output_count() > 0 ? root.output() : nullptr;
  const Goal goal = {.pattern = &clause.pattern, .value = value, .frame = &frame};
  const bool matched = Solve(&goal);
  for (const Step& step : clause.steps) {
    if (step.variable != Step::kCondition) variables_[step.variable].Clear();
  }
  return matched;
}

bool Matcher::Solve(const Goal* goal) {
  if (--steps_left_ < 0) return Fail([] { return "matching takes too many steps"; });
  if (goal == nullptr) {
    const int progress = progress_;
    if (IsSelfContained() && (++progress_, (*accept_)())) return true;
    progress_ = progress;
    return false;
  }
  const Pattern& pattern = *goal->pattern;
  if (goal->task == Goal::kOperands) return SolveOperands(*goal);
  if (goal->task == Goal::kCondition) {
    const Environment local = {absl::MakeSpan(variables_).subspan(goal->frame->first_variable),
                               &module_};
    if (Evaluate(pattern.condition->expression, local).ToBool().value_or(false))
      return Solve(goal->next);
    return Fail([&] { return absl::StrCat("`", pattern.condition->text, "` does not hold"); });
  }
  switch (pattern.form) {
    case Pattern::kAnything:
      return Solve(goal->next);
    case Pattern::kVariable:
      return SolveVariable(*goal);
    case Pattern::kOp:
      return SolveOp(*goal);
    case Pattern::kNamed: {
      const Frame frame = {&pattern, goal->frame, goal->frame->first_variable + pattern.index,
                           pattern.is_shared || goal->frame->is_shared};
      Goal body = goal->With(pattern.named->body, goal->next);
      body.frame = &frame;
      return Solve(&body);
    }
    case Pattern::kEither:
      return absl::c_any_of(pattern.parts, [&](const Pattern& part) {
        const Goal alternative = goal->With(part, goal->next);
        return Solve(&alternative);
      });
    case Pattern::kAll:
    case Pattern::kWhere: {
      if (goal->part == std::ssize(pattern.parts)) return Solve(goal->next);
      Goal rest = *goal;
      rest.task = pattern.form == Pattern::kAll ? Goal::kParts : Goal::kCondition;
      ++rest.part;
      const Goal first = goal->With(pattern.parts[goal->part], &rest);
      return Solve(&first);
    }
    default:
      return SolveLeaf(*goal);
  }
}

bool Matcher::SolveAndUnbind(int variable, const Goal* goal) {
  const bool solved = Solve(goal);
  variables_[variable].Clear();
  return solved;
}

bool Matcher::SolveVariable(const Goal& goal) {
  const Pattern& pattern = *goal.pattern;
  const Frame& frame = *goal.frame;
  const Goal part = goal.With(pattern.parts.empty() ? pattern : pattern.parts[0], goal.next);
  const Goal* then = pattern.parts.empty() ? goal.next : &part;
  if (goal.value == nullptr) return Solve(then);

  const int variable = frame.first_variable + pattern.index;
  const Value* earlier = variables_[variable].ToValue();
  if (earlier != nullptr && !AreSame(*earlier, *goal.value)) {
    return Fail([&] {
      return absl::StrCat("`", pattern.text, "` is both ", Named(*earlier->producer()), " and ",
                          Named(*goal.value->producer()));
    });
  }
  // A parameter also matches what the caller wrote for it: once, unless that is a number, which
  // depends on where it stands.
  Goal argument;
  if (frame.call != nullptr && pattern.index < std::ssize(frame.call->parts)) {
    argument = goal.With(frame.call->parts[pattern.index], then);
    argument.frame = frame.caller;
    if (earlier == nullptr || argument.pattern->form == Pattern::kNumber) then = &argument;
  }
  if (earlier != nullptr) return Solve(then);
  variables_[variable].Set(goal.value);
  return SolveAndUnbind(variable, then);
}

bool Matcher::SolveOp(const Goal& goal) {
  const Pattern& pattern = *goal.pattern;
  Node* node = goal.value != nullptr ? goal.value->producer() : const_cast<Node*>(root_);
  if (!pattern.ops.Contains(node->op())) {
    return Fail([&] {
      return absl::StrCat(Named(*node), " is ", Quoted(node->op().name()), ", not ", pattern.text);
    });
  }
  if (goal.value != nullptr && pattern.index != Pattern::kAny &&
      goal.value->port() != pattern.index) {
    return Fail([&] {
      return absl::StrCat("output ", goal.value->port(), " of ", Named(*node), " is read, not ",
                          pattern.index);
    });
  }
  if (purpose_ == kToRewrite && !node->is_pure()) {
    return Fail(
        [&] { return absl::StrCat(Named(*node), " has an effect or an unknown attribute"); });
  }
  for (const auto& attr : pattern.attrs) {
    if (Term(node->attr(attr.first)).SameAs(attr.second)) continue;
    return Fail([&] {
      return absl::StrCat(Named(*node), " has ", attr.first, " = ",
                          PrintAttrValue(node->attr(attr.first)));
    });
  }

  const bool is_new = !absl::c_linear_search(nodes_, node);
  const bool is_unshared = node != root_ && !pattern.is_shared && !goal.frame->is_shared;
  if (is_new) nodes_.push_back(node);
  if (is_unshared) unshared_.push_back(node);
  ++progress_;
  Goal operands = {Goal::kOperands, &pattern, nullptr, node, goal.frame, goal.next};
  bool solved = SolveOperands(operands);
  if (!solved && pattern.parts.size() == 2 && Commutes(*node) &&
      node->operand(0) != node->operand(1)) {
    operands.is_swapped = true;
    solved = SolveOperands(operands);
  }
  --progress_;
  if (is_unshared) unshared_.pop_back();
  if (is_new) nodes_.pop_back();
  return solved;
}

bool Matcher::SolveOperands(const Goal& goal) {
  const Node& node = *goal.node;
  const int parts_left = static_cast<int>(goal.pattern->parts.size()) - goal.part;
  const int operands_left = node.operand_count() - goal.operand;
  const Pattern* part = parts_left > 0 ? &goal.pattern->parts[goal.part] : nullptr;
  const bool is_rest = part != nullptr && part->form == Pattern::kRest;
  const int count = is_rest ? operands_left - (parts_left - 1) : std::min(parts_left, 1);
  if (count < 0 || count > operands_left || (part == nullptr && operands_left > 0)) {
    return Fail(
        [&] { return absl::StrCat(Named(node), " has ", node.operand_count(), " operands"); });
  }
  if (part == nullptr) return Solve(goal.next);

  auto operand = [&](int index) { return node.operand(goal.is_swapped ? 1 - index : index); };
  Goal rest = goal;
  rest.part += 1;
  rest.operand += count;
  if (!is_rest) {
    const Goal first = {Goal::kValue, part, operand(goal.operand), &node, goal.frame, &rest};
    return Solve(&first);
  }
  if (part->index == Pattern::kAny) return SolveOperands(rest);
  Values values;
  for (int i = goal.operand; i < rest.operand; ++i) values.push_back(operand(i));
  const int variable = goal.frame->first_variable + part->index;
  variables_[variable] = std::move(values);
  return SolveAndUnbind(variable, &rest);
}

bool Matcher::SolveLeaf(const Goal& goal) {
  if (goal.value == nullptr) return false;
  const Pattern& pattern = *goal.pattern;
  const Value& value = *goal.value;
  const Tensor* constant = value.constant();
  auto fits = [&] {
    switch (pattern.form) {
      case Pattern::kConstant:
        return constant != nullptr;
      case Pattern::kType:
        return value.dtype() == pattern.dtype;
      case Pattern::kFloating:
        return IsFloating(value.dtype());
      case Pattern::kInteger:
        return IsInteger(value.dtype());
      case Pattern::kRank:
        return value.shape().rank() == pattern.index;
      default: {
        const std::optional<double> splat =
            constant != nullptr ? constant->SplatValue() : std::nullopt;
        return splat && (pattern.form == Pattern::kSplat ||
                         ops::IsWrittenAs(*splat, pattern.number, value.dtype()));
      }
    }
  };
  if (!fits()) {
    return Fail(
        [&] { return absl::StrCat(Named(*value.producer()), " is not `", pattern.text, "`"); });
  }
  const bool is_splat = pattern.form == Pattern::kSplat || pattern.form == Pattern::kNumber;
  if (is_splat && GrowsBroadcast(value, goal.node)) {
    return Fail(
        [&] { return absl::StrCat(Named(*value.producer()), " may change the broadcast shape"); });
  }
  ++progress_;
  const bool solved = Solve(goal.next);
  --progress_;
  return solved;
}

bool Matcher::IsSelfContained() {
  if (purpose_ != kToRewrite) return true;
  for (const Node* node : unshared_) {
    if (node->is_pinned())
      return Fail([&] { return absl::StrCat(Named(*node), " is an output of the model"); });
    for (int port = Value::kControlPort; port < node->output_count(); ++port) {
      for (const Use& use : port < 0 ? node->control_successors() : node->output(port)->uses()) {
        if (absl::c_linear_search(nodes_, use.user())) continue;
        return Fail(
            [&] { return absl::StrCat(Named(*node), " has a second user: ", Named(*use.user())); });
      }
    }
  }
  return true;
}

bool Matcher::Holds(absl::Span<const Step> steps, NodeBuilder* builder) {
  const size_t passed = TakeSteps(steps, absl::MakeSpan(variables_), environment(builder));
  progress_ += static_cast<int>(passed);
  return passed == steps.size() || Fail([&] {
           const Step& step = steps[passed];
           return absl::StrCat(
               "`", step.text,
               step.variable == Step::kCondition ? "` does not hold" : "` has no value");
         });
}

}  // namespace graphrw
