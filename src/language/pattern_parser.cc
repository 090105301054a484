// pattern := [name ":"] all {"|" all}
// all     := single {"&" single} ["where" condition]
// single  := "_" | name | number | constraint | "(" pattern ")" | Named ["(" patterns ")"]
//          | ["shared"] Op ["?"] ["(" patterns ")"] ["{" attributes "}"] ["@" port]
#include <utility>

#include "absl/algorithm/container.h"
#include "language/scope.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// It bounds the matcher's recursion, and a named pattern that doubles at each level.
constexpr int kLargestPattern = 2000;

// The `index` of the choice that `Op?(first, ...)` stands for: the node, or else `first`.
constexpr int kOptional = 1;

void MakeOptional(Scope::Variable& variable) {
  variable.is_optional |= std::exchange(variable.is_bound, false);
}

Pattern PatternOf(Pattern::Form form, int index = 0) {
  Pattern pattern;
  pattern.form = form;
  pattern.index = index;
  return pattern;
}

class PatternParser {
 public:
  PatternParser(Scope& scope, int& size) : scope_(scope), lexer_(scope.lexer), size_(size) {}

  absl::StatusOr<Pattern> Parse() {
    RETURN_IF_ERROR(lexer_.CheckNesting());
    const Token start = lexer_.peek();
    if (!SeesVariableBefore(":")) return ParseEither();
    lexer_.Next();
    lexer_.Next();
    ASSIGN_OR_RETURN(Pattern pattern, Bind(start, Term::kValue));
    ASSIGN_OR_RETURN(Pattern part, ParseEither());
    // The name of an optional node is that of the node, and not of what stands there without it.
    const bool is_optional = part.form == Pattern::kEither && part.index == kOptional;
    Pattern& named = is_optional ? part.parts[0] : part;
    scope_.variables[pattern.index].ops.Add(RootsOf(named));
    if (is_optional) MakeOptional(scope_.variables[pattern.index]);
    pattern.parts.push_back(std::move(named));
    named = std::move(pattern);
    return part;
  }

 private:
  bool SeesVariableBefore(absl::string_view symbol) const {
    if (lexer_.peek().kind != Token::kWord || IsOpName(lexer_.peek())) return false;
    Lexer ahead = lexer_;
    ahead.Next();
    return ahead.Sees(symbol);
  }

  absl::StatusOr<Pattern> Bind(const Token& name, Term::Kind kind) {
    if (IsKeyword(name.text) || ParseDType(name.text)) {
      return lexer_.Error(name, absl::StrCat("expected a pattern, found ", Quoted(name.text)));
    }
    int index = scope_.Find(name.text);
    if (index == Scope::kNotFound) index = scope_.Add(name.text, kind);
    Scope::Variable& variable = scope_.variables[index];
    if (variable.kind != kind || (kind == Term::kValues && variable.is_bound)) {
      return lexer_.Error(
          name, absl::StrCat(Quoted(name.text), " is already ", Term::Describe(variable.kind)));
    }
    variable.is_bound = true;
    Pattern pattern = PatternOf(kind == Term::kValue ? Pattern::kVariable : Pattern::kRest, index);
    pattern.text = name.text;
    return pattern;
  }

  std::vector<bool> BoundVariables() const {
    std::vector<bool> bound;
    bound.reserve(scope_.variables.size());
    for (const Scope::Variable& variable : scope_.variables) bound.push_back(variable.is_bound);
    return bound;
  }

  void SetBoundVariables(const std::vector<bool>& bound) {
    for (size_t i = 0; i < scope_.variables.size(); ++i) {
      scope_.variables[i].is_bound = i < bound.size() && bound[i];
    }
  }

  absl::StatusOr<Pattern> ParseEither() {
    const std::vector<bool> before = BoundVariables();
    ASSIGN_OR_RETURN(Pattern first, ParseAll());
    if (!lexer_.Sees("|")) return first;
    Pattern either = PatternOf(Pattern::kEither);
    either.parts.push_back(std::move(first));
    std::vector<bool> in_all = BoundVariables();
    while (lexer_.Accept("|")) {
      SetBoundVariables(before);
      ASSIGN_OR_RETURN(either.parts.emplace_back(), ParseAll());
      for (size_t i = 0; i < in_all.size(); ++i)
        in_all[i] = in_all[i] && scope_.variables[i].is_bound;
    }
    SetBoundVariables(in_all);
    return either;
  }

  absl::StatusOr<Pattern> ParseAll() {
    ASSIGN_OR_RETURN(Pattern pattern, ParseSingle());
    auto wrap_in = [&](Pattern::Form form) {
      Pattern inner = std::exchange(pattern, PatternOf(form));
      pattern.parts.push_back(std::move(inner));
    };
    if (lexer_.Sees("&")) wrap_in(Pattern::kAll);
    while (lexer_.Accept("&")) {
      ASSIGN_OR_RETURN(pattern.parts.emplace_back(), ParseSingle());
    }
    if (lexer_.Accept("where")) {
      wrap_in(Pattern::kWhere);
      ASSIGN_OR_RETURN(Step condition, ParseStep(scope_, Term::kBool));
      pattern.condition = std::make_shared<Step>(std::move(condition));
    }
    return pattern;
  }

  absl::StatusOr<Pattern> ParseSingle() {
    const Token start = lexer_.peek();
    if (++size_ > kLargestPattern) return TooLarge(start);
    if (lexer_.Accept("(")) {
      ASSIGN_OR_RETURN(Pattern pattern, Parse());
      RETURN_IF_ERROR(lexer_.Expect(")"));
      return pattern;
    }
    const bool is_node = IsOpName(start) || start.kind == Token::kString || lexer_.Sees("shared");
    ASSIGN_OR_RETURN(Pattern pattern, is_node ? ParseNode() : ParseLeaf());
    if (!is_node) pattern.text = scope_.TextSince(start);
    return pattern;
  }

  absl::StatusOr<Pattern> ParseLeaf() {
    if (lexer_.Accept("_")) return PatternOf(Pattern::kAnything);
    if (lexer_.Accept("const")) return PatternOf(Pattern::kConstant);
    if (lexer_.Accept("splat")) return PatternOf(Pattern::kSplat);
    if (lexer_.Accept("float")) return PatternOf(Pattern::kFloating);
    if (lexer_.Accept("integer")) return PatternOf(Pattern::kInteger);
    if (lexer_.Accept("rank")) {
      ASSIGN_OR_RETURN(const int64_t rank, lexer_.Integer("a rank"));
      return PatternOf(Pattern::kRank,
                       static_cast<int>(std::clamp<int64_t>(rank, 0, kMaxRank + 1)));
    }
    if (lexer_.peek().kind == Token::kNumber || lexer_.Sees("-")) {
      Pattern pattern = PatternOf(Pattern::kNumber);
      ASSIGN_OR_RETURN(pattern.number, lexer_.Real("a number"));
      return pattern;
    }
    if (lexer_.peek().kind != Token::kWord) return lexer_.Expected("a pattern");
    const Token word = lexer_.Next();
    if (word.text == "true" || word.text == "false") {
      Pattern pattern = PatternOf(Pattern::kNumber);
      pattern.number = word.text == "true" ? 1 : 0;
      return pattern;
    }
    if (const std::optional<DType> dtype = ParseDType(word.text)) {
      Pattern pattern = PatternOf(Pattern::kType);
      pattern.dtype = *dtype;
      return pattern;
    }
    return Bind(word, Term::kValue);
  }

  absl::StatusOr<Pattern> ParseNode() {
    Pattern pattern = PatternOf(Pattern::kOp);
    pattern.is_shared = lexer_.Accept("shared");
    const Token name = lexer_.peek();
    pattern.text = name.text;
    const Definitions& definitions = scope_.definitions;
    if (auto named = definitions.patterns.find(name.text); named != definitions.patterns.end()) {
      lexer_.Next();
      return ParseArguments(name, *named->second, std::move(pattern));
    }
    ASSIGN_OR_RETURN(pattern.ops, ParseOps());
    const bool is_optional = lexer_.Accept("?");
    const int size_before = size_;
    std::vector<bool> always_bound;
    RETURN_IF_ERROR(ParseOperands(name, pattern, is_optional ? &always_bound : nullptr));
    if (lexer_.Accept("{")) RETURN_IF_ERROR(ParseAttrs(pattern));
    if (lexer_.Accept("@")) {
      ASSIGN_OR_RETURN(const int64_t port,
                       lexer_.Accept("_") ? Pattern::kAny : lexer_.Integer("a port"));
      pattern.index = static_cast<int>(std::clamp<int64_t>(port, Pattern::kAny, kMaxOutputs));
    }
    if (!is_optional) return pattern;

    if (pattern.parts.empty() || pattern.parts[0].form == Pattern::kRest) {
      return lexer_.Error(name,
                          "an optional node needs a first operand, which stands there without it");
    }
    size_ += size_ - size_before;
    if (size_ > kLargestPattern) return TooLarge(name);
    for (size_t i = 0; i < scope_.variables.size(); ++i) {
      if (i >= always_bound.size() || !always_bound[i]) MakeOptional(scope_.variables[i]);
    }
    Pattern either = PatternOf(Pattern::kEither, kOptional);
    either.parts = {pattern, pattern.parts[0]};
    return either;
  }

  absl::Status TooLarge(const Token& at) const {
    return lexer_.Error(at, absl::StrCat("this pattern has over ", kLargestPattern, " parts"));
  }

  absl::StatusOr<OpSet> ParseOps() {
    if (lexer_.peek().kind == Token::kString) {
      ASSIGN_OR_RETURN(const std::string custom, lexer_.String("an op"));
      return OpSet{{scope_.definitions.OpNamed(custom)}, {}};
    }
    if (!IsOpName(lexer_.peek())) return lexer_.Expected("an op");
    const Token name = lexer_.Next();
    const auto& families = scope_.definitions.families;
    if (auto family = families.find(name.text); family != families.end()) return family->second;
    ASSIGN_OR_RETURN(const Op op, scope_.FindOp(name));
    return OpSet{{op}, {}};
  }

  // `bound_by_first`, if any, gets the variables that are bound after the first operand.
  absl::Status ParseOperands(const Token& name, Pattern& pattern,
                             std::vector<bool>* bound_by_first) {
    if (!lexer_.Accept("(")) {
      pattern.parts.push_back(PatternOf(Pattern::kRest, Pattern::kAny));
      return absl::OkStatus();
    }
    bool has_rest = false;
    while (!lexer_.Accept(")")) {
      if (!pattern.parts.empty() && !lexer_.Accept(",")) return lexer_.Expected("',' or ')'");
      const Token start = lexer_.peek();
      Pattern& part = pattern.parts.emplace_back();
      if (lexer_.Accept("...")) {
        part = PatternOf(Pattern::kRest, Pattern::kAny);
      } else if (SeesVariableBefore("...")) {
        ASSIGN_OR_RETURN(part, Bind(lexer_.Next(), Term::kValues));
        lexer_.Next();
      } else {
        ASSIGN_OR_RETURN(part, Parse());
      }
      if (bound_by_first != nullptr && pattern.parts.size() == 1)
        *bound_by_first = BoundVariables();
      if (part.form == Pattern::kRest && std::exchange(has_rest, true)) {
        return lexer_.Error(start, "an op takes at most one '...'");
      }
    }
    return scope_.CheckOperandCount(pattern.ops, name, pattern.parts.size() - (has_rest ? 1 : 0),
                                    has_rest);
  }

  absl::Status ParseAttrs(Pattern& pattern) {
    do {
      const Token name = lexer_.peek();
      RETURN_IF_ERROR(lexer_.Word("an attribute").status());
      RETURN_IF_ERROR(scope_.FindAttr(pattern.ops, name).status());
      RETURN_IF_ERROR(lexer_.Expect("="));
      const Token start = lexer_.peek();
      ASSIGN_OR_RETURN(Expression value, ParseExpression(scope_, Term::kAny));
      if (value.form != Expression::kLiteral) return lexer_.Error(start, "expected a literal");
      pattern.attrs.emplace_back(name.text, std::move(value.literal));
    } while (lexer_.Accept(","));
    return lexer_.Expect("}");
  }

  absl::StatusOr<Pattern> ParseArguments(const Token& name, const NamedPattern& named,
                                         Pattern pattern) {
    pattern.form = Pattern::kNamed;
    pattern.named = &named;
    pattern.index = static_cast<int>(scope_.variables.size());
    scope_.variables.resize(pattern.index + named.variable_count);
    size_ += named.size + named.variable_count;
    if (size_ > kLargestPattern) return TooLarge(name);
    if (lexer_.Accept("(")) {
      do {
        ASSIGN_OR_RETURN(pattern.parts.emplace_back(), Parse());
      } while (lexer_.Accept(","));
      RETURN_IF_ERROR(lexer_.Expect(")"));
    }
    if (std::ssize(pattern.parts) == named.parameter_count) return pattern;
    return lexer_.Error(name, absl::StrCat(name.text, " has ", named.parameter_count,
                                           " parameters, not ", pattern.parts.size()));
  }

  Scope& scope_;
  Lexer& lexer_;
  int& size_;
};

}  // namespace

absl::StatusOr<Pattern> ParsePattern(Scope& scope, int& size) {
  return PatternParser(scope, size).Parse();
}

OpSet RootsOf(const Pattern& pattern) {
  if (pattern.form == Pattern::kOp) return pattern.ops;
  if (pattern.form == Pattern::kNamed) return RootsOf(pattern.named->body);
  OpSet roots;
  for (const Pattern& part : pattern.parts) {
    OpSet of_part = RootsOf(part);
    // One part decides a conjunction: by having roots. One decides a choice by having none.
    if (of_part.empty() == (pattern.form == Pattern::kEither)) return of_part;
    roots.Add(of_part);
  }
  return roots;
}

}  // namespace graphrw
