// The rule language, parsed and checked. docs/writing-rules.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/call_once.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "ir/op.h"
#include "ops/traits.h"
#include "rewrite/helpers.h"
#include "rewrite/term.h"

namespace graphrw {

// Some ops by name, and all that have one of some traits.
struct OpSet {
  absl::InlinedVector<Op, 2> ops;
  absl::InlinedVector<Trait, 2> traits;

  bool empty() const { return ops.empty() && traits.empty(); }
  bool Contains(Op op) const {
    return absl::c_linear_search(ops, op) ||
           absl::c_any_of(traits, [&](Trait trait) { return HasTrait(op, trait); });
  }
  void Add(const OpSet& other) {
    for (Op op : other.ops) {
      if (!absl::c_linear_search(ops, op)) ops.push_back(op);
    }
    for (Trait trait : other.traits) {
      if (!absl::c_linear_search(traits, trait)) traits.push_back(trait);
    }
  }
};

struct NamedExpression;

struct Expression {
  enum Form {
    kLiteral,
    kVariable,      // Variable `index`.
    kWrittenByTf1,  // Did TensorFlow 1 write the model?
    kInFunction,    // Does the root lie in the body of a function?
    kAttribute,     // `name` of the producer of operands[0].
    kPort,          // Output `index` of the producer of operands[0].
    kList,
    kSpread,  // `operands[0]...`, in a list or among operands.
    kHelper,
    kAnd,
    kOr,
    kIn,       // Is operands[0] one of the others?
    kChoice,   // `operands[0] ? operands[1] : operands[2]`.
    kBuild,    // A new node of `op`.
    kRebuild,  // A new node with the op and attributes of the one in variable `index`.
  };

  Form form = kLiteral;
  Term::Kind kind = Term::kAny;
  int index = 0;
  int depth = 0;
  std::vector<Expression> operands;
  // A new node's attributes. One without a name is a value, whose producer's are copied.
  std::vector<NamedExpression> attrs;
  absl::string_view name;
  Term literal;
  const Helper* helper = nullptr;
  std::optional<Op> op;
};

struct NamedExpression {
  absl::string_view name;
  Expression value;
};

template <typename Visitor>
void ForEachPart(const Expression& expression, const Visitor& visit) {
  visit(expression);
  for (const Expression& operand : expression.operands) ForEachPart(operand, visit);
  for (const NamedExpression& attr : expression.attrs) ForEachPart(attr.value, visit);
}

// `if expression`, or `let variable = expression`.
struct Step {
  static constexpr int kCondition = -1;

  int variable = kCondition;
  Expression expression;
  absl::string_view text;
  // The variables of optional nodes that it reads. Where one is absent, the step is skipped.
  std::vector<int> optional_variables = {};
};

struct NamedPattern;

struct Pattern {
  enum Form {
    kAnything,
    kVariable,  // The value is that of variable `index`, and matches parts[0] if there is one.
    kRest,      // All the operands that the other patterns leave; variable `index`, unless kAny.
    kConstant,
    kSplat,
    kNumber,
    kType,
    kFloating,
    kInteger,
    kRank,    // `index` axes.
    kOp,      // Output `index` of a node of `ops`, whose operands match `parts`.
    kNamed,   // `named`, with `parts` for its parameters and its variables from `index` on.
    kEither,  // One of `parts`.
    kAll,     // Each of `parts`.
    kWhere,   // parts[0] matches, and then `condition` holds.
  };
  static constexpr int kAny = -1;

  Form form = kAnything;
  int index = 0;
  bool is_shared = false;
  DType dtype = DType::kUnknown;
  double number = 0;
  OpSet ops;
  std::vector<Pattern> parts;
  std::vector<std::pair<absl::string_view, Term>> attrs;
  const NamedPattern* named = nullptr;
  std::shared_ptr<const Step> condition;
  absl::string_view text;
};

// Its parameters are its first variables.
struct NamedPattern {
  Pattern body;
  int parameter_count = 0;
  int variable_count = 0;
  int size = 0;  // Of the body, with the named patterns in it written out.
};

// A pattern, what must hold of it, and what follows from it.
struct Clause {
  Pattern pattern;
  absl::string_view text;  // Of the pattern.
  std::string comment;     // Above a form of a target. It says in words what the conditions ask.
  OpSet roots;
  std::vector<Step> steps;
  // A rule's replacement, or the cost of an op on a target.
  std::optional<Expression> result;
  // By index. One has no name if it belongs to a named pattern, or is not bound in every match.
  std::vector<absl::string_view> variables;

  // Most built-in rules match nothing in a given model, so all but their patterns is parsed only
  // when it is first needed. Call Complete before reading `steps`, `result` or `variables`.
  struct Rest {
    absl::once_flag once;
    std::function<absl::Status(Clause&)> parse;
    absl::Status status;
  };
  std::unique_ptr<Rest> rest;
  absl::Status Complete() const {
    if (rest == nullptr) return absl::OkStatus();
    absl::call_once(rest->once, [this] { rest->status = rest->parse(const_cast<Clause&>(*this)); });
    return rest->status;
  }
};

// A rule file's name and text, into which its syntax points.
struct Source {
  std::string name;
  std::string text;
};

// The first clause that applies does.
struct RuleBody {
  std::vector<Clause> clauses;
};

}  // namespace graphrw
