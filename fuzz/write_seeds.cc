// `write_seeds FOLDER`, run at the root of the source tree, starts a corpus for each fuzzer from
// the built-in rules, their examples and the tests' models.
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "checks.h"
#include "formats/checkpoint/bundle.h"
#include "formats/checkpoint/table.h"
#include "formats/protobuf/fields.h"
#include "graphrw/checkpoint.pb.h"
#include "graphrw/io/files.h"
#include "io/npy.h"
#include "pipeline/pipeline.h"
#include "support/embedded.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

class SeedWriter {
 public:
  explicit SeedWriter(fs::path folder) : folder_(std::move(folder)) {}

  void WriteAll() {
    for (const EmbeddedFile& file : EmbeddedFiles()) {
      if (absl::EndsWith(file.path, ".rules")) WriteParagraphs("rules", file.text);
      if (absl::EndsWith(file.path, ".target")) WriteParagraphs("target", file.text);
    }
    for (const std::string& target : RuleSet::BuiltInTargets()) {
      const RuleSet rules = LoadRules({.target = target}).value();
      for (const Rule& rule : rules.rules()) {
        for (const Example& example : rule.examples) WriteGraph(example.text);
      }
    }
    for (const auto& entry : fs::recursive_directory_iterator("tests/formats/data")) {
      const fs::path& path = entry.path();
      if (path.extension() == ".grw" || path.extension() == ".pbtxt") WriteGraph(Contents(path));
      if (path.extension() == ".index") WriteBundle(path);
      if (path.filename() == "saved_model.pb") {
        Write("saved_model", BytesField(Contents(path), saved_model::kMetaGraph));
      }
    }
    for (const Tensor& tensor :
         {Tensor::Splat(DType::kF32, {2, 3}, 1), Tensor::Splat(DType::kBool, {}, 1),
          Tensor::Splat(DType::kI64, {0, 2}, 1), Tensor::Strings({2}, {"abcd", "e"})}) {
      Write("npy", SerializeNpy(tensor).value());
    }
  }

 private:
  static std::string Contents(const fs::path& path) {
    return std::string(MappedFile::Open(path).value()->bytes());
  }

  void Write(const char* fuzzer, absl::string_view bytes) {
    fs::create_directories(folder_ / fuzzer);
    const std::string name = absl::StrCat("seed-", std::hash<std::string>()(std::string(bytes)));
    Require(WriteFile(folder_ / fuzzer / name, bytes), "writing a seed");
  }

  // A short input runs quickly, and a mutation is more likely to matter in it.
  void WriteParagraphs(const char* fuzzer, absl::string_view text) {
    const std::vector<absl::string_view> paragraphs = absl::StrSplit(text, "\n\n");
    Write(fuzzer, text);
    for (absl::string_view paragraph : paragraphs) {
      Write(fuzzer, absl::StrCat(paragraphs[0], "\n\n", paragraph, "\n"));
    }
  }

  void WriteGraph(const std::string& text) {
    const StoredModel model = ParseModel(text).value();
    Write(model.format == Format::kTextForm ? "text_form" : "graph", text);
    Write("text_form", SerializeModel(model, Format::kTextForm).value());
    Write("graph", SerializeModel(model, Format::kBinaryGraph).value());
  }

  void WriteBundle(fs::path index) {
    const std::string table = Contents(index);
    const TableRows rows = ReadTable(table).value();
    MessageWriter whole;
    MessageWriter by_rows;
    whole.Bytes(bundle_input::kIndex, table);
    for (const auto& row : rows) {
      by_rows.Nested(bundle_input::kRow, [&] {
        by_rows.Bytes(map_entry::kKey, row.first);
        by_rows.Bytes(map_entry::kValue, row.second);
      });
    }
    const int64_t count = ParseMessage<checkpoint::Header>(rows[0].second).value().num_shards();
    for (MessageWriter* out : {&whole, &by_rows}) {
      for (int64_t shard = 0; shard < count; ++shard) {
        out->Bytes(bundle_input::kShard,
                   Contents(index.replace_extension(ShardSuffix(shard, count))));
      }
      out->Bytes(bundle_input::kSlice, "2 6 -:1,3");
      Write("bundle", out->rope().Flatten());
    }
  }

  fs::path folder_;
};

}  // namespace
}  // namespace graphrw

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  graphrw::SeedWriter(argv[1]).WriteAll();
}
