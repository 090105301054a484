#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "graphrw/graphrw.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

Inspection InspectText(const std::string& text) {
  Model model = Model::FromBytes(text).value();
  return Inspect(model).value();
}

TEST(Inspect, CountsParametersAndFlops) {
  const Inspection inspection = InspectText(R"(
    x = f32[?,8,8,3]
    kernel = const f32[3,3,3,4]
    conv = Conv2D(x, kernel) {padding = "SAME", strides = [1,2,2,1]}
    dense = const f32[64,10]
    y = MatMul(Reshape(conv, [-1,64]), dense))");
  EXPECT_EQ(inspection.census.ops, 3);
  EXPECT_EQ(inspection.census.parameters, 108 + 640);
  EXPECT_EQ(inspection.flops, 2 * (4 * 4 * 108 + 640));
  ASSERT_EQ(inspection.largest_weights.size(), 2);
  EXPECT_EQ(inspection.largest_weights[0].tensor.name, "dense");
  EXPECT_EQ(inspection.largest_weights[0].bytes, 2560);
  EXPECT_TRUE(inspection.outputs[0].shape.dim(0).SameAs(inspection.inputs[0].shape.dim(0)));
}

TEST(Inspect, CountsAFunctionOnceForEachCall) {
  const Inspection inspection = InspectText(R"(
    function square(a: f32) { MatMul(a, a) }
    function twice(a: f32) { Sub(square(a), square(Neg(a))) }
    y = Sub(twice(f32[3,3]), twice(f32[3,3])))");
  EXPECT_EQ(inspection.flops, 4 * 2 * 27);
}

TEST(Inspect, FindsWhatTrainingLeft) {
  const Inspection inspection = InspectText(R"(
    x = f32[2]
    is_training = bool[]
    w = VariableV2() {dtype = f32, shape = [2]}
    y = Mul(x, w)
    gradients/y = Neg(y)
    step = ApplyGradientDescent(w, 0.1, gradients/y)
    output y)");
  std::vector<std::string> found;
  found.reserve(inspection.training_leftovers.size());
  for (const auto& leftover : inspection.training_leftovers) found.push_back(leftover.example);
  EXPECT_THAT(found, ElementsAre("step", "gradients/y", "w", "is_training"));
  EXPECT_GE(inspection.unneeded_nodes, 3);
  EXPECT_TRUE(InspectText("Relu(f32[2])").training_leftovers.empty());
}

TEST(Inspect, ShowsAGraphWithoutOutputs) {
  const Inspection inspection = InspectText(R"(
    w = VariableV2() {dtype = f32, shape = [2]}
    x = f32[2]
    step = ApplyGradientDescent(w, 0.1, x))");
  EXPECT_EQ(inspection.inputs.at(0).name, "x");
  EXPECT_TRUE(inspection.outputs.empty());
  EXPECT_EQ(inspection.census.nodes, 4);
}

TEST(FindMatches, TellsWhatEachNameStandsFor) {
  Model model = Model::FromBytes(R"(
    function f(a: f32) { attributes {_implements = "op"} return Mul(a, 2.0) }
    x = f32[3]; c = const f32[3]
    outer = Mul(c, x)
    Mul(f(outer), x))")
                    .value();
  const auto matches = FindMatches(model, Rules::Load().value(), "Mul(v, k: const)").value();
  ASSERT_EQ(matches.size(), 2);
  EXPECT_EQ(matches[0].root.node, "outer");
  EXPECT_EQ(matches[0].bindings[0].first, "v");
  EXPECT_EQ(matches[0].bindings[0].second[0].name, "x");
  EXPECT_EQ(matches[1].root.function, "f");
}

TEST(FindMatches, SeesThroughCalls) {
  const Model model = Model::FromBytes("function f(a: f32) { Relu(a) } f(Exp(f32[3]))").value();
  EXPECT_EQ(FindMatches(model, Rules::Load().value(), "Relu(Exp(_))").value().size(), 1);
}

TEST(ToDot, DrawsOnlyTheNeighbourhood) {
  Model model =
      Model::FromBytes("a = f32[2]; b = Neg(a); c = Exp(b); d = Sin(c); e = Cos(d)").value();
  EXPECT_THAT(ToDot(model, {.around = "c", .radius = 1}).value(),
              AllOf(HasSubstr("Neg"), HasSubstr("Sin"), Not(HasSubstr("Placeholder")),
                    Not(HasSubstr("Cos"))));
  EXPECT_THAT(ToDot(model).value(), AllOf(HasSubstr("Placeholder"), HasSubstr("Cos")));
}

class Scrambled {
 public:
  explicit Scrambled(const std::string& text, uint64_t seed = 0)
      : original_(Parse(text)), model_(Model::FromBytes(text).value()) {
    Scramble(model_, seed).value();
  }

  const Tensor& operator[](absl::string_view name) const {
    return *NodeNamed(model_.module().graph, name)->output()->constant();
  }
  bool Keeps(absl::string_view name) const {
    return (*this)[name] == *NodeNamed(original_->graph, name)->output()->constant();
  }

 private:
  std::unique_ptr<Module> original_;
  Model model_;
};

TEST(Scramble, ReplacesWeightsOfEveryType) {
  const Scrambled scrambled(R"(
    a = const f32[2]; b = const f16[9]; c = const bf16[9]; d = const f64[9]; e = const u8[30]
    f = qi8[8]{1,2,3,4,5,6,7,8}; g = const i32[65]; h = string[3]{"secret", "other", "secret"}
    i = c64[2]{(1,2),(3,4)}
    output a)");
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h", "i"}) {
    EXPECT_FALSE(scrambled.Keeps(name)) << name;
  }
  EXPECT_THAT(scrambled["g"].values<int32_t>(), Each(AllOf(Ge(0), Le(7))));
  EXPECT_THAT(scrambled["h"].string_at(0), Not(HasSubstr("secret")));
  EXPECT_EQ(scrambled["h"].string_at(0), scrambled["h"].string_at(2));
  EXPECT_NE(scrambled["h"].string_at(0), scrambled["h"].string_at(1));
}

TEST(Scramble, KeepsWhatRulesAndShapesDependOn) {
  const Scrambled scrambled(R"(
    function f(a: f32, n: i32) { Reshape(a, Pack(n, -1)) }
    half = f32[]{0.5}; ones = f32[4]{1}; cubic = f32[]{0.044715}
    perm = i32[2]{1,0}; rows = i32[]{7}; width = i32[]{13}; x = f32[?,?]
    output f(Transpose(x, perm), rows), Equal(Size(x), width))");
  for (const char* name : {"half", "ones", "cubic", "perm", "rows", "width"}) {
    EXPECT_TRUE(scrambled.Keeps(name)) << name;
  }
}

TEST(Scramble, WidensQuantizationRanges) {
  const Scrambled scrambled(R"(low = f32[2]{-1.3,0.7}; high = f32[2]{2.7,0.9}
    FakeQuantWithMinMaxVarsPerChannel(f32[2], low, high))");
  EXPECT_THAT(scrambled["low"].values<float>(), Each(-2));
  EXPECT_THAT(scrambled["high"].values<float>(), Each(4));
}

TEST(Scramble, LeavesNoDataWhereverItLies) {
  for (const char* text : {
           R"(Equal(string[?], "31337"))",
           R"(Equal(string[3], string[3]{"31337"}))",
           "Mul(f32[?], 0.31337)",
           "Mul(f32[3], f32[3]{0.31337})",
           "Equal(i32[2], [31337, 5])",
           "Bucketize(f32[?]) {boundaries = [0.31337, 2.5]}",
           "StringToHashBucketStrong(string[?]) {num_buckets = 9, key = [31337, 1]}",
           R"(StaticRegexReplace(string[?]) {pattern = "31337", rewrite = "31337"})",
           R"(StringFormat(f32[]) {template = "31337 {}", placeholder = "{}"})",
           R"(Neg(f32[?]) {_note = "31337"})",
           R"(Custom(f32[?]) {mode = "31337", scale = 0.31337, words = ["31337"]} -> (f32))",
           "Custom(f32[?]) {table = [31337,1,2,3,4,5,6,7,8,9,10,11]} -> (f32)",
           R"(function f(a: f32) { attributes {path = "31337"} Neg(a) } f(f32[?]))",
           R"(Neg(f32[?]) extra "MgcKBTMxMzM3")",
       }) {
    Model model = Model::FromBytes(text).value();
    ASSERT_OK(Scramble(model));
    const std::string bytes = model.ToBytes().value();
    EXPECT_THAT(bytes + PrintModule(Model::FromBytes(bytes)->module()), Not(HasSubstr("31337")));
  }
}

TEST(Scramble, RefusesASerializedProgram) {
  Model model = Model::FromBytes(R"(Engine(f32[?]) {plan = "\001\002"} -> (f32))").value();
  EXPECT_ERROR(Scramble(model), "'plan': it holds serialized data");
}

TEST(Scramble, KeepsSignsSpecialValuesAndEquality) {
  const Scrambled scrambled(R"(
    variance = positive f32[500]
    odd = f32[5]{1,0,-3,inf,nan}
    one = f32[2]{1,2}; twin = f32[2]{1,2}; other = f32[2]{2,1}
    output odd)");
  EXPECT_THAT(scrambled["variance"].values<float>(), Each(testing::Gt(0)));
  EXPECT_THAT(scrambled["odd"].values<float>(),
              ElementsAre(Not(1), 0, Not(-3), INFINITY, testing::IsNan()));
  EXPECT_TRUE(scrambled["one"] == scrambled["twin"]);
  EXPECT_FALSE(scrambled["one"] == scrambled["other"]);
}

TEST(Scramble, FollowsTheSeedAndNotTheWeights) {
  const std::string text = "w = f32[3]{1,-1,0.9}";
  EXPECT_TRUE(Scrambled(text, 1)["w"] == Scrambled("w = f32[3]{-1.1,0.8,1}", 1)["w"]);
  EXPECT_FALSE(Scrambled(text, 1)["w"] == Scrambled(text, 2)["w"]);
}

TEST(Scramble, ReachesFunctionsAndAttributes) {
  Model model = Model::FromBytes(R"(
    function f(a: f32) { Mul(a, [1.25, 1.75]) }
    Custom(f(f32[2])) {table = f32[2]{1.25,1.5}} -> (f32))")
                    .value();
  EXPECT_EQ(Scramble(model)->replaced_tensors, 2);
  const Model saved = Model::FromBytes(model.ToBytes().value()).value();
  EXPECT_THAT(PrintModule(saved.module()), Not(HasSubstr("1.25,")));
}

}  // namespace
}  // namespace graphrw
