// The rules and the target of one optimization.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "engine/target.h"
#include "language/syntax.h"
#include "rewrite/helpers.h"
#include "rewrite/rule.h"

namespace graphrw {

struct Definitions;

struct RuleSetOptions {
  // The name of a built-in target, or a user's target file.
  std::variant<std::string, Source> target = "portable";
  // A user's rules are tried before the built-in ones, and replace any of the same name.
  std::vector<Source> files = {};
  std::vector<Rule> native_rules = {};
  std::vector<Helper> helpers = {};
  // Names of rules, or of built-in files such as "transposes"; disabling wins.
  std::vector<std::string> enable = {};
  std::vector<std::string> disable = {};
};

// Immutable, so that threads may share one. rules/built_in.h has LoadRules, which makes it.
class RuleSet {
 public:
  // `first` and `last` are the C++ rules that come with the library, and are tried before and after
  // all others. Errors in a file are located as "file:line:column".
  static absl::StatusOr<RuleSet> Load(RuleSetOptions options, std::vector<Rule> first,
                                      std::vector<Rule> last);
  static std::vector<std::string> BuiltInTargets();

  // In the order in which they are tried, enabled or not. Their `location` starts with the name
  // of their Source, which for a built-in file is like "patterns/simplify/algebra.rules".
  absl::Span<const Rule> rules() const { return rules_; }
  // Null where there is none.
  const Rule* Find(absl::string_view name) const;
  // `rule` is one of rules().
  bool IsEnabled(const Rule& rule) const { return enabled_[&rule - rules_.data()]; }
  // The numbers that the rules' patterns look for, such as those of a GELU.
  std::vector<double> NumbersInPatterns() const;
  const Target& target() const { return target_; }
  std::shared_ptr<const Definitions> definitions() const { return definitions_; }

 private:
  RuleSet() = default;
  absl::Status SetEnabled(absl::Span<const std::string> names, bool enabled);

  std::shared_ptr<Definitions> definitions_;  // Owns what the rules and the target point into.
  std::vector<Rule> rules_;
  std::vector<bool> enabled_;
  Target target_;
};

}  // namespace graphrw
