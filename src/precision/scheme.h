// A way to narrow a model, a layer at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "engine/target.h"
#include "precision/meter.h"

namespace graphrw {

// Nodes of the module that a scheme was made for.
using NodeSet = absl::flat_hash_set<const Node*>;

// Finds, in a copy of that module or in the module itself, what has the same name as a node of it.
class Counterparts {
 public:
  explicit Counterparts(Graph& graph) : graph_(graph) {
    for (Node* node : graph.AllNodes()) by_name_[node->name()] = node;
  }

  Graph& graph() const { return graph_; }
  Node* Of(const Node& node) const { return by_name_.at(node.name()); }

 private:
  Graph& graph_;
  absl::flat_hash_map<absl::string_view, Node*> by_name_;
};

class Scheme {
 public:
  struct Layer {
    const Node* node;
    double gain;  // What narrowing it saves, in any unit.
  };

  virtual ~Scheme() = default;

  // Those that it can narrow.
  virtual std::vector<Layer> Layers() const = 0;
  // Those of `layers` that would be faster narrow, given that the others stay wide.
  virtual NodeSet Profitable(const NodeSet& layers) const { return layers; }
  virtual absl::Status Narrow(const NodeSet& layers, const Counterparts& copy) = 0;
};

// Each of these reads the main graph of `module`, whose shapes have been inferred and whose names
// are exact. `meter` gives it the inputs to observe that on.
absl::StatusOr<std::unique_ptr<Scheme>> Bfloat16Scheme(const Module& module, const Target& target,
                                                       const Meter& meter);
absl::StatusOr<std::unique_ptr<Scheme>> Int8Scheme(const Module& module, const Target& target,
                                                   const Meter& meter);
std::unique_ptr<Scheme> WeightScheme(const Module& module, DType stored);

}  // namespace graphrw
