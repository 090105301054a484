// Finds and opens the files of a SavedModel or a checkpoint.
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "formats/checkpoint/bundle.h"
#include "formats/file_kind.h"
#include "formats/files/paths.h"
#include "formats/files/posix.h"
#include "formats/graphdef/graph_def.h"
#include "formats/protobuf/fields.h"
#include "formats/saved_model/meta_graph.h"
#include "formats/saved_model/saved_model.h"
#include "ops/purposes.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::shared_ptr<const MappedFile>>;

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// Sorted; empty where it is no folder.
std::set<fs::path> Contents(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.insert(entry->path());
  }
  return paths;
}

std::optional<fs::path> SavedModelFileIn(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (IsFile(folder / name)) return folder / name;
  }
  return std::nullopt;
}

absl::Status ExplainFolder(const fs::path& folder) {
  std::string advice = "; a SavedModel's folder has one";
  for (const fs::path& path : Contents(folder)) {
    const fs::path extension = path.extension();
    if (SavedModelFileIn(path) || extension == ".meta" || extension == ".pb") {
      advice = absl::StrCat("; did you mean ", Quoted(path.string()), "?");
    } else if (path.filename() == "tf_model.h5" || extension == ".index") {
      advice = "; it holds weights without a graph, so load them and export a SavedModel";
    } else {
      continue;
    }
    if (absl::EndsWith(advice, "?")) break;
  }
  return Invalid(folder.string(), ": this folder has no saved_model.pb", advice);
}

absl::StatusOr<absl::string_view> ChooseMetaGraph(absl::string_view message,
                                                  const std::vector<std::string>& tags) {
  RETURN_IF_ERROR(CheckFields(message));
  const std::vector<absl::string_view> all = RepeatedField(message, saved_model::kMetaGraph);
  if (all.empty()) return Invalid("it holds no graph");
  if (tags.empty() && all.size() == 1) return all[0];
  std::set<std::string> wanted(tags.begin(), tags.end());
  if (tags.empty()) wanted = {"serve"};
  std::vector<std::string> choices;
  std::optional<absl::string_view> untagged;  // A TensorFlow Hub module serves with it.
  for (absl::string_view encoded : all) {
    StoredModel model;
    RETURN_IF_ERROR(DecodeMetaGraph(encoded, model).status());
    if (std::set(model.tags.begin(), model.tags.end()) == wanted) return encoded;
    choices.push_back(Quoted(absl::StrJoin(model.tags, ",")));
    if (model.tags.empty()) untagged = encoded;
  }
  if (tags.empty() && untagged) return *untagged;
  return Invalid("it has no graph tagged ", Quoted(absl::StrJoin(wanted, ",")),
                 "; choose one with --tags: ", absl::StrJoin(choices, ", "));
}

// Adds the files that it opens to `files`.
absl::StatusOr<Bundle> OpenBundle(const std::string& prefix, Files& files) {
  if (!IsFile(prefix + ".index")) {
    const fs::path start(prefix);
    for (const fs::path& path : Contents(FolderOf(start))) {
      const std::string name = path.filename().string();
      if (name == start.filename() ||
          absl::StartsWith(name, start.filename().string() + "-00000-of-")) {
        return At(path.string(), Unsupported(kVersion1Checkpoint));
      }
    }
    return absl::NotFoundError(absl::StrCat(
        prefix, ".index: the checkpoint's index is missing, so the variables have no values"));
  }
  return Bundle::Open(prefix, [&](const std::string& suffix) -> absl::StatusOr<Bundle::Bytes> {
    if (!IsFile(prefix + suffix)) return absl::NotFoundError("");
    ASSIGN_OR_RETURN(const auto file, MappedFile::Open(prefix + suffix));
    files.push_back(file);
    return Bundle::Bytes{file->bytes(), file};
  });
}

// A model without variables may have no checkpoint, but one that is there must be whole.
absl::StatusOr<CheckpointReader> OpenCheckpoint(const std::string& prefix, StoredModel& model) {
  Files files;
  const auto bundle = std::make_shared<const absl::StatusOr<Bundle>>(OpenBundle(prefix, files));
  if (IsFile(prefix + ".index")) RETURN_IF_ERROR(bundle->status());
  for (const auto& file : files)
    model.size_on_disk += std::ssize(model.sources.emplace_back(file)->bytes());
  return [bundle](absl::string_view key, absl::string_view slice) {
    return bundle->ok() ? (*bundle)->Read(key, slice) : bundle->status();
  };
}

// People also name a checkpoint by one of its files.
std::string PrefixOf(const std::string& path) {
  const std::string extension = fs::path(path).extension().string();
  const bool is_part =
      extension == ".index" || extension == ".meta" || absl::StartsWith(extension, ".data-");
  return path.substr(0, path.size() - (is_part ? extension.size() : 0));
}

absl::StatusOr<CheckpointReader> OpenNamedCheckpoint(const std::string& path, StoredModel& model) {
  const std::string prefix = PrefixOf(path);
  if (IsFile(prefix + ".index")) return OpenCheckpoint(prefix, model);
  for (const fs::path& file : Contents(path)) {
    if (file.extension() != ".index") continue;
    return Invalid(path, ": this is a folder; name a checkpoint in it, such as ",
                   Quoted(PrefixOf(file)));
  }
  Files unused;
  return OpenBundle(prefix, unused).status();
}

absl::StatusOr<StoredModel> ReadMetaGraph(const std::string& path, const std::string& prefix,
                                          absl::string_view message, const Owner& owner,
                                          const ReadOptions& options) {
  StoredModel model;
  const absl::StatusOr<absl::string_view> graph = DecodeMetaGraph(message, model);
  if (!graph.ok() || !model.start_up) return At(path, graph.status());
  ASSIGN_OR_RETURN(model.start_up->read_checkpoint,
                   options.checkpoint.empty() ? OpenCheckpoint(prefix, model)
                                              : OpenNamedCheckpoint(options.checkpoint, model));
  std::vector<std::string> also_read = model.DeclaredOutputs();
  for (const auto& names : {model.DeclaredInputs(), options.inputs, options.outputs})
    absl::c_copy(names, std::back_inserter(also_read));
  absl::StatusOr<std::unique_ptr<Module>> module =
      ImportGraphDef(*graph, owner, also_read, model.start_up->custom_ops);
  if (!module.ok()) return At(path, module.status());
  model.module = *std::move(module);
  return model;
}

bool IsWithin(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// A link out of the folder would copy some other file of this machine into the output.
absl::Status ReadSideFiles(const fs::path& folder, StoredModel& model) {
  std::error_code error;
  const fs::path real_folder = fs::canonical(folder, error);
  std::vector<fs::path> pending = {"assets.extra", "assets"};
  while (!pending.empty()) {
    const fs::path name = std::move(pending.back());
    pending.pop_back();
    const fs::path path = folder / name;
    if (!fs::exists(fs::symlink_status(path, error))) continue;
    const std::string shown = absl::StrCat(folder.string(), ": ", Quoted(name.string()));
    if (!IsWithin(fs::canonical(path, error), real_folder)) {
      return Invalid(shown, " is a link that leads out of the model; copy the model with cp -rL");
    }
    if (fs::is_directory(fs::symlink_status(path, error))) {
      if (access(path.c_str(), R_OK | X_OK) != 0) return At(shown, SystemError("read it"));
      model.side_files.emplace_back(name.string(), nullptr);
      for (const fs::path& entry : Contents(path)) pending.push_back(name / entry.filename());
      continue;
    }
    if (!IsFile(path)) return Invalid(shown, " is not a plain file or folder");
    ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path.string()));
    RETURN_IF_ERROR(At(shown, RefuseLfsPointer(file->bytes())));
    model.size_on_disk += std::ssize(file->bytes());
    model.side_files.emplace_back(name.string(), file);
    model.sources.push_back(file);
  }
  return absl::OkStatus();
}

absl::Status CheckAsset(const fs::path& folder, Asset& asset) {
  const fs::path name(asset.file_name);
  if (name.is_absolute() || absl::c_linear_search(name, "..") ||
      absl::StrContains(asset.file_name, '\0')) {
    return Invalid("its asset ", Quoted(asset.file_name), " lies outside the model's folder");
  }
  std::error_code ignored;
  asset.is_missing = !fs::exists(folder / "assets" / name, ignored);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> FindGraphFile(const std::string& path) {
  std::error_code ignored;
  if (IsStream(path)) return path;
  if (fs::is_directory(path, ignored)) {
    if (const std::optional<fs::path> file = SavedModelFileIn(path)) return file->string();
    return ExplainFolder(path);
  }
  const std::string prefix = PrefixOf(path);
  if ((prefix == path || absl::EndsWith(path, ".meta")) && fs::exists(path, ignored)) return path;
  if (IsFile(prefix + ".meta")) return prefix + ".meta";
  if (!IsFile(prefix + ".index")) return path;
  return Invalid(
      path, ": this checkpoint has no .meta file, so it holds no graph; give its GraphDef and ",
      "--checkpoint, or load it into its model and export a SavedModel");
}

absl::StatusOr<StoredModel> ReadSavedModel(const std::string& path, absl::string_view message,
                                           const Owner& owner, const ReadOptions& options) {
  const fs::path folder = FolderOf(path);
  const absl::StatusOr<absl::string_view> meta = ChooseMetaGraph(message, options.tags);
  if (!meta.ok()) return At(path, meta.status());
  const std::string prefix = (folder / "variables" / "variables").string();
  ASSIGN_OR_RETURN(StoredModel model, ReadMetaGraph(path, prefix, *meta, owner, options));
  model.format = Format::kSavedModel;
  for (Asset& asset : model.assets) RETURN_IF_ERROR(At(path, CheckAsset(folder, asset)));
  RETURN_IF_ERROR(ReadSideFiles(folder, model));
  model.location = folder;
  return model;
}

absl::StatusOr<StoredModel> ReadCheckpoint(const std::string& path, absl::string_view message,
                                           const Owner& owner, const ReadOptions& options) {
  const std::string prefix = fs::path(path).replace_extension().string();
  ASSIGN_OR_RETURN(StoredModel model, ReadMetaGraph(path, prefix, message, owner, options));
  model.format = Format::kCheckpoint;
  model.tags = StoredModel().tags;
  model.assets.clear();
  model.signatures = model.signatures_as_read = {};
  if (model.start_up) model.start_up->objects = nullptr;
  return model;
}

absl::Status AttachCheckpoint(const std::string& path, StoredModel& model) {
  StartUp& start_up = model.start_up.emplace();
  ASSIGN_OR_RETURN(start_up.read_checkpoint, OpenNamedCheckpoint(path, model));
  for (const Node* node : model.module->graph.AllNodes()) {
    const std::string name(node->name());
    const bool is_variable =
        PurposeOf(node->op()) == kHoldingVariable && node->operand_count() == 0;
    if (is_variable) start_up.variables.push_back({name, name, ""});
  }
  model.format = Format::kCheckpoint;
  model.location.clear();
  return absl::OkStatus();
}

}  // namespace graphrw
