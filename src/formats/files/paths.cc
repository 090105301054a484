#include "formats/files/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "formats/files/posix.h"
#include "io/files.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

// A file under such a name is taken for that format, by people and by programs.
// clang-format off
constexpr auto kWellKnownExtensions = std::to_array<absl::string_view>({
    // TensorFlow and Keras
    ".pb", ".pbtxt", ".prototxt", ".txtpb", ".textproto", ".pbtext", ".txt", ".grw", ".meta",
    ".index", ".ckpt", ".h5", ".hdf5", ".hdf", ".keras", ".tflite", ".lite", ".litert", ".tfjs",
    ".tfrecord", ".mlir", ".hlo", ".stablehlo",
    // Other frameworks and runtimes
    ".onnx", ".ort", ".pt", ".pth", ".pte", ".ptl", ".torchscript", ".safetensors", ".gguf", ".ggml",
    ".mlmodel", ".mlmodelc", ".mlpackage", ".engine", ".plan", ".trt", ".uff", ".caffemodel",
    ".mnn", ".ncnn", ".param", ".dlc", ".rknn", ".nnef", ".pdmodel", ".pmml", ".pkl", ".pickle",
    ".joblib",
    // Arrays, documents and pictures
    ".npy", ".npz", ".mat", ".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xml", ".yaml", ".yml",
    ".toml", ".html", ".htm", ".md", ".pdf", ".dot", ".gv", ".svg", ".png", ".jpg", ".jpeg",
    // Programs and graphrw's other files
    ".py", ".js", ".c", ".cc", ".cpp", ".h", ".so", ".wasm", ".rules", ".target",
    // Archives
    ".gz", ".gzip", ".tgz", ".tar", ".zip", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".br", ".7z",
    ".rar"});
// clang-format on

// What tells a file from all others, whichever of its names is used.
struct FileId {
  dev_t device;
  ino_t inode;
  bool operator==(const FileId&) const = default;
};

std::optional<FileId> IdOf(const std::string& path, int dash) {
  struct stat info = {};
  const std::optional<int> descriptor = DescriptorNamed(path, dash);
  if ((descriptor ? fstat(*descriptor, &info) : stat(path.c_str(), &info)) != 0) return {};
  return FileId{info.st_dev, info.st_ino};
}

// Absolute, and without links, dots or a final slash.
fs::path Resolved(const std::string& path) {
  std::error_code ignored;
  const fs::path linked = FollowLinks(path).value_or(path);
  fs::path resolved = fs::weakly_canonical(fs::absolute(linked, ignored), ignored);
  // The dots after a folder that is missing are only now gone, and may have hidden a link.
  resolved = fs::weakly_canonical(resolved, ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

}  // namespace

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

std::optional<int> DescriptorNamed(const std::string& path, int dash) {
  if (path == "-") return dash;
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  absl::string_view number = path;
  int descriptor = 0;
  const bool is_numbered =
      absl::ConsumePrefix(&number, "/dev/fd/") || absl::ConsumePrefix(&number, "/proc/self/fd/");
  if (is_numbered && absl::SimpleAtoi(number, &descriptor)) return descriptor;
  return std::nullopt;
}

bool IsStream(const std::string& path) {
  std::error_code ignored;
  return DescriptorNamed(path, STDOUT_FILENO) || fs::is_other(path, ignored);
}

bool IsStandardOutput(const std::string& path) {
  const std::optional<FileId> id = IdOf(path, STDOUT_FILENO);
  return id && id == IdOf("-", STDOUT_FILENO);
}

absl::StatusOr<fs::path> FollowLinks(fs::path path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = path.parent_path() / next;
  }
  return SystemError("write it", ELOOP);
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

absl::Status CheckWritable(const std::string& path) {
  if (IsStream(path)) return absl::OkStatus();
  std::error_code ignored;
  fs::path nearest = Resolved(path);
  if (fs::is_directory(nearest, ignored)) return At(path, SystemError("write it", EISDIR));
  const bool exists = fs::exists(nearest, ignored);
  while (nearest.has_relative_path() && !fs::exists(nearest, ignored)) {
    nearest = nearest.parent_path();
  }
  if (!exists && !fs::is_directory(nearest, ignored)) {
    return At(path, SystemError("write it", ENOTDIR));
  }
  return access(nearest.c_str(), W_OK) == 0 ? absl::OkStatus() : At(path, SystemError("write it"));
}

absl::Status CheckExtension(const std::string& path, absl::Span<const absl::string_view> extensions,
                            absl::string_view advice) {
  const std::string extension = ExtensionOf(path);
  const bool is_well_known = absl::c_linear_search(kWellKnownExtensions, extension) ||
                             absl::StartsWith(extension, ".data-");
  if (!is_well_known || absl::c_linear_search(extensions, extension)) return absl::OkStatus();
  return Invalid(path, ": graphrw does not write ", extension, " files here; ", advice);
}

bool IsAtOrWithin(const std::string& path, const std::string& place) {
  const bool is_descriptor = DescriptorNamed(place, STDOUT_FILENO).has_value();
  const fs::path wanted = is_descriptor ? fs::path(place) : Resolved(place);
  // A hard link or a second mount has another path, but the same id.
  const std::optional<FileId> id = IdOf(wanted, STDOUT_FILENO);
  if (id && IdOf(path, STDIN_FILENO) == id) return true;
  for (fs::path above = Resolved(path); above.has_relative_path(); above = above.parent_path()) {
    if (above == wanted || (id && IdOf(above, STDIN_FILENO) == id)) return true;
  }
  return false;
}

absl::Status CheckSpares(const std::string& output, absl::Span<const std::string> inputs) {
  // Writing to a pipe or a socket destroys nothing, even if it was also read from.
  std::error_code ignored;
  if (fs::is_other(output == "-" ? "/dev/stdout" : output, ignored)) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (!IsAtOrWithin(input, output)) continue;
    return Invalid(output, ": writing this would destroy ", input,
                   ", which is being read; name another path");
  }
  return absl::OkStatus();
}

}  // namespace graphrw
