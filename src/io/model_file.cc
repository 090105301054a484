#include "io/model_file.h"

#include <array>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "io/file_kind.h"
#include "io/graph_def.h"
#include "io/limits.h"
#include "io/output_file.h"
#include "io/saved_model.h"
#include "io/text_proto.h"
#include "ir/text_form.h"
#include "passes/freeze.h"
#include "passes/freeze_restore.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

absl::StatusOr<StoredModel> Parse(const std::string& name, FileKind kind, Owner owner,
                                  const ReadOptions& options) {
  std::string text;
  if (kind.syntax != FileKind::kWire && kind.content.find('\r') != absl::string_view::npos) {
    kind.content = text = WithLineFeeds(kind.content);
  }
  if (kind.syntax == FileKind::kProtobufText) {
    ASSIGN_OR_RETURN(std::string wire, TextToWire(kind.content, kind.type, name));
    const auto held = std::make_shared<const std::string>(std::move(wire));
    kind.content = *held;
    owner = held;
  }
  if (kind.type == MessageType::kSavedModel) {
    return ReadSavedModel(name, kind.content, owner, options);
  }
  if (!options.signature.empty() || !options.tags.empty()) {
    return Invalid(name, ": it is not a SavedModel, so it has no signatures or tags");
  }
  if (kind.type == MessageType::kMetaGraph) {
    return ReadCheckpoint(name, kind.content, owner, options);
  }
  StoredModel model;
  if (kind.syntax == FileKind::kTextForm) {
    model.format = Format::kTextForm;
    auto module = ParseModule(kind.content, name);
    if (!module.ok()) {
      return ExtensionOf(name) == ".grw"
                 ? module.status()
                 : Invalid(module.status().message(),
                           " (it is not a GraphDef, so it was read as .grw text)");
    }
    model.module = *std::move(module);
    return model;
  }
  model.format = kind.syntax == FileKind::kWire ? Format::kBinaryGraph : Format::kTextGraph;
  std::vector<std::string> also_read = options.inputs;
  absl::c_copy(options.outputs, std::back_inserter(also_read));
  auto module = ImportGraphDef(kind.content, owner, also_read);
  if (!module.ok()) return At(name, module.status());
  model.module = *std::move(module);
  return model;
}

bool HasLoader(const StoredModel& model) {
  return model.format == Format::kSavedModel || model.format == Format::kCheckpoint;
}

// The one that freezing made, or null.
Node* InitializerOf(const StoredModel& model) {
  if (!HasLoader(model) || model.initializers.empty()) return nullptr;
  for (Node* node : model.module->graph.AllNodes()) {
    if (node->name() == model.initializers[0]) return node;
  }
  return nullptr;
}

// What only a SavedModel's loader can provide, in words; or empty.
std::string LoadedState(const StoredModel& model) {
  for (const Asset& asset : model.assets) {
    if (!asset.tensor.empty()) return "it reads the asset " + Quoted(asset.file_name);
  }
  Node* initializer = InitializerOf(model);
  if (initializer == nullptr) return "";
  for (const Node* node : Ancestry({initializer})) {
    if (node->operand_count() > 0) continue;
    const std::string name = Quoted(node->name());
    if (absl::StrContains(node->op().name(), "Table")) return "it must fill the table " + name;
    if (absl::StartsWith(node->op().name(), "Var")) {
      return absl::StrCat("its variable ", name, " is written, or used by an unknown op");
    }
  }
  return "it must be initialized when it is loaded";
}

absl::StatusOr<Rope> EncodeGraph(const StoredModel& model, Format format,
                                 const WriteOptions& options) {
  if (format == Format::kSavedModel || format == Format::kCheckpoint) {
    return Unsupported("a ", FormatName(format), " is not a single file");
  }
  if (const std::string state = LoadedState(model); !state.empty()) {
    return Unsupported("the model has no frozen form, since ", state,
                       "; name a folder as the output, to write a SavedModel");
  }
  Rope text;
  if (format == Format::kTextForm) {
    PrintModule(*model.module, {}, [&](absl::string_view piece) { text.Append(piece); });
    return text;
  }
  MessageWriter out;
  RETURN_IF_ERROR(ExportGraphDef(*model.module, options.expand_tensors, out));
  RETURN_IF_ERROR(CheckMessageSize(out.rope()));
  if (format == Format::kBinaryGraph) return std::move(out.rope());
  ASSIGN_OR_RETURN(const std::string printed, GraphToText(out.rope().Flatten()));
  text.Append(printed);
  return text;
}

// A graph under such a name would mislead, or take the place of a part of another model.
absl::Status CheckGraphFileName(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  for (const char* other : {".meta", ".index", ".ckpt", ".h5", ".keras", ".tflite", ".onnx"}) {
    if (extension != other) continue;
    return Invalid("graphrw does not write ", other, " files; name a .pb, .pbtxt or .grw file, ",
                   "or a folder");
  }
  if (fs::path(path).stem() != "saved_model" || extension == ".grw") return absl::OkStatus();
  return Invalid("that is the name of a SavedModel's own file; name its folder, or another file");
}

}  // namespace

absl::string_view FormatName(Format format) {
  constexpr std::array<absl::string_view, 5> kNames = {"binary GraphDef", "text GraphDef",
                                                       "text form", "SavedModel", "checkpoint"};
  return kNames[static_cast<size_t>(format)];
}

std::vector<std::string> StoredModel::DeclaredInputs() const {
  std::vector<std::string> names;
  for (const Signature& signature : signatures) {
    for (const Signature::Binding& input : signature.inputs) names.push_back(input.tensor);
  }
  for (const Asset& asset : assets) {
    if (!asset.tensor.empty()) names.push_back(asset.tensor);
  }
  return names;
}

std::vector<std::string> StoredModel::DeclaredOutputs() const {
  std::vector<std::string> names;
  for (const Signature& signature : signatures) {
    for (const Signature::Binding& output : signature.outputs) names.push_back(output.tensor);
  }
  names.insert(names.end(), initializers.begin(), initializers.end());
  return names;
}

bool StoredModel::FreezeUnwrittenVariables() {
  Node* initializer = InitializerOf(*this);
  if (initializer == nullptr || !FreezeAgain(*module, initializer)) return false;
  if (initializer->is_erased()) initializers.erase(initializers.begin());
  return true;
}

absl::StatusOr<StoredModel> ReadModel(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const std::string graph_path, FindGraphFile(path));
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(graph_path, kMaxMessageBytes));
  const absl::StatusOr<FileKind> kind = IdentifyModel(file->bytes());
  if (!kind.ok()) return At(graph_path, kind.status());
  absl::StatusOr<StoredModel> model = Parse(graph_path, *kind, file, options);
  RETURN_IF_ERROR(file->CheckUnchanged());
  RETURN_IF_ERROR(model.status());
  model->size_on_disk += std::ssize(file->bytes());
  model->sources.push_back(file);
  return model;
}

absl::StatusOr<StoredModel> ParseModel(std::string bytes) {
  const std::string name = "<bytes>";
  if (std::ssize(bytes) > kMaxMessageBytes) return Invalid(name, ": it is over 2 GiB");
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  const absl::StatusOr<FileKind> kind = IdentifyModel(*held);
  if (!kind.ok()) return At(name, kind.status());
  if (kind->type != MessageType::kGraph) {
    return Unsupported(name, ": a SavedModel or a checkpoint has other files too; read its path");
  }
  ASSIGN_OR_RETURN(StoredModel model, Parse(name, *kind, held, {}));
  model.size_on_disk = std::ssize(*held);
  return model;
}

Format OutputFormat(const std::string& path) {
  if (IsStream(path)) return Format::kBinaryGraph;
  std::error_code ignored;
  const std::string extension = ExtensionOf(path);
  if (extension == ".grw") return Format::kTextForm;
  if (extension == ".pbtxt" || extension == ".prototxt" || extension == ".txtpb" ||
      extension == ".txt") {
    return Format::kTextGraph;
  }
  if (extension == ".pb" || fs::is_regular_file(path, ignored)) return Format::kBinaryGraph;
  // What follows the dot in "model-1.2" is no extension.
  const bool has_extension = extension.size() > 1 && absl::ascii_isalpha(extension[1]);
  return has_extension && !fs::is_directory(path, ignored) ? Format::kBinaryGraph
                                                           : Format::kSavedModel;
}

absl::StatusOr<int64_t> WriteModel(const StoredModel& model, const std::string& path,
                                   const WriteOptions& options) {
  if (path.empty()) return Invalid("the output's path is empty");
  const Format format = OutputFormat(path);
  if (format == Format::kSavedModel) return WriteSavedModel(model, path, options);
  RETURN_IF_ERROR(At(path, CheckGraphFileName(path)));
  const absl::StatusOr<Rope> rope = EncodeGraph(model, format, options);
  if (!rope.ok()) return At(path, rope.status());
  RETURN_IF_ERROR(WriteRope(path, *rope, model.sources, path));
  return rope->size();
}

absl::StatusOr<std::string> SerializeModel(const StoredModel& model, Format format,
                                           const WriteOptions& options) {
  ASSIGN_OR_RETURN(const Rope rope, EncodeGraph(model, format, options));
  std::string bytes = rope.Flatten();
  for (const auto& source : model.sources) RETURN_IF_ERROR(source->CheckUnchanged());
  return bytes;
}

}  // namespace graphrw
