#include "model/interface.h"

#include "ir/text_form.h"
#include "ir/verifier.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Selected {
  std::unique_ptr<Module> module;
  Interface interface;
};

Selected Select(absl::string_view text, const InterfaceOptions& options = {}) {
  Selected selected = {Parse(text), {}};
  const absl::StatusOr<Interface> interface = SelectInterface(*selected.module, options);
  EXPECT_OK(interface);
  EXPECT_OK(Verify(*selected.module));
  selected.interface = interface.value_or(Interface());
  return selected;
}

absl::Status Refusal(absl::string_view text, const InterfaceOptions& options) {
  return SelectInterface(*Parse(text), options).status();
}

constexpr absl::string_view kChain = "x = f32[?,3]; hidden = Relu(x); y = Neg(hidden)";

TEST(Interface, PrunesToTheOutputs) {
  const auto [module, interface] =
      Select("x = f32[2]; w = f32[2]; y = Relu(x); z = Mul(y, w)", {.outputs = {"y:0"}});
  EXPECT_TRUE(SameModule(*module, "x = f32[2]; y = Relu(x); output y"));
  EXPECT_THAT(interface.inputs, ElementsAre("x"));
  EXPECT_THAT(interface.outputs, ElementsAre("y"));
}

TEST(Interface, KeepsUnreadInputsNamedNodesAndNoOps) {
  EXPECT_TRUE(SameModule(*Select("x = f32[]; k = 1; run = NoOp(); gone = 2",
                                 {.inputs = {"x"}, .outputs = {"run"}, .keep = {"k"}})
                              .module,
                         "x = f32[]; k = 1; run = NoOp(); output ^run, ^k"));
}

TEST(Interface, CutsAtAnyNode) {
  EXPECT_TRUE(SameModule(*Select(kChain, {.inputs = {"hidden"}}).module,
                         "hidden = f32[?,3]; y = Neg(hidden); output y"));
  EXPECT_TRUE(SameModule(*Select("c = [1,2]; y = Neg(c, ^c)", {.inputs = {"c"}}).module,
                         "c = i32[2]; y = Neg(c, ^c); output y"));
  EXPECT_TRUE(SameModule(*Select("u = Custom(); y = Neg(u) {T = i64}", {.inputs = {"u"}}).module,
                         "u = i64[*]; y = Neg(u); output y"));
}

TEST(Interface, ForgetsWhatWasInferredAcrossACut) {
  const auto [module, interface] =
      Select("size = [2,3]; y = Fill(size, 1.0)", {.inputs = {"size"}});
  EXPECT_FALSE(NodeNamed(module->graph, "y")->output()->shape().has_rank());
}

TEST(Interface, KeepsALaterPortFeedableByItsName) {
  const auto [module, interface] =
      Select("x = f32[4]; s = Split(0, x) {num_split = 2}; y = Sub(s, s:1)", {.inputs = {"s:1"}});
  EXPECT_THAT(interface.inputs, ElementsAre("s:1", "x"));
  ExposeFedPorts(module->graph);
  EXPECT_TRUE(SameModule(*module, R"(
    x = f32[4]; s/port_1 = f32[2]; s = IdentityN(s/port_1, s/port_1)
    y = Sub(Split(0, x) {num_split = 2}, s:1); pin s; output y)"));
}

TEST(Interface, LeavesAFedDefaultAsItIs) {
  const std::string text =
      "x = f32[2]; p = PlaceholderWithDefault(Relu(x)) {shape = [?]}; y = Neg(p); output y";
  const auto [module, interface] = Select(text, {.inputs = {"p"}});
  EXPECT_TRUE(SameModule(*module, text));
  EXPECT_THAT(interface.inputs, ElementsAre("p"));
  // TensorFlow would refuse a default that does not fit.
  EXPECT_TRUE(
      SameModule(*Select(text, {.outputs = {"y"}, .shapes = {{"p", Shape::Of({5})}}}).module,
                 "p = f32[5]; y = Neg(p); output y"));
}

TEST(Interface, NarrowsShapesAndDropsRecordedOnes) {
  EXPECT_TRUE(SameModule(*Select("x = f32[?,3]; y = Relu(x) {_output_shapes = [shape[1,3]]}",
                                 {.shapes = {{"x", Shape::Of({8, -1})}}})
                              .module,
                         "x = f32[8,3]; y = Relu(x); output y"));
  const InterfaceOptions options = {.shapes = {{"x", Shape::Of({8})}}};
  EXPECT_ERROR(Refusal("x = f32[]; y = Relu(x)", options), "declares the shape []");
}

TEST(Interface, SetsValuesByTheirType) {
  const auto [module, interface] =
      Select("a = bool[*]; b = f32[2]; c = i64[?]; d = string[]; y = Custom(a, b, c, d)",
             {.constants = {{"a", "False"}, {"b", "1"}, {"c", "3,4"}, {"d", "Cat, dog"}}});
  EXPECT_TRUE(
      SameModule(*module, "y = Custom(false, f32[2]{1}, i64[2]{3,4}, \"Cat, dog\"); output y"));
  EXPECT_THAT(interface.inputs, IsEmpty());
}

TEST(Interface, NamesWhatIsWrong) {
  EXPECT_ERROR(Refusal(kChain, {.outputs = {"hiden"}}), "an output; did you mean 'hidden'?");
  EXPECT_ERROR(Refusal(kChain, {.outputs = {"y:1"}}), "node 'y' has no output 1");
  EXPECT_ERROR(Refusal(kChain, {.shapes = {{"hidden", Shape()}}}), "it is not an input");
  EXPECT_ERROR(Refusal(kChain, {.constants = {{"x", "yes"}}}), "not a value of its type, f32");
  EXPECT_ERROR(Refusal(kChain, {.constants = {{"x", "[1,2]"}}}), "its shape is [?,3], not [2]");
  EXPECT_ERROR(Refusal(kChain, {.inputs = {"x"}, .constants = {{"x", "1"}}}), "set and fed");
  EXPECT_ERROR(Refusal("e = Enter(1.0) {frame_name = \"f\"}; y = Exit(e)", {.inputs = {"e"}}),
               "cannot feed 'e': it lies inside a loop");
  EXPECT_ERROR(Refusal("x = f32[]", {}), "no node is evidently an output");
}

constexpr absl::string_view kTrainingGraph = R"(
  x = f32[2]
  w = VariableV2() {dtype = f32, shape = [2]}
  w_init = Assign(w, const f32[2])
  average = VariableV2() {dtype = f32, shape = [2]}
  average_update = Assign(average, AddV2(average, w))
  average_init = Assign(average, Identity(w))
  dead = VariableV2() {dtype = f32, shape = [2]}
  dead_init = Assign(dead, const f32[2])
  init = NoOp(^w_init, ^average_init, ^dead_init)
  all = NoOp(^init)
  restore = Assign(w, RestoreV2("file", ["w"], [""]) {dtypes = [f32]})
  restore_all = NoOp(^restore)
  saved = Identity("file", ^SaveV2("file", ["w"], [""], w))
  load = Assign(w, f32[2])
  y = Mul(x, average)
  summary = HistogramSummary("y", y)
  gradient = ReluGrad(x, x)
  unused_gradient = Neg(gradient)
  train = NoOp(^ApplyGradientDescent(w, 0.1, gradient))
  stray = Neg(3.0)
)";

TEST(Interface, PicksTheEvidentOutputs) {
  EXPECT_THAT(Select(kTrainingGraph).interface.outputs, ElementsAre("y"));
  EXPECT_THAT(Select("top = TopKV2(f32[5], 2)").interface.outputs, ElementsAre("top", "top:1"));
  EXPECT_THAT(Select("y = Neg(f32[]); r = _Retval(y) {index = 0}").interface.outputs,
              ElementsAre("y"));
  EXPECT_THAT(Select("a = 1; b = Neg(2)").interface.outputs, ElementsAre("b"));
}

TEST(Interface, KeepsOnlyTheInitializersOfLiveVariables) {
  const auto [module, interface] = Select(kTrainingGraph, {.outputs = {"y"}});
  EXPECT_THAT(interface.initializers, ElementsAre("w_init", "average_init", "init", "all"));
  EXPECT_EQ(NodeNamed(module->graph, "init")->control_count(), 2);
  EXPECT_EQ(CountOps(*module, "VariableV2"), 2);
  const std::string once = PrintModule(*module);
  EXPECT_EQ(PrintModule(*Select(once, {.outputs = {"y"}}).module), once);
}

TEST(Interface, KeepsTheInitializerOfATableByItsSharedName) {
  const Interface interface = Select(R"(
    function fill(t: resource) { return ^LookupTableImportV2(t, [1], [2.0]) }
    table = HashTableV2() {key_dtype = i32, value_dtype = f32, shared_name = "t"}
    again = HashTableV2() {key_dtype = i32, value_dtype = f32, shared_name = "t"}
    other = HashTableV2() {key_dtype = i32, value_dtype = f32}
    call = StatefulPartitionedCall(again) {f = fill}
    init_all_tables = NoOp(^call, ^InitializeTableV2(other, [1], [2.0]))
    y = LookupTableFindV2(table, i32[2], 0.0))")
                                  .interface;
  EXPECT_THAT(interface.outputs, ElementsAre("y"));
  EXPECT_THAT(interface.initializers, ElementsAre("call", "init_all_tables"));
}

}  // namespace
}  // namespace graphrw
