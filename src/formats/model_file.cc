#include "formats/model_file.h"

#include <array>
#include <filesystem>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "formats/file_kind.h"
#include "formats/files/output_file.h"
#include "formats/files/paths.h"
#include "formats/graphdef/graph_def.h"
#include "formats/limits.h"
#include "formats/onnx/onnx_write.h"
#include "formats/protobuf/text_proto.h"
#include "formats/saved_model/saved_model.h"
#include "formats/saved_model/warmup.h"
#include "io/files.h"
#include "ir/tensor_name.h"
#include "ir/text_form.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

constexpr auto kTextGraphExtensions = std::to_array<absl::string_view>(
    {".pbtxt", ".prototxt", ".txtpb", ".textproto", ".pbtext", ".txt"});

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

using NodesByName = absl::flat_hash_map<absl::string_view, const Node*>;

NodesByName IndexNodes(const Graph& graph) {
  NodesByName nodes;
  for (const Node* node : graph.AllNodes()) nodes[node->name()] = node;
  return nodes;
}

absl::StatusOr<Rope> EncodeText(const Module& module, int64_t most_bytes) {
  Rope text;
  bool is_too_large = false;
  PrintModule(module, {}, [&](absl::string_view piece) {
    is_too_large = is_too_large || text.size() + std::ssize(piece) > most_bytes;
    if (!is_too_large) text.Append(piece);
  });
  if (is_too_large) return Invalid(kTextIsTooLarge);
  return text;
}

absl::StatusOr<Rope> EncodeGraph(const StoredModel& model, Format format,
                                 const WriteOptions& options) {
  if (format == Format::kSavedModel || format == Format::kCheckpoint) {
    return Unsupported("a ", FormatName(format), " is not a single file");
  }
  if (format == Format::kOnnx) {
    ASSIGN_OR_RETURN(EncodedOnnx encoded, EncodeOnnx(model, "", options.most_onnx_bytes));
    if (encoded.external_data.size() > 0)
      return Invalid("the model is over 2 GiB, so ONNX needs two files; name an .onnx file");
    return std::move(encoded.model);
  }
  if (format == Format::kTextForm) return EncodeText(*model.module, options.most_text_bytes);
  MessageWriter out;
  RETURN_IF_ERROR(ExportGraphDef(*model.module, options.expand_tensors, out));
  RETURN_IF_ERROR(CheckMessageSize(out.rope()));
  if (format == Format::kBinaryGraph) return std::move(out.rope());
  return GraphToText(out.rope().Flatten(), options.most_text_bytes);
}

// The weights' file is written first, so that no model is left that lacks it.
absl::StatusOr<int64_t> WriteOnnx(const StoredModel& model, const std::string& path,
                                  const WriteOptions& options, const WriteCare& care) {
  const std::string data_path = path + ".data";
  const absl::StatusOr<EncodedOnnx> encoded =
      EncodeOnnx(model, fs::path(data_path).filename(), options.most_onnx_bytes);
  if (!encoded.ok()) return At(path, encoded.status());
  if (encoded->external_data.size() > 0) {
    RETURN_IF_ERROR(CheckSpares(data_path, model.SourcePaths()));
    RETURN_IF_ERROR(WriteRope(data_path, encoded->external_data, care));
  }
  RETURN_IF_ERROR(WriteRope(path, encoded->model, care));
  return encoded->model.size() + encoded->external_data.size();
}

bool ReplacesSource(const StoredModel& model, const std::string& path) {
  return !model.location.empty() && !IsStream(path) && IsAtOrWithin(path, model.location) &&
         IsAtOrWithin(model.location, path);
}

}  // namespace

absl::string_view FormatName(Format format) {
  constexpr std::array<absl::string_view, 6> kNames = {
      "binary GraphDef", "text GraphDef", "text form", "SavedModel", "checkpoint", "ONNX model"};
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
    for (const Signature::Binding& output : signature.outputs) {
      // An endpoint may share the outputs of a signature.
      if (!signature.is_endpoint || !absl::c_linear_search(names, output.tensor))
        names.push_back(output.tensor);
    }
  }
  names.insert(names.end(), initializers.begin(), initializers.end());
  return names;
}

std::vector<Signature> StoredModel::CurrentSignatures() const {
  const NodesByName nodes = IndexNodes(module->graph);
  auto node_of = [&](const Signature::Binding& input) {
    const auto found = nodes.find(ParseTensorName(input.tensor).node);
    return found != nodes.end() ? found->second : nullptr;
  };
  std::vector<Signature> current = signatures;
  for (Signature& signature : current) {
    // The caller may have given an input a value or a shape, or cut the graph below it.
    std::erase_if(signature.inputs, [&](const Signature::Binding& input) {
      return input.whole == nullptr && (node_of(input) == nullptr || node_of(input)->Is("Const"));
    });
    for (Signature::Binding& input : signature.inputs) {
      const Node* node = node_of(input);
      if (node == nullptr || node->op().role() != Op::kInput) continue;
      if (Shape shape = node->attr("shape").as_shape(); shape.has_rank()) input.shape = shape;
    }
  }
  return current;
}

Warmup StoredModel::CurrentWarmup() const {
  for (const auto& [name, file] : side_files) {
    if (name != kWarmupFile || file == nullptr) continue;
    return AdaptWarmup(file->bytes(), signatures_as_read, CurrentSignatures());
  }
  return {};
}

std::vector<std::string> StoredModel::SourcePaths() const {
  std::vector<std::string> paths;
  paths.reserve(sources.size());
  for (const auto& source : sources) paths.push_back(source->path());
  return paths;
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
  if (model->has_loader()) return model;
  model->location = graph_path;
  if (!options.checkpoint.empty()) RETURN_IF_ERROR(AttachCheckpoint(options.checkpoint, *model));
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
  if (extension == ".onnx") return Format::kOnnx;
  if (absl::c_linear_search(kTextGraphExtensions, extension)) return Format::kTextGraph;
  if (extension == ".pb" || fs::is_regular_file(path, ignored)) return Format::kBinaryGraph;
  // What follows the dot in "model-1.2" is no extension.
  const bool has_extension = extension.size() > 1 && absl::ascii_isalpha(extension[1]);
  return has_extension && !fs::is_directory(path, ignored) ? Format::kBinaryGraph
                                                           : Format::kSavedModel;
}

absl::Status CheckOutputPath(const StoredModel& model, const std::string& path,
                             const WriteOptions& options) {
  if (path.empty()) return Invalid("the output's path is empty");
  if (ReplacesSource(model, path)) return absl::OkStatus();
  RETURN_IF_ERROR(CheckSpares(path, model.SourcePaths()));
  if (IsStream(path) || options.format) return absl::OkStatus();
  std::vector<absl::string_view> extensions = {".pb", ".grw", ".onnx"};
  absl::c_copy(kTextGraphExtensions, std::back_inserter(extensions));
  RETURN_IF_ERROR(
      CheckExtension(path, extensions, "name a .pb, .pbtxt, .grw or .onnx file, or a folder"));
  const Format format = OutputFormat(path);
  if (fs::path(path).stem() != "saved_model" || format == Format::kSavedModel ||
      format == Format::kTextForm || format == Format::kOnnx) {
    return absl::OkStatus();
  }
  return Invalid(path, ": that is the name of a SavedModel's own file; name its folder, or ",
                 "another file");
}

absl::StatusOr<int64_t> WriteModel(const StoredModel& model, const std::string& path,
                                   const WriteOptions& options) {
  RETURN_IF_ERROR(CheckOutputPath(model, path, options));
  const WriteCare care = {model.sources, ReplacesSource(model, path)};
  const Format format = options.format.value_or(OutputFormat(path));
  if (format == Format::kSavedModel) return WriteSavedModel(model, path, options, care);
  if (format == Format::kOnnx && !IsStream(path)) return WriteOnnx(model, path, options, care);
  const absl::StatusOr<Rope> rope = EncodeGraph(model, format, options);
  if (!rope.ok()) return At(path, rope.status());
  RETURN_IF_ERROR(WriteRope(path, *rope, care));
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
