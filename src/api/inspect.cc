#include "graphrw/inspect.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "api/model_state.h"
#include "ops/inference.h"
#include "passes/control_flow.h"
#include "passes/feeds.h"
#include "report/census.h"
#include "report/costs.h"
#include "report/dot.h"
#include "report/labels.h"
#include "report/leftovers.h"
#include "report/scramble.h"
#include "rewrite/query.h"
#include "rewrite/rule_set.h"
#include "support/names.h"

namespace graphrw {
namespace {

constexpr size_t kWeightsListed = 10;

// Describes the tensors of a pruned graph's interface by their names.
class InterfaceTensors {
 public:
  explicit InterfaceTensors(const Graph& graph) {
    for (const Node* node : graph.AllNodes()) {
      if (!node->is_pinned()) continue;
      for (const Value* value : node->outputs()) values_[NameOf(*value)] = value;
    }
  }

  // A node that is only run has no type.
  TensorInfo Describe(const std::string& shown_name, absl::string_view tensor) const {
    const auto value = values_.find(absl::StripSuffix(tensor, ":0"));
    if (value == values_.end()) return {shown_name, DType::kUnknown, {}};
    return {shown_name, value->second->dtype(), value->second->shape()};
  }
  std::vector<TensorInfo> Describe(const std::vector<std::string>& names) const {
    std::vector<TensorInfo> tensors;
    tensors.reserve(names.size());
    for (const std::string& name : names) tensors.push_back(Describe(name, name));
    return tensors;
  }
  std::vector<TensorInfo> Describe(const std::vector<Signature::Binding>& bindings) const {
    std::vector<TensorInfo> tensors;
    for (const Signature::Binding& binding : bindings) {
      TensorInfo& tensor = tensors.emplace_back(Describe(binding.key, binding.tensor));
      if (tensor.dtype == DType::kUnknown) tensor.dtype = binding.dtype;
      if (!tensor.shape.has_rank()) tensor.shape = binding.shape;
    }
    return tensors;
  }

 private:
  absl::flat_hash_map<std::string, const Value*> values_;
};

}  // namespace

void InferShapes(Model& model) {
  for (Graph* graph : model.module().Graphs()) InferShapes(*graph);
  RefineShapesAcrossFunctions(model.module());
}

absl::StatusOr<Inspection> Inspect(Model& model, const Rules* rules) {
  const StoredModel& stored = model.state().stored;
  Module& module = model.module();
  Inspection inspection;
  inspection.format = std::string(FormatName(stored.format));
  inspection.file_bytes = stored.size_on_disk;
  inspection.producer = module.versions.producer;
  inspection.census = TakeCensus(module);
  inspection.training_leftovers = FindTrainingLeftovers(module);

  RETURN_IF_ERROR(model.Prune());
  RemoveUnusedFunctions(module);
  InferShapes(model);
  inspection.unneeded_nodes =
      std::max<int64_t>(0, inspection.census.nodes - TakeCensus(module).nodes);
  const InterfaceTensors tensors(module.graph);
  inspection.inputs = tensors.Describe(model.inputs());
  inspection.outputs = tensors.Describe(model.outputs());
  for (const Signature& signature : stored.signatures) {
    inspection.signatures.push_back(
        {signature.name, tensors.Describe(signature.inputs), tensors.Describe(signature.outputs)});
  }
  inspection.flops = CountFlops(module);
  inspection.largest_weights = LargestWeights(module, kWeightsListed);
  if (rules != nullptr) inspection.target = FitToTarget(module, rules->set().target());
  return inspection;
}

absl::StatusOr<std::vector<Match>> FindMatches(Model& model, const Rules& rules,
                                               absl::string_view pattern) {
  InferShapes(model);
  ASSIGN_OR_RETURN(const std::vector<Occurrence> occurrences,
                   FindOccurrences(model.module(), rules.set(), pattern));
  FunctionNames functions(model.module());
  std::vector<Match> matches;
  matches.reserve(occurrences.size());
  for (const Occurrence& occurrence : occurrences) {
    const Node& root = *occurrence.nodes[0];
    Match& match = matches.emplace_back();
    match.root = {functions.Of(*occurrence.graph), NodeLabel(root)};
    match.op = std::string(root.op().name());
    for (const auto& [name, values] : occurrence.bindings) {
      std::vector<TensorInfo> tensors;
      for (const Value* value : values) tensors.push_back(Describe(*value));
      match.bindings.emplace_back(name, std::move(tensors));
    }
  }
  return matches;
}

absl::StatusOr<std::string> ToDot(Model& model, const DotOptions& options) {
  InferShapes(model);
  if (options.around.empty()) return PrintDot(model.module());
  ASSIGN_OR_RETURN(const Node* centre,
                   model.state().Blame(FindNodeAnywhere(model.module(), options.around)));
  return PrintDot(*centre, options.radius);
}

absl::StatusOr<Scrambling> Scramble(Model& model, uint64_t seed) {
  const Model::State& state = model.state();
  if (!state.stored.side_files.empty()) {
    return state.Blame(Unsupported("the file ", Quoted(state.stored.side_files[0].first),
                                   " cannot be scrambled, and would be given away with the model"));
  }
  return state.Blame(ScrambleWeights(model.module(), seed));
}

}  // namespace graphrw
