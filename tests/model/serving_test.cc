// The SavedModel that is written: its variables, its endpoints and the signatures that share a
// graph.
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/value_numbering.h"
#include "formats/scratch_folder.h"
#include "graphrw/graphrw.h"
#include "model/serving_graph.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kEndpoints = "tests/formats/data/endpoints";
constexpr const char* kShard = "/variables/variables.data-00000-of-00001";

class Serving : public InScratchFolder {
 protected:
  // Saves the graph as a SavedModel, which must compute the same, and returns the size of its
  // graph.
  int64_t GraphBytes(const std::string& text) {
    Model model = Model::FromBytes(text).value();
    EXPECT_OK(model.Save(Path("out")));
    EXPECT_TRUE(Compare(model, Model::Load(Path("out")).value()).value().same());
    return static_cast<int64_t>(fs::file_size(Path("out/saved_model.pb")));
  }
};

TEST_F(Serving, LargeWeightsBecomeVariables) {
  EXPECT_LT(GraphBytes("y = BiasAdd(MatMul(f32[?,600], const f32[600,600]), const f32[600])"),
            10'000);
  EXPECT_EQ(fs::file_size(Path("out") + kShard), 600 * 600 * 4);
  EXPECT_GT(GraphBytes("y = MatMul(f32[?,100], const f32[100,100])"), 40'000);
  EXPECT_TRUE(fs::is_empty(Path("out/variables")));
}

TEST_F(Serving, SoDoThoseInBranchesAndLoops) {
  EXPECT_LT(GraphBytes(R"(
    function t(a: f32) { MatMul(a, const f32[600,600]) }
    function e(a: f32) { Neg(a) }
    function more(i: i32, a: f32) { Less(i, 2) }
    function step(i: i32, a: f32) {
      b = If(Less(i, 1), a) {then_branch = t, else_branch = e}
      return AddV2(i, 1), Tanh(MatMul(b, const f32[600,600]))
    }
    w = While(0, f32[1,600]) {cond = more, body = step}
    y = Identity(w:1))"),
            10'000);
}

TEST_F(Serving, ADamagedCheckpointIsRefusedAndKept) {
  GraphBytes("y = MatMul(f32[?,600], const f32[600,600])");
  std::string bytes = Contents(Path("out") + kShard);
  bytes[1000] ^= 1;
  Overwrite(Path("out") + kShard, bytes);
  EXPECT_ERROR(Model::Load(Path("out")), "the checksum fails");
  EXPECT_TRUE(Contents(Path("out") + kShard) == bytes);
}

std::vector<std::string> SignatureNames(const StoredModel& model) {
  std::vector<std::string> names;
  names.reserve(model.signatures.size());
  for (const Signature& signature : model.signatures) names.push_back(signature.name);
  absl::c_sort(names);
  return names;
}

TEST_F(Serving, EndpointsStayButForThoseThatTrain) {
  Model model = Model::Load(kEndpoints, {.all_signatures = true}).value();
  ASSERT_OK(Optimize(model, Rules::Load().value()));
  ASSERT_OK(model.Save(Path("out")));
  EXPECT_THAT(model.Notes(Path("out")),
              Contains(HasSubstr("'__call__(training=True)' and 'train'")));
  const StoredModel copy = LoadModel(Path("out")).value();
  EXPECT_THAT(SignatureNames(copy),
              ElementsAre("__call__#0", "decoder.decode#0", "same", "serve#0", "serving_default"));
  EXPECT_EQ(CountOps(*copy.module, "MatMul"), 2);
  EXPECT_EQ(CountOps(*copy.module, "VarHandleOp"), 0);
}

TEST_F(Serving, AShapeReachesEqualSignaturesUnlessOneHasItsOwn) {
  auto shapes = [&](const ModelOptions& options) {
    Model model = Model::Load(kEndpoints, options).value();
    EXPECT_OK(Optimize(model, Rules::Load().value()));
    EXPECT_OK(model.Save(Path("out")));
    std::vector<std::string> found;
    const StoredModel copy = ReadModel(Path("out")).value();
    found.reserve(copy.signatures.size());
    for (const Signature& signature : copy.signatures)
      found.push_back(signature.inputs[0].shape.ToString());
    return found;
  };
  EXPECT_THAT(shapes({.shapes = {{"x", Shape::Of({3, 2})}}, .all_signatures = true}),
              ElementsAre("[3,2]", "[3,2]"));
  EXPECT_THAT(shapes({.shapes = {{"same/x", Shape::Of({3, 2})}}, .all_signatures = true}),
              ElementsAre("[3,2]", "[?,2]"));
}

// `a` is computed from `x`, and `b` from `y`.
bool AreTheSame(const std::string& functions, const std::string& nodes) {
  const auto module = Parse(absl::StrCat(functions, " x = f32[2]; y = f32[2]; ", nodes));
  ValueNumbering numbering(*module);
  auto of = [&](const char* input, const char* output) {
    return numbering.Of({NodeNamed(module->graph, input)}, {NodeNamed(module->graph, output)})
        .value()
        .outputs;
  };
  return of("x", "a") == of("y", "b");
}

TEST(ValueNumbering, SeesThroughCallsButNotPastDifferences) {
  const std::string f = "function f(v: f32) { Identity(Mul(Exp(v), 2.0)) }";
  EXPECT_TRUE(AreTheSame(f, "a = f(x); b = Identity(f(y))"));
  EXPECT_TRUE(AreTheSame(f + " function g(v: f32) { Mul(Exp(v), 2.0) }", "a = f(x); b = g(y)"));
  EXPECT_FALSE(AreTheSame(f + " function g(v: f32) { Mul(Exp(v), 3.0) }", "a = f(x); b = g(y)"));
  EXPECT_FALSE(AreTheSame("", "a = LeakyRelu(x); b = LeakyRelu(y) {alpha = 0.5}"));
  EXPECT_FALSE(AreTheSame("", R"(a = Exp(x); b = Exp(y, ^CheckNumerics(y) {message = ""}))"));
  const std::string noise = "function r(v: f32) { RandomUniform(Shape(v)) {dtype = f32} }";
  EXPECT_TRUE(AreTheSame(noise, "a = r(x); b = r(y)"));
  EXPECT_FALSE(AreTheSame(noise, "a = Sub(r(x), r(x)); n = r(y); b = Sub(n, n)"));
}

}  // namespace
}  // namespace graphrw
