#include "formats/file_kind.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "formats/checkpoint/bundle.h"
#include "formats/checkpoint/table.h"
#include "formats/files/file.h"
#include "formats/protobuf/fields.h"
#include "support/status.h"

namespace graphrw {
namespace {

struct Magic {
  size_t offset;
  absl::string_view bytes;
  absl::string_view verdict;
};

constexpr std::array<Magic, 8> kOtherFormats = {{
    {0, "\x89HDF\r\n",
     "it is an HDF5 file, such as a Keras .h5 model; load it in Keras, call "
     "model.export('folder'), and give that folder"},
    {0, "PK\x03\x04",
     "it is a zip archive, such as a .keras model; unpack it, or load it in Keras, call "
     "model.export('folder'), and give that folder"},
    {4, "TFL3",
     "it is a TensorFlow Lite model; give the SavedModel or frozen graph that it was converted "
     "from"},
    {0, "\x1F\x8B", "it is compressed with gzip; unpack it first"},
    {257, "ustar", "it is a tar archive; unpack it first"},
    {0, "\x93NUMPY", "it is a NumPy array, not a model"},
    {0, "<!DOCTYPE", "it is a web page, not a model; download the raw file"},
    {0, "<html", "it is a web page, not a model; download the raw file"},
}};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The wire format has a control character by the end of its first node's name.
bool IsText(absl::string_view bytes) {
  auto is_control = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  return absl::c_none_of(bytes.substr(0, 1024), is_control);
}

absl::string_view SkipSpaceAndComments(absl::string_view text) {
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  return text;
}

absl::StatusOr<FileKind> IdentifyText(absl::string_view text) {
  const absl::string_view start = SkipSpaceAndComments(text);
  if (start.empty()) return Invalid("it is empty");
  if (start[0] == '{') return Invalid("it is JSON, not a GraphDef or a SavedModel");
  const absl::string_view word =
      start.substr(0, absl::c_find_if_not(start, IsWordCharacter) - start.begin());
  const absl::string_view rest = SkipSpaceAndComments(start.substr(word.size()));
  if (word == "model_checkpoint_path") {
    return Invalid("it lists checkpoints; give the .meta file of one of them");
  }
  FileKind kind{FileKind::kProtobufText, MessageType::kGraph, text};
  if (word == "saved_model_schema_version" || word == "meta_graphs") {
    kind.type = MessageType::kSavedModel;
  } else if (word == "meta_info_def" || word == "graph_def") {
    kind.type = MessageType::kMetaGraph;
  }
  if (rest.empty() || !absl::StrContains("{<:", rest[0])) {
    return FileKind{FileKind::kTextForm, MessageType::kGraph, text};
  }
  return kind;
}

absl::string_view FirstField(absl::string_view message, Tag tag) {
  for (FieldReader field(message); field.Next();) {
    if (field.tag() == tag) return field.bytes();
  }
  return {};
}

bool StartsWithNode(absl::string_view graph) {
  const absl::string_view op = BytesField(FirstField(graph, graph_def::kNode), node_def::kOp);
  return !op.empty() && absl::ascii_isgraph(op[0]);
}

absl::StatusOr<FileKind> IdentifyWire(absl::string_view bytes) {
  auto kind = [&](MessageType type) { return FileKind{FileKind::kWire, type, bytes}; };
  if (StartsWithNode(bytes)) return kind(MessageType::kGraph);
  if (StartsWithNode(FirstField(bytes, meta_graph::kGraph))) return kind(MessageType::kMetaGraph);
  if (!FirstField(FirstField(bytes, saved_model::kMetaGraph), meta_graph::kGraph).empty()) {
    return kind(MessageType::kSavedModel);
  }
  const Tag first_tag = static_cast<uint8_t>(bytes[0]);
  if (first_tag == graph_def::kNode || first_tag == graph_def::kLibrary ||
      first_tag == graph_def::kVersions) {
    return kind(MessageType::kGraph);
  }
  constexpr Tag kOnnxGraph = BytesTag(7);
  if (first_tag == saved_model::kSchemaVersion && !FirstField(bytes, kOnnxGraph).empty()) {
    return Invalid("it is an ONNX model; give the TensorFlow model that it was converted from");
  }
  if (absl::StartsWith(bytes, "\x08\x01\x12")) return FieldReader::Damaged();
  return Invalid("it is not a GraphDef, a SavedModel or a checkpoint's .meta file");
}

}  // namespace

absl::Status RefuseLfsPointer(absl::string_view bytes) {
  if (!absl::StartsWith(bytes, "version https://git-lfs")) return absl::OkStatus();
  return Invalid("it is a Git LFS pointer, not the file itself; run 'git lfs pull'");
}

absl::StatusOr<FileKind> IdentifyModel(absl::string_view bytes) {
  // A graph's names and weights may look like anything.
  if (StartsWithNode(bytes)) return IdentifyWire(bytes);
  RETURN_IF_ERROR(RefuseLfsPointer(bytes));
  for (const Magic& magic : kOtherFormats) {
    const absl::string_view there = absl::ClippedSubstr(bytes, magic.offset);
    const bool is_page = magic.bytes[0] == '<';
    if (is_page ? absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(there), magic.bytes)
                : absl::StartsWith(there, magic.bytes) && !IsText(bytes)) {
      return Invalid(magic.verdict);
    }
  }
  if (IsTable(bytes)) return Unsupported(kVersion1Checkpoint);
  ASSIGN_OR_RETURN(const absl::string_view text, WithoutByteOrderMark(bytes));
  return IsText(text) ? IdentifyText(text) : IdentifyWire(bytes);
}

}  // namespace graphrw
