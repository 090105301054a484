#include "graphrw/model.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "api/model_state.h"
#include "engine/rule_set.h"
#include "formats/files/paths.h"
#include "graphrw/graphrw.h"
#include "ir/clone.h"
#include "ir/tensor_name.h"
#include "ir/verifier.h"
#include "language/declared_op.h"
#include "model/interface_edits.h"
#include "model/saving.h"
#include "model/serving_graph.h"
#include "model/stripping.h"
#include "pipeline/resolving.h"

namespace graphrw {
namespace {

bool IsSameTensor(absl::string_view a, absl::string_view b) {
  return absl::StripSuffix(a, ":0") == absl::StripSuffix(b, ":0");
}

template <typename Entries>
bool HasEntryFor(const Entries& entries, absl::string_view tensor) {
  return absl::c_any_of(entries, [&](auto& entry) { return IsSameTensor(entry.first, tensor); });
}

// The signatures tell callers what to feed, so they lose what was made a constant.
void UpdateSignatureInputs(const ModelOptions& options, StoredModel& stored) {
  for (Signature& signature : stored.signatures) {
    std::erase_if(signature.inputs, [&](const Signature::Binding& input) {
      return HasEntryFor(options.constants, input.tensor);
    });
  }
}

InterfaceOptions WantedInterface(const ModelOptions& options, const StoredModel& stored) {
  InterfaceOptions wanted = {.inputs = options.inputs,
                             .outputs = options.outputs,
                             .shapes = options.shapes,
                             .constants = options.constants,
                             .keep = stored.initializers};
  // The reader has added to the signature, if there is one, what the options name.
  if (!stored.signatures.empty()) {
    wanted.inputs.clear();
    wanted.outputs = stored.DeclaredOutputs();
    wanted.outputs.resize(wanted.outputs.size() - stored.initializers.size());
  }
  absl::c_move(stored.DeclaredInputs(), std::back_inserter(wanted.inputs));
  return wanted;
}

bool NamesOnlyMainNodes(const ModelOptions& options, const Module& module) {
  if (module.functions().empty() || !options.ChoosesAPart()) return true;
  absl::flat_hash_set<absl::string_view> names = {""};
  for (const Node* node : module.graph.AllNodes()) names.insert(node->name());
  auto is_main = [&](const std::string& name) {
    return names.contains(ParseTensorName(absl::StripPrefix(name, "^")).node);
  };
  auto is_for_main = [&](const auto& entry) { return is_main(entry.first); };
  return absl::c_all_of(options.inputs, is_main) && absl::c_all_of(options.outputs, is_main) &&
         absl::c_all_of(options.constants, is_for_main) &&
         absl::c_all_of(options.shapes, is_for_main);
}

// Does to the model all that the options ask for.
absl::StatusOr<Interface> Settle(const ModelOptions& options, StoredModel& stored) {
  Module& module = *stored.module;
  if (options.clears_devices) ClearDevices(module);
  if (options.strips_checks) StripChecks(module);
  if (options.exposes_state || !NamesOnlyMainNodes(options, module))
    RETURN_IF_ERROR(InlineCalls(module));
  UpdateSignatureInputs(options, stored);
  ASSIGN_OR_RETURN(Interface interface, SelectInterface(module, WantedInterface(options, stored)));
  if (options.exposes_state) RETURN_IF_ERROR(ExposeState(stored, interface));
  if (!options.renames.empty()) RETURN_IF_ERROR(Rename(options.renames, stored, interface));
  return interface;
}

// Gives a model without a signature what a SavedModel's loader needs.
void DeclareInterface(const Interface& interface, StoredModel& stored) {
  auto bind = [](const std::string& name) {
    return Signature::Binding{.key = std::string(absl::StripSuffix(name, ":0")), .tensor = name};
  };
  Signature signature;
  signature.name = "serving_default";
  for (const std::string& name : interface.inputs) {
    auto is_it = [&](const Asset& asset) { return IsSameTensor(asset.tensor, name); };
    if (absl::c_none_of(stored.assets, is_it)) signature.inputs.push_back(bind(name));
  }
  for (const std::string& name : interface.outputs) signature.outputs.push_back(bind(name));
  stored.signatures = {std::move(signature)};
  if (stored.initializers.empty()) stored.initializers = interface.initializers;
}

void FinishNames(Module& module) {
  ExposeFedPorts(module.graph);
  for (Graph* graph : module.Graphs()) graph->AssignNames();
}

absl::Status CheckSuits(const Internals::ModelState& state, Format format) {
  if (format == Format::kTextForm || state.is_onnx == (format == Format::kOnnx))
    return absl::OkStatus();
  return Invalid(state.is_onnx
                     ? "the model now has ONNX's ops, which TensorFlow lacks; name an .onnx file"
                     : "a model must be optimized for the target onnx before it is written as "
                       "ONNX; use `graphrw optimize`");
}

absl::Status PrepareToWrite(Model& model) {
  const Internals::ModelState& state = Internals::Of(model);
  if (state.may_be_edited) RETURN_IF_ERROR(state.Blame(Verify(ModuleOf(model))));
  // An optimized model has all its names, and a large one takes time to look through.
  if (state.may_be_edited || !state.is_optimized) FinishNames(ModuleOf(model));
  return absl::OkStatus();
}

const Interface& InterfaceOf(const Model& model) {
  std::optional<Interface>& interface = Internals::Of(model).interface;
  if (interface) return *interface;
  const absl::StatusOr<Model> pruned = PrunedCopy(model);
  return interface.emplace(pruned.ok() ? InterfaceOf(*pruned) : Interface());
}

}  // namespace

absl::string_view Version() { return GRAPHRW_VERSION; }

std::string Model::State::Title() const {
  const absl::string_view whole = absl::StripSuffix(path, "/");
  return whole.empty() ? "model" : std::string(whole.substr(whole.rfind('/') + 1));
}

Model::Model(State state) : state_(std::make_unique<State>(std::move(state))) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

absl::StatusOr<Model> Model::Load(const std::string& path, const ModelOptions& options) {
  ReadOptions wanted = {.signature = options.signature,
                        .main_signature_only = !options.all_signatures || options.exposes_state,
                        .tags = options.tags,
                        .checkpoint = options.checkpoint,
                        .inputs = options.inputs,
                        .outputs = options.outputs};
  for (const auto& constant : options.constants) wanted.kept.push_back(constant.first);
  for (const auto& shape : options.shapes) {
    if (!shape.first.empty()) wanted.kept.push_back(shape.first);
  }
  ASSIGN_OR_RETURN(StoredModel stored, LoadModel(path, wanted));
  return Model(State{.path = path, .options = options, .stored = std::move(stored)});
}

absl::StatusOr<Model> Model::FromBytes(std::string bytes, const ModelOptions& options) {
  ASSIGN_OR_RETURN(StoredModel stored, ParseModel(std::move(bytes)));
  return Model(State{.path = "", .options = options, .stored = std::move(stored)});
}

absl::StatusOr<Model> Model::FromModule(std::unique_ptr<Module> module,
                                        const ModelOptions& options) {
  FinishNames(*module);
  RETURN_IF_ERROR(Verify(*module));
  StoredModel stored;
  stored.module = std::move(module);
  return Model(State{.path = "", .options = options, .stored = std::move(stored)});
}

Model Model::Clone() const {
  State copy = *state_;
  copy.stored.module = CloneModule(module());
  return Model(std::move(copy));
}

Module& Model::module() {
  state_->may_be_edited = true;
  if (!state_->is_pruned) state_->interface.reset();
  return *state_->stored.module;
}

const Module& Model::module() const { return *state_->stored.module; }

absl::Status Model::Prune() {
  if (state_->is_pruned) return absl::OkStatus();
  // Without options, it can fail only before it changes anything.
  std::optional<Model> backup;
  if (state_->options.ChoosesAPart() || state_->options.Edits()) backup = Clone();
  absl::StatusOr<Interface> interface = state_->Blame(Settle(state_->options, state_->stored));
  if (!interface.ok()) {
    if (backup) *state_ = std::move(*backup->state_);
    return interface.status();
  }
  state_->interface = *std::move(interface);
  state_->is_pruned = true;
  return absl::OkStatus();
}

absl::StatusOr<Model> PrunedCopy(const Model& model, const Rules* rules) {
  Model copy = model.Clone();
  if (rules != nullptr)
    RETURN_IF_ERROR(Internals::Of(model).Blame(
        RecognizeDeclaredOps(ModuleOf(copy), Internals::Of(*rules).definitions())));
  RETURN_IF_ERROR(copy.Prune());
  return copy;
}

const std::vector<std::string>& Model::inputs() const { return InterfaceOf(*this).inputs; }

const std::vector<std::string>& Model::outputs() const { return InterfaceOf(*this).outputs; }

Format Model::FormatFor(const std::string& path) { return OutputFormat(path); }

absl::StatusOr<int64_t> Model::Save(const std::string& path, std::optional<Format> format) {
  WriteOptions options = state_->write_options;
  options.format = state_->is_onnx && IsStream(path) && !format ? Format::kOnnx : format;
  RETURN_IF_ERROR(CheckOutputPath(state_->stored, path, options));
  RETURN_IF_ERROR(At(path, CheckSuits(*state_, options.format.value_or(OutputFormat(path)))));
  RETURN_IF_ERROR(PrepareToWrite(*this));
  const bool needs_signature = format.value_or(OutputFormat(path)) == Format::kSavedModel &&
                               state_->stored.signatures.empty();
  if (needs_signature) {
    RETURN_IF_ERROR(Prune());
    FinishNames(ModuleOf(*this));
  }
  StoredModel stored = state_->stored;
  if (needs_signature) DeclareInterface(InterfaceOf(*this), stored);
  return SaveModel(stored, path, options);
}

absl::Status Model::CheckSavePath(const std::string& path) const {
  return CheckOutputPath(state_->stored, path);
}

std::vector<std::string> Model::Notes(const std::string& path) const {
  std::vector<std::string> notes = NotesOn(state_->stored, OutputFormat(path));
  notes.insert(notes.end(), state_->notes.begin(), state_->notes.end());
  return notes;
}

std::vector<std::string> Model::files() const { return state_->stored.SourcePaths(); }

absl::StatusOr<std::string> Model::ToBytes(Format format) {
  RETURN_IF_ERROR(PrepareToWrite(*this));
  RETURN_IF_ERROR(CheckSuits(*state_, format));
  RETURN_IF_ERROR(CheckRunsAs(state_->stored, format));
  return SerializeModel(state_->stored, format, state_->write_options);
}

int64_t Model::loaded_size() const { return state_->stored.size_on_disk; }

void Model::ExitWhenAFileIsCutShort() { ExitWhenInputIsCutShort(); }

absl::Status Model::CheckFilesUnchanged() const {
  for (const auto& file : state_->stored.sources) RETURN_IF_ERROR(file->CheckUnchanged());
  return absl::OkStatus();
}

}  // namespace graphrw
