// The new folder is built under a hidden name, and then exchanged with the old one in one step.
// Some folders cannot be moved: a mounted volume, one from a lower layer of an overlay file system,
// and the one that the user's shell is in. There the new files are moved in one by one.
#include "formats/files/output_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "io/files.h"
#include "support/names.h"
#include "support/platform.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

absl::Status MakeFolder(const fs::path& path) {
  return mkdir(path.c_str(), 0777) == 0 ? absl::OkStatus() : SystemError("write it");
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError("write it");
}

absl::Status WriteEntry(const FolderEntry& entry, const fs::path& folder, PendingFile& file) {
  absl::Status status = file.Open(folder);
  if (status.ok()) status = file.Write(*entry.contents);
  return absl::IsAborted(status) ? status : At(Printable(entry.name.string()), status);
}

absl::Status Sync(const fs::path& folder, const std::vector<FolderEntry>& entries) {
  for (const FolderEntry& entry : entries) {
    if (!entry.contents) RETURN_IF_ERROR(SyncFolder(folder / entry.name));
  }
  return SyncFolder(folder);
}

absl::Status Build(const fs::path& fresh, const std::vector<FolderEntry>& entries,
                   const WriteCare& care) {
  // Large files are written before anything has a name, so that a process which is killed
  // meanwhile leaves nothing behind.
  constexpr int64_t kLargeBytes = 1 << 20;
  constexpr size_t kMostOpenFiles = 16;
  std::map<const FolderEntry*, PendingFile> written;
  for (auto entry = entries.rbegin(); entry != entries.rend() && written.size() < kMostOpenFiles;
       ++entry) {
    if (!entry->contents || (entry->contents->size() < kLargeBytes && !written.empty())) continue;
    RETURN_IF_ERROR(
        WriteEntry(*entry, fresh.parent_path(), written.emplace(&*entry, care).first->second));
  }
  RETURN_IF_ERROR(MakeFolder(fresh));
  for (const FolderEntry& entry : entries) {
    if (!entry.contents) {
      RETURN_IF_ERROR(MakeFolder(fresh / entry.name));
      continue;
    }
    const auto [file, is_new] = written.try_emplace(&entry, care);
    if (is_new) RETURN_IF_ERROR(WriteEntry(entry, fresh, file->second));
    RETURN_IF_ERROR(file->second.MoveTo(fresh / entry.name));
    written.erase(file);
  }
  return care.replaces_source ? Sync(fresh, entries) : absl::OkStatus();
}

// Moves `fresh` from inside `target` to beside it, and leaves the old folder there if it can.
bool Exchange(fs::path& fresh, const fs::path& target) {
  std::error_code ignored;
  if (IsAtOrWithin(".", target) || fs::exists(target / std::string(kLostAndFound), ignored)) {
    return false;
  }
  const fs::path beside = TemporaryNameIn(target.parent_path());
  if (!Rename(fresh, beside).ok()) return false;
  fresh = beside;
  fs::permissions(fresh, fs::status(target, ignored).permissions(), ignored);
  return ExchangePaths(fresh.c_str(), target.c_str());
}

// The old model is whole until the last entry arrives, unless another entry has changed.
absl::Status MoveIn(const fs::path& fresh, const fs::path& target,
                    const std::vector<FolderEntry>& entries, const WriteCare& care) {
  std::error_code error;
  std::set<fs::path> wanted = {target / std::string(kLostAndFound)};
  for (const FolderEntry& entry : entries) {
    const fs::path path = *wanted.insert(target / entry.name).first;
    const bool is_folder = fs::is_directory(fs::symlink_status(path, error));
    if (is_folder == entry.contents.has_value()) fs::remove_all(path, error);
    if (entry.contents) {
      RETURN_IF_ERROR(Rename(fresh / entry.name, path));
    } else if (!is_folder) {
      RETURN_IF_ERROR(MakeFolder(path));
    }
  }
  if (care.replaces_source) RETURN_IF_ERROR(Sync(target, entries));

  std::vector<fs::path> stale;
  for (fs::recursive_directory_iterator old(target, error), end; old != end; old.increment(error)) {
    const bool is_wanted = wanted.contains(old->path());
    if (!is_wanted) stale.push_back(old->path());
    if (!is_wanted || old->path().filename() == std::string(kLostAndFound)) {
      old.disable_recursion_pending();
    }
  }
  for (const fs::path& path : stale) fs::remove_all(path, error);
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteFolder(const fs::path& target, const std::vector<FolderEntry>& entries,
                         const WriteCare& care) {
  const HeldInterrupts held;
  NewFolders parents;
  RETURN_IF_ERROR(parents.Make(target.parent_path()));
  std::error_code ignored;
  const bool exists = fs::exists(target, ignored);
  // Only the inside of a folder is sure to be on that folder's file system.
  fs::path fresh = TemporaryNameIn(exists ? target : target.parent_path());
  const absl::Cleanup remove_fresh = [&] { fs::remove_all(fresh, ignored); };
  RETURN_IF_ERROR(Build(fresh, entries, care));
  if (!exists) return Rename(fresh, target);
  if (!Exchange(fresh, target)) return MoveIn(fresh, target, entries, care);
  return care.replaces_source ? SyncFolder(target.parent_path()) : absl::OkStatus();
}

}  // namespace graphrw
