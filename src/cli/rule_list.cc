#include "cli/rule_list.h"

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/terminal.h"
#include "support/status.h"
#include "support/units.h"

namespace graphrw::cli {
namespace {

constexpr absl::string_view kPageHeader = R"(# The built-in rules

`./dev docs` generates this page from the rule files. `graphrw rules list --target T` shows the
rules of one target, and `--enable` and `--disable` take these names. A rule that is not marked
otherwise is on for every target. [Writing rules](writing-rules.md) describes the language.
)";

std::string LawOf(const Rule& rule) { return absl::StrReplaceAll(rule.law, {{"\n", " "}}); }

// The public ops of TensorFlow that a rule names as the roots of its patterns.
std::set<std::string> NamedRoots(const Rule& rule) {
  std::set<std::string> names;
  for (const Op op : rule.roots) {
    if (op.is_registered() && !op.is_private() && !op.is_internal()) names.emplace(op.name());
  }
  return names;
}

absl::Status PrintOnnxOps() {
  ASSIGN_OR_RETURN(const Rules rules, Rules::Load({.target = "onnx"}));
  Write("\n## Ops that are lowered to ONNX\n\n| Rule | Takes some or all forms of |\n|---|---|\n");
  for (const Rule& rule : rules.all()) {
    const std::set<std::string> ops = NamedRoots(rule);
    if (rule.stage == Rule::kLower && rules.IsEnabled(rule) && !ops.empty())
      Write(absl::StrCat("| `", rule.name, "` | ", absl::StrJoin(ops, ", "), " |\n"));
  }
  return absl::OkStatus();
}

}  // namespace

std::string FileOf(const Rule& rule) { return rule.location.substr(0, rule.location.rfind(':')); }

void PrintText(const Rules& rules, bool /*shows_all*/) {
  std::map<std::string, Table> files;
  int enabled = 0;
  for (const Rule& rule : rules.all()) {
    const bool is_on = rules.IsEnabled(rule);
    enabled += is_on ? 1 : 0;
    Table& table = files.try_emplace(FileOf(rule), "ll").first->second;
    table.Add({rule.name, (is_on ? "" : "(off) ") + LawOf(rule)});
  }
  PrintLine(
      absl::StrCat(enabled, " of ", rules.all().size(), " rules are on for ", rules.target_name()));
  for (const auto& [file, table] : files) {
    PrintHeading(file);
    table.Print();
  }
}

void PrintText(const std::vector<CheckedRule>& checked, bool shows_all) {
  int failed = 0;
  int compared = 0;
  for (const auto& [rule, check] : checked) {
    compared += check.compared;
    if (check.passed()) {
      if (shows_all)
        PrintLine(absl::StrCat("ok ", rule->name, ": ", Counted(check.compared, "comparison")));
      continue;
    }
    ++failed;
    PrintLine(absl::StrCat(rule->location, ": ", rule->name, ": ", check.problem), Style::kBad);
    for (absl::string_view line : absl::StrSplit(check.counterexample, '\n', absl::SkipEmpty())) {
      PrintLine(absl::StrCat("  ", line));
    }
  }
  PrintLine(absl::StrCat(Counted(checked.size() - failed, "rule"), " passed and ", failed,
                         " failed, in ", Counted(compared, "comparison")),
            failed == 0 ? Style::kGood : Style::kBad);
}

absl::Status PrintRulePage() {
  struct Entry {
    Rule rule;
    std::vector<std::string> targets;  // Those for which it is on.
  };
  std::map<std::string, std::vector<Entry>> files;
  const std::vector<std::string> targets = Rules::BuiltInTargets();
  for (const std::string& target : targets) {
    ASSIGN_OR_RETURN(const Rules rules, Rules::Load({.target = target}));
    for (const Rule& rule : rules.all()) {
      std::vector<Entry>& entries = files[FileOf(rule)];
      auto entry = absl::c_find_if(entries, [&](auto& old) { return old.rule.name == rule.name; });
      if (entry == entries.end()) entry = entries.insert(entry, {rule, {}});
      if (rules.IsEnabled(rule)) entry->targets.push_back(target);
    }
  }

  Write(kPageHeader);
  for (const auto& [file, entries] : files) {
    Write(absl::StrCat("\n## [", file, "](../", file, ")\n\n| Rule | Law |\n|---|---|\n"));
    for (const auto& [rule, on_for] : entries) {
      const std::string mark = on_for.empty()      ? " (opt-in)"
                               : on_for == targets ? ""
                                                   : " (" + absl::StrJoin(on_for, ", ") + ")";
      Write(absl::StrCat("| `", rule.name, "`", mark, " | ",
                         absl::StrReplaceAll(LawOf(rule), {{"|", "\\|"}}), " |\n"));
    }
  }
  RETURN_IF_ERROR(PrintOnnxOps());
  Write("\n## Helpers\n\n| Helper | Gives |\n|---|---|\n");
  for (const Helper& helper : BuiltInHelpers()) {
    // Operators have a name only.
    if (helper.doc != helper.name)
      Write(absl::StrCat("| `", absl::StrReplaceAll(helper.doc, {{"): ", ")` | "}}), " |\n"));
  }
  return absl::OkStatus();
}

}  // namespace graphrw::cli
