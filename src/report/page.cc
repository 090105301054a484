#include "report/page.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "report/scopes.h"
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
                      card("Size of the weights", &Census::constant_bytes, bytes));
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

template <typename... Cells>
std::string TextRow(const Cells&... cells) {
  return absl::StrCat("<tr>", ("<td>" + EscapeHtml(cells))..., "\n");
}

std::string TextTable(absl::string_view caption, const std::string& rows) {
  return rows.empty() ? ""
                      : absl::StrCat(R"(<table class="text"><caption>)", caption, "</caption>",
                                     rows, "</table>");
}

std::string Verification(const std::optional<Comparison>& comparison, bool is_narrowed) {
  if (!comparison)
    return R"(<p class="warning">The result was not verified. Pass --verify to compare it with the original.</p>)";
  std::string errors;
  for (const auto& [name, difference] : comparison->outputs)
    errors += TextRow(name, absl::StrFormat("%.2g", difference.error));
  std::string cuts;
  for (const auto& [node, op] : comparison->cuts) cuts += TextRow(node, op);
  return absl::StrCat(
      R"(<p class="good">The outputs agree with the original's in )",
      Counted(std::ssize(comparison->runs), "run"),
      is_narrowed ? ", before the precision is changed.</p>" : ".</p>",
      TextTable("The largest error of each output, as a share of its largest value", errors),
      TextTable(
          "These were not run. What goes into them was compared, and what comes out was seeded",
          cuts));
}

std::string Precision(const std::optional<Narrowing>& narrowing) {
  if (!narrowing) return "<p>No type was changed.</p>";
  std::string errors;
  for (const auto& [output, error] : narrowing->errors)
    errors += TextRow(output, absl::StrFormat("%.2g", error));
  std::string work;
  for (const auto& [dtype, share] : narrowing->work)
    work += TextRow(DTypeName(dtype), absl::StrFormat("%.1f%%", 100 * share));
  std::string kept;
  for (const auto& [node, reason] : narrowing->kept) kept += TextRow(node, reason);
  return absl::StrCat(
      TextTable(
          "The error on " + Counted(narrowing->sample_count,
                                    narrowing->has_seeded_samples ? "seeded input" : "sample"),
          errors),
      TextTable("Multiply-adds by type", work), TextTable("Layers that were kept wider", kept));
}

std::string LeftAsItWas(const Report& report, const History& history, const Module& module) {
  constexpr int kMostListed = 200;
  std::string html;
  for (const std::string& note : report.notes)
    absl::StrAppend(&html, "<p>", EscapeHtml(note), "</p>");
  std::string rows;
  int64_t count = 0;
  FunctionNames functions(module);
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      const std::string* reason = history.WhyKept(functions.Of(*graph), *node);
      // Weights that were narrowed on purpose are told of above.
      if (reason != nullptr && !(report.narrowing && node->operand(0)->constant() != nullptr) &&
          ++count <= kMostListed)
        rows += TextRow(node->name(), *reason);
    }
  }
  html += TextTable(Counted(count, "node") + " that such a model often loses", rows);
  return html.empty()
             ? "<p>Every call was inlined, and every constant and batch norm was folded.</p>"
             : html;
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
  return absl::StrReplaceAll(
      FindEmbeddedFile("src/report/page.html")->text,
      {{"{{title}}", EscapeHtml(title)},
       {"{{target}}", EscapeHtml(report.target)},
       {"{{inputs}}", CodeList(report.inputs)},
       {"{{outputs}}", CodeList(report.outputs)},
       {"{{totals}}", Totals(report)},
       {"{{verification}}", Verification(report.verification, report.narrowing.has_value())},
       {"{{precision}}", Precision(report.narrowing)},
       {"{{left}}", LeftAsItWas(report, history, module)},
       {"{{scopes}}", ScopePicture(module.graph)},
       {"{{ops}}", OpRows(report)},
       {"{{rules}}", RuleSections(report, history, rules)},
       {"{{nodes}}", NodeRows(history, module)}});
}

}  // namespace graphrw
