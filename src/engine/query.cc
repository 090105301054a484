#include "engine/query.h"

#include "engine/rule_set.h"
#include "language/matcher.h"
#include "language/rule_parser.h"
#include "support/status.h"

namespace graphrw {
namespace {

Occurrence Describe(const Graph& graph, const Clause& clause, const Matcher& matcher) {
  Occurrence occurrence = {&graph, Nodes(matcher.nodes().begin(), matcher.nodes().end()), {}};
  for (size_t i = 0; i < clause.variables.size(); ++i) {
    const Term& term = matcher.environment().variables[i];
    if (clause.variables[i].empty()) continue;
    if (term.ToValue() != nullptr)
      occurrence.bindings.emplace_back(clause.variables[i], Values{term.ToValue()});
    if (term.ToValues() != nullptr)
      occurrence.bindings.emplace_back(clause.variables[i], *term.ToValues());
  }
  return occurrence;
}

}  // namespace

absl::StatusOr<std::vector<Occurrence>> FindOccurrences(const Module& module, const RuleSet& rules,
                                                        absl::string_view pattern) {
  ASSIGN_OR_RETURN(const Clause clause, ParseQuery(pattern, *rules.definitions()));
  std::vector<Occurrence> occurrences;
  Matcher matcher(module, Matcher::kToLook);
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      matcher.Match(clause, *node, nullptr, [&] {
        if (!matcher.Holds(clause.steps)) return false;
        occurrences.push_back(Describe(*graph, clause, matcher));
        return true;
      });
    }
  }
  return occurrences;
}

}  // namespace graphrw
