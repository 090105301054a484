#include "engine/rule_set.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "engine/target_parser.h"
#include "language/definitions.h"
#include "language/rule_parser.h"
#include "support/embedded.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

void MoveAll(std::vector<Rule> from, std::vector<Rule>& to) {
  absl::c_move(from, std::back_inserter(to));
}

absl::StatusOr<std::vector<Rule>> ParseBuiltInRules(Definitions& definitions) {
  std::vector<Rule> rules;
  for (absl::string_view part :
       {"patterns/prelude.rules", "patterns/simplify/", "patterns/compat/"}) {
    for (const EmbeddedFile& file : EmbeddedFiles()) {
      if (!absl::StartsWith(file.path, part)) continue;
      ASSIGN_OR_RETURN(std::vector<Rule> more,
                       RuleParser(file.path, file.text, definitions).ParseRuleFile());
      MoveAll(std::move(more), rules);
    }
  }
  return rules;
}

absl::StatusOr<TargetFile> ParseChosenTarget(std::variant<std::string, Source> target,
                                             Definitions& definitions) {
  if (const auto* name = std::get_if<std::string>(&target))
    return ParseBuiltInTarget(*name, definitions);
  const Source& file = definitions.owned_sources.emplace_back(std::get<Source>(std::move(target)));
  return ParseTarget(file.name, file.text, definitions);
}

// "transposes" for a rule of patterns/simplify/transposes.rules; else empty.
absl::string_view TopicOf(const Rule& rule) {
  if (!absl::StartsWith(rule.location, "patterns/")) return "";
  const absl::string_view file = absl::ClippedSubstr(rule.location, rule.location.rfind('/') + 1);
  return file.substr(0, file.find('.'));
}

// The workarounds for TensorFlow's sessions, which run only for a target that enables them.
constexpr absl::string_view kCompat = "compat";

bool IsCompat(const Rule& rule) {
  return absl::StartsWith(rule.location, "patterns/compat/") ||
         absl::StartsWith(rule.location, "src/rules/compat/");
}

bool IsNamedBy(const Rule& rule, absl::string_view name) {
  return rule.name == name || (name == kCompat && IsCompat(rule)) ||
         (!name.empty() && TopicOf(rule) == name);
}

}  // namespace

absl::StatusOr<RuleSet> RuleSet::Load(RuleSetOptions options, std::vector<Rule> first,
                                      std::vector<Rule> last) {
  RuleSet set;
  set.definitions_ = std::make_shared<Definitions>();
  Definitions& definitions = *set.definitions_;
  ASSIGN_OR_RETURN(std::vector<Rule> general, ParseBuiltInRules(definitions));
  for (Helper& helper : options.helpers) {
    const Helper& kept = definitions.owned_helpers.emplace_back(std::move(helper));
    definitions.users.helpers[kept.name] = &kept;
  }
  ASSIGN_OR_RETURN(TargetFile target, ParseChosenTarget(std::move(options.target), definitions));
  set.target_ = std::move(target.target);

  std::vector<Rule> rules = std::move(first);
  MoveAll(std::move(options.native_rules), rules);
  for (Source& source : options.files) {
    const Source& file = definitions.owned_sources.emplace_back(std::move(source));
    ASSIGN_OR_RETURN(std::vector<Rule> users,
                     RuleParser(file.name, file.text, definitions).ParseRuleFile());
    MoveAll(std::move(users), rules);
  }
  MoveAll(std::move(target.rules), rules);
  MoveAll(std::move(general), rules);
  MoveAll(std::move(last), rules);

  absl::flat_hash_set<std::string> names;
  set.rules_.reserve(rules.size());
  for (Rule& rule : rules) {
    if (!names.insert(rule.name).second) continue;
    set.enabled_.push_back(!rule.is_opt_in && !IsCompat(rule));
    set.rules_.push_back(std::move(rule));
  }
  for (const auto& [name, enabled] : target.switches) {
    RETURN_IF_ERROR(
        At(absl::StrCat("target ", Quoted(set.target_.name)), set.SetEnabled({name}, enabled)));
  }
  RETURN_IF_ERROR(set.SetEnabled(options.enable, true));
  RETURN_IF_ERROR(set.SetEnabled(options.disable, false));
  return set;
}

std::vector<std::string> RuleSet::BuiltInTargets() {
  const std::vector<absl::string_view> names = BuiltInTargetNames();
  return {names.begin(), names.end()};
}

std::vector<double> RuleSet::NumbersInPatterns() const {
  std::vector<const Pattern*> pending;
  for (const NamedPattern& named : definitions_->owned_patterns) pending.push_back(&named.body);
  for (const Rule& rule : rules_) {
    if (rule.body == nullptr) continue;
    for (const Clause& clause : rule.body->clauses) pending.push_back(&clause.pattern);
  }
  std::vector<double> numbers;
  while (!pending.empty()) {
    const Pattern& pattern = *pending.back();
    pending.pop_back();
    if (pattern.form == Pattern::kNumber) numbers.push_back(pattern.number);
    for (const Pattern& part : pattern.parts) pending.push_back(&part);
  }
  return numbers;
}

const Rule* RuleSet::Find(absl::string_view name) const {
  const auto found = absl::c_find_if(rules_, [&](const Rule& rule) { return rule.name == name; });
  return found != rules_.end() ? &*found : nullptr;
}

absl::Status RuleSet::SetEnabled(absl::Span<const std::string> names, bool enabled) {
  for (const std::string& name : names) {
    bool is_known = false;
    for (size_t i = 0; i < rules_.size(); ++i) {
      if (!IsNamedBy(rules_[i], name)) continue;
      enabled_[i] = enabled;
      is_known = true;
    }
    if (is_known) continue;
    std::vector<absl::string_view> known;
    for (const Rule& rule : rules_) known.insert(known.end(), {rule.name, TopicOf(rule)});
    return Invalid("unknown rule ", Quoted(name), DidYouMean(name, known));
  }
  return absl::OkStatus();
}

}  // namespace graphrw
