#include "rewrite/rule_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "rewrite/scope.h"
#include "support/embedded.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr absl::string_view kTargetFolder = "patterns/targets/";
constexpr absl::string_view kTargetExtension = ".target";

// The `if` and `let` lines after a pattern.
absl::Status ParseSteps(Scope& scope, std::vector<Step>& steps) {
  Lexer& lexer = scope.lexer;
  while (lexer.Sees("if") || lexer.Sees("let")) {
    if (lexer.Next().text == "if") {
      do {
        ASSIGN_OR_RETURN(steps.emplace_back(), ParseCondition(scope));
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
    const Token start = lexer.peek();
    ASSIGN_OR_RETURN(Expression value, ParseExpression(scope, Term::kAny));
    const int variable = scope.Add(name.text, value.kind);
    scope.variables[variable].is_bound = true;
    steps.push_back({variable, std::move(value), scope.TextSince(start)});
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

absl::StatusOr<Clause> ParseClause(Lexer& lexer, const Definitions& definitions,
                                   absl::string_view result_mark) {
  Scope scope = {lexer, definitions};
  ASSIGN_OR_RETURN(Clause clause, ParseClausePattern(scope));
  RETURN_IF_ERROR(ParseClauseRest(scope, result_mark, clause));
  return clause;
}

// A clause of a built-in rule, whose next clause or first example starts a line. The tests parse
// the rest of each, so it has no mistakes to report.
absl::StatusOr<Clause> ParseClauseLazily(Lexer& lexer, const Definitions& definitions) {
  Scope scope = {lexer, definitions};
  ASSIGN_OR_RETURN(Clause clause, ParseClausePattern(scope));
  clause.rest = std::make_unique<Clause::Rest>();
  clause.rest->parse = [lexer, variables = std::move(scope.variables)](Clause& whole) mutable {
    // By now a user's helper may hide a built-in one.
    static const Definitions& built_in = *new Definitions(BuiltInDefinitions());
    Scope later = {lexer, built_in, std::move(variables)};
    if (!ParseClauseRest(later, "=>", whole).ok()) whole.result.reset();
  };
  while (!lexer.AtEnd() && !lexer.Sees("also") && !lexer.Sees("example")) lexer.RestOfLine();
  return clause;
}

class FileParser {
 public:
  FileParser(absl::string_view name, absl::string_view text, Definitions& definitions)
      : name_(name), text_(text), lexer_(name, text), definitions_(definitions) {
    const EmbeddedFile* file = FindEmbeddedFile(name);
    is_built_in_ = file != nullptr && file->text.data() == text.data();
  }

  absl::StatusOr<std::vector<Rule>> ParseRuleFile() {
    RETURN_IF_ERROR(ParseFormat());
    while (!lexer_.AtEnd()) RETURN_IF_ERROR(ParseDefinition());
    return std::move(rules_);
  }

  absl::StatusOr<TargetFile> ParseTargetFile() {
    RETURN_IF_ERROR(ParseFormat());
    const std::string description = CommentAbove(lexer_.peek());
    RETURN_IF_ERROR(lexer_.Expect("target"));
    ASSIGN_OR_RETURN(const absl::string_view name, ParseName("the target's name"));
    TargetFile file;
    if (lexer_.Accept("extends")) {
      const Token start = lexer_.peek();
      ASSIGN_OR_RETURN(const absl::string_view base, ParseName("a built-in target"));
      absl::StatusOr<TargetFile> parsed = ParseBuiltInTarget(base, definitions_);
      if (!parsed.ok()) return lexer_.Error(start, parsed.status().message());
      file = *std::move(parsed);
      file.target.keeps_unsupported = false;
    }
    file.target.name = std::string(name);
    file.target.description = description;
    while (!lexer_.AtEnd()) RETURN_IF_ERROR(ParseTargetLine(file));
    file.rules.insert(file.rules.begin(), rules_.begin(), rules_.end());
    return file;
  }

 private:
  absl::Status ParseFormat() {
    if (!lexer_.Accept("format")) return absl::OkStatus();
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(const int64_t version, lexer_.Integer("a version"));
    if (version == kFormatVersion) return absl::OkStatus();
    return lexer_.Error(start, absl::StrCat("format ", version, " needs a later graphrw"));
  }

  absl::StatusOr<absl::string_view> ParseName(absl::string_view what) {
    if (lexer_.peek().kind != Token::kWord) return lexer_.Expected(what);
    return lexer_.Run("-");
  }

  // The comment on the lines just above `token`, as one line.
  std::string CommentAbove(const Token& token) const {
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
  std::string LocationOf(const Token& token) {
    line_ += std::count(std::exchange(counted_to_, token.text.data()), token.text.data(), '\n');
    return absl::StrCat(name_, ":", line_);
  }

  absl::Status ParseDefinition() {
    if (lexer_.Accept("family")) return ParseFamily();
    if (lexer_.Accept("pattern")) return ParseNamedPattern();
    return ParseRule();
  }

  absl::StatusOr<absl::string_view> ParseDefinedName() {
    if (!IsOpName(lexer_.peek())) return lexer_.Expected("a name that starts with a capital");
    return lexer_.Next().text;
  }

  // Ops and families, between `separator`s.
  absl::StatusOr<OpSet> ParseOps(absl::string_view separator) {
    OpSet ops;
    do {
      if (!IsOpName(lexer_.peek())) return lexer_.Expected("an op");
      const Token name = lexer_.Next();
      if (auto family = definitions_.families.find(name.text);
          family != definitions_.families.end()) {
        ops.Add(family->second);
      } else {
        ASSIGN_OR_RETURN(const Op op, (Scope{lexer_, definitions_}.FindOp(name)));
        ops.Add({{op}, {}});
      }
    } while (lexer_.Accept(separator));
    return ops;
  }

  absl::Status ParseFamily() {
    ASSIGN_OR_RETURN(const absl::string_view name, ParseDefinedName());
    RETURN_IF_ERROR(lexer_.Expect("="));
    ASSIGN_OR_RETURN(OpSet ops, ParseOps("|"));
    definitions_.families[name] = std::move(ops);
    definitions_.patterns.erase(name);
    return absl::OkStatus();
  }

  absl::Status ParseNamedPattern() {
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(const absl::string_view name, ParseDefinedName());
    Scope scope = {lexer_, definitions_};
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

  absl::Status ParseRule() {
    Rule rule;
    rule.law = CommentAbove(lexer_.peek());
    rule.location = LocationOf(lexer_.peek());
    rule.is_opt_in = lexer_.Accept("optional");
    if (lexer_.Accept("recognize")) {
      rule.stage = Rule::kRecognize;
    } else if (lexer_.Accept("lower")) {
      rule.stage = Rule::kLower;
    } else if (!lexer_.Accept("rule")) {
      return lexer_.Expected("'rule', 'pattern' or 'family'");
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
    } while (lexer_.Accept("also"));
    rule.body = std::move(body);
    while (lexer_.Sees("example") || lexer_.Sees("except")) {
      const bool fires = lexer_.Next().text == "example";
      rule.examples.push_back({std::string(lexer_.RestOfLine()), fires});
    }
    rules_.push_back(std::move(rule));
    return absl::OkStatus();
  }

  absl::StatusOr<Clause> ParseRuleClause(const Rule& rule) {
    if (is_built_in_) return ParseClauseLazily(lexer_, definitions_);
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(Clause clause, ParseClause(lexer_, definitions_, "=>"));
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

  absl::Status ParseTargetLine(TargetFile& file) {
    Target& target = file.target;
    if (lexer_.Accept("op")) return ParseForm(target, &Target::Forms::runs);
    if (lexer_.Accept("lowers")) return ParseForm(target, &Target::Forms::lowers);
    if (lexer_.Accept("uncompiled")) return ParseForm(target, &Target::Forms::uncompiled);
    if (lexer_.Accept("set")) return ParseSetting(target);
    if (lexer_.Accept("without")) {
      ASSIGN_OR_RETURN(const OpSet ops, ParseOps(","));
      for (Op op : OpsIn(ops)) target.forms[op] = {.is_listed = true};
      return absl::OkStatus();
    }
    if (!lexer_.Sees("enable") && !lexer_.Sees("disable")) return ParseDefinition();
    const bool enabled = lexer_.Next().text == "enable";
    do {
      ASSIGN_OR_RETURN(const absl::string_view name, ParseName("a rule's name"));
      file.switches.emplace_back(name, enabled);
    } while (lexer_.Accept(","));
    return absl::OkStatus();
  }

  static std::vector<Op> OpsIn(const OpSet& set) {
    if (set.traits.empty()) return {set.ops.begin(), set.ops.end()};
    std::vector<Op> ops;
    for (absl::string_view name : Op::RegisteredNames()) {
      if (const Op op = Op::Named(name); set.Contains(op)) ops.push_back(op);
    }
    return ops;
  }

  absl::Status ParseForm(Target& target, std::vector<const Clause*> Target::Forms::*list) {
    ASSIGN_OR_RETURN(Clause clause, ParseClause(lexer_, definitions_, "cost"));
    const Clause& kept = definitions_.owned_clauses.emplace_back(std::move(clause));
    for (Op op : OpsIn(kept.roots)) {
      Target::Forms& forms = target.forms[op];
      forms.is_listed |= list == &Target::Forms::runs;
      // Before those of the target that this one extends, so that its costs count.
      const size_t own =
          absl::c_count_if(forms.*list, [&](const Clause* other) { return IsOwn(*other); });
      (forms.*list).insert((forms.*list).begin() + own, &kept);
    }
    return absl::OkStatus();
  }

  bool IsOwn(const Clause& clause) const {
    return std::less_equal()(text_.data(), clause.text.data()) &&
           std::less()(clause.text.data(), text_.data() + text_.size());
  }

  absl::Status ParseSetting(Target& target) {
    constexpr auto kSettings = std::to_array<std::pair<absl::string_view, bool Target::*>>({
        {"runs_public_ops", &Target::runs_public_ops},
        {"runs_xla", &Target::runs_xla},
        {"keeps_unsupported", &Target::keeps_unsupported},
        {"keeps_recognizable_functions", &Target::keeps_recognizable_functions},
        {"keeps_loop_variables", &Target::keeps_loop_variables},
        {"needs_constant_shapes", &Target::needs_constant_shapes},
        {"needs_default_attrs", &Target::needs_default_attrs},
        {"needs_dense_constants", &Target::needs_dense_constants},
        {"simplifies_lowered", &Target::simplifies_lowered},
    });
    const Token name = lexer_.Next();
    const auto* setting =
        absl::c_find_if(kSettings, [&](const auto& one) { return one.first == name.text; });
    if (setting == kSettings.end()) {
      std::vector<absl::string_view> known;
      for (const auto& one : kSettings) known.push_back(one.first);
      return lexer_.Error(
          name, absl::StrCat("unknown setting ", Quoted(name.text), DidYouMean(name.text, known)));
    }
    RETURN_IF_ERROR(lexer_.Expect("="));
    if (!lexer_.Sees("true") && !lexer_.Sees("false")) return lexer_.Expected("true or false");
    target.*setting->second = lexer_.Next().text == "true";
    return absl::OkStatus();
  }

  const absl::string_view name_;
  const absl::string_view text_;
  Lexer lexer_;
  Definitions& definitions_;
  bool is_built_in_ = false;
  std::vector<Rule> rules_;
  absl::flat_hash_set<absl::string_view> rule_names_;
  absl::flat_hash_map<absl::string_view, std::string> unconditional_;  // Rules, by their patterns.
  const char* counted_to_ = text_.data();
  int64_t line_ = 1;
};

}  // namespace

absl::StatusOr<std::vector<Rule>> ParseRules(absl::string_view name, absl::string_view text,
                                             Definitions& definitions) {
  return FileParser(name, text, definitions).ParseRuleFile();
}

absl::StatusOr<TargetFile> ParseTarget(absl::string_view name, absl::string_view text,
                                       Definitions& definitions) {
  return FileParser(name, text, definitions).ParseTargetFile();
}

absl::StatusOr<TargetFile> ParseBuiltInTarget(absl::string_view name, Definitions& definitions) {
  const EmbeddedFile* file =
      FindEmbeddedFile(absl::StrCat(kTargetFolder, absl::AsciiStrToLower(name), kTargetExtension));
  if (file != nullptr) return ParseTarget(file->path, file->text, definitions);
  return Invalid("unknown target ", Quoted(name), DidYouMean(name, BuiltInTargetNames()));
}

std::vector<absl::string_view> BuiltInTargetNames() {
  std::vector<absl::string_view> names;
  for (const EmbeddedFile& file : EmbeddedFiles()) {
    absl::string_view name = file.path;
    if (absl::ConsumePrefix(&name, kTargetFolder) && absl::ConsumeSuffix(&name, kTargetExtension))
      names.push_back(name);
  }
  return names;
}

absl::StatusOr<Clause> ParseQuery(absl::string_view text, const Definitions& definitions) {
  Lexer lexer("pattern", text);
  ASSIGN_OR_RETURN(Clause clause, ParseClause(lexer, definitions, ""));
  if (!lexer.AtEnd()) return lexer.Expected("'if' or the end of the pattern");
  return clause;
}

}  // namespace graphrw
