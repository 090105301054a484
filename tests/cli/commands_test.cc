// What each command does.
#include <nlohmann/json.hpp>

#include "cli/shell.h"

namespace graphrw {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kWrongRule = R"(
rule relu6-is-tanh
  Relu6(x) => Tanh(x)
  example Neg(Relu6(f32[3]))
)";

TEST_F(Shell, OptimizeSumsUpWhatItDid) {
  EXPECT_THAT(Output("graphrw optimize model.pb -o small.pb"),
              AllOf(HasSubstr("outputs  probabilities"), ContainsRegex("ops +25 +[0-9]+\n"),
                    HasSubstr("scale-into-weights")));
  const json report = Json("graphrw optimize model.pb -o again.pb");
  EXPECT_LE(report["after"]["ops"], 10);
  EXPECT_EQ(report["after"]["file_bytes"], Get("small.pb").size());
  EXPECT_EQ(Get("again.pb"), Get("small.pb"));
  EXPECT_EQ(Json("graphrw optimize small.pb -o small.pb")["firings"], json::object());
}

TEST_F(Shell, OptimizeTakesAnInterface) {
  Put("in.grw", R"(
    x = f32[?,?]; training = bool[]
    cut = Exp(x); y = SelectV2(training, Sin(cut), Cos(cut)); z = Neg(y))");
  for (const char* shape : {"cut=?,3", "'cut=(None, 3)'", "'cut=[-1,3]'"}) {
    Output(std::string("graphrw optimize --inputs cut --set training=false in.grw -o out.pb ") +
           "--outputs 'y, z:0' --shape " + shape);
    const json model = Json("graphrw inspect out.pb --outputs y,z");
    EXPECT_EQ(model["inputs"], R"([{"name": "cut", "dtype": "f32", "shape": ["s1", 3]}])"_json);
    EXPECT_FALSE(model["nodes_by_op"].contains("Exp"));
  }
  Output("graphrw verify in.grw out.pb --inputs cut --set training=false --shape cut=?,3");
}

TEST_F(Shell, OptimizeTakesAndDropsRules) {
  Put("in.grw", "y = Neg(Sub(i32[2], Identity(i32[2])))");
  EXPECT_EQ(Json("graphrw optimize in.grw -o out.pb --rules examples/my.rules "
                 "--disable drop-pass-through")["firings"],
            R"({"negated-difference": 1})"_json);
}

TEST_F(Shell, AGraphBecomesASavedModelAndBack) {
  Output("graphrw optimize model.pb -o saved");
  const json signature = Json("graphrw inspect saved")["signatures"][0];
  EXPECT_EQ(signature["name"], "serving_default");
  EXPECT_EQ(signature["inputs"][0]["name"], "image");
  Output("graphrw optimize saved -o shaped --shape image=2,32,32,3");
  EXPECT_EQ(Json("graphrw inspect shaped")["outputs"][0]["shape"], json({2, 10}));
  Output("graphrw convert saved frozen.pb");
  Output("graphrw verify saved frozen.pb --signature serving_default");
}

TEST_F(Shell, ConvertAndPrintLoseNothing) {
  Output(R"(
    graphrw convert model.pb a.pbtxt; graphrw convert a.pbtxt b.grw; graphrw convert b.grw c.pb
    cmp model.pb c.pb
    graphrw print model.pb --all | cmp - b.grw)");
  EXPECT_THAT(Output("graphrw print model.pb --shapes"),
              AllOf(HasSubstr("{...}"), HasSubstr("f32[s1,16,16,64]")));
}

TEST_F(Shell, VerifyingNamesTheRewriteAtFaultAndWritesNothing) {
  Put("wrong.rules", kWrongRule);
  EXPECT_TRUE(Fails("graphrw optimize model.pb -o out.pb --rules wrong.rules --verify", 1,
                    "rule 'relu6-is-tanh' at node 'features'"));
  EXPECT_FALSE(Exists("out.pb"));
  EXPECT_EQ(Json("graphrw optimize model.pb -o right.pb --verify")["verification"]["same"], true);

  Output("graphrw optimize model.pb -o plain.pb; cmp plain.pb right.pb");
  Output("graphrw optimize model.pb -o wrong.pb --rules wrong.rules");
  const Finished differs = Try("graphrw verify model.pb wrong.pb");
  EXPECT_EQ(differs.status, 1);
  EXPECT_THAT(differs.out, AllOf(HasSubstr("differ"), HasSubstr("probabilities")));
}

TEST_F(Shell, VerifyingNothingIsNoPass) {
  Put("refuses.grw", "x = f32[2]; check = Assert(false, x); y = Neg(x, ^check)");
  EXPECT_TRUE(Fails("graphrw verify refuses.grw refuses.grw", 3, "could not be compared"));
  EXPECT_TRUE(Fails("graphrw optimize refuses.grw -o out.pb --verify", 3, "Nothing was written"));
  Output("test ! -e out.pb");
}

TEST_F(Shell, VerifySaysWhatItLeftOutAndChecksTheTarget) {
  Put("custom.grw", "y = Custom(f32[2]) -> (f32)");
  EXPECT_THAT(Output("graphrw verify custom.grw custom.grw"), HasSubstr("Not run"));
  Put("plain.grw", "x = f32[2]; y = Mul(x, Sigmoid(x))");
  Put("fused.grw", "x = f32[2]; y = _MklSwish(x)");
  Output("graphrw verify plain.grw fused.grw --target onednn");
  EXPECT_THAT(Try("graphrw verify plain.grw fused.grw --target portable").out,
              HasSubstr("will not run on"));
}

TEST_F(Shell, AStringInputTakesAFilesBytes) {
  Put("length.grw", "text = string[?]; y = StringLength(text)");
  Put("sound.wav", "RIFF...");
  EXPECT_THAT(Output("graphrw run length.grw --input sound.wav"), HasSubstr("  7\n"));
}

TEST_F(Shell, RunReadsAndWritesArrays) {
  Put("make.grw", "x = Identity([1.0, -2.0, inf])");
  Put("two.grw",
      R"(x = f32[?]; %"../a" = Neg(x); %"..:a" = Less(x, 0.0); output %"../a", %"..:a")");
  Output("graphrw run make.grw -o x.npy");
  const json outputs = Json("graphrw run two.grw --input x=x.npy")["outputs"];
  EXPECT_EQ(outputs[0]["values"], json({-1.0, 2.0, "-inf"}));
  EXPECT_EQ(outputs[1]["values"], json({false, true, false}));
  EXPECT_THAT(Output("graphrw run two.grw --input x=x.npy -o out"), HasSubstr("-1, 2, -inf"));
  EXPECT_EQ(Output("LC_ALL=C ls out"), "___a-2.npy\n___a.npy\n");
  EXPECT_TRUE(Fails("graphrw run two.grw --random -o y.npy", 1, "2 outputs"));
  EXPECT_TRUE(Fails("graphrw run two.grw", 1, "'x'"));
}

TEST_F(Shell, RulesAreListedAndChecked) {
  EXPECT_THAT(Output("graphrw rules list --disable drop-pass-through"),
              ContainsRegex("drop-pass-through +.off. These ops"));
  EXPECT_THAT(Json("graphrw rules list --rules examples/my.rules")["rules"].dump(),
              HasSubstr("examples/my.rules:2"));
  EXPECT_EQ(Json("graphrw rules check examples/my.rules")["rules"].size(), 1);
  Put("wrong.rules", kWrongRule);
  const Finished wrong = Try("graphrw rules check wrong.rules");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, AllOf(HasSubstr("wrong.rules:2: relu6-is-tanh"), HasSubstr("Tanh(")));
  Put("none.rules", "# Nothing yet.\n");
  EXPECT_TRUE(Fails("graphrw rules check none.rules", 1, "no rule"));
}

TEST_F(Shell, InspectHoldsAModelAgainstATarget) {
  Put("in.grw", R"(
    x = f32[1,4]; paddings = i32[2,2]
    layer/product = MatMul(x, const f32[4,3])
    layer/odd = Custom(Pad(layer/product, paddings)) -> (f32))");
  const json target = Json("graphrw inspect in.grw --target opencv")["target"];
  EXPECT_EQ(target["unsupported"].back()["node"], "layer/odd");
  EXPECT_EQ(target["variable_operands"][0]["op"], "Pad");
  EXPECT_THAT(target["cost_by_op"], testing::Contains(R"({"name": "MatMul", "cost": 12})"_json));
  EXPECT_TRUE(Json("graphrw inspect in.grw")["target"].is_null());
}

TEST_F(Shell, RunTakesAnArchiveAndTheBytesOfAFile) {
  const std::filesystem::path archive = std::filesystem::absolute("tests/formats/data/inputs.npz");
  Put("sum.grw", "a = i32[2]; b = i32[]; y = AddV2(a, b)");
  EXPECT_EQ(Json("graphrw run sum.grw --input " + archive.string())["outputs"][0]["values"].dump(),
            "[11,12]");
  Put("length.grw", "y = StringLength(string[])");
  Put("photo.jpg", "12345");
  EXPECT_EQ(Json("graphrw run length.grw --input photo.jpg")["outputs"][0]["values"].dump(), "[5]");
}

TEST_F(Shell, MatchAndExplainReport) {
  EXPECT_EQ(Output("graphrw match 'Relu6(x)' model.pb"),
            "features (Relu6)\n  x = norm f32[s1,16,16,64]\n1 match\n");
  EXPECT_EQ(Json("graphrw match 'Tanh(x)' model.pb")["matches"], json::array());
  EXPECT_TRUE(Fails("graphrw match 'Relu7(x)' model.pb", 1, "pattern:1:1"));
  EXPECT_THAT(Output("graphrw explain model.pb --node padded"), HasSubstr("pad-into-convolution"));
  EXPECT_EQ(Json("graphrw explain model.pb --rule scale-into-weights")["firings"].size(), 3);
}

TEST_F(Shell, AScrambledModelDiffersButOptimizesAlike) {
  EXPECT_THAT(Output("graphrw scramble model.pb -o public.pb"), HasSubstr("Kept as they are"));
  EXPECT_EQ(Try("graphrw verify model.pb public.pb").status, 1);
  EXPECT_EQ(Json("graphrw optimize public.pb -o a.pb --verify")["firings"],
            Json("graphrw optimize model.pb -o b.pb")["firings"]);

  Output("graphrw convert model.pb saved; mkdir -p saved/assets; echo secret >saved/assets/words");
  EXPECT_TRUE(Fails("graphrw scramble saved -o public", 1, "assets/words"));
}

TEST_F(Shell, TheReportTracesNodesAndKeepsNamesAsText) {
  Put("in.grw", R"(
    %"<img src=x onerror=alert(1)>" = const f32[2,2]
    %"{{ops}}</script>" = MatMul(f32[1,2], %"<img src=x onerror=alert(1)>")
    y = Mul(%"{{ops}}</script>", 2.0))");
  Output("graphrw optimize in.grw -o out.grw --report page.html");
  EXPECT_THAT(
      Get("page.html"),
      AllOf(Not(HasSubstr("<img")), Not(HasSubstr("http:")), Not(HasSubstr("https:")),
            HasSubstr("<svg"),
            ContainsRegex("<b>Const</b>[^\n]*<code>&lt;img src[^\n]*by scale-into-weights"),
            ContainsRegex("<b>MatMul</b> <code>y</code>[^\n]*<code>..ops..&lt;/script&gt;")));
}

TEST_F(Shell, TheExamplesRun) {
  EXPECT_THAT(Output("optimize_file model.pb small.pb"), HasSubstr("25 ops became"));
  Output("graphrw verify model.pb small.pb");
  EXPECT_THAT(Output("build_and_walk"),
              AllOf(HasSubstr("Const [2,2] 2 4 6 8"), Not(HasSubstr("\nMul"))));
  EXPECT_THAT(Output("custom_rules"),
              AllOf(HasSubstr("y = AddV2(x, Sigmoid)"), Not(HasSubstr("Abs"))));
}

}  // namespace
}  // namespace graphrw
