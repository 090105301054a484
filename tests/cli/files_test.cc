// No file is lost, and paths and options work as people type them.

#include <nlohmann/json.hpp>

#include "cli/shell.h"

namespace graphrw {
namespace {

using testing::HasSubstr;

class Files : public Shell {
 protected:
  Files() {
    const std::string data = std::filesystem::absolute("tests/formats/data");
    Output("cp -r " + data + "/{checkpoint,vocabulary,counter} .");
  }
  // Can this process mount, in a namespace of its own?
  bool CanMount() const { return Try("unshare -m mount -t tmpfs none examples").status == 0; }
};

TEST_F(Files, NothingThatIsReadIsOverwritten) {
  Output(R"(
    cp examples/my.rules rules; echo 'target mine extends portable' >mine
    graphrw run model.pb --random --outputs image -o arrays
    ln checkpoint/model.data-00000-of-00002 hard; ln -s checkpoint soft
    cp model.pb counter/variables/inner.pb)");
  const std::string sums = "find * -type f | sort | xargs cksum";
  const std::string before = Output(sums);
  const std::string checkpoint = "graphrw convert checkpoint/model.meta --outputs all_rows ";
  for (const std::string& command : {
           checkpoint + "hard",
           checkpoint + "soft/model.data-00001-of-00002",
           checkpoint + "absent/../checkpoint/model.index",
           std::string("graphrw convert vocabulary vocabulary/assets/words.txt"),
           std::string("graphrw convert counter/variables/inner.pb counter"),
           std::string("graphrw convert model.pb - >>model.pb"),
           std::string("graphrw optimize model.pb --rules rules -o ./rules"),
           std::string("graphrw optimize model.pb --target mine -o mine"),
           std::string("graphrw optimize model.pb --rules rules -o a.pb --report rules"),
           std::string("graphrw optimize vocabulary -o out --report vocabulary/assets/words.txt"),
           std::string("graphrw run model.pb --input arrays/image.npy --outputs image -o arrays"),
       }) {
    EXPECT_TRUE(Fails(command, 1, "would destroy"));
  }
  EXPECT_TRUE(Fails("graphrw scramble counter/saved_model.pb -o counter/", 1, "lose its weights"));
  EXPECT_EQ(Output(sums), before);
}

TEST_F(Files, AModelMayReplaceItself) {
  Output("graphrw optimize counter/saved_model.pb -o counter; graphrw inspect counter");
  // The shell stays in the folder, which must therefore stay the same one.
  EXPECT_EQ(Output("cd vocabulary; graphrw convert . .; ls -A . variables | xargs"),
            ".: assets saved_model.pb variables variables: variables.data-00000-of-00001 "
            "variables.index\n");
}

TEST_F(Files, WritesIntoMountsAndOverlays) {
  if (!CanMount()) GTEST_SKIP() << "this needs the right to mount";
  Output(R"(
    graphrw convert vocabulary expected; graphrw convert model.pb expected.pb
    mkdir -p volume/lost+found out layers merged; touch file.pb mounted.pb
    unshare -m bash -ec '
      mount --bind volume out; graphrw convert counter out; graphrw convert vocabulary out
      mount --bind file.pb mounted.pb; graphrw convert model.pb mounted.pb
      mount -t tmpfs none layers; mkdir layers/{lower,upper,work}; cp -r counter layers/lower
      mount -t overlay none merged \
        -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work,redirect_dir=off
      graphrw convert vocabulary merged/counter; diff -r expected merged/counter
      test $(ls -A merged) = counter'
    rmdir volume/lost+found; diff -r expected volume; cmp expected.pb file.pb)");
}

TEST_F(Files, ADashIsAStandardStream) {
  Output(
      "graphrw optimize model.pb -o small.pb; graphrw optimize - -o - <model.pb | cmp - small.pb");
  EXPECT_EQ(Output("graphrw run model.pb --random -o - | head -c 6 | tail -c 5"), "NUMPY");
  EXPECT_THAT(Output("script -qc 'graphrw convert model.pb -' /dev/null"), HasSubstr("a terminal"));
}

TEST_F(Files, ANameThatPromisesAnotherFormatIsRefused) {
  for (const char* name : {"a.TFLite", "a.pb.gz", "a.json", "a.7z", "a.mlpackage"}) {
    EXPECT_TRUE(Fails(std::string("graphrw convert model.pb ") + name, 1, "does not write"));
  }
  EXPECT_TRUE(Fails("graphrw run model.pb --random -o a.npz", 1, "does not write"));
  EXPECT_TRUE(Fails("graphrw optimize model.pb -o a.pb --report a.pdf", 1, "does not write"));
  Output("graphrw convert model.pb a.graphdef");
}

TEST_F(Files, AFailedRunLeavesNoReport) {
  EXPECT_TRUE(
      Fails("graphrw optimize vocabulary -o a.pb --report new/a.html", 1, "no frozen form"));
  EXPECT_FALSE(Exists("new"));
  Output("graphrw optimize vocabulary -o served/1 --report served/1/report.html");
  EXPECT_TRUE(Exists("served/1/report.html"));
}

TEST_F(Files, OptionsAreTakenAsTyped) {
  Put("in.grw", "x = f32[?,?,3]; k = f32[*]; z = f32[?]; y = Mul(Mul(x, k), z); output y");
  for (const char* shape : {"x=2,4,3", "x:0=2x4x3", "'x=(2, 4, 3)'", "'x:0[2,4,3]'", "x:2,4,3",
                            "'z=3;x=2X4X3'", "2,4,3 --set k=1"}) {
    const std::string command = std::string("graphrw inspect in.grw --shape ") + shape;
    EXPECT_EQ(Json(command)["inputs"][0]["shape"], nlohmann::json({2, 4, 3})) << shape;
  }
  EXPECT_TRUE(Fails("graphrw inspect in.grw --shape 2,4,3", 1, "say which"));
  auto set = [&](const std::string& value) {
    return Json("graphrw run in.grw --outputs \"['k']\" --set k=" + value)["outputs"][0]["values"];
  };
  EXPECT_EQ(set(".5"), nlohmann::json({0.5}));
  EXPECT_EQ(set("+2."), nlohmann::json({2.0}));
  EXPECT_EQ(set("1E+2"), nlohmann::json({100.0}));
  EXPECT_EQ(set("'(-.5, 2,)'"), nlohmann::json({-0.5, 2.0}));
  EXPECT_EQ(set("'[ 1.  2.]'"), nlohmann::json({1.0, 2.0}));
}

TEST_F(Files, AGraphThatLacksItsWeightsIsToldSo) {
  Put("in.pbtxt", "node { name: 'x' op: 'Placeholder' } node { name: 'y' op: 'Neg' input: 'w' }");
  EXPECT_TRUE(Fails("graphrw optimize in.pbtxt -o out.pb", 1, "'w' does not exist"));
}

TEST_F(Files, VariablesWithoutValuesAreNamed) {
  Put("in.grw", R"(w = VarHandleOp() {dtype = f32, shape = [2]}; x = f32[2]; p = bool[]
    y = Mul(x, ReadVariableOp(w) {dtype = f32}); z = Exp(x)
    maybe = Merge(Switch(x, p), ReadVariableOp(Switch(w, p):1) {dtype = f32}))");
  const Finished bare = Try("graphrw optimize in.grw -o out.pb --outputs y");
  EXPECT_EQ(bare.status, 0);
  EXPECT_THAT(bare.err, HasSubstr("not frozen: the variable 'w'"));
  EXPECT_TRUE(Fails("graphrw optimize in.grw -o none --outputs y", 1, "'w' has no value"));
  EXPECT_EQ(Try("graphrw optimize in.grw -o branch --outputs maybe").status, 0);
  EXPECT_EQ(Try("graphrw optimize in.grw -o some --outputs y,z").status, 0);
  EXPECT_THAT(Try("graphrw optimize some -o again").err, HasSubstr("Some calls will fail"));
  EXPECT_TRUE(Fails("graphrw optimize some -o frozen.pb", 1, "'w' has no value"));
  Output("graphrw optimize some -o frozen.pb --outputs z");
}

}  // namespace
}  // namespace graphrw
