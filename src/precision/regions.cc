#include "precision/regions.h"

#include "analysis/costs.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

using Sizes = absl::flat_hash_map<const Value*, double>;

absl::StatusOr<Sizes> ObservedSizes(const Module& module, const Meter& meter) {
  Sizes sizes;
  RETURN_IF_ERROR(meter.Observe(
      module,
      [&](const Value& value, const Tensor& tensor) {
        sizes[&value] = static_cast<double>(tensor.size());
      },
      1));
  return sizes;
}

double SizeOf(const Value& value, const Sizes& sizes) {
  const auto size = sizes.find(&value);
  return size == sizes.end() ? 0 : size->second;
}

// The estimate counts an unknown dimension as 1, so it is scaled to the size that was seen.
double MultiplyAdds(const Node& node, const Sizes& sizes) {
  if (!IsContraction(node.op())) return 0;
  return EstimateWork(node) / std::max(EstimateSize(node.output()->shape()), 1.0) *
         SizeOf(*node.output(), sizes);
}

}  // namespace

Values Activations(const Node& node) {
  Values activations;
  for (Value* operand : node.operands()) {
    if (IsFloating(operand->dtype()) && operand->constant() == nullptr)
      activations.push_back(operand);
  }
  return activations;
}

absl::StatusOr<Regions> Regions::Of(const Module& module, const Target& target, DType dtype,
                                    const Meter& meter) {
  Regions regions;
  regions.target_ = &target;
  regions.sorted_ = module.graph.SortedNodes();
  ASSIGN_OR_RETURN(regions.sizes_, ObservedSizes(module, meter));
  for (const Node* node : regions.sorted_) {
    // A node that no sample reaches has not been measured.
    if (!node->is_pure() || node->output_count() == 0 ||
        SizeOf(*node->output(), regions.sizes_) == 0)
      continue;
    const std::optional<double> share = node->output()->dtype() == DType::kF32
                                            ? target.NarrowCost(dtype, module, *node)
                                            : std::nullopt;
    if (!share || Activations(*node).empty() || (node->is_pinned() && node->output_count() > 1))
      continue;
    const double traffic = HasTrait(node->op(), kTakesNoTime)
                               ? 0
                               : target.conversion_cost * SizeOf(*node->output(), regions.sizes_);
    regions.savings_[node] = (1 - *share) * (MultiplyAdds(*node, regions.sizes_) + traffic);
  }
  return regions;
}

std::vector<Scheme::Layer> Regions::Layers() const {
  std::vector<Scheme::Layer> layers;
  for (const Node* node : sorted_) {
    if (IsContraction(node->op()) && savings_.contains(node))
      layers.push_back({node, savings_.at(node)});
  }
  return layers;
}

NodeSet Regions::Around(const NodeSet& layers,
                        absl::FunctionRef<bool(const Node&, const NodeSet&)> follows) const {
  NodeSet narrow = layers;
  for (const Node* node : sorted_) {
    if (!IsContraction(node->op()) && savings_.contains(node) && follows(*node, narrow))
      narrow.insert(node);
  }
  return narrow;
}

double Regions::ConversionCost(const Value& value) const {
  return target_->launch_cost + target_->conversion_cost * SizeOf(value, sizes_);
}

NodeSet Regions::Profitable(const NodeSet& layers, const NodeSet& narrow) const {
  NodeSet profitable;
  NodeSet seen;
  for (const Node* start : sorted_) {
    if (!layers.contains(start) || !seen.insert(start).second) continue;
    std::vector<const Node*> region = {start};
    absl::flat_hash_set<const Value*> converted;
    double gain = 0;
    auto cross = [&](const Value* value, const Node* neighbour) {
      if (narrow.contains(neighbour)) {
        if (seen.insert(neighbour).second) region.push_back(neighbour);
      } else if (converted.insert(value).second) {
        gain -= ConversionCost(*value);
      }
    };
    for (size_t next = 0; next < region.size();) {
      const Node& node = *region[next++];
      gain += savings_.at(&node);
      for (const Value* operand : Activations(node)) cross(operand, operand->producer());
      for (const Value* output : node.outputs()) {
        for (const Use& use : output->uses()) cross(output, use.user());
      }
    }
    for (const Node* node : region) {
      if (gain > 0 && layers.contains(node)) profitable.insert(node);
    }
  }
  return profitable;
}

absl::StatusOr<absl::flat_hash_map<std::string, double>> WorkByLayer(const Module& module,
                                                                     const Meter& meter) {
  ASSIGN_OR_RETURN(const Sizes sizes, ObservedSizes(module, meter));
  absl::flat_hash_map<std::string, double> work;
  for (const Node* node : module.graph.AllNodes()) {
    if (IsContraction(node->op())) work[node->name()] = MultiplyAdds(*node, sizes);
  }
  return work;
}

}  // namespace graphrw
