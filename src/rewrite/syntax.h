// The rule language, parsed and checked. docs/writing-rules.md describes it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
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

  bool Contains(Op op) const {
    return absl::c_linear_search(ops, op) ||
           absl::c_any_of(traits, [&](Trait trait) { return HasTrait(op, trait); });
  }
  void Add(const OpSet& other) {
    ops.insert(ops.end(), other.ops.begin(), other.ops.end());
    traits.insert(traits.end(), other.traits.begin(), other.traits.end());
  }
};

struct Expression {
  enum Form {
    kLiteral,
    kVariable,
    kWrittenByTf1,
    kAttribute,  // `name` of the producer of operands[0].
    kPort,       // Output `index` of the producer of operands[0].
    kList,
    kSplice,  // `operands[0]...` in a list or among operands.
    kHelper,
    kAnd,
    kOr,
    kIn,       // Is operands[0] one of the others?
    kChoice,   // `operands[0] ? operands[1] : operands[2]`.
    kBuild,    // A new node of `op`.
    kRebuild,  // A new node like the one in variable `index`.
  };

  Form form = kLiteral;
  Term::Kind kind = Term::kAny;
  int index = 0;
  std::vector<Expression> operands;
  // A new node's operands are followed by the value of each of these attributes.
  std::vector<absl::string_view> attr_names;
  absl::string_view name;
  Term literal;
  const Helper* helper = nullptr;
  std::optional<Op> op;
};

// `if expression`, or `let variable = expression`.
struct Step {
  static constexpr int kCondition = -1;

  int variable = kCondition;
  Expression expression;
  absl::string_view text;
};

struct Pattern;
using PatternPtr = std::shared_ptr<const Pattern>;

struct Pattern {
  enum Form {
    kAnything,
    kVariable,  // The value is that of variable `index`, and matches parts[0] if there is one.
    kRest,      // Variable `index` is all the operands that the other patterns leave.
    kConstant,
    kSplat,
    kNumber,
    kType,
    kFloating,
    kInteger,
    kRank,
    kOp,  // Output `index` of a node of `ops` whose operands match `parts`.
    kEither,
    kAll,
    kWhere,  // parts[0] matches, and then `steps` hold.
  };
  static constexpr int kAnyPort = -1;

  Form form = kAnything;
  int index = 0;
  bool is_shared = false;
  DType dtype = DType::kUnknown;
  double number = 0;
  OpSet ops;
  std::vector<PatternPtr> parts;
  std::vector<std::pair<absl::string_view, Term>> attrs;
  std::vector<Step> steps;
  absl::string_view text;
};

// A pattern, what must hold of it, and what follows from it.
struct Clause {
  PatternPtr pattern;
  OpSet roots;
  std::vector<Step> steps;
  // A rule's replacement, or the cost of an op on a target.
  std::optional<Expression> result;
  // By index. One has no name if it belongs to a named pattern, or is not bound in every match.
  std::vector<absl::string_view> variables;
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
