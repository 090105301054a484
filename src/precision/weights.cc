// Stores weights in 16 or 8 bits. They are decoded to floats before anything computes with them.

#include <cmath>
#include <limits>

#include "ir/edits.h"
#include "ops/movement.h"
#include "ops/traits.h"
#include "precision/levels.h"
#include "precision/scheme.h"

namespace graphrw {
namespace {

// Smaller weights would save less than the nodes that decode them take.
constexpr int64_t kFewestElements = 256;
constexpr double kLargestHalf = 65504;

bool TakesRows(const Use& use) {
  const Node& user = *use.user();
  if (use.index() != 0 || !(user.Is("Gather") || user.Is("GatherV2")) ||
      user.attr("batch_dims").as_int() != 0 || !user.is_pure())
    return false;
  return user.operand_count() == 2 || (user.operand(2)->constant() != nullptr &&
                                       user.operand(2)->constant()->SplatValue() == 0.0);
}

// The shape of the scales: one for each row of a table, and else for each output of a layer.
Ints ScaleShape(const Value& weights) {
  Ints shape = weights.constant()->shape();
  const Node& user = *weights.uses().begin()->user();
  const bool is_by_row =
      absl::c_any_of(weights.uses(), TakesRows) || user.attr("transpose_b").as_bool();
  const size_t kept = HasTrait(user.op(), kDepthwise) && shape.size() == 4 ? 2 : 1;
  std::fill(shape.begin() + (is_by_row ? 1 : 0), shape.end() - (is_by_row ? 0 : kept), 1);
  return shape;
}

class Weights : public Scheme {
 public:
  Weights(const Module& module, DType stored) : stored_(stored) {
    for (const Node* node : module.graph.AllNodes()) {
      const Tensor* weights =
          node->is_constant() && !node->is_pinned() ? node->output()->constant() : nullptr;
      if (weights == nullptr || weights->dtype() != DType::kF32 || weights->rank() < 2 ||
          weights->stored_size() < kFewestElements)
        continue;
      if (node->output()->use_count() > 0 &&
          MaxMagnitude(*weights) <=
              (stored == DType::kF16 ? kLargestHalf : std::numeric_limits<float>::max()))
        layers_.push_back({node, static_cast<double>(weights->size())});
    }
  }

  std::vector<Layer> Layers() const override { return layers_; }

  absl::Status Narrow(const NodeSet& layers, const Counterparts& copy) override {
    for (const Layer& layer : layers_) {
      if (layers.contains(layer.node)) RETURN_IF_ERROR(Store(*layer.node, copy));
    }
    return absl::OkStatus();
  }

 private:
  // The narrow elements, and their scales if they have any.
  absl::StatusOr<Tensors> Encode(const Value& value) const {
    const Tensor& weights = *value.constant();
    if (stored_ == DType::kF16)
      return Fold(Op::Named("Cast"), {{"DstT", stored_}}, {weights}, INT64_MAX);
    const Ints shape = ScaleShape(value);
    const int64_t channels = ops::Volume(shape);
    const Levels levels = ToLevels(weights, shape[0] > 1 ? weights.size() / channels : 1,
                                   std::vector<float>(channels));
    return Tensors{levels.levels, Tensor::Of<float>(shape, levels.scales)};
  }

  absl::Status Store(const Node& original, const Counterparts& copy) {
    Tensors& encoded = encoded_[&original];
    if (encoded.empty()) {
      ASSIGN_OR_RETURN(encoded, Encode(*original.output()));
    }
    Graph& graph = copy.graph();
    Node* weights = copy.Of(original);
    auto add = [&](Op op, const Values& operands, const Attrs& attrs) -> absl::StatusOr<Value*> {
      ASSIGN_OR_RETURN(Node* const node, graph.Add(op, operands, attrs));
      Graph::ShareName(node, *weights, Naming::kDerived);
      return node->output();
    };
    auto decode = [&](const Values& parts) -> absl::StatusOr<Value*> {
      ASSIGN_OR_RETURN(Value* const wide,
                       add(Op::Named("Cast"), {parts[0]}, {{"DstT", DType::kF32}}));
      return parts.size() == 1 ? wide : add(Op::Named("Mul"), {wide, parts[1]}, {});
    };
    Values parts;
    for (const Tensor& part : encoded) {
      Node* constant = parts.emplace_back(graph.AddConstant(part))->producer();
      Graph::ShareName(constant, *weights, Naming::kDerived);
      for (Node* control : weights->controls()) graph.AddControl(constant, control);
    }
    // A table is decoded after its gather, so that only the rows in use are.
    std::vector<Node*> gathers;
    for (const Use& use : weights->output()->uses()) {
      if (TakesRows(use) && use.user()->control_count() == 0) gathers.push_back(use.user());
    }
    for (Node* gather : gathers) {
      Values rows;
      for (Value* part : parts) {
        Values operands = gather->operands();
        operands[0] = part;
        ASSIGN_OR_RETURN(rows.emplace_back(), add(gather->op(), operands, {}));
      }
      ASSIGN_OR_RETURN(Value* const decoded, decode(rows));
      Substitute(graph, gather, decoded->producer());
    }
    ASSIGN_OR_RETURN(Value* const whole, decode(parts));
    Graph::ReplaceAllUses(weights->output(), whole);
    return absl::OkStatus();
  }

  DType stored_;
  std::vector<Layer> layers_;
  absl::flat_hash_map<const Node*, Tensors> encoded_;
};

}  // namespace

std::unique_ptr<Scheme> WeightScheme(const Module& module, DType stored) {
  return std::make_unique<Weights>(module, stored);
}

}  // namespace graphrw
