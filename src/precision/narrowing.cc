#include "precision/narrowing.h"

#include <bit>
#include <limits>
#include <map>

#include "absl/strings/str_format.h"
#include "analysis/shape_refinement.h"
#include "ir/clone.h"
#include "ops/traits.h"
#include "precision/regions.h"
#include "precision/retype.h"
#include "precision/samples.h"
#include "support/activity.h"
#include "support/names.h"

namespace graphrw {
namespace {

// Each layer is tried alone on this many samples, which is enough to rank the layers.
constexpr size_t kRunsToRank = 2;

// Finds the most layers that a scheme can narrow within the bound.
class Search {
 public:
  Search(Module& module, Scheme& scheme, const Meter& meter, double max_error)
      : module_(module),
        scheme_(scheme),
        meter_(meter),
        max_error_(max_error),
        layers_(scheme.Layers()) {}

  // Narrows the module, and adds to `result`. Returns the names of the layers that went narrow.
  absl::StatusOr<std::vector<std::string>> Run(Narrowing& result) {
    ASSIGN_OR_RETURN(const size_t wide, FewestToKeepWide());
    const NodeSet narrow = Without(wide);
    std::vector<std::string> names;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Node& node = *layers_[i].node;
      if (narrow.contains(&node)) {
        names.emplace_back(node.name());
      } else {
        result.kept.push_back(
            {std::string(node.name()),
             i < wide ? absl::StrFormat("alone it causes an error of %.2g", harms_[&node])
                      : "converting its values would cost more than it saves"});
      }
    }
    result.narrowed_count += std::ssize(narrow);
    RETURN_IF_ERROR(Apply(narrow, module_));
    InferAllShapes(module_);
    return names;
  }

 private:
  absl::Status Apply(const NodeSet& layers, Module& module) {
    RETURN_IF_ERROR(scheme_.Narrow(layers, Counterparts(module.graph)));
    Tidy(module.graph);
    return absl::OkStatus();
  }

  absl::StatusOr<double> ErrorWith(const NodeSet& layers, size_t most_runs = SIZE_MAX) {
    const std::unique_ptr<Module> copy = CloneModule(module_);
    RETURN_IF_ERROR(Apply(layers, *copy));
    const absl::StatusOr<std::vector<Meter::Error>> errors = meter_.Errors(*copy, most_runs);
    // An assertion or an index may fail on values that have been rounded.
    if (absl::IsInvalidArgument(errors.status())) return std::numeric_limits<double>::infinity();
    RETURN_IF_ERROR(errors.status());
    double worst = 0;
    for (const Meter::Error& error : *errors)
      worst = std::max(worst, most_runs == SIZE_MAX ? error.likely_bound : error.measured);
    return worst;
  }

  // The layers that go narrow if the first `wide` do not.
  NodeSet Without(size_t wide) const {
    NodeSet narrow;
    for (size_t i = wide; i < layers_.size(); ++i) narrow.insert(layers_[i].node);
    return scheme_.Profitable(narrow);
  }

  // Errors that are independent add up as squares, so this puts first the layers that cause the
  // most for what they gain.
  absl::Status RankByHarm() {
    Activity activity("ranking the layers", std::ssize(layers_));
    for (const Scheme::Layer& layer : layers_) {
      ASSIGN_OR_RETURN(harms_[layer.node], ErrorWith({layer.node}, kRunsToRank));
      activity.CountStep();
    }
    auto price = [&](const Scheme::Layer& layer) {
      return harms_[layer.node] * harms_[layer.node] / std::max(layer.gain, 1.0);
    };
    absl::c_stable_sort(layers_, [&](const auto& a, const auto& b) { return price(a) > price(b); });
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> FewestToKeepWide() {
    if (Without(0).empty()) return 0;
    ASSIGN_OR_RETURN(const double error, ErrorWith(Without(0)));
    if (error <= max_error_) return 0;
    RETURN_IF_ERROR(RankByHarm());
    size_t too_few = 0;
    size_t enough = layers_.size();
    for (Activity activity("choosing the layers", static_cast<int64_t>(std::bit_width(enough)));
         enough - too_few > 1; activity.CountStep()) {
      const size_t middle = too_few + (enough - too_few) / 2;
      ASSIGN_OR_RETURN(const double found, ErrorWith(Without(middle)));
      (found <= max_error_ ? enough : too_few) = middle;
    }
    return enough;
  }

  Module& module_;
  Scheme& scheme_;
  const Meter& meter_;
  double max_error_;
  std::vector<Scheme::Layer> layers_;
  absl::flat_hash_map<const Node*, double> harms_;
};

// Has training already rounded the weights of this layer?
bool IsFakeQuantized(const Node* node) {
  return IsContraction(node->op()) && HasTrait(node->operand(1)->producer()->op(), kFakeQuantizes);
}

void SettleNames(Module& module) {
  for (Graph* graph : module.Graphs()) graph->AssignNames();
  InferAllShapes(module);
}

}  // namespace

absl::Status CheckPrecision(const PrecisionOptions& options, const Target& target) {
  if (!(options.max_error >= 0)) return Invalid("the largest error must be a number from 0 up");
  if (options.weights && options.weights != DType::kF16 && options.weights != DType::kI8)
    return Invalid("weights can be stored as float16 or as int8");
  if (options.weights && target.needs_dense_constants)
    return Invalid("the target ", Quoted(target.name), " reads only float32 weights");
  const DType dtype = options.arithmetic.value_or(DType::kF32);
  if (dtype == DType::kF32 || target.narrow_forms.contains(dtype)) return absl::OkStatus();
  return Invalid("the target ", Quoted(target.name), " cannot compute in ", DTypeName(dtype),
                 ". The target onednn runs bfloat16, and onednn and onnx run int8");
}

absl::StatusOr<Narrowing> ChangePrecision(Module& module, const PrecisionOptions& options,
                                          const Target& target, const Setup& setup,
                                          absl::FunctionRef<absl::Status()> simplify) {
  SettleNames(module);
  const bool calibrates = options.arithmetic == DType::kI8 && !options.samples.empty();
  if (options.arithmetic == DType::kI8 && !calibrates &&
      absl::c_none_of(module.graph.AllNodes(), IsFakeQuantized))
    return Invalid(
        "int8 needs real inputs to find the range of each value, since the model has no fake "
        "quantization; give some with --samples");
  if (options.arithmetic == DType::kI8 && !calibrates && target.needs_symmetric_ranges)
    return Invalid("the kernels of the target ", Quoted(target.name),
                   " cannot use the ranges of fake quantization; give real inputs with --samples");
  ASSIGN_OR_RETURN(std::vector<NamedTensors> runs, RunsOf(module, setup, options.samples));
  ASSIGN_OR_RETURN(const Meter meter, Meter::Of(module, setup, std::move(runs)));
  Narrowing result;
  result.sample_count = static_cast<int64_t>(meter.run_count());
  result.has_seeded_samples = options.samples.empty();
  if (options.arithmetic == DType::kF32) {
    ASSIGN_OR_RETURN(result.narrowed_count, WidenHalves(module));
    RETURN_IF_ERROR(simplify());
    SettleNames(module);
  }

  ASSIGN_OR_RETURN(const auto work, WorkByLayer(module, meter));
  std::map<std::string, DType> types;
  for (const Node* node : module.graph.AllNodes()) {
    if (!IsContraction(node->op())) continue;
    const bool is_narrow =
        options.arithmetic == DType::kI8 && !target.needs_symmetric_ranges && IsFakeQuantized(node);
    types[std::string(node->name())] = is_narrow ? DType::kI8 : node->output()->dtype();
    result.narrowed_count += is_narrow ? 1 : 0;
  }
  // What stays wide in int8 may still run in bfloat16.
  for (const DType dtype : {DType::kI8, DType::kBF16}) {
    if (dtype == DType::kI8 ? !calibrates
                            : !target.narrow_forms.contains(dtype) ||
                                  options.arithmetic.value_or(DType::kF32) == DType::kF32)
      continue;
    ASSIGN_OR_RETURN(const std::unique_ptr<Scheme> scheme,
                     (dtype == DType::kI8 ? Int8Scheme : Bfloat16Scheme)(module, target, meter));
    ASSIGN_OR_RETURN(const std::vector<std::string> narrow,
                     Search(module, *scheme, meter, options.max_error).Run(result));
    for (const std::string& name : narrow) types[name] = dtype;
  }
  if (options.weights)
    RETURN_IF_ERROR(
        Search(module, *WeightScheme(module, *options.weights), meter, options.max_error)
            .Run(result)
            .status());

  std::map<DType, double> by_type;
  double total = 0;
  for (const auto& [name, multiply_adds] : std::map(work.begin(), work.end())) {
    by_type[types[name]] += multiply_adds;
    total += multiply_adds;
  }
  for (const auto& [dtype, multiply_adds] : by_type) {
    if (multiply_adds > 0) result.work.push_back({dtype, multiply_adds / total});
  }
  ASSIGN_OR_RETURN(const std::vector<Meter::Error> errors, meter.Errors(module));
  for (size_t i = 0; i < errors.size(); ++i)
    result.errors.push_back({meter.outputs()[i], errors[i].measured});
  return result;
}

}  // namespace graphrw
