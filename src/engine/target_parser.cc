#include "engine/target_parser.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "language/rule_parser.h"
#include "support/embedded.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr absl::string_view kTargetFolder = "patterns/targets/";
constexpr absl::string_view kTargetExtension = ".target";

class TargetParser : public RuleParser {
 public:
  using RuleParser::RuleParser;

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
  absl::Status ParseTargetLine(TargetFile& file) {
    Target& target = file.target;
    if (lexer_.Sees("op"))
      return ParseForm(target, &Target::Forms::runs, CommentAbove(lexer_.Next()));
    if (lexer_.Accept("lowers")) return ParseForm(target, &Target::Forms::lowers);
    if (lexer_.Accept("uncompiled")) {
      ASSIGN_OR_RETURN(Clause clause, ParseClause(NewScope(), ""));
      target.uncompiled.push_back(&definitions_.owned_clauses.emplace_back(std::move(clause)));
      return absl::OkStatus();
    }
    if (lexer_.Accept("narrows")) {
      const std::optional<DType> dtype = ParseDType(lexer_.peek().text);
      if (dtype != DType::kBF16 && dtype != DType::kI8) return lexer_.Expected("bf16 or i8");
      lexer_.Next();
      ASSIGN_OR_RETURN(Clause clause, ParseClause(NewScope(), "cost"));
      target.narrow_forms[dtype.value_or(DType::kI8)].push_back(
          &definitions_.owned_clauses.emplace_back(std::move(clause)));
      return absl::OkStatus();
    }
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
    std::vector<Op> ops(set.ops.begin(), set.ops.end());
    for (Trait trait : set.traits) absl::c_copy(OpsWith(trait), std::back_inserter(ops));
    return ops;
  }

  absl::Status ParseForm(Target& target, std::vector<const Clause*> Target::Forms::*list,
                         const std::string& comment = "") {
    ASSIGN_OR_RETURN(Clause clause, ParseClause(NewScope(), "cost"));
    clause.comment = absl::StrReplaceAll(comment, {{"\n", " "}});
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
        {"runs_in_session", &Target::runs_in_session},
        {"keeps_unsupported", &Target::keeps_unsupported},
        {"keeps_recognizable_functions", &Target::keeps_recognizable_functions},
        {"keeps_loop_variables", &Target::keeps_loop_variables},
        {"needs_constant_shapes", &Target::needs_constant_shapes},
        {"needs_default_attrs", &Target::needs_default_attrs},
        {"needs_dense_constants", &Target::needs_dense_constants},
        {"needs_keras_deconvolutions", &Target::needs_keras_deconvolutions},
        {"needs_constant_tables", &Target::needs_constant_tables},
        {"needs_functional_control_flow", &Target::needs_functional_control_flow},
        {"needs_symmetric_ranges", &Target::needs_symmetric_ranges},
        {"drops_checks", &Target::drops_checks},
        {"writes_onnx", &Target::writes_onnx},
        {"simplifies_lowered", &Target::simplifies_lowered},
    });
    const Token name = lexer_.Next();
    if (name.text == "launch_cost" || name.text == "conversion_cost") {
      RETURN_IF_ERROR(lexer_.Expect("="));
      ASSIGN_OR_RETURN((name.text == "launch_cost" ? target.launch_cost : target.conversion_cost),
                       lexer_.Real("a cost"));
      return absl::OkStatus();
    }
    const auto* setting =
        absl::c_find_if(kSettings, [&](const auto& one) { return one.first == name.text; });
    if (setting == kSettings.end()) {
      std::vector<absl::string_view> known = {"launch_cost", "conversion_cost"};
      for (const auto& one : kSettings) known.push_back(one.first);
      return lexer_.Error(
          name, absl::StrCat("unknown setting ", Quoted(name.text), DidYouMean(name.text, known)));
    }
    RETURN_IF_ERROR(lexer_.Expect("="));
    if (!lexer_.Sees("true") && !lexer_.Sees("false")) return lexer_.Expected("true or false");
    target.*setting->second = lexer_.Next().text == "true";
    return absl::OkStatus();
  }
};

}  // namespace

absl::StatusOr<TargetFile> ParseTarget(absl::string_view name, absl::string_view text,
                                       Definitions& definitions) {
  return TargetParser(name, text, definitions).ParseTargetFile();
}

absl::StatusOr<TargetFile> ParseBuiltInTarget(absl::string_view name, Definitions& definitions) {
  const EmbeddedFile* file =
      FindEmbeddedFile(absl::StrCat(kTargetFolder, absl::AsciiStrToLower(name), kTargetExtension));
  if (file != nullptr) return ParseTarget(file->path, file->text, definitions);
  return Invalid("unknown target ", Quoted(name), DidYouMean(name, BuiltInTargetNames()),
                 "\n  The targets are ", absl::StrJoin(BuiltInTargetNames(), ", "),
                 ". The path of a target file works too.");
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

}  // namespace graphrw
