#include "graphrw/rules.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "engine/rewriter.h"
#include "engine/rule_set.h"
#include "formats/files/file.h"
#include "language/definitions.h"
#include "pipeline/pipeline.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

absl::StatusOr<Source> ReadSource(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  if (absl::StripAsciiWhitespace(text).empty()) return Invalid(path, ": it is empty");
  return Source{.name = path, .text = std::move(text)};
}

absl::StatusOr<std::variant<std::string, Source>> FindTarget(const std::string& name_or_path) {
  std::string name = absl::AsciiStrToLower(name_or_path);
  if (absl::c_linear_search(RuleSet::BuiltInTargets(), name)) return name;
  absl::StatusOr<Source> file = ReadSource(name_or_path);
  if (file.ok()) return *std::move(file);
  // A bare word is more likely a misspelled name, for which the rule set suggests the right one.
  if (name.find_first_of("./") == std::string::npos) return name;
  return file.status();
}

}  // namespace

absl::StatusOr<Node*> Edit::Build(Op op, absl::Span<Value* const> operands, const Attrs& attrs) {
  return rewriter_.Build(op, operands, attrs);
}

Value* Edit::BuildConstant(Tensor tensor) { return rewriter_.BuildConstant(std::move(tensor)); }

Outcome Edit::Replace(absl::Span<Node* const> matched, absl::Span<Value* const> replacement) {
  return rewriter_.Replace(matched, replacement);
}

Rule MakeRule(std::string name, absl::Span<const absl::string_view> roots,
              std::function<Outcome(Node& root, Edit& edit)> apply) {
  Rule rule;
  rule.name = std::move(name);
  rule.location = "<C++>";
  for (absl::string_view op : roots) rule.roots.push_back(Op::Named(op));
  rule.apply = [apply = std::move(apply)](Node& root, Rewriter& rewriter) {
    Edit edit(rewriter);
    return apply(root, edit);
  };
  return rule;
}

absl::StatusOr<Rules> Rules::Load(RuleOptions options) {
  RuleSetOptions wanted;
  ASSIGN_OR_RETURN(wanted.target, FindTarget(options.target));
  for (const std::string& path : options.files) {
    ASSIGN_OR_RETURN(wanted.files.emplace_back(), ReadSource(path));
  }
  if (!options.text.empty()) wanted.files.push_back({"<text>", std::move(options.text)});
  wanted.native_rules = std::move(options.native_rules);
  wanted.helpers = std::move(options.helpers);
  wanted.enable = std::move(options.enable);
  wanted.disable = std::move(options.disable);
  ASSIGN_OR_RETURN(RuleSet set, LoadRules(std::move(wanted)));
  return Rules(std::make_shared<const RuleSet>(std::move(set)));
}

std::vector<std::string> Rules::BuiltInTargets() { return RuleSet::BuiltInTargets(); }

absl::Span<const Rule> Rules::all() const { return set_->rules(); }

absl::StatusOr<const Rule*> Rules::Find(absl::string_view name) const {
  if (const Rule* rule = set_->Find(name)) return rule;
  std::vector<absl::string_view> names;
  for (const Rule& rule : all()) names.emplace_back(rule.name);
  return Invalid("there is no rule ", Quoted(name), " for target ", Quoted(target_name()),
                 DidYouMean(name, names));
}

bool Rules::IsEnabled(const Rule& rule) const { return set_->IsEnabled(rule); }

absl::string_view Rules::target_name() const { return set_->target().name; }

const std::vector<std::string>& Rules::included_files() const {
  return set_->definitions()->included_files;
}

}  // namespace graphrw
