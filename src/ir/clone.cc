#include "ir/clone.h"

#include <vector>

#include "ir/edits.h"

namespace graphrw {
namespace {

// Returns the copy of each node, by the id of the original.
std::vector<Node*> CloneGraph(const Graph& original, Graph& graph) {
  std::vector<Node*> nodes = original.AllNodes();
  std::vector<Node*> copies(original.id_bound());
  for (const Node* node : nodes) {
    Node* copy = copies[node->id()] = graph.AddCopyOf(*node);
    Graph::ShareName(copy, *copy, node->naming());
    SetPinned(copy, node->is_pinned());
  }
  nodes.push_back(original.sink());
  copies[original.sink()->id()] = graph.sink();
  for (const Node* node : nodes) {
    Values operands = node->operands();
    for (Value*& value : operands) value = copies[value->producer()->id()]->output(value->port());
    graph.SetOperands(copies[node->id()], operands);
    for (const Node* control : node->controls()) {
      graph.AddControl(copies[node->id()], copies[control->id()]);
    }
  }
  return copies;
}

}  // namespace

void CloneFunction(const Function& original, Function& function) {
  const std::vector<Node*> copies = CloneGraph(original.body, function.body);
  function.parameters = original.parameters;
  for (Function::Parameter& parameter : function.parameters) {
    parameter.node = copies[parameter.node->id()];
  }
  function.results = original.results;
  function.attrs = original.attrs;
  function.is_stateful = original.is_stateful;
  function.extra_signature_fields = original.extra_signature_fields;
  function.extra_fields = original.extra_fields;
  function.opaque = original.opaque;
  function.opaque_references = original.opaque_references;
}

std::unique_ptr<Module> CloneModule(const Module& original) {
  auto module = std::make_unique<Module>();
  CloneGraph(original.graph, module->graph);
  for (const auto& function : original.functions()) {
    CloneFunction(*function, *module->AddFunction(function->name));
  }
  module->versions = original.versions;
  module->declarations = original.declarations;
  module->custom_ops = original.custom_ops;
  module->gradients = original.gradients;
  module->extra_fields = original.extra_fields;
  module->extra_library_fields = original.extra_library_fields;
  return module;
}

}  // namespace graphrw
