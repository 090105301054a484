#include "report/dot.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "report/labels.h"
#include "support/names.h"

namespace graphrw {
namespace {

constexpr absl::string_view kHeader = R"(digraph model {
  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=10];
  edge [fontname=Helvetica, fontsize=9, color=gray40];
)";

// For the inside of a quoted label, in which Graphviz reads both backslashes and HTML's entities.
std::string Escape(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

void AppendNode(const Node& node, absl::string_view prefix, absl::string_view more_attributes,
                std::string& out) {
  const char* fill = node.Is("Const")                 ? ", fillcolor=gray94"
                     : node.op().role() == Op::kInput ? ", fillcolor=lightblue"
                                                      : "";
  absl::StrAppend(&out, "  ", prefix, node.id(), " [label=\"", Escape(node.op().name()), "\\n",
                  Escape(NodeLabel(node)), "\"", fill, more_attributes, "];\n");
}

void AppendEdgesInto(const Node& node, absl::string_view prefix,
                     absl::FunctionRef<bool(const Node*)> is_drawn, std::string& out) {
  auto start = [&](const Node* from) {
    absl::StrAppend(&out, "  ", prefix, from->id(), " -> ", prefix, node.id());
  };
  for (const Value* operand : node.operands()) {
    if (!is_drawn(operand->producer())) continue;
    start(operand->producer());
    const std::string port = operand->port() > 0 ? absl::StrCat(":", operand->port(), " ") : "";
    absl::StrAppend(&out, " [label=\" ", port, ToString(operand->dtype(), operand->shape()),
                    "\"];\n");
  }
  for (const Node* control : node.controls()) {
    if (!is_drawn(control)) continue;
    start(control);
    out += " [style=dashed];\n";
  }
}

void AppendGraph(const Graph& graph, absl::string_view prefix, std::string& out) {
  auto always = [](const Node* /*node*/) { return true; };
  for (const Node* node : graph.SortedNodes()) {
    AppendNode(*node, prefix, "", out);
    AppendEdgesInto(*node, prefix, always, out);
  }
}

}  // namespace

std::string PrintDot(const Module& module) {
  std::string out(kHeader);
  AppendGraph(module.graph, "n", out);
  int index = 0;
  for (const auto& function : module.functions()) {
    absl::StrAppend(&out, "  subgraph cluster_", ++index, " {\n  label=\"", Escape(function->name),
                    "\";\n");
    AppendGraph(function->body, absl::StrCat("f", index, "_"), out);
    out += "  }\n";
  }
  out += "}\n";
  return out;
}

std::string PrintDot(const Node& centre, int radius) {
  std::vector<const Node*> nodes = {&centre};
  absl::flat_hash_set<const Node*> drawn = {&centre};
  auto for_each_neighbour = [](const Node& node, auto visit) {
    node.ForEachPredecessor(visit);
    node.ForEachSuccessor([&](const Node* user) {
      if (!user->Is("_Sink")) visit(user);
    });
  };
  for (size_t next = 0; radius > 0 && next < nodes.size(); --radius) {
    for (const size_t end = nodes.size(); next < end; ++next) {
      for_each_neighbour(*nodes[next], [&](const Node* neighbour) {
        if (drawn.insert(neighbour).second) nodes.push_back(neighbour);
      });
    }
  }

  std::string out(kHeader);
  auto is_drawn = [&](const Node* node) { return drawn.contains(node); };
  for (const Node* node : nodes) {
    bool has_more = false;
    for_each_neighbour(*node, [&](const Node* neighbour) { has_more |= !is_drawn(neighbour); });
    const char* border = has_more ? ", peripheries=2" : "";
    AppendNode(*node, "n", absl::StrCat(border, node == &centre ? ", fillcolor=gold" : ""), out);
    AppendEdgesInto(*node, "n", is_drawn, out);
  }
  out += "}\n";
  return out;
}

}  // namespace graphrw
