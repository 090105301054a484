#include "model/serving_graph.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "model/endpoints.h"
#include "model/freeze.h"
#include "model/interface.h"
#include "model/sharing.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;

bool KeepsOneSignature(const ReadOptions& options) {
  return !options.signature.empty() || options.main_signature_only || !options.outputs.empty() ||
         !options.inputs.empty();
}

// Puts the main one first, and drops those that are not wanted.
absl::Status ChooseSignatures(const ReadOptions& options, std::vector<Signature>& signatures) {
  const std::string wanted = options.signature.empty() ? "serving_default" : options.signature;
  const auto main = absl::c_find_if(signatures, [&](auto& one) { return one.name == wanted; });
  const bool keeps_one = KeepsOneSignature(options);
  if (main != signatures.end()) {
    std::rotate(signatures.begin(), main, main + 1);
  } else if (!options.signature.empty() ||
             (keeps_one && signatures.size() > 1 && options.outputs.empty())) {
    auto name = [](std::string* out, const Signature& one) { *out += Quoted(one.name); };
    return Invalid("it has no signature ", Quoted(wanted),
                   signatures.empty() ? ", nor any other" : "; choose one with --signature: ",
                   absl::StrJoin(signatures, ", ", name));
  } else if (keeps_one && signatures.size() > 1) {
    signatures.clear();
  }
  if (keeps_one && signatures.size() > 1)
    signatures.erase(signatures.begin() + 1, signatures.end());
  return absl::OkStatus();
}

// Does the user write a TensorFlow 1 variable through this operand, as the restore op's Assign
// does?
bool TakesReference(const Use& use) {
  if (!use.value()->is_reference()) return false;
  const absl::StatusOr<DTypes> taken = use.user()->op().InputTypes(use.user()->attrs());
  return taken.ok() && use.index() < std::ssize(*taken) && IsReference((*taken)[use.index()]);
}

class ServingGraphBuilder {
 public:
  ServingGraphBuilder(StoredModel& model, const ReadOptions& options)
      : model_(model), graph_(model.module->graph), options_(options) {
    for (Node* node : graph_.AllNodes()) saved_names_[node->name()] = node;
    names_ = saved_names_;
  }

  absl::Status Build(const StartUp& start_up) {
    use_.read_checkpoint = start_up.read_checkpoint;
    if (!start_up.restore_op.empty()) {
      ASSIGN_OR_RETURN(use_.restore, FindNode(saved_names_, start_up.restore_op, "its restore op"));
    } else if (!start_up.variables.empty()) {
      ASSIGN_OR_RETURN(use_.restore, AddRestoreOp(start_up.variables));
    }
    if (!start_up.added_variables.empty()) {
      ASSIGN_OR_RETURN(Node * both, AddRestoreOp(start_up.added_variables));
      if (use_.restore != nullptr) graph_.AddControl(both, use_.restore);
      use_.restore = both;
    }
    RETURN_IF_ERROR(BindSignatures());
    RETURN_IF_ERROR(BindAssets());
    RETURN_IF_ERROR(ChooseInitializers(start_up));
    RETURN_IF_ERROR(ChooseInterface());

    ASSIGN_OR_RETURN(const Node* initializer, Freeze(*model_.module, use_));
    for (Graph* graph : model_.module->Graphs()) graph->AssignNames();
    for (size_t i = 0; i < assets_.size(); ++i) {
      model_.assets[i].tensor = assets_[i]->is_erased() ? "" : std::string(assets_[i]->name());
    }
    if (initializer != nullptr) model_.initializers.emplace_back(initializer->name());
    return absl::OkStatus();
  }

 private:
  using Names = absl::flat_hash_map<absl::string_view, Node*>;

  absl::StatusOr<Node*> FindNode(const Names& names, absl::string_view tensor,
                                 absl::string_view role) const {
    const TensorName name = ParseTensorName(absl::StripPrefix(tensor, "^"));
    const auto found = names.find(name.node);
    if (found == names.end()) {
      std::vector<absl::string_view> known;
      for (const Node* node : graph_.AllNodes()) known.push_back(node->name());
      return Invalid("no node is named ", Quoted(name.node), ", which is given as ", role,
                     DidYouMean(name.node, known));
    }
    if (name.port > 0 && name.port >= found->second->output_count()) {
      return Invalid("node ", Quoted(name.node), " has no output ", name.port,
                     ", which is given as ", role);
    }
    return found->second;
  }

  absl::StatusOr<Value*> FindValue(const Names& names, absl::string_view tensor,
                                   absl::string_view role) const {
    ASSIGN_OR_RETURN(const Node* node, FindNode(names, tensor, role));
    if (node->output_count() == 0) return Invalid(Quoted(tensor), " has no value to be ", role);
    Value* value = node->output(ParseTensorName(tensor).port);
    const auto fed = placeholders_.find(value);
    return fed != placeholders_.end() ? fed->second : value;
  }

  // Does computing `node` need a placeholder, short of the values in `fed`?
  static bool NeedsFeed(Node* node, const absl::flat_hash_set<const Value*>& fed) {
    auto is_placeholder = [](const Node* one) {
      return one->op().role() == Op::kInput && one->operand_count() == 0;
    };
    return absl::c_any_of(
        Ancestry({node}, [&](const Value& value) { return !fed.contains(&value); }),
        is_placeholder);
  }

  absl::Status ChooseInitializers(const StartUp& start_up) {
    const bool has_main_op = model_.format == Format::kSavedModel && !start_up.main_ops.empty();
    model_.lists_initializers = !has_main_op;
    absl::flat_hash_set<const Value*> assets;
    for (const Node* asset : assets_) assets.insert(asset->output());
    for (const std::string& name : has_main_op ? start_up.main_ops : start_up.local_initializers) {
      ASSIGN_OR_RETURN(Node * initializer, FindNode(saved_names_, name, "an initializer"));
      // No loader can run one that must be fed, and a session's loader never tried to.
      if (has_main_op || !NeedsFeed(initializer, assets)) use_.initializers.push_back(initializer);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Node*> AddRestoreOp(const std::vector<StartUp::Variable>& variables) {
    auto text = [&](const std::string& value) {
      return graph_.AddConstant(Tensor::Strings({1}, {value}));
    };
    Node* group = graph_.AddBare(Op::Named("NoOp"), {}, {});
    for (const StartUp::Variable& variable : variables) {
      ASSIGN_OR_RETURN(Value * handle, FindValue(saved_names_, variable.tensor, "a variable"));
      const DType dtype = handle->producer()->attr("dtype").as_type();
      ASSIGN_OR_RETURN(
          const Node* saved,
          graph_.Add(Op::Named("RestoreV2"), {text(""), text(variable.key), text(variable.slice)},
                     {{"dtypes", AttrValue::TypeList({dtype})}}));
      const Op assign = Op::Named(handle->is_reference() ? "Assign" : "AssignVariableOp");
      ASSIGN_OR_RETURN(Node * writer, graph_.Add(assign, {handle, saved->output()}));
      graph_.AddControl(group, writer);
    }
    return group;
  }

  // A node that has the name already gives it up, unless it is of the interface too.
  void Name(Node* node, absl::string_view key) {
    if (!named_.insert(node).second) return;
    const std::string wanted = NodeNameFor(key);
    std::string name = wanted;
    for (int suffix = 1; names_.contains(name) && names_[name] != node; ++suffix) {
      if (!named_.contains(names_[name])) {
        Graph::ShareName(names_[name], *names_[name], Naming::kPreferred);
        break;
      }
      name = absl::StrCat(wanted, "_", suffix);
    }
    if (node->naming() == Naming::kExact) names_.erase(node->name());
    graph_.SetName(node, name);
    names_[node->name()] = node;
  }

  // An input need not be a placeholder. With `keeps_default`, a caller who does not feed it still
  // gets what it was.
  Node* MakeFeedable(Value* value, const Binding& declared, bool keeps_default) {
    if (value->producer()->op().role() == Op::kInput) return value->producer();
    const DType dtype = value->dtype() != DType::kUnknown ? value->dtype() : declared.dtype;
    const Op op = Op::Named(keeps_default ? "PlaceholderWithDefault" : "Placeholder");
    Node* node = graph_.AddBare(op, {{"dtype", dtype}, {"shape", declared.shape}}, {dtype});
    Graph::ShareName(node, *value->producer(), Naming::kDerived);
    std::vector<const Use*> readers;
    for (const Use& use : value->uses()) {
      if (!TakesReference(use)) readers.push_back(&use);
    }
    for (const Use* use : readers) Graph::SetOperand(use->user(), use->index(), node->output());
    if (keeps_default) graph_.SetOperands(node, {value});
    placeholders_[value] = node->output();
    return node;
  }

  absl::Status BindInputs(Signature& signature, const std::string& scope) {
    absl::flat_hash_set<const Value*> fed;
    for (const Binding& input : signature.inputs) {
      const std::string role = "input " + Quoted(scope + input.key);
      ASSIGN_OR_RETURN(const Value* value, FindValue(saved_names_, input.tensor, role));
      fed.insert(value);
    }
    for (Binding& input : signature.inputs) {
      ASSIGN_OR_RETURN(Value * value, FindValue(saved_names_, input.tensor, "an input"));
      // It is cut off only where the user says so, or where no caller could leave it out.
      const bool is_cut = model_.signatures.size() == 1 &&
                          (absl::c_linear_search(options_.inputs, NodeNameFor(input.key)) ||
                           NeedsFeed(value->producer(), fed));
      Node* node = MakeFeedable(value, input, !is_cut);
      fed.insert(node->output());
      Name(node, scope + input.key);
      input.tensor = std::string(node->name());
    }
    return absl::OkStatus();
  }

  absl::Status BindOutput(Binding& output, const std::string& key) {
    const std::string role = "output " + Quoted(key);
    ASSIGN_OR_RETURN(Node * node, FindNode(saved_names_, output.tensor, role));
    if (node->output_count() > 0) {
      ASSIGN_OR_RETURN(Value * value, FindValue(saved_names_, output.tensor, role));
      node = value->producer();
      if (node->name() != key || node->output_count() > 1 || value->is_reference()) {
        const DType dtype = value->dtype() != DType::kUnknown ? value->dtype() : output.dtype;
        node = graph_.AddBare(Op::Named("Identity"), {{"T", dtype}}, {dtype});
        graph_.SetOperands(node, {value});
      }
    }
    Name(node, key);
    output.tensor = std::string(node->name());
    return absl::OkStatus();
  }

  absl::Status BindSignatures() {
    for (Signature& signature : model_.signatures) {
      const std::string scope = &signature == model_.signatures.data() ? "" : signature.name + "/";
      RETURN_IF_ERROR(BindInputs(signature, scope));
      for (Binding& output : signature.outputs) {
        RETURN_IF_ERROR(BindOutput(output, scope + output.key));
      }
    }
    return absl::OkStatus();
  }

  // An asset's path is a constant in old models, which must not be folded.
  absl::Status BindAssets() {
    for (const Asset& asset : model_.assets) {
      ASSIGN_OR_RETURN(Value * path, FindValue(saved_names_, asset.tensor, "an asset"));
      assets_.push_back(MakeFeedable(path, {}, /*keeps_default=*/true));
    }
    return absl::OkStatus();
  }

  // The caller's own inputs and outputs join the signature, or take the place of its outputs.
  absl::Status ChooseInterface() {
    Signature none;
    Signature& main = model_.signatures.empty() ? none : model_.signatures[0];
    auto binding_of = [](const std::vector<Binding>& bindings, const std::string& name) {
      const TensorName wanted = ParseTensorName(name);
      return absl::c_find_if(bindings, [&](const Binding& binding) {
        return binding.tensor == wanted.node && wanted.port == 0;
      });
    };
    for (const std::string& name : options_.inputs) {
      if (binding_of(main.inputs, name) == main.inputs.end()) main.inputs.push_back({name, name});
    }
    auto is_inner = [&](const std::string& name) { return MayLieInFunction(name); };
    const bool fetches_inner = absl::c_any_of(options_.outputs, is_inner);
    if (fetches_inner) RETURN_IF_ERROR(AddToUse(main));
    if (!options_.outputs.empty()) {
      const std::vector<Binding> declared = std::exchange(main.outputs, {});
      for (const std::string& name : options_.outputs) {
        const auto found = binding_of(declared, name);
        main.outputs.push_back(found != declared.end() && !found->whole ? *found
                                                                        : Binding{name, name});
      }
    }
    if (model_.signatures.empty() && (options_.outputs.empty() || fetches_inner)) {
      use_.fetched = EvidentOutputs(*model_.module);
      if (use_.fetched.empty()) return Invalid("no node is evidently an output; name the outputs");
    }
    RETURN_IF_ERROR(AddToUse(none));
    for (const Signature& signature : model_.signatures) RETURN_IF_ERROR(AddToUse(signature));
    for (const std::string& name : options_.kept) {
      if (MayLieInFunction(name)) continue;
      ASSIGN_OR_RETURN(use_.kept.emplace_back(), FindNode(names_, name, "an input"));
    }
    return absl::OkStatus();
  }

  // Such a name is looked up later, once the calls are inlined.
  bool MayLieInFunction(absl::string_view tensor) const {
    return !model_.module->functions().empty() &&
           !names_.contains(ParseTensorName(absl::StripPrefix(tensor, "^")).node);
  }

  absl::Status AddToUse(const Signature& signature) {
    for (const Binding& input : signature.inputs) {
      if (MayLieInFunction(input.tensor)) continue;
      ASSIGN_OR_RETURN(use_.fed.emplace_back(), FindValue(names_, input.tensor, "an input"));
    }
    for (const Binding& output : signature.outputs) {
      if (MayLieInFunction(output.tensor)) continue;
      ASSIGN_OR_RETURN(use_.fetched.emplace_back(), FindNode(names_, output.tensor, "an output"));
    }
    return absl::OkStatus();
  }

  StoredModel& model_;
  Graph& graph_;
  const ReadOptions& options_;
  Names saved_names_;                       // As in the file.
  Names names_;                             // As they are now.
  absl::flat_hash_set<const Node*> named_;  // By a key.
  absl::flat_hash_map<const Value*, Value*> placeholders_;
  std::vector<const Node*> assets_;
  ModelUse use_;
};

}  // namespace

absl::Status PrepareToServe(StoredModel& model, const ReadOptions& options) {
  std::optional<StartUp> start_up = std::exchange(model.start_up, std::nullopt);
  if (!start_up) return absl::OkStatus();
  RETURN_IF_ERROR(ChooseSignatures(options, model.signatures));
  RETURN_IF_ERROR(FindEndpoints(model, *start_up, !KeepsOneSignature(options)));
  RETURN_IF_ERROR(ServingGraphBuilder(model, options).Build(*start_up));
  ShareEqualSignatures(model, options.kept);
  for (const Asset& asset : model.assets) {
    if (asset.is_missing && !asset.tensor.empty())
      return Invalid("its asset ", Quoted(asset.file_name), " is missing; copy the model again");
  }
  return absl::OkStatus();
}

absl::StatusOr<StoredModel> LoadModel(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(StoredModel model, ReadModel(path, options));
  const absl::Status status = PrepareToServe(model, options);
  if (status.ok()) return model;
  // A file that changed is the cause of whatever else went wrong.
  for (const auto& source : model.sources) RETURN_IF_ERROR(source->CheckUnchanged());
  return At(path, status);
}

}  // namespace graphrw
