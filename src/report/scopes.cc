#include "report/scopes.h"

#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "analysis/costs.h"
#include "report/drawing.h"
#include "support/units.h"

namespace graphrw {
namespace {

constexpr size_t kMostLevels = 8;
constexpr int kLevelsShown = 4;
// A narrower box could not be pointed at.
constexpr double kLeastShare = 0.002;

struct Scope {
  Scope& Inner(absl::string_view part) {
    const auto [place, is_new] = places.emplace(part, inner.size());
    if (is_new) inner.emplace_back().name = std::string(part);
    return inner[place->second];
  }

  std::string name;
  double work = 0;
  int64_t nodes = 0;
  std::vector<Scope> inner;
  std::map<absl::string_view, size_t> places;
};

void AppendBox(const Scope& outermost, double total, int levels, std::string& html) {
  // A scope with one thing in it shares a box with that.
  const Scope* scope = &outermost;
  std::string name = scope->name;
  for (; scope->inner.size() == 1 && scope->inner[0].nodes == scope->nodes;
       scope = scope->inner.data())
    absl::StrAppend(&name, name.empty() ? "" : "/", scope->inner[0].name);
  const std::string label = EscapeHtml(name.empty() ? "all" : name);
  absl::StrAppendFormat(
      &html, R"(<div style="flex:%.0f"><span title="%s: %.1f%% of the work, in %s">%s</span><div>)",
      1e5 * scope->work / total, label, 100 * scope->work / total, Counted(scope->nodes, "node"),
      label);
  for (const Scope& inner : scope->inner) {
    if (levels > 1 && inner.work >= kLeastShare * total) AppendBox(inner, total, levels - 1, html);
  }
  html += "</div></div>";
}

}  // namespace

std::string ScopePicture(const Graph& graph) {
  Scope all;
  for (const Node* node : graph.SortedNodes()) {
    if (node->operand_count() == 0) continue;
    const double work = EstimateWork(*node) + 1;
    const std::vector<absl::string_view> parts =
        absl::StrSplit(node->name(), absl::MaxSplits('/', kMostLevels));
    Scope* scope = &all;
    for (size_t level = 0; scope != nullptr;
         scope = level < parts.size() ? &scope->Inner(parts[level++]) : nullptr) {
      scope->work += work;
      ++scope->nodes;
    }
  }
  std::string html;
  if (all.nodes > 0) AppendBox(all, all.work, kLevelsShown, html);
  return html;
}

}  // namespace graphrw
