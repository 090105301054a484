// TensorFlow wrote the models in tests/formats/data: see conformance/saved_model_cases.py.
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "formats/checkpoint/bundle.h"
#include "formats/model_file.h"
#include "formats/protobuf/fields.h"
#include "formats/scratch_folder.h"
#include "ir/text_form.h"
#include "model/saving.h"
#include "model/serving_graph.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kCheckpoint = "tests/formats/data/checkpoint/model";

std::string Entry(absl::string_view key, absl::string_view slice = "") {
  const Bundle bundle = Bundle::Open(kCheckpoint, [](const std::string& suffix) {
                          const auto file = MappedFile::Open(kCheckpoint + suffix).value();
                          return Bundle::Bytes{file->bytes(), file};
                        }).value();
  const auto tensor = bundle.Read(key, slice);
  return tensor.ok() ? PrintAttrValue(*tensor) : MessageOf(tensor);
}

TEST(Bundle, ReadsEachKindOfVariable) {
  EXPECT_EQ(Entry("flags"), "bool[2]{true,false}");
  EXPECT_EQ(Entry("empty"), "f32[0,3]{}");
  EXPECT_EQ(Entry("words"), R"(string[3]{"a","",")" + std::string(200, 'b') + "\"}");
  EXPECT_THAT(Entry("absent"), HasSubstr("the checkpoint has no 'absent'"));
}

TEST(Bundle, AssemblesAnyBoxOfAPartitionedVariable) {
  std::vector<float> counting(400);
  std::iota(counting.begin(), counting.end(), 0);
  EXPECT_EQ(Entry("rows"), PrintAttrValue(Tensor::Of<float>({200, 2}, counting)));
  EXPECT_EQ(Entry("rows", "200 2 133,2:1,1"), "f32[2,1]{267,269}");
  EXPECT_EQ(Entry("columns", "2 6 -:1,3"), "f32[2,3]{1,2,3,7,8,9}");
  EXPECT_THAT(Entry("columns", "2 6 -:5,2"), HasSubstr("outside its shape"));
  EXPECT_THAT(Entry("columns", "2 7 -:-"), HasSubstr("it has the shape [2,6]"));
}

using Checkpoint = InScratchFolder;

TEST_F(Checkpoint, IsFrozenAndFoundByAnyOfItsNames) {
  for (const char* suffix : {"", ".meta", ".index", ".data-00001-of-00002"}) {
    const auto model = LoadModel(absl::StrCat(kCheckpoint, suffix), {.outputs = {"all_columns"}});
    ASSERT_OK(model);
    EXPECT_EQ(model->format, Format::kCheckpoint);
    EXPECT_THAT(PrintModule(*model->module), HasSubstr("columns/part_1 = f32[2,2]{2,3,8,9}"));
    EXPECT_EQ(CountOps(*model->module, "VariableV2") + CountOps(*model->module, "RestoreV2"), 0);
  }
  EXPECT_ERROR(LoadModel("tests/formats/data/checkpoint"), "did you mean");
  EXPECT_ERROR(LoadModel(kCheckpoint, {.outputs = {"all_row"}}), "did you mean 'all_rows'");
}

TEST_F(Checkpoint, IsRestoredByItsVariablesNamesWhereItHasNoSaver) {
  const std::string path = Copy("checkpoint") + "/model.meta";
  const ReadOptions options = {.outputs = {"all_columns", "all_words"}};
  const std::string expected = PrintModule(*LoadModel(path, options).value().module);
  const std::string original = Contents(path);
  std::string without_saver;
  for (FieldReader field(original); field.Next();) {
    if (field.tag() != BytesTag(saved::MetaGraph::kSaverDefFieldNumber))
      field.AppendTo(without_saver);
  }
  ASSERT_LT(without_saver.size(), original.size());
  Overwrite(path, without_saver);
  EXPECT_EQ(PrintModule(*LoadModel(path, options).value().module), expected);
}

TEST_F(Checkpoint, NamesTheFileThatIsMissingOrDamaged) {
  const std::string prefix = Copy("checkpoint") + "/model";
  const std::string shard = prefix + ".data-00001-of-00002";
  std::string bytes = Contents(shard);
  bytes[100] ^= 1;
  Overwrite(shard, bytes);
  EXPECT_ERROR(LoadModel(prefix), shard + ": this shard of the checkpoint is corrupt");
  Overwrite(shard, "short");
  EXPECT_ERROR(LoadModel(prefix), shard + ": this shard of the checkpoint is cut short");
  Overwrite(shard, "version https://git-lfs.github.com/spec/v1");
  EXPECT_ERROR(LoadModel(prefix), shard + ": it is a Git LFS pointer");
  fs::remove(shard);
  EXPECT_ERROR(LoadModel(prefix), shard + ": this shard of the checkpoint is missing");

  std::string index = Contents(prefix + ".index");
  index[20] ^= 1;
  Overwrite(prefix + ".index", index);
  EXPECT_ERROR(LoadModel(prefix), ".index: the data is cut short or damaged");
  fs::remove(prefix + ".index");
  EXPECT_ERROR(LoadModel(prefix), ".index: the checkpoint's index is missing");
  Overwrite(prefix, index);
  EXPECT_ERROR(LoadModel(prefix + ".meta"), "version 1 checkpoint");
  EXPECT_ERROR(LoadModel(prefix), "version 1 checkpoint");
  EXPECT_ERROR(LoadModel("tests/formats/data/counter/variables/variables"), "has no .meta file");
}

using SavedModel = InScratchFolder;

TEST_F(SavedModel, FreezesWhatTheKeptSignaturesDoNotWrite) {
  const StoredModel both = LoadModel("tests/formats/data/counter").value();
  EXPECT_THAT(both.DeclaredInputs(), ElementsAre("x", "add/x"));
  EXPECT_THAT(both.DeclaredOutputs(), ElementsAre("y", "add/y", "initialize"));
  EXPECT_EQ(CountOps(*both.module, "VarHandleOp"), 1);
  EXPECT_EQ(CountOps(*both.module, "SaveV2") + CountOps(*both.module, "RestoreV2"), 0);
  EXPECT_ERROR(SaveModel(both, Path("m.pb")), "its variable 'total' is written");

  const auto one = LoadModel("tests/formats/data/counter", {.main_signature_only = true});
  EXPECT_THAT(PrintModule(*one.value().module), HasSubstr("total = f32[2]{1,2}"));
  EXPECT_THAT(one->initializers, IsEmpty());
  EXPECT_OK(SaveModel(*one, Path("m.pb")));
}

TEST_F(SavedModel, GivesKeysPrecedenceOverTheGraphsOwnNames) {
  const StoredModel model = LoadModel("tests/formats/data/reference_variables").value();
  const Graph& graph = model.module->graph;
  EXPECT_TRUE(NodeNamed(graph, "x")->Is("Placeholder"));
  EXPECT_TRUE(NodeNamed(graph, "y")->Is("Identity"));
  EXPECT_TRUE(NodeNamed(graph, "rest/x")->Is("PlaceholderWithDefault"));
}

TEST_F(SavedModel, ListsTheChoicesForAWrongSignatureOrTag) {
  EXPECT_ERROR(LoadModel("tests/formats/data/counter", {.signature = "sub"}),
               "'add', 'serving_default'");
  EXPECT_ERROR(LoadModel("tests/formats/data/counter", {.tags = {"train"}}), "--tags: 'serve'");
}

TEST_F(SavedModel, KeepsTablesAndAssetsInTheFolderForm) {
  const std::string folder = Copy("vocabulary");
  const StoredModel model = LoadModel(folder).value();
  EXPECT_ERROR(SaveModel(model, Path("m.pb")), "the asset 'words.txt'; name a folder");
  ASSERT_OK(SaveModel(model, folder));
  EXPECT_THAT(Listing(), ElementsAre("vocabulary"));

  EXPECT_EQ(Contents(folder + "/assets/words.txt"), "red\ngreen\nblue\n");
  const StoredModel copy = LoadModel(folder).value();
  EXPECT_EQ(copy.DeclaredInputs(), model.DeclaredInputs());
  EXPECT_EQ(CountOps(*copy.module, "InitializeTableFromTextFileV2"), 1);
  EXPECT_OK(SaveModel(LoadModel(folder, {.signature = "twice"}).value(), Path("m.pb")));
}

TEST_F(SavedModel, NeverReplacesAFolderThatHoldsAnythingElse) {
  const std::string folder = Copy("counter");
  const StoredModel model = LoadModel(folder).value();
  EXPECT_ERROR(SaveModel(model, Path("")), "would destroy");
  std::filesystem::create_directory(Path("other"));
  Put("other/notes", "");
  EXPECT_ERROR(SaveModel(model, Path("other")), "not a SavedModel");
  Put("counter/notes.txt", "mine");
  EXPECT_ERROR(SaveModel(model, folder + "/"), "holds 'notes.txt'");
  fs::create_directory(Path("empty"));
  EXPECT_OK(SaveModel(model, Path("empty")));
}

TEST_F(SavedModel, NeverReadsOutsideItsFolder) {
  const std::string folder = Copy("vocabulary");
  const std::string graph = Contents(folder + "/saved_model.pb");
  Put("key", "secret");
  for (const char* name : {"../../key", "/dev/null"}) {
    Overwrite(folder + "/saved_model.pb", absl::StrReplaceAll(graph, {{"words.txt", name}}));
    EXPECT_ERROR(LoadModel(folder), "lies outside the model's folder");
  }
  Overwrite(folder + "/saved_model.pb", graph);
  fs::remove(folder + "/assets/words.txt");
  EXPECT_ERROR(LoadModel(folder), "'words.txt' is missing");
  fs::create_symlink(Path("key"), folder + "/assets/words.txt");
  EXPECT_ERROR(LoadModel(folder), "a link that leads out of the model");
}

TEST_F(SavedModel, IsReadFromTextWhoseGraphHasOnlyKnownFields) {
  const std::string text = R"(meta_graphs {
    meta_info_def { tags: "serve" tensorflow_version: "1.4.0" }
    graph_def { node { name: "in" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } } }
    collection_def { key: "saved_model_assets" value { any_list { value {
      [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "in:0" } filename: "f" }
    } } } }
    signature_def { key: "only" value { outputs { key: "_a b" value { name: "in:0" } } } }
    object_graph_def { nodes { children { node_id: 1 } } } })";
  fs::create_directory(Path("assets"));
  Put("assets/f", "");
  const auto model = LoadModel(Put("saved_model.pbtxt", text));
  ASSERT_OK(model);
  EXPECT_THAT(model->DeclaredInputs(), ElementsAre("in"));
  EXPECT_THAT(model->DeclaredOutputs(), ElementsAre("key_a_b"));
  Put("saved_model.pbtxt", absl::StrReplaceAll(text, {{"op:", "colour: 1 op:"}}));
  EXPECT_ERROR(LoadModel(Path("")), "no field named 'colour'");
}

}  // namespace
}  // namespace graphrw
