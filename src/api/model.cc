#include "graphrw/model.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/strip.h"
#include "api/model_state.h"
#include "graphrw/graphrw.h"
#include "ir/verifier.h"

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
                        .main_signature_only = !options.all_signatures,
                        .tags = options.tags,
                        .inputs = options.inputs,
                        .outputs = options.outputs};
  for (const auto& constant : options.constants) wanted.kept.push_back(constant.first);
  for (const auto& shape : options.shapes) {
    if (!shape.first.empty()) wanted.kept.push_back(shape.first);
  }
  ASSIGN_OR_RETURN(StoredModel stored, ReadModel(path, wanted));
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

Module& Model::module() { return *state_->stored.module; }
const Module& Model::module() const { return *state_->stored.module; }

absl::Status Model::Prune() {
  if (state_->is_pruned) return absl::OkStatus();
  UpdateSignatureInputs(state_->options, state_->stored);
  const InterfaceOptions wanted = WantedInterface(state_->options, state_->stored);
  ASSIGN_OR_RETURN(state_->interface, state_->Blame(SelectInterface(module(), wanted)));
  state_->is_pruned = true;
  return absl::OkStatus();
}

const std::vector<std::string>& Model::inputs() const { return state_->interface.inputs; }
const std::vector<std::string>& Model::outputs() const { return state_->interface.outputs; }

bool Model::SavesAsFolder(const std::string& path) {
  return OutputFormat(path) == Format::kSavedModel;
}

absl::StatusOr<int64_t> Model::Save(const std::string& path) {
  StoredModel& stored = state_->stored;
  if (SavesAsFolder(path) && stored.signatures.empty()) {
    RETURN_IF_ERROR(Prune());
    DeclareInterface(state_->interface, stored);
  }
  FinishNames(module());
  return WriteModel(stored, path, state_->write_options);
}

absl::Status Model::CheckSavePath(const std::string& path) const {
  return CheckOutputPath(state_->stored, path);
}

std::vector<std::string> Model::Notes(const std::string& path) const {
  return NotesOn(state_->stored, OutputFormat(path));
}

std::vector<std::string> Model::files() const { return state_->stored.SourcePaths(); }

absl::StatusOr<std::string> Model::ToBytes() {
  FinishNames(module());
  return SerializeModel(state_->stored, Format::kBinaryGraph, state_->write_options);
}

int64_t Model::loaded_size() const { return state_->stored.size_on_disk; }

void Model::ExitWhenAFileIsCutShort() { ExitWhenInputIsCutShort(); }

absl::Status Model::CheckFilesUnchanged() const {
  for (const auto& file : state_->stored.sources) RETURN_IF_ERROR(file->CheckUnchanged());
  return absl::OkStatus();
}

}  // namespace graphrw
