#include "eval/request.h"

#include "absl/container/flat_hash_map.h"
#include "ir/tensor_name.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw::eval {
namespace {

class NameIndex {
 public:
  explicit NameIndex(const Graph& graph) : graph_(graph) {
    for (Node* node : graph.AllNodes()) nodes_[node->name()] = node;
  }

  // The value is null for a node without outputs.
  absl::StatusOr<std::pair<Node*, Value*>> Find(absl::string_view name) const {
    // A fed `node:1` is a Placeholder of that very name while a graph is optimized.
    TensorName wanted = ParseTensorName(name);
    if (nodes_.contains(name)) wanted = {name, 0};
    const auto found = nodes_.find(wanted.node);
    if (found == nodes_.end()) {
      std::vector<absl::string_view> names;
      for (const Node* node : graph_.AllNodes()) names.push_back(node->name());
      return absl::NotFoundError(
          absl::StrCat("no node is named ", Quoted(wanted.node), DidYouMean(wanted.node, names)));
    }
    Node* node = found->second;
    if (wanted.port < 0 || (node->output_count() == 0 && wanted.port == 0))
      return std::pair(node, nullptr);
    if (wanted.port < node->output_count()) return std::pair(node, node->output(wanted.port));
    return absl::NotFoundError(
        absl::StrCat("node ", Quoted(wanted.node), " has no output ", wanted.port));
  }

 private:
  const Graph& graph_;
  absl::flat_hash_map<absl::string_view, Node*> nodes_;
};

}  // namespace

absl::StatusOr<Request> ResolveRequest(const Graph& graph, const NamedTensors& inputs,
                                       absl::Span<const std::string> outputs) {
  const NameIndex index(graph);
  Request request = {{}, {}, graph.sink()->controls()};
  for (const auto& input : inputs) {
    ASSIGN_OR_RETURN(const auto found, index.Find(input.first));
    if (found.second == nullptr)
      return absl::NotFoundError(Quoted(input.first) + " has no value to feed");
    request.fed.push_back(found.second);
  }
  for (const std::string& name : outputs) {
    ASSIGN_OR_RETURN(const auto found, index.Find(name));
    request.results.push_back(found.second);
    if (found.second == nullptr) request.targets.push_back(found.first);
  }
  return request;
}

}  // namespace graphrw::eval
