#include "language/rule_parser.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "formats/files/file.h"
#include "language/evaluation.h"
#include "language/scope.h"
#include "support/embedded.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr size_t kMostIncludedFiles = 100;
// A declared op may use earlier ones, and so double in size with each.
constexpr int64_t kLargestMeaning = 10'000;

// The `if` and `let` lines after a pattern.
absl::Status ParseSteps(Scope& scope, std::vector<Step>& steps) {
  Lexer& lexer = scope.lexer;
  while (lexer.Sees("if") || lexer.Sees("let")) {
    if (lexer.Next().text == "if") {
      do {
        ASSIGN_OR_RETURN(steps.emplace_back(), ParseStep(scope, Term::kBool));
      } while (lexer.Accept(","));
      continue;
    }
    const Token name = lexer.peek();
    if (name.kind != Token::kWord || IsOpName(name) || IsKeyword(name.text))
      return lexer.Expected("a name");
    if (scope.Find(name.text) != Scope::kNotFound) {
      return lexer.Error(name, absl::StrCat(Quoted(name.text), " is already bound"));
    }
    lexer.Next();
    RETURN_IF_ERROR(lexer.Expect("="));
    ASSIGN_OR_RETURN(Step step, ParseStep(scope, Term::kAny));
    step.variable = scope.Add(name.text, step.expression.kind);
    Scope::Variable& variable = scope.variables[step.variable];
    (step.optional_variables.empty() ? variable.is_bound : variable.is_optional) = true;
    steps.push_back(std::move(step));
  }
  return absl::OkStatus();
}

absl::StatusOr<Clause> ParseClausePattern(Scope& scope) {
  Clause clause;
  int size = 0;
  const Token start = scope.lexer.peek();
  ASSIGN_OR_RETURN(clause.pattern, ParsePattern(scope, size));
  clause.text = scope.TextSince(start);
  clause.roots = RootsOf(clause.pattern);
  if (clause.roots.empty())
    return scope.lexer.Error(start, "a pattern must have an op at its root");
  return clause;
}

// The steps, then `result_mark` and a result if they follow.
absl::Status ParseClauseRest(Scope& scope, absl::string_view result_mark, Clause& clause) {
  RETURN_IF_ERROR(ParseSteps(scope, clause.steps));
  if (!result_mark.empty() && scope.lexer.Accept(result_mark)) {
    ASSIGN_OR_RETURN(clause.result, ParseExpression(scope, Term::kAny));
  }
  for (const Scope::Variable& variable : scope.variables) {
    clause.variables.push_back(variable.is_bound ? variable.name : "");
  }
  return absl::OkStatus();
}

// A clause of a built-in rule, whose next clause or first example starts a line.
absl::StatusOr<Clause> ParseClauseLazily(Scope scope) {
  ASSIGN_OR_RETURN(Clause clause, ParseClausePattern(scope));
  Lexer& lexer = scope.lexer;
  clause.rest = std::make_unique<Clause::Rest>();
  clause.rest->parse = [lexer, &definitions = scope.definitions,
                        variables = std::move(scope.variables)](Clause& whole) mutable {
    Scope later = {lexer, definitions, /*is_built_in=*/true, std::move(variables)};
    return ParseClauseRest(later, "=>", whole);
  };
  while (!lexer.AtEnd() && !lexer.Sees("also") && !lexer.Sees("example")) lexer.RestOfLine();
  return clause;
}

}  // namespace

absl::StatusOr<Clause> ParseClause(Scope scope, absl::string_view result_mark) {
  ASSIGN_OR_RETURN(Clause clause, ParseClausePattern(scope));
  RETURN_IF_ERROR(ParseClauseRest(scope, result_mark, clause));
  return clause;
}

RuleParser::RuleParser(absl::string_view name, absl::string_view text, Definitions& definitions)
    : text_(text), lexer_(name, text), definitions_(definitions), name_(name) {
  const EmbeddedFile* file = FindEmbeddedFile(name);
  is_built_in_ = file != nullptr && file->text.data() == text.data();
}

absl::StatusOr<std::vector<Rule>> RuleParser::ParseRuleFile() {
  RETURN_IF_ERROR(ParseFormat());
  while (!lexer_.AtEnd()) RETURN_IF_ERROR(ParseDefinition());
  return std::move(rules_);
}

absl::Status RuleParser::ParseFormat() {
  if (!lexer_.Accept("format")) return absl::OkStatus();
  const Token start = lexer_.peek();
  ASSIGN_OR_RETURN(const int64_t version, lexer_.Integer("a version"));
  if (version == kFormatVersion) return absl::OkStatus();
  return lexer_.Error(start, absl::StrCat("format ", version, " needs a later graphrw"));
}

absl::StatusOr<absl::string_view> RuleParser::ParseName(absl::string_view what) {
  if (lexer_.peek().kind != Token::kWord) return lexer_.Expected(what);
  return lexer_.Run("-");
}

std::string RuleParser::CommentAbove(const Token& token) const {
  absl::string_view above = text_.substr(0, token.text.data() - text_.data());
  above = absl::StripPrefix(above.substr(0, above.rfind('\n') + 1), "\xEF\xBB\xBF");
  std::vector<absl::string_view> lines;
  while (absl::ConsumeSuffix(&above, "\n")) {
    const size_t start = above.rfind('\n') + 1;  // npos + 1 is 0.
    absl::string_view line = absl::StripAsciiWhitespace(above.substr(start));
    if (!absl::ConsumePrefix(&line, "#")) break;
    lines.push_back(absl::StripAsciiWhitespace(line));
    above = above.substr(0, start);
  }
  return absl::StrJoin(lines.rbegin(), lines.rend(), " ");
}

// Tokens must be asked about in order, so that each line is counted once.
std::string RuleParser::LocationOf(const Token& token) {
  line_ += std::count(std::exchange(counted_to_, token.text.data()), token.text.data(), '\n');
  return absl::StrCat(name_, ":", line_);
}

absl::Status RuleParser::ParseDefinition() {
  if (lexer_.Accept("family")) return ParseFamily();
  if (lexer_.Accept("pattern")) return ParseNamedPattern();
  if (lexer_.Accept("constant")) return ParseConstant();
  if (lexer_.Accept("declare")) return ParseDeclaration();
  if (lexer_.Accept("include")) return ParseInclude();
  return ParseRule();
}

absl::Status RuleParser::ParseConstant() {
  const Token name = lexer_.peek();
  if (name.kind != Token::kWord || IsOpName(name) || IsKeyword(name.text))
    return lexer_.Expected("a name that starts with a small letter");
  lexer_.Next();
  RETURN_IF_ERROR(lexer_.Expect("="));
  const Token start = lexer_.peek();
  Scope scope = NewScope();
  ASSIGN_OR_RETURN(const Expression value, ParseExpression(scope, Term::kAny));
  Expression& constant = definitions_.owned_constants.emplace_back();
  constant.kind = value.kind;
  const Module none;
  constant.literal = Evaluate(value, {.module = &none});
  if (!constant.literal.exists()) return lexer_.Error(start, "this has no value");
  OwnNames().constants[name.text] = &constant;
  return absl::OkStatus();
}

absl::Status RuleParser::ParseDeclaration() {
  const Token start = lexer_.peek();
  DeclaredOp& declared = definitions_.owned_ops.emplace_back();
  Scope scope = NewScope();
  RETURN_IF_ERROR(ParseSignature(scope, declared));
  RETURN_IF_ERROR(ParseClauseRest(scope, "=>", declared.meaning));
  if (!declared.meaning.result && lexer_.Accept("shape")) {
    ASSIGN_OR_RETURN(declared.result_shape, ParseExpression(scope, Term::kShape));
  }
  auto count = [&](const Expression& part) {
    const ops::OpDefinition* inner = part.op ? part.op->declaration() : nullptr;
    declared.size += inner != nullptr ? 2 * static_cast<const DeclaredOp*>(inner)->size : 1;
  };
  for (const Step& step : declared.meaning.steps) ForEachPart(step.expression, count);
  for (const auto* last : {&declared.meaning.result, &declared.result_shape}) {
    if (last->has_value()) ForEachPart(**last, count);
  }
  if (declared.size > kLargestMeaning)
    return lexer_.Error(start,
                        absl::StrCat("spelled out, this op has over ", kLargestMeaning, " parts"));
  Define(declared);
  OwnNames().ops[declared.entry.name] = &declared;
  definitions_.families.erase(declared.entry.name);
  definitions_.patterns.erase(declared.entry.name);
  return absl::OkStatus();
}

absl::Status RuleParser::ParseInclude() {
  const Token start = lexer_.peek();
  absl::string_view name;
  absl::string_view text;
  if (start.kind == Token::kString) {
    ASSIGN_OR_RETURN(const std::string relative, lexer_.String("a file"));
    const std::string path =
        (std::filesystem::path(name_.begin(), name_.end()).parent_path() / relative)
            .lexically_normal();
    std::vector<std::string>& included = definitions_.included_files;
    if (absl::c_linear_search(included, path)) return absl::OkStatus();
    if (included.size() == kMostIncludedFiles)
      return lexer_.Error(start, absl::StrCat("over ", kMostIncludedFiles, " files are included"));
    absl::StatusOr<std::string> contents = ReadTextFile(included.emplace_back(path));
    if (!contents.ok()) return lexer_.Error(start, Printable(contents.status().message()));
    const Source& source =
        definitions_.owned_sources.emplace_back(Source{path, *std::move(contents)});
    name = source.name;
    text = source.text;
  } else {
    ASSIGN_OR_RETURN(const absl::string_view stem,
                     ParseName("a file in quotes, or the name of a built-in one"));
    const EmbeddedFile* file = FindEmbeddedFile(absl::StrCat("patterns/targets/", stem, ".rules"));
    if (file == nullptr)
      return lexer_.Error(start, absl::StrCat("there is no built-in file ", Quoted(stem),
                                              "; put a path in quotes"));
    if (!definitions_.included_built_ins.insert(file->path).second) return absl::OkStatus();
    name = file->path;
    text = file->text;
  }
  ASSIGN_OR_RETURN(std::vector<Rule> rules, RuleParser(name, text, definitions_).ParseRuleFile());
  absl::c_move(rules, std::back_inserter(rules_));
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> RuleParser::ParseDefinedName() {
  if (!IsOpName(lexer_.peek())) return lexer_.Expected("a name that starts with a capital");
  return lexer_.Next().text;
}

absl::StatusOr<OpSet> RuleParser::ParseOps(absl::string_view separator) {
  OpSet ops;
  do {
    if (!IsOpName(lexer_.peek())) return lexer_.Expected("an op");
    const Token name = lexer_.Next();
    if (auto family = definitions_.families.find(name.text);
        family != definitions_.families.end()) {
      ops.Add(family->second);
    } else {
      ASSIGN_OR_RETURN(const Op op, NewScope().FindOp(name));
      ops.Add({{op}, {}});
    }
  } while (lexer_.Accept(separator));
  return ops;
}

absl::Status RuleParser::ParseFamily() {
  ASSIGN_OR_RETURN(const absl::string_view name, ParseDefinedName());
  RETURN_IF_ERROR(lexer_.Expect("="));
  ASSIGN_OR_RETURN(OpSet ops, ParseOps("|"));
  definitions_.families[name] = std::move(ops);
  definitions_.patterns.erase(name);
  return absl::OkStatus();
}

absl::Status RuleParser::ParseNamedPattern() {
  const Token start = lexer_.peek();
  ASSIGN_OR_RETURN(const absl::string_view name, ParseDefinedName());
  Scope scope = NewScope();
  if (lexer_.Accept("(")) {
    do {
      ASSIGN_OR_RETURN(const absl::string_view parameter, lexer_.Word("a parameter"));
      scope.Add(parameter, Term::kValue);
    } while (lexer_.Accept(","));
    RETURN_IF_ERROR(lexer_.Expect(")"));
  }
  RETURN_IF_ERROR(lexer_.Expect("="));
  NamedPattern& named = definitions_.owned_patterns.emplace_back();
  named.parameter_count = static_cast<int>(scope.variables.size());
  ASSIGN_OR_RETURN(named.body, ParsePattern(scope, named.size));
  named.variable_count = static_cast<int>(scope.variables.size());
  for (int i = 0; i < named.parameter_count; ++i) {
    if (scope.variables[i].is_bound) continue;
    return lexer_.Error(start, absl::StrCat("parameter ", Quoted(scope.variables[i].name),
                                            " is not bound by every alternative"));
  }
  definitions_.patterns[name] = &named;
  return absl::OkStatus();
}

absl::Status RuleParser::ParseRule() {
  Rule rule;
  rule.law = CommentAbove(lexer_.peek());
  rule.location = LocationOf(lexer_.peek());
  rule.is_opt_in = lexer_.Accept("optional");
  if (lexer_.Accept("recognize")) {
    rule.stage = Rule::kRecognize;
  } else if (lexer_.Accept("lower")) {
    rule.stage = Rule::kLower;
  } else if (!lexer_.Accept("rule")) {
    return lexer_.Expected("'rule', 'pattern', 'family', 'constant', 'declare' or 'include'");
  }
  const Token start = lexer_.peek();
  ASSIGN_OR_RETURN(const absl::string_view name, ParseName("the rule's name"));
  if (!rule_names_.insert(name).second) {
    return lexer_.Error(start, absl::StrCat("there is already a rule ", Quoted(name)));
  }
  rule.name = std::string(name);
  rule.assumes_finite = lexer_.Accept("assumes");
  if (rule.assumes_finite && !lexer_.Accept("finite")) return lexer_.Expected("'finite'");
  if (rule.assumes_finite && !rule.is_opt_in && rule.stage != Rule::kLower) {
    return lexer_.Error(start, "only an optional rule or a lowering may assume finite values");
  }
  auto body = std::make_shared<RuleBody>();
  do {
    ASSIGN_OR_RETURN(body->clauses.emplace_back(), ParseRuleClause(rule));
    absl::c_copy(body->clauses.back().roots.ops, std::back_inserter(rule.roots));
  } while (lexer_.Accept("also"));
  rule.body = std::move(body);
  while (lexer_.Sees("example") || lexer_.Sees("except")) {
    const bool fires = lexer_.Next().text == "example";
    rule.examples.push_back({std::string(lexer_.RestOfLine()), fires});
    if (fires && lexer_.Accept("gives"))
      rule.examples.back().gives = std::string(lexer_.RestOfLine());
  }
  rules_.push_back(std::move(rule));
  return absl::OkStatus();
}

absl::StatusOr<Clause> RuleParser::ParseRuleClause(const Rule& rule) {
  if (is_built_in_) return ParseClauseLazily(NewScope());
  const Token start = lexer_.peek();
  ASSIGN_OR_RETURN(Clause clause, ParseClause(NewScope(), "=>"));
  if (!clause.result) return lexer_.Expected("'if', 'let' or '=>'");
  if (auto earlier = unconditional_.find(clause.text); earlier != unconditional_.end()) {
    return lexer_.Error(
        start, absl::StrCat("rule ", Quoted(earlier->second),
                            " has this pattern and no condition, so it always comes first"));
  }
  // A lowering is declined where the target lacks its result, so another may follow it.
  if (clause.steps.empty() && rule.stage == Rule::kAlways && !rule.is_opt_in) {
    unconditional_.emplace(clause.text, rule.name);
  }
  return clause;
}

absl::StatusOr<Clause> ParseQuery(absl::string_view text, const Definitions& definitions) {
  Lexer lexer("pattern", text);
  ASSIGN_OR_RETURN(Clause clause, ParseClause({lexer, definitions}, ""));
  if (!lexer.AtEnd()) return lexer.Expected("'if' or the end of the pattern");
  return clause;
}

}  // namespace graphrw
