#include "model/saving.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "analysis/handle_classes.h"
#include "analysis/missing_values.h"
#include "formats/saved_model/warmup.h"
#include "ir/clone.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "model/python_objects.h"
#include "model/weights.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// The one that freezing made, or null.
Node* InitializerOf(const StoredModel& model) {
  if (model.frozen_initializer().empty()) return nullptr;
  for (Node* node : model.module->graph.AllNodes()) {
    if (node->name() == model.initializers[0]) return node;
  }
  return nullptr;
}

absl::flat_hash_map<absl::string_view, Node*> NodesByName(const Graph& graph) {
  absl::flat_hash_map<absl::string_view, Node*> nodes;
  for (Node* node : graph.AllNodes()) nodes[node->name()] = node;
  return nodes;
}

// A copy of the module would have no shapes to tell.
void DeclareOutputTypes(const Module& module, std::vector<Signature>& signatures) {
  const auto nodes = NodesByName(module.graph);
  for (Signature& signature : signatures) {
    for (Signature::Binding& output : signature.outputs) {
      const TensorName name = ParseTensorName(output.tensor);
      const auto node = nodes.find(name.node);
      if (output.dtype != DType::kUnknown || node == nodes.end() ||
          name.port >= node->second->output_count())
        continue;
      const Value& value = *node->second->output(name.port);
      output.dtype = value.dtype();
      output.shape = value.shape().has_rank() ? Shape::Of(value.shape().extents()) : Shape();
    }
  }
}

// The nodes with effects that `initializer` runs, and that no output of the model does.
std::vector<Node*> UnnamedEffects(const Graph& graph, Node* initializer) {
  std::vector<Node*> outputs;
  for (Node* node : graph.sink()->controls()) {
    if (node != initializer) outputs.push_back(node);
  }
  const std::vector<Node*> named = Ancestry(outputs);
  const absl::flat_hash_set<const Node*> is_named(named.begin(), named.end());
  std::vector<Node*> effects = Ancestry({initializer});
  std::erase_if(effects, [&](const Node* node) {
    return node->is_pure() || node->Is("NoOp") || is_named.contains(node);
  });
  return effects;
}

// What only a SavedModel's loader can provide, in words that a remedy follows; or empty.
std::string LoadedState(const StoredModel& model) {
  for (const Asset& asset : model.assets) {
    if (!asset.tensor.empty()) return "it reads the asset " + Quoted(asset.file_name) + ";";
  }
  Node* initializer = InitializerOf(model);
  if (initializer == nullptr) return "";
  const std::vector<Node*> effects = UnnamedEffects(model.module->graph, initializer);
  for (const Node* node : Ancestry(effects)) {
    if (node->operand_count() > 0) continue;
    const std::string name = Quoted(node->name());
    if (absl::StrContains(node->op().name(), "Table")) {
      return absl::StrCat("it must fill the table ", name,
                          "; if it has an initializer of its own, name that in --outputs, or else");
    }
    if (IsVariable(*node)) {
      return absl::StrCat("its variable ", name,
                          " is written, or used by an unknown op; pass --expose-state, or");
    }
  }
  return effects.empty() ? "" : "it must be initialized when it is loaded;";
}

MissingValues MissingValuesOf(const StoredModel& model) {
  absl::flat_hash_set<absl::string_view> names;
  for (const Signature& signature : model.signatures) {
    for (const auto& output : signature.outputs) names.insert(ParseTensorName(output.tensor).node);
  }
  std::vector<const Node*> outputs;
  for (const Node* node : names.empty() ? std::vector<Node*>() : model.module->graph.AllNodes()) {
    if (names.contains(node->name())) outputs.push_back(node);
  }
  return FindMissingValues(*model.module, outputs);
}

// "the variable 'w' has" or "3 variables, such as 'w', have".
std::string VariablesHave(absl::Span<const Node* const> variables) {
  const std::string name = Quoted(variables[0]->name());
  if (variables.size() == 1) return absl::StrCat("the variable ", name, " has");
  return absl::StrCat(variables.size(), " variables, such as ", name, ", have");
}

absl::Status RefuseMissingValues(const StoredModel& model, const MissingValues& missing) {
  return Invalid("the model could not run, since ", VariablesHave(missing.variables), " no value. ",
                 model.has_loader()
                     ? "Save it again with every variable tracked; for Keras 3, use model.export()"
                     : "Pass --checkpoint, or give its .meta file or its SavedModel");
}

}  // namespace

absl::Status CheckRunsAs(const StoredModel& model, Format format) {
  // Its writer refuses whatever has state.
  if (format == Format::kOnnx) return absl::OkStatus();
  if (format == Format::kSavedModel) {
    const MissingValues missing = MissingValuesOf(model);
    return missing.fails_all_outputs ? RefuseMissingValues(model, missing) : absl::OkStatus();
  }
  if (const std::string state = LoadedState(model); !state.empty()) {
    return Unsupported("the model has no frozen form, since ", state,
                       " name a folder as the output, to write a SavedModel");
  }
  if (model.has_loader()) {
    const MissingValues missing = MissingValuesOf(model);
    if (!missing.variables.empty()) return RefuseMissingValues(model, missing);
  }
  return absl::OkStatus();
}

std::vector<std::string> NotesOn(const StoredModel& model, Format format) {
  std::vector<std::string> notes;
  if (format != Format::kSavedModel || !model.has_loader()) {
    std::vector<const Node*> variables;
    absl::c_copy_if(model.module->graph.AllNodes(), std::back_inserter(variables),
                    [](const Node* node) { return IsVariable(*node); });
    if (!variables.empty() && !model.has_loader()) {
      notes.push_back(absl::StrCat("The graph is not frozen: ", VariablesHave(variables),
                                   " no saved value. To freeze it, ",
                                   "pass --checkpoint, or give its .meta file or its SavedModel."));
    }
  } else if (const MissingValues missing = MissingValuesOf(model); !missing.variables.empty()) {
    notes.push_back(absl::StrCat("Some calls will fail as they did before, since ",
                                 VariablesHave(missing.variables), " no value."));
  }
  if (const std::vector<std::string> lost =
          format == Format::kSavedModel ? LostEndpoints(model) : std::vector<std::string>();
      !lost.empty()) {
    notes.push_back(absl::StrCat("The output is for inference, and does not offer ",
                                 QuotedList(lost), " to Python's callers."));
  }
  if (const int64_t dropped = format == Format::kSavedModel ? model.CurrentWarmup().dropped : 0) {
    notes.push_back(absl::StrCat("The signatures no longer accept ", dropped,
                                 " of the requests in ", kWarmupFile,
                                 ", which the output leaves out."));
  }
  return notes;
}

absl::StatusOr<int64_t> SaveModel(const StoredModel& model, const std::string& path,
                                  const WriteOptions& options) {
  RETURN_IF_ERROR(CheckOutputPath(model, path, options));
  const Format format = options.format.value_or(OutputFormat(path));
  RETURN_IF_ERROR(At(path, CheckRunsAs(model, format)));
  const bool has_objects = format == Format::kSavedModel && CanKeepPythonObjects(model);
  if (format != Format::kSavedModel || !(has_objects || HasLargeWeights(*model.module)))
    return WriteModel(model, path, options);

  StoredModel served = model;
  served.module = CloneModule(*model.module);
  DeclareOutputTypes(*model.module, served.signatures);
  ASSIGN_OR_RETURN(const std::vector<SavedVariable> variables, MoveWeightsToVariables(served));
  if (has_objects) RETURN_IF_ERROR(AddPythonObjects(served, variables));
  RETURN_IF_ERROR(AddSaver(served, variables));
  return WriteModel(served, path, options);
}

}  // namespace graphrw
