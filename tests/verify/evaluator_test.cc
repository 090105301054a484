#include "eval/evaluator.h"

#include <string>

#include "graphrw/progress.h"
#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

absl::StatusOr<std::vector<Tensor>> RunText(absl::string_view text, const NamedTensors& inputs = {},
                                            const EvaluatorOptions& options = {}) {
  const auto module = Parse(text);
  return Evaluate(*module, inputs, OutputNames(*module), options);
}

// The first output in the text form, or the error.
std::string Result(absl::string_view text, const NamedTensors& inputs = {}) {
  const absl::StatusOr<std::vector<Tensor>> results = RunText(text, inputs);
  return results.ok() ? PrintAttrValue(results->front()) : MessageOf(results);
}

const std::string kFunctions = R"(
    function twice(x: i32) { Mul(x, 2) }
    function negated(x: i32) { Neg(x) }
    function is_small(x: i32) { Less(x, 100) }
)";

TEST(Evaluate, FeedsAnyValue) {
  const std::string text = "x = i32[?]; y = Neg(x); Mul(y, PlaceholderWithDefault(2) {shape = []})";
  EXPECT_EQ(Result(text, {{"x", Tensor::Of<int32_t>({2}, {1, 2})}}), "i32[2]{-2,-4}");
  EXPECT_EQ(
      Result(text, {{"y:0", Tensor::Scalar(3)}, {"PlaceholderWithDefault", Tensor::Scalar(5)}}),
      "i32[]{15}");
}

TEST(Evaluate, NamesWhatIsWrong) {
  EXPECT_ERROR(RunText("image = f32[2]; Neg(image)"),
               "node 'image' of op 'Placeholder': this input needs a value");
  EXPECT_ERROR(RunText("image = f32[2]; Neg(image)", {{"imag", Tensor::Scalar(1.0F)}}),
               "did you mean 'image'?");
  EXPECT_ERROR(RunText("x = f32[2]; Neg(x)", {{"x", Tensor::Scalar(1.0F)}}),
               "input 'x' is f32[2], but was given f32[]");
  EXPECT_ERROR(RunText("y = Lgamma(1.0); Neg(y)"),
               "node 'y' of op 'Lgamma': graphrw cannot run this op");
  EXPECT_ERROR(RunText("Relu(1.0) {later = 1}"), "does not know this op, or one of its attributes");
  EXPECT_ERROR(
      RunText("n = FusedBatchNormV3(const f32[1,1,1,1], [1.0], [1.0], [1.0], [1.0]); Neg(n:5)"),
      "'n:5' is an output that is not computed here");
}

TEST(Evaluate, RunsFunctions) {
  EXPECT_EQ(Result(kFunctions + "PartitionedCall(negated(4)) {f = twice}"), "i32[]{-8}");
  EXPECT_EQ(Result(kFunctions + "If(0.5, 4) {then_branch = twice, else_branch = negated}"),
            "i32[]{8}");
  EXPECT_EQ(Result(kFunctions + "If(bool[0]{}, 4) {then_branch = twice, else_branch = negated}"),
            "i32[]{-4}");
  EXPECT_EQ(Result(kFunctions + "Case(-1, 4) {branches = [@twice, @negated]}"), "i32[]{-4}");
  EXPECT_EQ(Result(kFunctions + "While(3) {cond = is_small, body = twice}"), "i32[]{192}");
}

TEST(Evaluate, EndsWhatWouldNotEnd) {
  EXPECT_ERROR(
      RunText(kFunctions + "While(0) {cond = is_small, body = twice}", {}, {.max_calls = 50}),
      "over 50 calls");
  EXPECT_ERROR(RunText("function f(x: i32) -> (y: i32) { f(x) }\n f(1)"), "calls nest over");
}

TEST(Evaluate, SkipsABranchThatIsNotTaken) {
  const std::string branches =
      "s = Switch(0, true); bad = FloorDiv(1, s); waits = Identity(7, ^bad);";
  EXPECT_EQ(Result(branches + "Merge(waits, AddV2(s:1, 5))"), "i32[]{5}");
  EXPECT_EQ(Result(branches + "Merge(bad, s:1):1"), "i32[]{1}");
  EXPECT_ERROR(RunText(branches + "Neg(waits)"), "is in a branch that was not taken");
}

TEST(Evaluate, RunsALoopOfFrames) {
  EXPECT_EQ(Result(R"(
      array = TensorArrayV3(3) {dtype = i32}
      handle = Enter(array) {frame_name = "f", is_constant = true}
      one = Enter(1) {frame_name = "f", is_constant = true}
      i = Merge(Enter(0) {frame_name = "f"}, next_i)
      flow = Merge(Enter(array:1) {frame_name = "f"}, next_flow)
      goes_on = LoopCond(Less(i, Enter(3) {frame_name = "f", is_constant = true}))
      i_switch = Switch(i, goes_on)
      flow_switch = Switch(flow, goes_on)
      next_i = NextIteration(AddV2(i_switch:1, one)) {T = i32}
      next_flow = NextIteration(TensorArrayWriteV3(handle, i_switch:1, Square(i_switch:1), flow_switch:1)) {T = f32}
      TensorArrayGatherV3(array, Range(0, Exit(i_switch), 1), Exit(flow_switch)) {dtype = i32})"),
            "i32[3]{0,1,4}");
}

TEST(Evaluate, LeavesAListAsItWasForItsOtherReaders) {
  EXPECT_EQ(Result(R"(
      empty = TensorListReserve([-1], 2) {element_dtype = i32}
      first = TensorListSetItem(empty, 1, [5])
      second = TensorListSetItem(first, 1, [6])
      ConcatV2(TensorListStack(second, [-1]) {element_dtype = i32}, TensorListStack(first, [-1]) {element_dtype = i32}, 0))"),
            "i32[4,1]{0,6,0,5}");
}

TEST(Evaluator, InitializesOnceAndKeepsState) {
  const auto module = Parse(R"(
    words = HashTableV2() {key_dtype = string, value_dtype = i64}
    file = string[]
    fill = InitializeTableFromTextFileV2(words, file) {key_index = -2, value_index = -1}
    total = VarHandleOp() {dtype = i64, shape = []}
    reset = AssignVariableOp(total, i64[]{10})
    word = string[]
    add = AssignAddVariableOp(total, LookupTableFindV2(words, word, i64[]{-1}))
    y = ReadVariableOp(total, ^add) {dtype = i64}
    output y, ^fill, ^reset)");
  Evaluator evaluator(*module, {},
                      {{"fill", "reset"}, {{"file", "words.txt", "red\r\ngreen\r\nblue\r\n"}}});
  auto call = [&](const char* word) {
    return evaluator.Run({{"word", Tensor::Strings({}, {word})}}, {"y"}).value()[0].IntAt(0);
  };
  EXPECT_EQ(call("blue"), 12);
  EXPECT_EQ(call("blue"), 14);
  EXPECT_EQ(call("mauve"), 13);
}

TEST(Evaluate, ReadsNoFileThatIsNotAnAsset) {
  EXPECT_ERROR(RunText(R"(
    words = HashTableV2() {key_dtype = string, value_dtype = i64}
    fill = InitializeTableFromTextFileV2(words, "README.md") {key_index = -2, value_index = -1}
    LookupTableSizeV2(words, ^fill))"),
               "not one of the model's assets");
}

TEST(Evaluate, ShowsEachValueAndCanBeStopped) {
  std::vector<int64_t> seen;
  ASSERT_OK(RunText("Square(Neg(3))", {}, {.observer = [&](const Value&, Tensor& tensor) {
                      seen.push_back(tensor.IntAt(0));
                    }}));
  EXPECT_THAT(seen, testing::ElementsAre(3, -3, 9));
  const ProgressWatcher stops([](absl::string_view, double) { return false; });
  EXPECT_TRUE(absl::IsCancelled(RunText("Neg(3)").status()));
}

TEST(Evaluate, TellsAnAssertionFromOtherErrors) {
  EXPECT_TRUE(IsFailedAssertion(RunText("check = Assert(false, 1); Neg(1, ^check)").status()));
  EXPECT_FALSE(IsFailedAssertion(RunText("FloorDiv(1, 0)").status()));
}

}  // namespace
}  // namespace graphrw
