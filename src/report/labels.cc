#include "report/labels.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/tensor_name.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {

std::string NodeLabel(const Node& node) {
  if (node.naming() != Naming::kDerived) return std::string(node.name());
  return absl::StrCat(node.name(), node.name().empty() ? "" : "/", node.op().name());
}

std::string ToString(DType dtype, const Shape& shape) {
  return dtype == DType::kUnknown ? "?" : DTypeName(dtype) + shape.ToString();
}

TensorInfo Describe(const Value& value) {
  return {.name = NameOf(value), .dtype = value.dtype(), .shape = value.shape()};
}

const std::string& FunctionNames::Of(const Graph& graph) {
  return Find([&](const Graph& candidate) { return &candidate == &graph; });
}

const std::string& FunctionNames::Of(const Node& node) {
  return Find([&](const Graph& graph) {
    return node.id() < graph.id_bound() && graph.node(node.id()) == &node;
  });
}

const std::string& FunctionNames::Find(absl::FunctionRef<bool(const Graph&)> is_wanted) {
  const Function* last = module_.FindFunction(last_);
  if (last != nullptr && is_wanted(last->body)) return last_;
  last_.clear();
  if (is_wanted(module_.graph)) return last_;
  for (const auto& function : module_.functions()) {
    if (is_wanted(function->body)) return last_ = function->name;
  }
  return last_;
}

absl::StatusOr<const Node*> FindNodeAnywhere(const Module& module, absl::string_view name) {
  const absl::string_view node_name = name.substr(0, name.find(':'));
  std::vector<absl::string_view> names;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (node->name() == name || node->name() == node_name) return node;
      names.push_back(node->name());
    }
  }
  return Invalid("there is no node ", Quoted(name), DidYouMean(node_name, names));
}

}  // namespace graphrw
