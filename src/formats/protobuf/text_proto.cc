#include "formats/protobuf/text_proto.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/limits.h"
#include "formats/protobuf/wire.h"
#include "graphrw/saved_model.pb.h"
#include "support/status.h"

namespace graphrw {
namespace {

namespace pb = google::protobuf;

// A parsed message takes several times the memory of its text, so a graph is converted in batches.
constexpr size_t kBatchBytes = 256 << 10;

// Room for the text costs nothing until it is written, whereas growing would hold it twice.
constexpr size_t kAmpleTextPerByte = 8;

std::unique_ptr<pb::Message> NewMessage(MessageType type) {
  if (type == MessageType::kGraph) return std::make_unique<graph::Graph>();
  if (type == MessageType::kMetaGraph) return std::make_unique<saved::MetaGraph>();
  return std::make_unique<saved::SavedModel>();
}

struct AnyTypes : pb::TextFormat::Finder {
  const pb::Descriptor* FindAnyType(const pb::Message& /*message*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    return name == "tensorflow.AssetFileDef" ? saved::Asset::descriptor()
                                             : saved::Skipped::descriptor();
  }
};

// The length of a batch of whole fields. It ends where a line starts the next `node`.
size_t BatchLength(absl::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"' || c == '\'') {
      for (++i; i < text.size() && text[i] != c; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (c == '#') {
      while (i < text.size() && text[i] != '\n') ++i;
    } else if (c == '{' || c == '<' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == '>' || c == ']') && --depth == 0 && i >= kBatchBytes &&
               absl::StartsWith(text.substr(i + 1), "\nn")) {
      return i + 2;
    }
  }
  return text.size();
}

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
  // `before` is the part of the file that precedes the text being parsed.
  FirstError(absl::string_view file, absl::string_view before) : file_(file), before_(before) {}
  const absl::Status& status() const { return status_; }

  void AddError(int line, int column, const std::string& message) override {
    if (!status_.ok()) return;
    constexpr size_t kLongestMessage = 200;  // It may quote a token of any length.
    const std::string printable = absl::StrReplaceAll(
        absl::CHexEscape(message.substr(0, kLongestMessage)),
        {{"\\\"", "'"}, {"\\'", "'"}, {"graphrw.graph.", ""}, {"graphrw.saved.", ""}});
    status_ = Invalid(file_, ":", absl::c_count(before_, '\n') + line + 1, ":", column + 1, ": ",
                      printable);
  }
  // Where unknown fields are allowed each is a warning, but those of a graph must not be lost.
  void AddWarning(int line, int column, const std::string& message) override {
    if (absl::StartsWith(message, "Message type \"graphrw.graph.")) AddError(line, column, message);
  }

 private:
  absl::string_view file_;
  absl::string_view before_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> TextToWire(absl::string_view text, MessageType type,
                                       absl::string_view file) {
  const AnyTypes any_types;
  pb::TextFormat::Parser parser;
  parser.SetFinder(&any_types);
  parser.SetRecursionLimit(kMaxMessageDepth);
  parser.AllowUnknownField(type != MessageType::kGraph);
  parser.AllowPartialMessage(true);  // No field is required, so there is nothing to check.
  std::string wire;
  wire.reserve(text.size() / 2);
  for (size_t done = 0, length = 0; done < text.size(); done += length) {
    length = BatchLength(text.substr(done));
    FirstError error(file, text.substr(0, done));
    parser.RecordErrorsTo(&error);
    const std::unique_ptr<pb::Message> message = NewMessage(type);
    pb::io::ArrayInputStream stream(text.data() + done, static_cast<int>(length));
    const bool is_parsed = parser.Parse(&stream, message.get());
    RETURN_IF_ERROR(error.status());
    if (!is_parsed) return Invalid(file, ": it is not in protobuf's text format");
    if (!message->AppendPartialToString(&wire) || std::ssize(wire) > kMaxMessageBytes)
      return Invalid(file, ": it holds over 2 GiB");
  }
  return wire;
}

absl::StatusOr<Rope> GraphToText(absl::string_view graph, int64_t most_bytes) {
  LimitedText text;
  text.most_bytes = most_bytes;
  text.rope.Reserve(std::min<size_t>(most_bytes, kAmpleTextPerByte * graph.size()));
  pb::io::CopyingOutputStreamAdaptor stream(&text);
  FieldReader field(graph);
  for (const char* start = graph.data(); start != graph.data() + graph.size();) {
    absl::string_view batch;
    while (batch.size() < kBatchBytes && field.Next())
      batch = {start, batch.size() + field.encoded().size()};
    absl::StatusOr<graph::Graph> message = ParseMessage<graph::Graph>(batch);
    if (batch.empty() || !message.ok())
      return Invalid("the graph holds a field that is damaged or nested too deeply");
    const size_t size = message->ByteSizeLong();
    message->DiscardUnknownFields();
    if (message->ByteSizeLong() != size)
      return Invalid("the graph holds protobuf fields that have no name here; write .pb or .grw");
    if (!pb::TextFormat::Print(*message, &stream)) return Invalid(kTextIsTooLarge);
    start += batch.size();
  }
  if (!stream.Flush()) return Invalid(kTextIsTooLarge);
  return std::move(text.rope);
}

}  // namespace graphrw
