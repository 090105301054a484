// Which nodes go narrow together with some layers, and whether that pays on a target.
#pragma once

#include "absl/functional/function_ref.h"
#include "precision/scheme.h"

namespace graphrw {

// The floats that a node reads and that are not constant.
Values Activations(const Node& node);

class Regions {
 public:
  // It runs the module once, to learn the sizes of its values.
  static absl::StatusOr<Regions> Of(const Module& module, const Target& target, DType dtype,
                                    const Meter& meter);

  // The convolutions and matrix products that the target runs in the narrow type.
  std::vector<Scheme::Layer> Layers() const;
  // `layers`, and each other node that the target runs in the narrow type, if `follows` accepts it
  // given the narrow nodes before it.
  NodeSet Around(const NodeSet& layers,
                 absl::FunctionRef<bool(const Node&, const NodeSet&)> follows) const;
  // Those of `layers` in connected parts of `narrow` that save more than converting at their edges
  // costs.
  NodeSet Profitable(const NodeSet& layers, const NodeSet& narrow) const;

  const std::vector<Node*>& sorted() const { return sorted_; }

 private:
  double ConversionCost(const Value& value) const;

  const Target* target_ = nullptr;
  std::vector<Node*> sorted_;
  absl::flat_hash_map<const Value*, double> sizes_;
  absl::flat_hash_map<const Node*, double> savings_;  // Of each node that can be narrow.
};

// The multiply-adds of each convolution and matrix product of the main graph, in one run.
absl::StatusOr<absl::flat_hash_map<std::string, double>> WorkByLayer(const Module& module,
                                                                     const Meter& meter);

}  // namespace graphrw
