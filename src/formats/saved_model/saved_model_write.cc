// Decides what a SavedModel's folder holds, and which folders may be replaced by one.

#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "formats/checkpoint/bundle_write.h"
#include "formats/files/output_file.h"
#include "formats/files/output_folder.h"
#include "formats/files/posix.h"
#include "formats/protobuf/fields.h"
#include "formats/saved_model/meta_graph.h"
#include "formats/saved_model/saved_model.h"
#include "formats/saved_model/warmup.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

// What TensorFlow, Keras and the Finder put in a SavedModel's folder.
constexpr std::array<absl::string_view, 9> kUsualEntries = {
    "saved_model.pb", "saved_model.pbtxt", "variables", "assets",   "assets.extra",
    "fingerprint.pb", "keras_metadata.pb", "debug",     ".DS_Store"};

absl::Status CheckReplaceable(const fs::path& folder) {
  std::error_code error;
  bool has_model = false;
  std::string other;
  bool is_empty = true;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name == kLostAndFound || absl::StartsWith(name, kTemporaryPrefix)) continue;
    is_empty = false;
    has_model = has_model || name == "saved_model.pb" || name == "saved_model.pbtxt";
    if (!absl::c_linear_search(kUsualEntries, name)) other = std::max(other, name);
  }
  if (error) return SystemError("write it", error.value());
  if (access(folder.c_str(), W_OK) != 0) return SystemError("write it");
  if (!is_empty && !has_model) {
    return Invalid("this folder is not a SavedModel, so it is not replaced; name a new folder");
  }
  if (other.empty()) return absl::OkStatus();
  return Invalid("this folder holds ", Quoted(other),
                 " beside its SavedModel, so it is not replaced; name a new folder");
}

std::vector<FolderEntry> SideEntries(const StoredModel& model) {
  std::vector<FolderEntry> entries;
  for (const auto& [name, file] : model.side_files) {
    FolderEntry entry = {name};
    if (file != nullptr && name == kWarmupFile) {
      const Warmup warmup = model.CurrentWarmup();
      if (warmup.file.empty()) continue;
      entry.contents.emplace().Append(warmup.file);
    } else if (file != nullptr) {
      entry.contents.emplace().Borrow(file->bytes());
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

absl::StatusOr<int64_t> WriteSavedModel(const StoredModel& model, const std::string& path,
                                        const WriteOptions& options, const WriteCare& care) {
  if (model.signatures.empty()) {
    return Invalid(path, ": a SavedModel needs a signature; for a plain graph, name a .pb file");
  }
  MessageWriter out;
  absl::Status status;
  out.Integer(saved_model::kSchemaVersion, 1);
  out.Nested(saved_model::kMetaGraph,
             [&] { status = EncodeMetaGraph(model, options.expand_tensors, out); });
  status.Update(CheckMessageSize(out.rope()));
  RETURN_IF_ERROR(At(path, status));

  std::error_code error;
  fs::path target = fs::weakly_canonical(path, error);
  if (error) return At(path, SystemError("write it", error.value()));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target, error)) RETURN_IF_ERROR(At(path, CheckReplaceable(target)));

  std::vector<FolderEntry> entries = SideEntries(model);
  entries.push_back({"variables"});
  if (!model.checkpoint.empty()) {
    EncodedBundle bundle = EncodeBundle(model.checkpoint);
    entries.push_back({"variables/variables" + ShardSuffix(0, 1), std::move(bundle.shard)});
    entries.push_back({"variables/variables.index", std::move(bundle.index)});
  }
  entries.push_back({"saved_model.pb", std::move(out.rope())});
  RETURN_IF_ERROR(At(path, WriteFolder(target, entries, care)));
  int64_t size = 0;
  for (const FolderEntry& entry : entries) size += entry.contents ? entry.contents->size() : 0;
  return size;
}

}  // namespace graphrw
