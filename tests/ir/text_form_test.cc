#include "ir/text_form.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// `body` is spelled as the printer spells it.
void ExpectRoundTrip(absl::string_view body) {
  const std::string text = absl::StrCat("graphrw 1\n", body);
  EXPECT_EQ(PrintModule(*Parse(text)), text);
}

Tensor ConstantOf(absl::string_view text) {
  return *Parse(text)->graph.sink()->operand(0)->constant();
}

TEST(TextForm, RoundTripsNodes) {
  ExpectRoundTrip(R"(producer 27
min_consumer 12
bad_consumer 13
graph_extra "KgA="
library_extra "IgA="

late = Relu(x)
x = f32[?,8,8,3] @"/device:CPU:0"
conv/w = f32[1,1,3,2]{1,0.1,-0,inf,-inf,nan}
y = Conv2D(x, conv/w, ^late) {padding = "SAME", strides = [1,1,1,1]} extra "MgA="
axis = i32[]{0}
parts = Split(axis, y) {num_split = 2}
%"1 odd\n" = ConcatV2(parts:1, parts, axis) {Tidx = default}
%"true" = %"Addons>Custom"(%"1 odd\n") -> (unknown, f32)
output = Placeholder() {dtype = bool}
guarded = Const(^output) {value = string[2]{"a","\377"}}
init = NoOp()
pin late
output %"true":1, ^init
)");
}

TEST(TextForm, RoundTripsEveryKindOfAttribute) {
  ExpectRoundTrip(
      "\nn = Custom() {a = 1, b = 1.0, c = true, d = \"s\", e = f32_ref, f = shape[?,2], "
      "g = i64[2]{-9223372036854775808,3}, h = @f {T = opaque \"SgFU\"}, i = [1,-2], j = [], "
      "k = [1.5, 1e+20], l = [shape[*], shape[]], m = none, n = bits 2143289345, o = -nan, "
      "p = dtype77, %\"q r\" = [@f, @g]} -> ()\n");
}

TEST(TextForm, RoundTripsEveryKindOfElement) {
  ExpectRoundTrip(R"(
a = f16[2]{0.5,65504}
b = bf16[]{3.140625}
c = f64[2]{0.1,5e-324}
d = u64[]{18446744073709551615}
e = c64[2]{(1,-2),(0,nan)}
f = qu8[3]{0,255}
g = bool[2,2]{true,false}
h = f32[0,3]{}
i = f32[]{base64 "AQDAfw=="}
j = variant[]{base64 "CBU="}
k = f32[1000000,1000000]{1}
l = string[0]{}
)");
}

TEST(TextForm, RoundTripsFunctionsAndLoops) {
  ExpectRoundTrip(R"(
x = f32[]
enter = Enter(x) {frame_name = "loop"}
merge = Merge(enter, next)
next = NextIteration(call)
call = twice(merge) -> (f32)

function twice(x: f32 {_user_specified_name = "x"} extra "EgA=") -> (y: f32) stateful {
  attributes {_noinline = true}
  function_extra "QgA="
  signature_extra "KgA="
  sum = AddV2(x, x)
  effect = NoOp()
  return sum, ^effect
}

function template opaque "CgA=" [twice]
gradient twice = template
registered_gradient twice = Custom
)");
}

TEST(TextForm, PrintsLargeTensorsCompactlyOrNotAtAll) {
  const auto module = Parse("w = const f32[100]");
  const std::string text = PrintModule(*module);
  EXPECT_THAT(text, HasSubstr("w = f32[100]{base64 \""));
  EXPECT_EQ(NodeNamed(Parse(text)->graph, "w")->attrs(), NodeNamed(module->graph, "w")->attrs());
  const std::string abbreviated = PrintModule(*module, {.abbreviate_weights = true});
  EXPECT_THAT(abbreviated, HasSubstr("w = f32[100]{...}"));
  EXPECT_ERROR(ParseModule(abbreviated), "left out when printing");
}

TEST(TextForm, ShowsShapes) {
  const auto module = Parse("y = Relu(f32[2])");
  Node* y = NodeNamed(module->graph, "y");
  y->output()->set_shape(Shape::Of({2}));
  EXPECT_EQ(PrintNode(*y, {.show_shapes = true}), "y = Relu(Placeholder)  # f32[2]");
}

TEST(TextForm, ExpandsShorthand) {
  const auto module = Parse("x = f32[?,3]; LeakyRelu(Mul(x, 2.0)) {alpha = 2}");
  EXPECT_EQ(PrintModule(*module), R"(graphrw 1
producer 2129

x = f32[?,3]
Const = f32[]{2}
Mul = Mul(x, Const)
output = LeakyRelu(Mul) {alpha = 2.0}
output output
)");
  EXPECT_TRUE(NodeNamed(module->graph, "x")->is_pinned());
  EXPECT_TRUE(NodeNamed(module->graph, "output")->is_pinned());
  EXPECT_FALSE(NodeNamed(module->graph, "Mul")->is_pinned());
  EXPECT_FALSE(NodeNamed(Parse("x = f32[3]")->graph, "x")->is_pinned());
}

TEST(TextForm, TypesBareLiterals) {
  EXPECT_EQ(ConstantOf("2"), Tensor::Scalar<int32_t>(2));
  EXPECT_EQ(ConstantOf("-2.0"), Tensor::Scalar<float>(-2));
  EXPECT_EQ(ConstantOf("true"), Tensor::Scalar(true));
  EXPECT_EQ(ConstantOf("\"a\""), Tensor::Strings({}, {"a"}));
  EXPECT_EQ(ConstantOf("[[0,1],[2,3]]"), Tensor::Of<int32_t>({2, 2}, {0, 1, 2, 3}));
  EXPECT_EQ(ConstantOf("[1,-0.5]"), Tensor::Of<float>({2}, {1, -0.5}));
  EXPECT_EQ(ConstantOf("[]"), Tensor::Of<int32_t>({0}, {}));
  EXPECT_THAT(ConstantOf("i32[4]{1,2}").ToInts(), ElementsAre(1, 2, 2, 2));
}

TEST(TextForm, SeedsRandomConstants) {
  const auto module = Parse("output const f32[50], const f32[50], positive f32[50], const i32[50]");
  const Values values = module->graph.sink()->operands();
  EXPECT_EQ(*values[0]->constant(), ConstantOf("const f32[50]"));
  EXPECT_NE(*values[0]->constant(), *values[1]->constant());
  for (int i = 0; i < 50; ++i) {
    EXPECT_LE(std::abs(values[0]->constant()->RealAt(i)), 1);
    EXPECT_NEAR(values[2]->constant()->RealAt(i), 1.25, 0.75);
    EXPECT_NEAR(values[3]->constant()->RealAt(i), 3.5, 3.5);
  }
}

TEST(TextForm, PicksPortsAndInfersResults) {
  EXPECT_TRUE(SameModule(*Parse(R"(
    function f(a: f32) { return Neg(a), 1 }
    second = PartitionedCall(f32[2]) {f = f}:1
    Abs(second))"),
                         R"(
    call = PartitionedCall(f32[2]) {f = @g, Tout = [f32, i32]}
    output Abs(call:1)
    function g(b: f32) -> (p: f32, q: i32) { one = i32[]{1}; return Neg(b), one })"));
}

TEST(TextForm, TakesTextAsEditorsSaveIt) {
  EXPECT_TRUE(SameModule(*Parse("\xEF\xBB\xBF# note\r\nx = f32[2]\r\n\r\nRelu(x)\r\n"),
                         "x = f32[2]; Relu(x)"));
}

TEST(TextForm, LocatesErrors) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"input = f32[2]\nRelu(inpt)", "m:2:6: no node is named 'inpt'; did you mean 'input'?"},
      {"x = 1; x = 2", "m:1:8: two nodes are named 'x'"},
      {"Relu(1.0, 2.0)", "m:1:1: Relu does not take 2 operands"},
      {"Mul(1.0, 2)", "m:1:1: operand 'y' of Mul has the wrong type"},
      {"Relu(Relu(1.0):1)", "m:1:6: 'Relu' has no output 1"},
      {"a = Relu(b); b = Relu(a)", "m:1:23: 'a' depends on itself"},
      {"f32[2]{1,2,3}", "m:1:7: the shape [2] does not take 3 elements"},
      {"f32[?]{1}", "m:1:7: a constant's shape must be known in full"},
      {"u8[]{256}", "m:1:6: 256 does not fit in u8"},
      {"[[1],[2,3]]", "m:1:6: these lists differ in length"},
      {"LeakyRelu(1.0) {alpha = \"a\"}", "m:1:25: expected a number"},
      {"LeakyRelu(1.0) {alpha = 1, alpha = 2}", "m:1:28: the attribute 'alpha' is given twice"},
      {"\n y = Conv2D(f32[*], f32[*])", "m:2:6: node 'y': Conv2D needs the attribute 'strides'"},
      {"function f(a: f32) { a", "m:1:23: expected a name or an expression"},
      {"graphrw 2", "m:1:9: this is version 2"},
      {"const f32[100000,100000]", "m:1:7: a text may ask for at most"},
      {std::string(200, '['), "brackets nest more than 100 deep"},
  };
  for (const auto& [text, message] : cases) EXPECT_ERROR(ParseModule(text, "m"), message) << text;
}

TEST(SameModule, SeesDifferencesButNotOrderOrInnerNames) {
  const auto module = Parse("x = f32[2]; a = Relu(x); b = Neg(x); Sub(a, b)");
  EXPECT_TRUE(SameModule(*module, "q = Neg(x); x = f32[2]; Sub(Relu(x), q)"));
  EXPECT_FALSE(SameModule(*module, "x = f32[2]; Sub(Neg(x), Relu(x))"));
  EXPECT_FALSE(SameModule(*module, "z = f32[2]; Sub(Relu(z), Neg(z))"));
  EXPECT_FALSE(SameModule(*module, "x = f32[2]; unused = Abs(x); Sub(Relu(x), Neg(x))"));
  EXPECT_FALSE(SameModule(*module, "x = f32[2]; a = Relu(x); Sub(a, Neg(x, ^a))"));
}

}  // namespace
}  // namespace graphrw
