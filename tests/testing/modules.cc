#include "testing/modules.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ir/text_form.h"

namespace graphrw {
namespace {

// Numbers nodes and functions as a walk from the results meets them.
class Canonicalizer {
 public:
  explicit Canonicalizer(const Module& module) : module_(module) {}

  std::string Text() {
    std::string text = GraphText(module_.graph, nullptr);
    for (size_t i = 0; i < module_.functions().size(); ++i) {
      for (const auto& function : module_.functions()) {
        if (i == functions_.size()) FunctionLabel(function->name);  // One that nothing calls.
      }
      const Function& function = *functions_[i];
      absl::StrAppend(&text, "function f", i, " of ", function.parameters.size(), "\n",
                      GraphText(function.body, &function));
    }
    return text;
  }

 private:
  std::string FunctionLabel(const std::string& name) {
    const Function* function = module_.FindFunction(name);
    if (function == nullptr) return name;
    if (std::count(functions_.begin(), functions_.end(), function) == 0) {
      functions_.push_back(function);
    }
    const auto found = std::find(functions_.begin(), functions_.end(), function);
    return absl::StrCat("f", found - functions_.begin());
  }

  std::string ValueText(const AttrValue& value, bool labels_functions) {
    if (value.as_function() != nullptr) {
      return labels_functions ? FunctionLabel(value.as_function()->name) : "";
    }
    std::vector<std::string> items;
    for (const AttrValue& item : value.as_list()) {
      items.push_back(ValueText(item, labels_functions));
    }
    if (!items.empty()) return absl::StrCat("[", absl::StrJoin(items, ","), "]");
    const Tensor* tensor = value.as_tensor();
    if (tensor == nullptr || !(IsReal(tensor->dtype()) || tensor->dtype() == DType::kBool)) {
      return PrintAttrValue(value);
    }
    for (int64_t i = 0; i < tensor->stored_size(); ++i) {
      items.push_back(IsFloating(tensor->dtype()) ? absl::StrFormat("%.5g", tensor->RealAt(i))
                                                  : absl::StrCat(tensor->IntAt(i)));
    }
    while (items.size() > 1 && items.back() == items[items.size() - 2]) items.pop_back();
    return absl::StrCat("[", absl::StrJoin(tensor->shape(), ","), "]{", absl::StrJoin(items, ","),
                        "}");
  }

  // All but its edges.
  std::string NodeText(const Node& node, bool labels_functions) {
    const std::string op(node.op().name());
    const bool is_call = !node.op().is_registered() && module_.FindFunction(op) != nullptr;
    std::string text = !is_call ? op : labels_functions ? FunctionLabel(op) : "";
    for (const Attr& attr : node.attrs().all()) {
      const AttrSignature* signature = node.op().FindAttr(attr.name);
      if (signature != nullptr && signature->default_value == attr.value) continue;
      absl::StrAppend(&text, " ", attr.name, "=", ValueText(attr.value, labels_functions));
    }
    return absl::StrCat(text, node.device().empty() ? "" : " @", node.device());
  }

  // Orders nodes that no operand orders, by what they compute.
  void SortByKey(std::vector<Node*>& nodes) const {
    std::stable_sort(nodes.begin(), nodes.end(),
                     [&](const Node* a, const Node* b) { return keys_[a->id()] < keys_[b->id()]; });
  }

  void ComputeKeys(const Graph& graph) {
    keys_.assign(graph.id_bound(), 0);
    for (const Node* node : graph.SortedNodes()) {
      const auto label = labels_.find(node);
      std::string text = label != labels_.end() ? label->second : NodeText(*node, false);
      for (const Value* operand : node->operands()) {
        if (operand->producer()->closes_loop()) continue;
        absl::StrAppend(&text, ",", keys_[operand->producer()->id()], ":", operand->port());
      }
      size_t& key = keys_[node->id()] = std::hash<std::string>()(text);
      for (const Node* control : node->controls()) key += 31 * keys_[control->id()];
    }
  }

  std::string GraphText(const Graph& graph, const Function* function) {
    labels_.clear();
    for (const Node* node : graph.AllNodes()) {
      if (node->is_pinned()) labels_[node] = std::string(node->name());
    }
    for (size_t i = 0; function != nullptr && i < function->parameters.size(); ++i) {
      labels_[function->parameters[i].node] = absl::StrCat("p", i);
    }
    ComputeKeys(graph);
    std::vector<Node*> starts = graph.AllNodes();
    SortByKey(starts);
    std::stable_partition(starts.begin(), starts.end(), [](Node* n) { return n->is_unused(); });
    starts.insert(starts.begin(), graph.sink());
    labels_[graph.sink()] = "results";

    std::vector<Node*> order;
    std::vector<bool> seen(graph.id_bound());
    auto meet = [&](Node* node) {
      if (!seen[node->id()]) {
        seen[node->id()] = true;
        labels_.emplace(node, absl::StrCat("%", order.size()));
        order.push_back(node);
      }
      return labels_[node];
    };
    std::string text;
    size_t next = 0;
    for (Node* start : starts) {
      for (meet(start); next < order.size(); ++next) {
        const Node& node = *order[next];
        std::vector<std::string> inputs;
        for (const Value* operand : node.operands()) {
          inputs.push_back(absl::StrCat(meet(operand->producer()), ":", operand->port()));
        }
        const Nodes unordered = node.controls();
        std::vector<Node*> controls(unordered.begin(), unordered.end());
        SortByKey(controls);
        for (Node* control : controls) inputs.push_back("^" + meet(control));
        absl::StrAppend(&text, "  ", labels_[&node], " = ", NodeText(node, true), " (",
                        absl::StrJoin(inputs, ", "), ")\n");
      }
    }
    return text;
  }

  const Module& module_;
  std::vector<const Function*> functions_;
  std::map<const Node*, std::string> labels_;
  std::vector<size_t> keys_;
};

}  // namespace

std::unique_ptr<Module> Parse(absl::string_view text) {
  absl::StatusOr<std::unique_ptr<Module>> module = ParseModule(text);
  if (!module.ok()) throw std::invalid_argument(absl::StrCat(MessageOf(module), " in:\n", text));
  return *std::move(module);
}

Node* NodeNamed(const Graph& graph, absl::string_view name) {
  for (Node* node : graph.AllNodes()) {
    if (node->name() == name) return node;
  }
  throw std::invalid_argument(absl::StrCat("no node is named ", name));
}

int CountOps(const Module& module, absl::string_view op) {
  int count = 0;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) count += node->Is(op) ? 1 : 0;
  }
  return count;
}

std::string CanonicalText(const Module& module) { return Canonicalizer(module).Text(); }

testing::AssertionResult SameModule(const Module& module, absl::string_view expected) {
  const std::string actual_text = CanonicalText(module);
  const std::string expected_text = CanonicalText(*Parse(expected));
  if (actual_text == expected_text) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the module is\n"
                                     << PrintModule(module) << "\nor, canonically,\n"
                                     << actual_text << "\nbut should be\n"
                                     << expected_text;
}

std::string MessageOf(const absl::Status& status) {
  return status.ok() ? "OK" : std::string(status.message());
}

}  // namespace graphrw
