// Computes layers, and the cheap ops between them, in bfloat16.

#include "precision/regions.h"
#include "precision/retype.h"
#include "precision/scheme.h"

namespace graphrw {
namespace {

// An op goes narrow only if that needs no cast before it.
bool ReadsOnlyNarrow(const Node& node, const NodeSet& narrow) {
  return absl::c_all_of(Activations(node),
                        [&](const Value* operand) { return narrow.contains(operand->producer()); });
}

class Bfloat16 : public Scheme {
 public:
  explicit Bfloat16(Regions regions) : regions_(std::move(regions)) {}

  std::vector<Layer> Layers() const override {
    std::vector<Layer> layers = regions_.Layers();
    std::erase_if(layers, [](const Layer& layer) {
      return layer.node->operand(1)->producer()->Is("Dequantize");  // It is in 8 bits already.
    });
    return layers;
  }

  NodeSet Profitable(const NodeSet& layers) const override {
    return regions_.Profitable(layers, regions_.Around(layers, ReadsOnlyNarrow));
  }

  absl::Status Narrow(const NodeSet& layers, const Counterparts& copy) override {
    const NodeSet narrow = regions_.Around(layers, ReadsOnlyNarrow);
    std::vector<Node*> nodes;
    for (const Node* node : regions_.sorted()) {
      if (narrow.contains(node)) nodes.push_back(copy.Of(*node));
    }
    return Retype(copy.graph(), nodes, DType::kBF16);
  }

 private:
  Regions regions_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Scheme>> Bfloat16Scheme(const Module& module, const Target& target,
                                                       const Meter& meter) {
  ASSIGN_OR_RETURN(Regions regions, Regions::Of(module, target, DType::kBF16, meter));
  return std::make_unique<Bfloat16>(std::move(regions));
}

}  // namespace graphrw
