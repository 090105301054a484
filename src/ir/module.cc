#include "ir/module.h"

#include "ir/edits.h"

namespace graphrw {
namespace {

using NameVisitor = absl::FunctionRef<void(absl::string_view)>;

void VisitFunctionNames(const AttrValue& value, NameVisitor visit) {
  for (const AttrValue& item : value.as_list()) VisitFunctionNames(item, visit);
  if (const FunctionRef* function = value.as_function()) {
    visit(function->name);
    for (const Attr& attr : function->attrs.all()) VisitFunctionNames(attr.value, visit);
  }
}

}  // namespace

Value* Function::AddParameter(absl::string_view parameter_name, DType dtype) {
  static const Op op = Op::Named("_Arg");
  Node* node = body.AddBare(op, {{"T", dtype}}, {dtype});
  body.SetName(node, parameter_name);
  SetPinned(node, true);
  parameters.emplace_back().node = node;
  return node->output();
}

Function* Module::FindFunction(absl::string_view name) const {
  const auto found = functions_by_name_.find(name);
  return found != functions_by_name_.end() ? found->second : nullptr;
}

Function* Module::AddFunction(absl::string_view name) {
  if (functions_by_name_.contains(name)) return nullptr;
  Function* function = functions_.emplace_back(std::make_unique<Function>()).get();
  function->name = std::string(name);
  return functions_by_name_[name] = function;
}

void Module::EraseFunctionsIf(absl::FunctionRef<bool(const Function&)> is_unwanted) {
  std::erase_if(functions_, [&](const std::unique_ptr<Function>& function) {
    return is_unwanted(*function) && functions_by_name_.erase(function->name) > 0;
  });
}

std::vector<Graph*> Module::Graphs() {
  std::vector<Graph*> graphs = {&graph};
  for (const auto& function : functions_) {
    if (!function->is_opaque()) graphs.push_back(&function->body);
  }
  return graphs;
}

std::vector<const Graph*> Module::Graphs() const {
  const std::vector<Graph*> graphs = const_cast<Module*>(this)->Graphs();
  return {graphs.begin(), graphs.end()};
}

void Module::ForEachFunctionName(const Node& node, NameVisitor visit) const {
  if (!node.op().is_registered() && FindFunction(node.op().name()) != nullptr) {
    visit(node.op().name());
  }
  for (const Attr& attr : node.attrs().all()) VisitFunctionNames(attr.value, visit);
}

}  // namespace graphrw
