#include "io/model_file.h"

#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "io/file_kind.h"
#include "io/graph_def.h"
#include "io/limits.h"
#include "io/output_file.h"
#include "io/text_proto.h"
#include "ir/text_form.h"
#include "ir/verifier.h"
#include "support/status.h"

namespace graphrw {
namespace {

absl::StatusOr<StoredModel> ParseGraph(FileKind kind, Owner owner, absl::string_view name,
                                       const ReadOptions& options) {
  StoredModel model;
  model.size_on_disk = std::ssize(kind.content);
  if (kind.type != MessageType::kGraph) return At(name, Unsupported("it is not a plain graph"));
  if (kind.syntax == FileKind::kTextForm) {
    model.format = Format::kTextForm;
    ASSIGN_OR_RETURN(model.module, ParseModule(kind.content, name));
    return model;
  }
  if (kind.syntax == FileKind::kProtobufText) {
    model.format = Format::kTextGraph;
    ASSIGN_OR_RETURN(std::string wire, TextToWire(kind.content, kind.type, name));
    const auto held = std::make_shared<const std::string>(std::move(wire));
    kind.content = *held;
    owner = held;
  }
  auto module = ImportGraphDef(kind.content, owner, options.outputs);
  if (!module.ok()) return At(name, module.status());
  model.module = *std::move(module);
  return model;
}

absl::Status Encode(const Module& module, Format format, const WriteOptions& options, Rope& rope) {
  if (format == Format::kTextForm) {
    PrintModule(module, {}, [&](absl::string_view piece) { rope.Append(piece); });
    return absl::OkStatus();
  }
  if (format > Format::kTextForm) return Unsupported("a folder is not a plain graph");
  MessageWriter out;
  RETURN_IF_ERROR(ExportGraphDef(module, options.expand_tensors, out));
  if (out.rope().size() > kMaxMessageBytes) return Invalid("the graph is over 2 GiB");
  if (format == Format::kBinaryGraph) {
    rope = std::move(out.rope());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string text, GraphToText(out.rope().Flatten()));
  rope.Append(text);
  return absl::OkStatus();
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
  for (const Asset& asset : assets) names.push_back(asset.tensor);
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

absl::StatusOr<StoredModel> ReadModel(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path, kMaxMessageBytes));
  const absl::StatusOr<FileKind> kind = IdentifyModel(file->bytes());
  if (!kind.ok()) return At(path, kind.status());
  ASSIGN_OR_RETURN(StoredModel model, ParseGraph(*kind, file, path, options));
  model.sources.push_back(file);
  return model;
}

absl::StatusOr<StoredModel> ParseModel(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  ASSIGN_OR_RETURN(const FileKind kind, IdentifyModel(*held));
  return ParseGraph(kind, held, "<bytes>", {});
}

Format OutputFormat(const std::string& path) {
  if (IsStream(path)) return Format::kBinaryGraph;
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  if (extension.empty()) return Format::kSavedModel;
  if (extension == ".grw") return Format::kTextForm;
  return extension == ".pbtxt" ? Format::kTextGraph : Format::kBinaryGraph;
}

absl::StatusOr<int64_t> WriteModel(const StoredModel& model, const std::string& path,
                                   const WriteOptions& options) {
  Rope rope;
  RETURN_IF_ERROR(At(path, Encode(*model.module, OutputFormat(path), options, rope)));
  RETURN_IF_ERROR(WriteRope(path, rope, model.sources));
  return rope.size();
}

absl::StatusOr<std::string> SerializeModel(const StoredModel& model, Format format,
                                           const WriteOptions& options) {
  Rope rope;
  RETURN_IF_ERROR(Encode(*model.module, format, options, rope));
  return rope.Flatten();
}

}  // namespace graphrw
