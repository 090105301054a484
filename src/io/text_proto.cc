#include "io/text_proto.h"

#include <google/protobuf/any.pb.h>
#include <google/protobuf/arena.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "io/limits.h"
#include "support/embedded.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace pb = google::protobuf;

// Built when text is first met, so that the binary formats pay nothing for it.
class Schema : public pb::TextFormat::Finder {
 public:
  static Schema& Get() {
    static Schema& schema = *new Schema;
    return schema;
  }

  pb::Message* New(MessageType type, pb::Arena& arena) {
    const char* name = type == MessageType::kGraph       ? "graphrw.graph.Graph"
                       : type == MessageType::kMetaGraph ? "graphrw.saved.MetaGraph"
                                                         : "graphrw.saved.SavedModel";
    return factory_.GetPrototype(pool_.FindMessageTypeByName(name))->New(&arena);
  }

  const pb::Descriptor* FindAnyType(const pb::Message& /*message*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    return pool_.FindMessageTypeByName(name == "tensorflow.AssetFileDef" ? "graphrw.saved.Asset"
                                                                         : "graphrw.saved.Skipped");
  }

 private:
  Schema() {
    pb::FileDescriptorProto any;
    pb::Any::descriptor()->file()->CopyTo(&any);
    pool_.BuildFile(any);
    for (const char* path : {"proto/graph.proto", "proto/saved_model.proto"}) {
      const absl::string_view text = FindEmbeddedFile(path)->text;
      pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
      pb::io::Tokenizer tokenizer(&stream, nullptr);
      pb::FileDescriptorProto file;
      pb::compiler::Parser().Parse(&tokenizer, &file);
      file.set_name(path);
      pool_.BuildFile(file);
    }
  }

  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
};

struct LimitedText : pb::io::CopyingOutputStream {
  bool Write(const void* bytes, int size) override {
    if (rope.size() + size > most_bytes) return false;
    rope.Append({static_cast<const char*>(bytes), static_cast<size_t>(size)});
    return true;
  }

  int64_t most_bytes = 0;
  Rope rope;
};

class FirstError : public pb::io::ErrorCollector {
 public:
  explicit FirstError(absl::string_view file) : file_(file) {}
  const absl::Status& status() const { return status_; }

  void AddError(int line, int column, const std::string& message) override {
    if (!status_.ok()) return;
    constexpr size_t kLongestMessage = 200;  // It may quote a token of any length.
    const std::string printable = absl::StrReplaceAll(
        absl::CHexEscape(message.substr(0, kLongestMessage)),
        {{"\\\"", "'"}, {"\\'", "'"}, {"graphrw.graph.", ""}, {"graphrw.saved.", ""}});
    status_ = Invalid(file_, ":", line + 1, ":", column + 1, ": ", printable);
  }
  // Where unknown fields are allowed each is a warning, but those of a graph must not be lost.
  void AddWarning(int line, int column, const std::string& message) override {
    if (absl::StartsWith(message, "Message type \"graphrw.graph.")) AddError(line, column, message);
  }

 private:
  absl::string_view file_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> TextToWire(absl::string_view text, MessageType type,
                                       absl::string_view file) {
  pb::Arena arena;
  pb::Message* message = Schema::Get().New(type, arena);
  FirstError error(file);
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&Schema::Get());
  parser.SetRecursionLimit(kMaxMessageDepth);
  parser.AllowUnknownField(type != MessageType::kGraph);
  parser.AllowPartialMessage(true);  // No field is required, so there is nothing to check.
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  const bool is_parsed = parser.Parse(&stream, message);
  RETURN_IF_ERROR(error.status());
  if (!is_parsed) return Invalid(file, ": it is not in protobuf's text format");
  std::string wire;
  if (!message->SerializePartialToString(&wire)) return Invalid(file, ": it holds over 2 GiB");
  return wire;
}

absl::StatusOr<Rope> GraphToText(absl::string_view graph, int64_t most_bytes) {
  pb::Arena arena;
  pb::Message* message = Schema::Get().New(MessageType::kGraph, arena);
  if (!message->ParsePartialFromArray(graph.data(), static_cast<int>(graph.size()))) {
    return Invalid("the graph holds a field that is damaged or nested too deeply");
  }
  const size_t size = message->ByteSizeLong();
  message->DiscardUnknownFields();
  if (message->ByteSizeLong() != size) {
    return Invalid("the graph holds protobuf fields that have no name here; write .pb or .grw");
  }
  LimitedText text;
  text.most_bytes = most_bytes;
  pb::io::CopyingOutputStreamAdaptor stream(&text);
  if (!pb::TextFormat::Print(*message, &stream) || !stream.Flush()) return Invalid(kTextIsTooLarge);
  return std::move(text.rope);
}

}  // namespace graphrw
