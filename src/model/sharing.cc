#include "model/sharing.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "analysis/call_graph.h"
#include "analysis/value_numbering.h"
#include "ir/notes.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

struct Candidate {
  Signature* signature;
  std::vector<Node*> outputs;
  ValueNumbering::Computation computation;
};

bool ComputesTheSame(const Candidate& a, const Candidate& b) {
  auto is_alike = [](const Node* one, const Node* other) {
    return WithoutPlaceNotes(one->attrs()) == WithoutPlaceNotes(other->attrs());
  };
  return absl::c_equal(a.computation.inputs, b.computation.inputs, is_alike) &&
         absl::c_is_permutation(a.computation.outputs, b.computation.outputs);
}

void Share(const Candidate& first, const Candidate& later) {
  absl::flat_hash_map<std::string, absl::string_view> inputs;
  for (size_t i = 0; i < first.computation.inputs.size(); ++i)
    inputs[later.computation.inputs[i]->name()] = first.computation.inputs[i]->name();
  for (Signature::Binding& input : later.signature->inputs)
    input.tensor = std::string(inputs.at(input.tensor));
  const auto& numbers = first.computation.outputs;
  for (size_t i = 0; i < later.outputs.size(); ++i) {
    const Node* source =
        first.outputs[absl::c_find(numbers, later.computation.outputs[i]) - numbers.begin()];
    // A session's callers may know a signature's output by the name of its node.
    if (later.signature->is_endpoint) {
      later.signature->outputs[i].tensor = std::string(source->name());
    } else {
      Graph::SetOperand(later.outputs[i], 0, source->output());
    }
  }
}

}  // namespace

void ShareEqualSignatures(StoredModel& model, absl::Span<const std::string> named) {
  // The signatures of TensorFlow 1 are parts of one graph already.
  if (model.signatures.size() < 2 || model.python == nullptr) return;
  Graph& graph = model.module->graph;
  absl::flat_hash_map<absl::string_view, Node*> nodes;
  for (Node* node : graph.AllNodes()) nodes[node->name()] = node;
  auto nodes_of = [&](const std::vector<Signature::Binding>& bindings, absl::string_view op) {
    std::vector<Node*> found;
    for (const Signature::Binding& binding : bindings) {
      const auto node = nodes.find(binding.tensor);
      if (node != nodes.end() && node->second->Is(op) && node->second->control_count() == 0)
        found.push_back(node->second);
    }
    return found;
  };
  auto is_named = [&](const Node* input) {
    return absl::c_any_of(named, [&](const std::string& name) {
      return ParseTensorName(name).node == input->name();
    });
  };

  ValueNumbering numbering(*model.module);
  std::vector<Candidate> distinct;
  for (Signature& signature : model.signatures) {
    const std::vector<Node*> inputs = nodes_of(signature.inputs, "Placeholder");
    const std::vector<Node*> outputs = nodes_of(signature.outputs, "Identity");
    if (inputs.size() < signature.inputs.size() || outputs.size() < signature.outputs.size())
      continue;
    std::optional<ValueNumbering::Computation> computation = numbering.Of(inputs, outputs);
    if (!computation) continue;
    Candidate candidate = {&signature, outputs, *std::move(computation)};
    const auto first = absl::c_find_if(
        distinct, [&](const Candidate& one) { return ComputesTheSame(one, candidate); });
    if (first != distinct.end() && absl::c_none_of(inputs, is_named)) {
      Share(*first, candidate);
    } else {
      distinct.push_back(std::move(candidate));
    }
  }

  std::vector<Node*> needed;
  for (const auto& names :
       {model.DeclaredInputs(), model.DeclaredOutputs(), {named.begin(), named.end()}}) {
    for (const std::string& name : names) {
      if (const auto node = nodes.find(ParseTensorName(name).node); node != nodes.end())
        needed.push_back(node->second);
    }
  }
  KeepOnly(graph, needed);
  RemoveUnusedFunctions(*model.module);
}

}  // namespace graphrw
