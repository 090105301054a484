// The options that change a model on purpose, and the notes on what was optimized.
#include <string>

#include "absl/strings/str_join.h"
#include "formats/scratch_folder.h"
#include "graphrw/graphrw.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Edits = InScratchFolder;

Model Done(Model model) {
  EXPECT_OK(Optimize(model, Rules::Load().value()));
  return model;
}

Model Done(const std::string& text, const ModelOptions& options = {}) {
  return Done(Model::FromBytes(text, options).value());
}

absl::Status Pruning(const std::string& text, const ModelOptions& options) {
  return Model::FromBytes(text, options).value().Prune();
}

std::string NotesOf(const std::string& text) {
  return absl::StrJoin(Done(text).Notes("out.pb"), "\n");
}

TEST_F(Edits, ANameMayLieInsideAFunction) {
  const char* text =
      "function f(a: f32) { inner = Exp(a); last = Neg(inner); Sin(last) } x = f32[2]; y = f(x)";
  EXPECT_TRUE(SameModule(Done(text, {.outputs = {"inner"}}).module(),
                         "x = f32[2]; inner = Exp(x); output inner"));
  EXPECT_THAT(Done(text, {.inputs = {"last"}, .outputs = {"y"}}).inputs(), ElementsAre("last"));
  EXPECT_ERROR(Pruning(text, {.outputs = {"iner"}}), "did you mean 'inner'");
}

TEST_F(Edits, DevicesAndChecksGoOnRequest) {
  const char* text = R"(x = f32[]; c = CheckNumerics(x) {message = ""}
      y = Exp(c, ^Assert(Less(x, 1.0), x)) {_class = ["loc:@c"]} @"/device:GPU:1"; output y)";
  EXPECT_TRUE(SameModule(Done(text, {.clears_devices = true, .strips_checks = true}).module(),
                         "x = f32[]; y = Exp(x); output y"));
  EXPECT_EQ(CountOps(Done(text, {.clears_devices = true}).module(), "Assert"), 1);
}

TEST_F(Edits, RenamingMaySwapNamesButNotRepeatOne) {
  const char* text =
      "x = f32[2]; inner = Exp(x); y = Split(0, inner) {num_split = 2}; output y, y:1";
  const Model model = Done(text, {.renames = {{"x", "inner"}, {"y:1", "x"}}});
  EXPECT_THAT(model.inputs(), ElementsAre("inner"));
  EXPECT_THAT(model.outputs(), ElementsAre("y", "x"));
  EXPECT_ERROR(Pruning(text, {.renames = {{"x", "y"}}}), "already has");
  EXPECT_ERROR(Pruning(text, {.renames = {{"inner", "z"}}}), "neither an input nor an output");
  EXPECT_ERROR(Pruning(text, {.renames = {{"x", "a b"}}}), "try 'a_b'");
}

TEST_F(Edits, StateBecomesInputsAndOutputs) {
  Model model =
      Done(Model::Load("tests/formats/data/counter", {.signature = "add", .exposes_state = true})
               .value());
  EXPECT_THAT(model.outputs(), ElementsAre("y", "total_next"));
  const auto results = graphrw::Run(model, {{"x", Tensor::Of<float>({2}, {1, 1})},
                                            {"total", Tensor::Of<float>({2}, {5, 6})}})
                           .value();
  EXPECT_TRUE(results[1] == Tensor::Of<float>({2}, {8, 9}));
  EXPECT_OK(model.Save(Path("out.pb")));

  const std::string variable = "v = VariableV2() {dtype = f32, shape = [2]}; x = f32[2]; ";
  EXPECT_TRUE(SameModule(
      Done(variable + "y = Exp(AssignSub(v, x)); output y", {.exposes_state = true}).module(),
      "v = f32[2]; x = f32[2]; v_next = Sub(v, x); y = Exp(v_next); output y, v_next"));
  EXPECT_ERROR(
      Pruning(variable + "y = Exp(ScatterAdd(v, [0, 1], x)); output y", {.exposes_state = true}),
      "cannot expose the variable 'v'");
}

TEST_F(Edits, AGraphTakesItsValuesFromACheckpoint) {
  const std::string path =
      Put("g.grw", "flags = VariableV2() {dtype = bool, shape = [2]}; y = LogicalNot(flags)");
  const Model model =
      Model::Load(path, {.checkpoint = "tests/formats/data/checkpoint/model.index"}).value();
  EXPECT_TRUE(graphrw::Run(model, {}).value()[0] == Tensor::Of<bool>({2}, {false, true}));
  EXPECT_ERROR(Model::Load(path, {.checkpoint = "tests/formats/data/checkpoint"}),
               "name a checkpoint in it");
  EXPECT_ERROR(Model::Load(path, {.checkpoint = "absent"}), "index is missing");
}

TEST_F(Edits, TheNotesTellWhatAUserWouldWantToKnow) {
  EXPECT_THAT(NotesOf("Exp(f32[2])"), IsEmpty());
  EXPECT_THAT(NotesOf(R"(y = Exp(f32[2]) @"/device:GPU:1")"), HasSubstr("--clear-devices"));
  EXPECT_THAT(NotesOf(R"(y = Exp(f32[2]) @"/device:CPU:0")"), IsEmpty());
  EXPECT_THAT(NotesOf("version = i32[]{3}; Exp(f32[2])"), HasSubstr("'version'"));
  EXPECT_THAT(NotesOf("y = _MklSwish(f32[2])"), HasSubstr("may not run on the target 'portable'"));
  auto variance = [](const std::string& axis) {
    return NotesOf("x = f32[?,3]; Mean(SquaredDifference(x, Mean(x, " + axis +
                   ") {keep_dims = true}), " + axis + ")");
  };
  EXPECT_THAT(variance("0"), HasSubstr("training mode"));
  EXPECT_THAT(variance("1"), Not(HasSubstr("training mode")));
}

}  // namespace
}  // namespace graphrw
