#include "report/page.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "support/embedded.h"
#include "support/units.h"

namespace graphrw {
namespace {

// More would make a page that a browser is slow to open.
constexpr int64_t kMostNodesListed = 20'000;

template <typename Names>
std::string CodeList(const Names& names) {
  return absl::StrJoin(names, " ", [](std::string* out, absl::string_view name) {
    absl::StrAppend(out, "<code>", EscapeHtml(name), "</code>");
  });
}

std::string Bar(absl::string_view kind, int64_t amount, int64_t most) {
  return absl::StrFormat(R"(<div class="bar %s" style="width:%.2f%%"></div>)", kind,
                         100.0 * amount / std::max<int64_t>(most, 1));
}

std::string Totals(const Report& report) {
  auto card = [&](absl::string_view label, int64_t Census::*field, auto show) {
    const int64_t before = report.before.*field;
    const int64_t after = report.after.*field;
    const int64_t most = std::max(before, after);
    return absl::StrFormat(R"(<div class="card">%s<b>%s &rarr; %s</b>%s%s</div>)", label,
                           show(before), show(after), Bar("before", before, most),
                           Bar("after", after, most));
  };
  auto bytes = [](int64_t count) { return Scaled(count, "B"); };
  return absl::StrCat(card("Ops", &Census::ops, Grouped), card("Nodes", &Census::nodes, Grouped),
                      card("Functions", &Census::functions, Grouped),
                      card("Constants", &Census::constant_bytes, bytes));
}

std::string OpRows(const Report& report) {
  struct Row {
    absl::string_view op;
    int64_t before = 0;
    int64_t after = 0;
    int64_t larger() const { return std::max(before, after); }
  };
  std::map<absl::string_view, Row> by_op;
  for (const Tally& op : report.before.nodes_by_op) by_op[op.name].before = op.count;
  for (const Tally& op : report.after.nodes_by_op) by_op[op.name].after = op.count;
  std::vector<Row> rows;
  rows.reserve(by_op.size());
  for (const auto& [op, row] : by_op) rows.push_back({op, row.before, row.after});
  absl::c_stable_sort(rows, [](const Row& a, const Row& b) { return a.larger() > b.larger(); });
  std::string html;
  for (const Row& row : rows) {
    absl::StrAppend(&html, "<tr><td>", EscapeHtml(row.op), "<td>", Grouped(row.before), "<td>",
                    Grouped(row.after), "<td>", Bar("before", row.before, rows[0].larger()),
                    Bar("after", row.after, rows[0].larger()), "\n");
  }
  return html;
}

std::string Figure(absl::string_view kind, const Drawing& drawing) {
  if (drawing.boxes.empty()) return "";
  return absl::StrFormat(
      R"(<figure class="%s"><figcaption>%s%s</figcaption>%s</figure>)", kind, kind,
      drawing.left_out > 0 ? ", without " + Counted(drawing.left_out, "further operand") : "",
      ToSvg(drawing));
}

std::string RuleSections(const Report& report, const History& history, const RuleSet& rules) {
  std::string sections;
  for (const Tally& fired : report.firings) {
    absl::StrAppend(&sections, "<details", sections.empty() ? " open" : "", "><summary><span>",
                    EscapeHtml(fired.name), "</span><span>", Grouped(fired.count), "</span><span>",
                    Bar("after", fired.count, report.firings[0].count), "</span></summary>");
    if (const Rule* rule = rules.Find(fired.name)) {
      absl::StrAppend(&sections, "<p>", EscapeHtml(absl::StrReplaceAll(rule->law, {{"\n", " "}})),
                      " <small>", EscapeHtml(rule->location), "</small></p>");
    }
    if (const History::Sample* sample = history.SampleOf(fired.name)) {
      absl::StrAppend(&sections, R"(<div class="figures">)", Figure("before", sample->before),
                      Figure("after", sample->after), "</div>");
    }
    sections += "</details>\n";
  }
  return sections.empty() ? "<p>No rule fired.</p>" : sections;
}

std::string NodeRows(const History& history, const Module& module) {
  std::string rows;
  int64_t count = 0;
  FunctionNames functions(module);
  for (const Graph* graph : module.Graphs()) {
    const std::string& function = functions.Of(*graph);
    for (const Node* node : graph->SortedNodes()) {
      if (++count > kMostNodesListed) continue;
      const History::Origin origin = history.Trace(function, *node);
      absl::StrAppend(&rows, "<li><div><b>", EscapeHtml(node->op().name()), "</b> <code>",
                      EscapeHtml(node->name()), "</code>", function.empty() ? "" : " in ",
                      EscapeHtml(function), "</div><div>");
      if (origin.rules.empty()) {
        rows += "<small>kept</small>";
      } else {
        absl::StrAppend(&rows, CodeList(origin.nodes), origin.is_cut_short ? " and more" : "",
                        " <small>by ", EscapeHtml(absl::StrJoin(origin.rules, ", ")), "</small>");
      }
      rows += "</div></li>\n";
    }
  }
  if (count <= kMostNodesListed) return rows;
  return absl::StrCat(rows, "<li>", Counted(count - kMostNodesListed, "more node"), "</li>");
}

}  // namespace

std::string RenderPage(absl::string_view title, const Report& report, const History& history,
                       const Module& module, const RuleSet& rules) {
  // One pass, so that a name which looks like a slot is not filled in.
  return absl::StrReplaceAll(FindEmbeddedFile("src/report/page.html")->text,
                             {{"{{title}}", EscapeHtml(title)},
                              {"{{target}}", EscapeHtml(report.target)},
                              {"{{inputs}}", CodeList(report.inputs)},
                              {"{{outputs}}", CodeList(report.outputs)},
                              {"{{totals}}", Totals(report)},
                              {"{{ops}}", OpRows(report)},
                              {"{{rules}}", RuleSections(report, history, rules)},
                              {"{{nodes}}", NodeRows(history, module)}});
}

}  // namespace graphrw
