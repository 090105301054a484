// Builds a SavedModel in a new folder, which then takes the place of the old one.
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "io/fields.h"
#include "io/meta_graph.h"
#include "io/output_file.h"
#include "io/posix.h"
#include "io/saved_model.h"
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
  fs::directory_iterator entry(folder, error);
  const bool is_empty = entry == fs::directory_iterator();
  for (; entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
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

absl::Status MakeFolder(const fs::path& path) {
  return mkdir(path.c_str(), 0777) == 0 ? absl::OkStatus() : SystemError("write it");
}

// Leaves the old folder at `fresh`.
absl::Status Exchange(const fs::path& fresh, const fs::path& target) {
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) {
    return absl::OkStatus();
  }
  if (errno != EINVAL) return SystemError("replace it");
  // A network file system cannot do that in one step.
  const fs::path aside = TemporaryNameBeside(target);
  if (rename(target.c_str(), aside.c_str()) != 0) return SystemError("replace it");
  const bool is_replaced = rename(fresh.c_str(), target.c_str()) == 0;
  absl::Status status = is_replaced ? absl::OkStatus() : SystemError("replace it");
  rename(aside.c_str(), is_replaced ? fresh.c_str() : target.c_str());
  return status;
}

absl::StatusOr<int64_t> WriteFolder(const StoredModel& model, const Rope& graph,
                                    const fs::path& target) {
  std::error_code ignored;
  const fs::file_status old = fs::status(target, ignored);
  if (fs::exists(old)) RETURN_IF_ERROR(CheckReplaceable(target));
  const fs::path fresh = TemporaryNameBeside(target);
  RETURN_IF_ERROR(MakeFolder(fresh));
  const absl::Cleanup remove_fresh = [&] { fs::remove_all(fresh, ignored); };
  if (fs::exists(old)) fs::permissions(fresh, old.permissions(), ignored);

  RETURN_IF_ERROR(MakeFolder(fresh / "variables"));
  RETURN_IF_ERROR(WriteRope(fresh / "saved_model.pb", graph, model.sources, "saved_model.pb"));
  int64_t size = graph.size();
  for (const auto& [name, file] : model.side_files) {
    if (file == nullptr) {
      RETURN_IF_ERROR(MakeFolder(fresh / name));
      continue;
    }
    Rope copy;
    copy.Borrow(file->bytes());
    RETURN_IF_ERROR(WriteRope(fresh / name, copy, {file}, Quoted(name)));
    size += copy.size();
  }
  if (fs::exists(old)) {
    RETURN_IF_ERROR(Exchange(fresh, target));
  } else if (rename(fresh.c_str(), target.c_str()) != 0) {
    return SystemError("write it");
  }
  return size;
}

}  // namespace

absl::StatusOr<int64_t> WriteSavedModel(const StoredModel& model, const std::string& path,
                                        const WriteOptions& options) {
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
  absl::StatusOr<int64_t> size = WriteFolder(model, out.rope(), target);
  return size.ok() ? size : At(path, size.status());
}

}  // namespace graphrw
