// Computes layers in 8 bits.
//
// The result is still a graph of TensorFlow's public ops: fake quantization marks each value that
// will be held in 8 bits, and a Dequantize gives each layer its weights. A target's rules turn
// those into its own narrow kernels.

#include <cmath>
#include <map>

#include "ops/movement.h"
#include "ops/traits.h"
#include "precision/calibration.h"
#include "precision/levels.h"
#include "precision/regions.h"
#include "precision/retype.h"
#include "precision/scheme.h"

namespace graphrw {
namespace {

// A kernel adds the bias as a 32-bit multiple of the product of two scales.
constexpr float kLargestBiasLevel = 1 << 29;

// Does a narrow kernel do this step too, before it rounds its result?
bool JoinsItsOperand(const Node& node) {
  const bool is_step = node.Is("Relu") || node.Is("Relu6") ||
                       (node.Is("BiasAdd") && IsContraction(node.operand(0)->producer()->op()));
  return is_step && node.operand(0)->use_count() == 1 && Activations(node).size() == 1;
}

// The node whose kernel gives the value of `node`.
const Node& HeadOf(const Node& node) {
  const Node* head = &node;
  while (JoinsItsOperand(*head)) head = head->operand(0)->producer();
  return *head;
}

const Node* NextStep(const Node& node, const NodeSet& narrow) {
  if (node.output()->use_count() != 1) return nullptr;
  const Node* user = node.output()->uses().begin()->user();
  return narrow.contains(user) && JoinsItsOperand(*user) ? user : nullptr;
}

// A matrix product gives floats, since what follows it seldom has a narrow kernel.
bool GivesLevels(const Node& node) { return !HasTrait(HeadOf(node).op(), kMatrixProduct); }

class Int8 : public Scheme {
 public:
  Int8(Regions regions, bool is_symmetric)
      : regions_(std::move(regions)), is_symmetric_(is_symmetric) {}

  absl::Status Prepare(const Module& module, const Meter& meter) {
    NodeSet layers;
    for (const Layer& layer : regions_.Layers()) layers.insert(layer.node);
    absl::flat_hash_set<const Value*> wanted;
    for (const Node* node :
         regions_.Around(layers, [](const Node&, const NodeSet&) { return true; })) {
      wanted.insert(node->output());
      for (const Value* operand : Activations(*node)) wanted.insert(operand);
    }
    ASSIGN_OR_RETURN(statistics_, Calibrate(module, wanted, is_symmetric_, meter));
    return absl::OkStatus();
  }

  std::vector<Layer> Layers() const override {
    std::vector<Layer> layers = regions_.Layers();
    std::erase_if(layers, [&](const Layer& layer) {
      const Tensor* weights = layer.node->operand(1)->constant();
      return weights == nullptr || !std::isfinite(MaxMagnitude(*weights)) ||
             !IsCalibrated(*layer.node);
    });
    return layers;
  }

  NodeSet Profitable(const NodeSet& layers) const override {
    return regions_.Profitable(layers, Around(layers));
  }

  absl::Status Narrow(const NodeSet& layers, const Counterparts& copy) override {
    // The copy may be the module itself, so all is decided before anything is changed.
    struct Kernel {
      Node* head;
      Node* last;
      std::vector<std::pair<int, Range>> inputs;
      std::optional<Range> output;
      const Quantized* weights;
    };
    const NodeSet narrow = Around(layers);
    std::vector<Kernel> kernels;
    absl::flat_hash_map<const Value*, Range> ranges;
    for (const Node* head : regions_.sorted()) {
      if (!narrow.contains(head) || JoinsItsOperand(*head)) continue;
      const Node* last = head;
      while (const Node* next = NextStep(*last, narrow)) last = next;
      Kernel& kernel = kernels.emplace_back(
          Kernel{copy.Of(*head),
                 copy.Of(*last),
                 {},
                 {},
                 layers.contains(head) ? &QuantizedWeights(*head, narrow) : nullptr});
      for (const Use& use : head->operand_uses()) {
        if (statistics_.contains(use.value()) && !ranges.contains(use.value()))
          kernel.inputs.emplace_back(use.index(), statistics_.at(use.value()).range);
      }
      if (!GivesLevels(*head)) continue;
      // A kernel that only picks elements keeps their grid.
      const bool picks = MovedOperands(*head).size() == 1 && last == head;
      Range range = picks ? ranges.at(head->operand(0)) : statistics_.at(last->output()).range;
      // A kernel applies a Relu6 only by running out of levels.
      if (last->Is("Relu6")) range.high = std::min(range.high, 6.0F);
      kernel.output = ranges[last->output()] = range;
    }
    absl::flat_hash_map<Value*, Value*> rounded;
    for (const Kernel& kernel : kernels) {
      for (const auto& [index, range] : kernel.inputs) {
        Value*& input = rounded[kernel.head->operand(index)];
        if (input == nullptr) {
          ASSIGN_OR_RETURN(input, Round(copy.graph(), kernel.head->operand(index), range));
        }
        Graph::SetOperand(kernel.head, index, input);
      }
      if (kernel.weights != nullptr)
        RETURN_IF_ERROR(SetWeights(copy.graph(), *kernel.head, *kernel.weights));
      if (!kernel.output) continue;
      ASSIGN_OR_RETURN(Value* const output,
                       Round(copy.graph(), kernel.last->output(), *kernel.output));
      Interpose(copy.graph(), kernel.last, output->producer(), output);
    }
    return absl::OkStatus();
  }

 private:
  struct Quantized {
    Levels weights;
    int axis = 0;
    std::optional<Tensor> bias;
  };

  bool IsCalibrated(const Node& node) const {
    return statistics_.contains(node.output()) &&
           absl::c_all_of(Activations(node),
                          [&](const Value* operand) { return statistics_.contains(operand); });
  }

  NodeSet Around(const NodeSet& layers) const {
    return regions_.Around(layers, [&](const Node& node, const NodeSet& narrow) {
      auto is_levels = [&](const Value* operand) {
        return narrow.contains(operand->producer()) && GivesLevels(*operand->producer());
      };
      return IsCalibrated(node) &&
             (JoinsItsOperand(node)
                  ? narrow.contains(node.operand(0)->producer())
                  : !node.Is("BiasAdd") && absl::c_all_of(Activations(node), is_levels));
    });
  }

  const Quantized& QuantizedWeights(const Node& layer, const NodeSet& narrow) {
    const auto [entry, is_new] = quantized_.try_emplace(&layer);
    Quantized& quantized = entry->second;
    if (!is_new) return quantized;
    const Tensor& weights = *layer.operand(1)->constant();
    const bool is_flipped = layer.attr("transpose_b").as_bool() || layer.attr("adj_y").as_bool();
    quantized.axis = weights.rank() - (is_flipped || HasTrait(layer.op(), kDepthwise) ? 2 : 1);
    const int64_t channels = weights.shape()[quantized.axis];
    const Node* adder = NextStep(layer, narrow);
    const Tensor* bias =
        adder != nullptr && adder->Is("BiasAdd") ? adder->operand(1)->constant() : nullptr;
    const Statistics& input = statistics_.at(layer.operand(0));
    std::vector<float> least_scales(channels);
    for (int64_t i = 0; bias != nullptr && i < channels; ++i)
      least_scales[i] = std::abs(bias->values<float>()[i]) / kLargestBiasLevel /
                        ((input.range.high - input.range.low) / 255);
    quantized.weights = ToLevels(weights, ops::Volume(weights.shape(), quantized.axis + 1),
                                 std::move(least_scales));
    if (bias != nullptr && !is_flipped)
      quantized.bias = CorrectedBias(layer, *bias, quantized.weights, input.channel_means);
    return quantized;
  }

  // Rounding the weights shifts the mean of each output, which the bias can undo.
  static std::optional<Tensor> CorrectedBias(const Node& layer, const Tensor& bias,
                                             const Levels& rounded,
                                             const std::vector<double>& input_means) {
    const Tensor weights = ops::Aligned(*layer.operand(1)->constant());
    const int64_t outputs = bias.size();
    const int64_t inputs = std::ssize(input_means);
    if (inputs != weights.shape().end()[-2] || IsChannelsFirst(layer.attr("data_format")))
      return std::nullopt;
    const bool is_depthwise = HasTrait(layer.op(), kDepthwise);
    std::vector<float> corrected(bias.values<float>().begin(), bias.values<float>().end());
    const float* exact = weights.values<float>().data();
    const int8_t* levels = rounded.levels.values<int8_t>().data();
    for (int64_t row = 0; row < weights.size() / outputs; ++row) {
      for (int64_t output = 0; output < outputs; ++output) {
        const float lost = *exact++ - static_cast<float>(*levels++) * rounded.scales[output];
        corrected[output] +=
            lost * static_cast<float>(input_means[is_depthwise ? output : row % inputs]);
      }
    }
    return Tensor::Of<float>(bias.shape(), corrected);
  }

  static absl::Status SetWeights(Graph& graph, Node& layer, const Quantized& quantized) {
    const Node& weights = *layer.operand(1)->producer();
    auto constant = [&](Tensor tensor) {
      Value* value = graph.AddConstant(std::move(tensor));
      Graph::ShareName(value->producer(), weights, Naming::kDerived);
      for (Node* control : weights.controls()) graph.AddControl(value->producer(), control);
      return value;
    };
    ASSIGN_OR_RETURN(const Tensors levels, Compute(Op::Named("Bitcast"), {{"type", DType::kQI8}},
                                                   {quantized.weights.levels}));
    Values operands = {constant(levels[0])};
    for (const float end : {-kHighestLevel, kHighestLevel}) {
      std::vector<float> ends = quantized.weights.scales;
      for (float& scale : ends) scale *= end;
      operands.push_back(constant(Tensor::Of<float>({std::ssize(ends)}, ends)));
    }
    ASSIGN_OR_RETURN(
        Node* const decoded,
        graph.Add(Op::Named("Dequantize"), operands,
                  {{"mode", "SCALED"}, {"narrow_range", true}, {"axis", quantized.axis}}));
    Graph::ShareName(decoded, weights, Naming::kDerived);
    Graph::SetOperand(&layer, 1, decoded->output());
    if (quantized.bias)
      Graph::SetOperand(layer.output()->uses().begin()->user(), 1, constant(*quantized.bias));
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> Round(Graph& graph, Value* value, const Range& range) const {
    const Values operands = {value, graph.AddConstant(Tensor::Splat(DType::kF32, {}, range.low)),
                             graph.AddConstant(Tensor::Splat(DType::kF32, {}, range.high))};
    ASSIGN_OR_RETURN(Node* const node,
                     graph.Add(Op::Named("FakeQuantWithMinMaxVars"), operands,
                               {{"narrow_range", is_symmetric_ && range.low < 0}}));
    for (Node* part : {node, operands[1]->producer(), operands[2]->producer()})
      Graph::ShareName(part, *value->producer(), Naming::kDerived);
    return node->output();
  }

  Regions regions_;
  bool is_symmetric_;
  absl::flat_hash_map<const Value*, Statistics> statistics_;
  std::map<const Node*, Quantized> quantized_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Scheme>> Int8Scheme(const Module& module, const Target& target,
                                                   const Meter& meter) {
  ASSIGN_OR_RETURN(Regions regions, Regions::Of(module, target, DType::kI8, meter));
  auto scheme = std::make_unique<Int8>(std::move(regions), target.needs_symmetric_ranges);
  RETURN_IF_ERROR(scheme->Prepare(module, meter));
  return scheme;
}

}  // namespace graphrw
