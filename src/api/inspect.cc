#include "graphrw/inspect.h"

#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "analysis/call_graph.h"
#include "analysis/shape_refinement.h"
#include "api/model_state.h"
#include "engine/query.h"
#include "engine/rule_set.h"
#include "ir/clone.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "model/feeds.h"
#include "model/scramble.h"
#include "ops/inference.h"
#include "pipeline/pipeline.h"
#include "pipeline/resolving.h"
#include "report/census.h"
#include "report/costs.h"
#include "report/dot.h"
#include "report/labels.h"
#include "report/leftovers.h"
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
    const Value* value = Find(tensor);
    if (value == nullptr) return {shown_name, DType::kUnknown, {}};
    return {shown_name, value->dtype(), value->shape()};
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

  std::vector<Node*> Producers(const std::vector<Signature::Binding>& bindings) const {
    std::vector<Node*> nodes;
    for (const Signature::Binding& binding : bindings) {
      if (const Value* value = Find(binding.tensor)) nodes.push_back(value->producer());
    }
    return nodes;
  }

 private:
  const Value* Find(absl::string_view tensor) const {
    const auto value = values_.find(absl::StripSuffix(tensor, ":0"));
    return value != values_.end() ? value->second : nullptr;
  }

  absl::flat_hash_map<std::string, const Value*> values_;
};

bool HasNoOutputs(const Model& model) {
  const ModelOptions& options = Internals::Of(model).options;
  return !options.ChoosesAPart() && Internals::Of(model).stored.signatures.empty() &&
         EvidentOutputs(model.module()).empty();
}

}  // namespace

void InferShapes(Model& model) { InferAllShapes(ModuleOf(model)); }

absl::StatusOr<Inspection> Inspect(const Model& model, const Rules* rules) {
  Model copy = model.Clone();
  const StoredModel& stored = Internals::Of(model).stored;
  Inspection inspection;
  inspection.format = std::string(FormatName(stored.format));
  inspection.file_bytes = stored.size_on_disk;
  inspection.producer = model.module().versions.producer;
  inspection.census = TakeCensus(model.module());
  inspection.training_leftovers = FindTrainingLeftovers(model.module());

  // A graph that only trains, or only holds functions, is shown whole.
  absl::Status pruning = copy.Prune();
  if (!pruning.ok() && !HasNoOutputs(copy)) return pruning;
  Module& module = ModuleOf(copy);
  if (pruning.ok()) RemoveUnusedFunctions(module);
  InferShapes(copy);
  inspection.unneeded_nodes =
      std::max<int64_t>(0, inspection.census.nodes - TakeCensus(module).nodes);
  inspection.largest_weights = LargestWeights(module, kWeightsListed);
  if (rules != nullptr) inspection.target = FindProblems(module, Internals::Of(*rules).target());

  if (pruning.ok()) RETURN_IF_ERROR(Internals::Of(copy).Blame(ResolveCalls(module)));
  const InterfaceTensors tensors(module.graph);
  inspection.inputs = tensors.Describe(copy.inputs());
  for (const Node* node : pruning.ok() ? std::vector<Node*>() : module.graph.AllNodes()) {
    if (node->op().role() == Op::kInput) inspection.inputs.push_back(Describe(*node->output()));
  }
  inspection.outputs = tensors.Describe(copy.outputs());
  for (const Signature& signature : Internals::Of(copy).stored.signatures) {
    if (signature.is_endpoint) continue;
    inspection.signatures.push_back(
        {signature.name, tensors.Describe(signature.inputs), tensors.Describe(signature.outputs)});
  }
  const std::vector<Node*> run =
      Internals::Of(copy).stored.signatures.empty()
          ? module.graph.AllNodes()
          : Ancestry(tensors.Producers(Internals::Of(copy).stored.signatures[0].outputs));
  inspection.flops = CountFlops(module, run);
  if (rules != nullptr)
    EstimateCosts(module, run, Internals::Of(*rules).target(), *inspection.target);
  return inspection;
}

absl::StatusOr<std::vector<Match>> FindMatches(const Model& model, const Rules& rules,
                                               absl::string_view pattern) {
  const std::unique_ptr<Module> module = CloneModule(model.module());
  RETURN_IF_ERROR(InlineCalls(*module));
  InferAllShapes(*module);
  ASSIGN_OR_RETURN(const std::vector<Occurrence> occurrences,
                   FindOccurrences(*module, Internals::Of(rules), pattern));
  FunctionNames functions(*module);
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

absl::StatusOr<std::string> ToDot(const Model& model, const DotOptions& options) {
  const std::unique_ptr<Module> module = CloneModule(model.module());
  InferAllShapes(*module);
  if (options.around.empty()) return PrintDot(*module);
  ASSIGN_OR_RETURN(const Node* centre,
                   Internals::Of(model).Blame(FindNodeAnywhere(*module, options.around)));
  return PrintDot(*centre, options.radius);
}

absl::StatusOr<Scrambling> Scramble(Model& model, uint64_t seed) {
  Internals::ModelState& state = Internals::Of(model);
  for (const auto& [path, file] : state.stored.side_files) {
    if (file == nullptr || file->bytes().empty()) continue;
    return state.Blame(Unsupported("the file ", Quoted(path),
                                   " cannot be scrambled, and would be given away with the model"));
  }
  // These hold the default values of inputs and of Python arguments.
  for (Signature& signature : state.stored.signatures) signature.extra_fields.clear();
  state.stored.python = nullptr;
  ASSIGN_OR_RETURN(const RuleSet rules, LoadRules());
  return state.Blame(ScrambleWeights(ModuleOf(model), seed, rules.NumbersInPatterns()));
}

}  // namespace graphrw
