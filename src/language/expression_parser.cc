// From the loosest to the tightest: `?:`, `or`, `and`, `not`, comparisons and `in`, `+ -`, `* / %`,
// a leading `-`, then `.attribute`, `[index]` and `@port`. Operators are helpers.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "language/evaluation.h"
#include "language/scope.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Parsed = absl::StatusOr<Expression>;

// Parsing, evaluating and destroying an expression all recurse over it.
constexpr int kDeepestExpression = 200;

enum Level { kOr, kAnd, kNot, kComparison, kSum, kProduct, kUnary };

struct Operator {
  absl::string_view symbol;
  Level level;
};

constexpr std::array<Operator, 14> kOperators = {{
    {"or", kOr},
    {"and", kAnd},
    {"==", kComparison},
    {"!=", kComparison},
    {"<", kComparison},
    {"<=", kComparison},
    {">", kComparison},
    {">=", kComparison},
    {"in", kComparison},
    {"+", kSum},
    {"-", kSum},
    {"*", kProduct},
    {"/", kProduct},
    {"%", kProduct},
}};

Expression ExpressionOf(Expression::Form form, Term::Kind kind) {
  Expression expression;
  expression.form = form;
  expression.kind = kind;
  return expression;
}

Expression Literal(Term value, Term::Kind kind) {
  Expression expression = ExpressionOf(Expression::kLiteral, kind);
  expression.literal = std::move(value);
  return expression;
}

Term::Kind KindOf(const AttrSignature* attr) {
  if (attr == nullptr) return Term::kAny;
  if (attr->is_list) return attr->kind == AttrValue::kInt ? Term::kInts : Term::kAny;
  // In the order of AttrValue::Kind.
  constexpr std::array kKinds = {Term::kAny,   Term::kInt,    Term::kReal,
                                 Term::kBool,  Term::kString, Term::kType,
                                 Term::kShape, Term::kTensor, Term::kAny};
  return kKinds[attr->kind];
}

void Append(Expression& expression, Expression operand) {
  expression.depth = std::max(expression.depth, operand.depth + 1);
  expression.operands.push_back(std::move(operand));
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Scope& scope) : scope_(scope), lexer_(scope.lexer) {}

  Parsed Parse(Term::Kind wanted) {
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(Expression expression, ParseOperators(kOr));
    if (lexer_.Accept("?")) {
      RETURN_IF_ERROR(Check(start, expression, Term::kBool));
      Expression choice = ExpressionOf(Expression::kChoice, Term::kAny);
      Append(choice, std::move(expression));
      RETURN_IF_ERROR(ParseOperand(choice, wanted));
      RETURN_IF_ERROR(lexer_.Expect(":"));
      RETURN_IF_ERROR(ParseOperand(choice, wanted));
      return choice;
    }
    RETURN_IF_ERROR(Check(start, expression, wanted));
    return expression;
  }

 private:
  absl::Status Check(const Token& at, const Expression& expression, Term::Kind wanted) const {
    if (expression.depth > kDeepestExpression) return TooDeep(at);
    if (Term::Converts(expression.kind, wanted)) return absl::OkStatus();
    return lexer_.Error(at, absl::StrCat("expected ", Term::Describe(wanted), ", found ",
                                         Term::Describe(expression.kind)));
  }

  absl::Status TooDeep(const Token& at) const {
    return lexer_.Error(at,
                        absl::StrCat("this expression nests over ", kDeepestExpression, " deep"));
  }

  // Calls `parse`, one level down.
  template <typename Parser>
  Parsed Nested(Parser parse) {
    RETURN_IF_ERROR(lexer_.CheckNesting());
    if (++nesting_ > kDeepestExpression) return TooDeep(lexer_.peek());
    Parsed parsed = parse();
    --nesting_;
    return parsed;
  }

  absl::Status ParseOperand(Expression& expression, Term::Kind wanted) {
    ASSIGN_OR_RETURN(Expression operand, Nested([&] { return Parse(wanted); }));
    Append(expression, std::move(operand));
    return absl::OkStatus();
  }

  // Operands up to `close`, any of which may be followed by `...`.
  absl::Status ParseOperands(Expression& expression, absl::string_view close) {
    for (bool first = true; !lexer_.Accept(close); first = false) {
      if (!first && !lexer_.Accept(","))
        return lexer_.Expected(absl::StrCat("',' or '", close, "'"));
      RETURN_IF_ERROR(ParseOperand(expression, Term::kAny));
      if (lexer_.Accept("...")) {
        Expression& last = expression.operands.back();
        Expression list = std::exchange(last, ExpressionOf(Expression::kSpread, last.kind));
        Append(last, std::move(list));
      }
    }
    return absl::OkStatus();
  }

  // Makes `call`, which has its operands, a call of the helper `name`.
  Parsed CallHelper(const Token& at, absl::string_view name, Expression call) const {
    const Helper* found = scope_.Lookup(&Definitions::Names::helpers, name);
    if (found == nullptr) {
      std::vector<absl::string_view> known;
      for (const auto* names : {&scope_.definitions.built_in, &scope_.definitions.users}) {
        for (const auto& helper : names->helpers) known.push_back(helper.first);
      }
      absl::c_sort(known);
      return lexer_.Error(at,
                          absl::StrCat("unknown helper ", Quoted(name), DidYouMean(name, known)));
    }
    const Helper& helper = *found;
    if (call.operands.size() != helper.parameters.size()) {
      return lexer_.Error(at, absl::StrCat("wrong number of arguments for ", helper.doc));
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      RETURN_IF_ERROR(Check(at, call.operands[i], helper.parameters[i]));
    }
    call.form = Expression::kHelper;
    call.helper = &helper;
    call.kind = helper.result;
    return call;
  }

  Parsed ParseOperators(Level level) {
    const Token start = lexer_.peek();
    if (level <= kNot && lexer_.Accept("not")) {
      ASSIGN_OR_RETURN(Expression operand, Nested([&] { return ParseOperators(kNot); }));
      Expression call;
      Append(call, std::move(operand));
      ASSIGN_OR_RETURN(call, CallHelper(start, "not", std::move(call)));
      return ParseOperatorsAfter(std::move(call), level);
    }
    ASSIGN_OR_RETURN(Expression first, ParsePostfix());
    return ParseOperatorsAfter(std::move(first), level);
  }

  Parsed ParseOperatorsAfter(Expression left, Level level) {
    while (true) {
      const Token at = lexer_.peek();
      const auto* next =
          absl::c_find_if(kOperators, [&](auto& op) { return op.symbol == at.text; });
      if (next == kOperators.end() || next->level < level) return left;
      lexer_.Next();
      RETURN_IF_ERROR(Check(at, left, next->level <= kAnd ? Term::kBool : Term::kAny));
      Expression both = ExpressionOf(Expression::kIn, Term::kBool);
      Append(both, std::move(left));
      if (at.text == "in") {
        RETURN_IF_ERROR(lexer_.Expect("["));
        RETURN_IF_ERROR(ParseOperands(both, "]"));
        left = std::move(both);
        continue;
      }
      ASSIGN_OR_RETURN(Expression right, ParseOperators(Level(next->level + 1)));
      Append(both, std::move(right));
      if (next->level <= kAnd) {
        RETURN_IF_ERROR(Check(at, both.operands[1], Term::kBool));
        both.form = next->level == kAnd ? Expression::kAnd : Expression::kOr;
        left = std::move(both);
      } else {
        ASSIGN_OR_RETURN(left, CallHelper(at, at.text, std::move(both)));
      }
    }
  }

  Parsed ParsePostfix() {
    ASSIGN_OR_RETURN(Expression expression, ParsePrimary());
    while (lexer_.Sees(".") || lexer_.Sees("[") || lexer_.Sees("@")) {
      const Token at = lexer_.Next();
      RETURN_IF_ERROR(Check(at, expression, at.text == "[" ? Term::kAny : Term::kValue));
      Expression outer = ExpressionOf(Expression::kPort, Term::kValue);
      Append(outer, std::move(expression));
      if (at.text == ".") {
        const Token name = lexer_.peek();
        ASSIGN_OR_RETURN(outer.name, lexer_.Word("an attribute"));
        ASSIGN_OR_RETURN(const AttrSignature* attr,
                         scope_.FindAttr(OpsOf(outer.operands[0]), name));
        outer.form = Expression::kAttribute;
        outer.kind = KindOf(attr);
      } else if (at.text == "@") {
        ASSIGN_OR_RETURN(const int64_t port, lexer_.Integer("a port"));
        outer.index = static_cast<int>(std::clamp<int64_t>(port, 0, kMaxOutputs));
      } else {
        RETURN_IF_ERROR(ParseOperand(outer, Term::kInt));
        RETURN_IF_ERROR(lexer_.Expect("]"));
        ASSIGN_OR_RETURN(outer, CallHelper(at, "[]", std::move(outer)));
      }
      expression = std::move(outer);
    }
    return expression;
  }

  OpSet OpsOf(const Expression& expression) const {
    const bool named =
        expression.form == Expression::kVariable || expression.form == Expression::kRebuild;
    if (named) return scope_.variables[expression.index].ops;
    return expression.op ? OpSet{{*expression.op}, {}} : OpSet{};
  }

  Parsed ParsePrimary() {
    const Token start = lexer_.peek();
    if (start.kind == Token::kNumber) return ParseNumber(1);
    if (start.kind == Token::kString) {
      ASSIGN_OR_RETURN(std::string text, lexer_.String("a string"));
      return Literal(AttrValue(std::move(text)), Term::kString);
    }
    if (lexer_.Accept("-")) {
      if (lexer_.peek().kind == Token::kNumber) return ParseNumber(-1);
      ASSIGN_OR_RETURN(Expression operand, Nested([&] { return ParsePostfix(); }));
      Expression product;
      Append(product, Literal(int64_t{-1}, Term::kInt));
      Append(product, std::move(operand));
      return CallHelper(start, "*", std::move(product));
    }
    if (lexer_.Accept("(")) {
      ASSIGN_OR_RETURN(Expression inner, Nested([&] { return Parse(Term::kAny); }));
      RETURN_IF_ERROR(lexer_.Expect(")"));
      return inner;
    }
    if (lexer_.Accept("[")) return ParseList();
    if (lexer_.Accept("true") || lexer_.Accept("false"))
      return Literal(start.text == "true", Term::kBool);
    if (start.kind != Token::kWord || IsKeyword(start.text))
      return lexer_.Expected("an expression");
    return ParseName(lexer_.Next());
  }

  Parsed ParseNumber(int64_t sign) {
    if (int64_t integer = 0; absl::SimpleAtoi(lexer_.peek().text, &integer)) {
      lexer_.Next();
      return Literal(sign * integer, Term::kInt);
    }
    ASSIGN_OR_RETURN(const double real, lexer_.Real("a number"));
    return Literal(static_cast<double>(sign) * real, Term::kReal);
  }

  Parsed ParseList() {
    Expression list = ExpressionOf(Expression::kList, Term::kAny);
    RETURN_IF_ERROR(ParseOperands(list, "]"));
    auto is_literal = [](const Expression& item) { return item.form == Expression::kLiteral; };
    if (!absl::c_all_of(list.operands, is_literal)) return list;
    Term items = Evaluate(list, {});
    const Term::Kind kind = items.ToInts() ? Term::kInts : Term::kAny;
    return Literal(std::move(items), kind);
  }

  Parsed ParseName(const Token& name) {
    // The type variables of a declaration, such as `T`, start with a capital too.
    if (IsOpName(name) && scope_.Find(name.text) == Scope::kNotFound) {
      Expression build = ExpressionOf(Expression::kBuild, Term::kValue);
      ASSIGN_OR_RETURN(build.op, scope_.FindOp(name));
      return ParseNewNode(name, std::move(build));
    }
    const int index = scope_.Find(name.text);
    // A variable that names no op leaves its name to a helper.
    const bool is_helper =
        lexer_.Sees("(") && scope_.Lookup(&Definitions::Names::helpers, name.text) != nullptr;
    if (index == Scope::kNotFound || (is_helper && scope_.variables[index].ops.empty())) {
      if (lexer_.Accept("(")) {
        Expression call;
        RETURN_IF_ERROR(ParseOperands(call, ")"));
        return CallHelper(name, name.text, std::move(call));
      }
      if (const Expression* constant = scope_.Lookup(&Definitions::Names::constants, name.text))
        return *constant;
      if (name.text == "written_by_tf1")
        return ExpressionOf(Expression::kWrittenByTf1, Term::kBool);
      if (name.text == "in_function") return ExpressionOf(Expression::kInFunction, Term::kBool);
      if (auto dtype = ParseDType(name.text)) return Literal(AttrValue(*dtype), Term::kType);
      return lexer_.Error(name, absl::StrCat(Quoted(name.text), " is not bound"));
    }
    const Scope::Variable& variable = scope_.variables[index];
    if (!variable.is_bound && !variable.is_optional) {
      return lexer_.Error(name,
                          absl::StrCat(Quoted(name.text), " is not bound by every alternative"));
    }
    Expression expression = ExpressionOf(Expression::kVariable, variable.kind);
    expression.index = index;
    if (!lexer_.Sees("(")) return expression;
    if (variable.ops.empty()) {
      return lexer_.Error(name,
                          absl::StrCat(Quoted(name.text), " does not name an op of the pattern"));
    }
    expression.form = Expression::kRebuild;
    return ParseNewNode(name, std::move(expression));
  }

  Parsed ParseNewNode(const Token& name, Expression node) {
    RETURN_IF_ERROR(lexer_.Expect("("));
    RETURN_IF_ERROR(ParseOperands(node, ")"));
    const OpSet ops = OpsOf(node);
    const size_t splices = absl::c_count_if(node.operands, [](const Expression& operand) {
      return operand.form == Expression::kSpread;
    });
    RETURN_IF_ERROR(
        scope_.CheckOperandCount(ops, name, node.operands.size() - splices, splices > 0));
    if (!lexer_.Accept("{")) return node;
    do {
      RETURN_IF_ERROR(ParseAttr(ops, node));
    } while (lexer_.Accept(","));
    RETURN_IF_ERROR(lexer_.Expect("}"));
    return node;
  }

  // `name = value`, or `variable...` for the attributes of another node.
  absl::Status ParseAttr(const OpSet& ops, Expression& node) {
    const Token name = lexer_.peek();
    RETURN_IF_ERROR(lexer_.Word("an attribute").status());
    auto& [key, value] = node.attrs.emplace_back();
    if (lexer_.Accept("...")) {
      ASSIGN_OR_RETURN(value, ParseName(name));
      return Check(name, value, Term::kValue);
    }
    key = name.text;
    ASSIGN_OR_RETURN(const AttrSignature* attr, scope_.FindAttr(ops, name));
    RETURN_IF_ERROR(lexer_.Expect("="));
    ASSIGN_OR_RETURN(value, Nested([&] { return Parse(KindOf(attr)); }));
    node.depth = std::max(node.depth, value.depth + 1);
    return absl::OkStatus();
  }

  Scope& scope_;
  Lexer& lexer_;
  int nesting_ = 0;
};

}  // namespace

absl::StatusOr<Expression> ParseExpression(Scope& scope, Term::Kind wanted) {
  return ExpressionParser(scope).Parse(wanted);
}

absl::StatusOr<Step> ParseStep(Scope& scope, Term::Kind wanted) {
  const Token start = scope.lexer.peek();
  ASSIGN_OR_RETURN(Expression expression, ParseExpression(scope, wanted));
  Step step = {.expression = std::move(expression), .text = scope.TextSince(start)};
  ForEachPart(step.expression, [&](const Expression& part) {
    const bool is_optional =
        part.form == Expression::kVariable && scope.variables[part.index].is_optional;
    if (is_optional) step.optional_variables.push_back(part.index);
  });
  return step;
}

}  // namespace graphrw
