#include "model/freeze.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "ir/text_form.h"
#include "ir/traversal.h"
#include "ir/verifier.h"
#include "model/freeze_restore.h"
#include "model/idle_counters.h"
#include "model/interface.h"
#include "pipeline/pipeline.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::HasSubstr;

// `v` is a resource and `r` a reference, and the checkpoint has {1,2} for both.
constexpr const char* kSaver = R"(
  v = VarHandleOp() {dtype = f32, shape = [2], shared_name = "v"}
  r = VariableV2() {dtype = f32, shape = [2]}
  saved = RestoreV2(string[], string[2]{"v","r"}, string[2]{""}) {dtypes = [f32, f32]}
  set_v = AssignVariableOp(v, saved); set_r = Assign(r, saved:1)
  restore = NoOp(^set_v, ^set_r)
  x = f32[2]; flag = bool[]
)";

class Freezing : public testing::Test {
 protected:
  // Fetches `y`, and runs `init` at the start if there is one.
  absl::Status Run(const std::string& text, const Tensor& saved = Tensor::Of<float>({2}, {1, 2})) {
    module_ = Parse(absl::StrCat(kSaver, text));
    ModelUse use{.restore = Named("restore"),
                 .read_checkpoint = [&](absl::string_view, absl::string_view) { return saved; },
                 .fetched = {Named("y")}};
    if (text.find("init =") != std::string::npos) use.initializers = {Named("init")};
    const absl::StatusOr<Node*> initializer = Freeze(*module_, use);
    if (!initializer.ok()) return initializer.status();
    initializer_ = *initializer;
    for (Graph* graph : module_->Graphs()) graph->AssignNames();
    return Verify(*module_);
  }

  Node* Named(const char* name) const { return NodeNamed(module_->graph, name); }
  int Count(const char* op) const { return CountOps(*module_, op); }

  void ExpectFrozen(const std::string& text) {
    ASSERT_OK(Run(text)) << text;
    EXPECT_EQ(initializer_, nullptr) << text;
    EXPECT_THAT(PrintModule(*module_), testing::Not(HasSubstr("resource"))) << text;
    EXPECT_THAT(PrintModule(*module_), HasSubstr("f32[2]{1,2}")) << text;
  }
  void ExpectKept(const std::string& text) {
    ASSERT_OK(Run(text)) << text;
    EXPECT_NE(initializer_, nullptr) << text;
    EXPECT_GE(Count("VarHandleOp") + Count("VariableV2"), 1) << text;
    EXPECT_EQ(Count("RestoreV2"), 0) << text;
  }

  std::unique_ptr<Module> module_;
  Node* initializer_ = nullptr;
};

TEST_F(Freezing, ReplacesEachKindOfRead) {
  ExpectFrozen("y = Mul(r, ReadVariableOp(Identity(v)) {dtype = f32})");
  ExpectFrozen("y = ResourceGather(v, [1]) {dtype = f32}");
  EXPECT_EQ(Count("GatherV2"), 1);
  ExpectFrozen("y = ResourceGatherNd(v, [1]) {dtype = f32}");
  ExpectFrozen("y = VariableShape(v)");
  ExpectFrozen("y = LogicalAnd(VarIsInitializedOp(v), IsVariableInitialized(r))");
  ExpectFrozen("y = Neg(RefSwitch(r, flag):1)");
  EXPECT_EQ(Count("Switch"), 1);
}

TEST_F(Freezing, FollowsAHandleThroughFunctions) {
  const std::string read =
      "function read(h: resource) { return ReadVariableOp(h) {dtype = f32} }\n";
  ExpectFrozen(read + "y = StatefulPartitionedCall(v) {f = read}");
  ExpectFrozen(read + "y = read(v)");
  ExpectFrozen(read + "y = If(flag, v) {then_branch = read, else_branch = read}");
  ExpectFrozen(read + "y = Case(0, v) {branches = [read, read]}");
  ExpectFrozen(read + R"(
    function go_on(h: resource, a: f32) { return Less(Sum(a, 0), 9.0) }
    function step(h: resource, a: f32) { return h, AddV2(a, read(h)) }
    loop = While(v, x) {cond = go_on, body = step, output_shapes = [[], [2]]}
    y = Mul(loop:1, read(loop)))");
  EXPECT_THAT(PrintNode(*Named("loop")), HasSubstr("output_shapes = [[2], [2]]"));
}

TEST_F(Freezing, KeepsAVariableThatMayBeWritten) {
  ExpectKept("y = AssignAdd(r, x)");
  ExpectKept("y = Assign(RefSwitch(r, flag):1, x)");
  ExpectKept("y = Custom(v)");
  ExpectKept("y = Custom(r)");
  ExpectKept("y = Identity(v)");
  ExpectKept(R"(function add(h: resource, a: f32) { w = AssignAddVariableOp(h, a); return a, ^w }
                y = StatefulPartitionedCall(v, x) {f = add})");
  ExpectKept(R"(same = VarHandleOp() {dtype = f32, shape = [2], shared_name = "v"}
                w = AssignVariableOp(same, x); y = ReadVariableOp(v, ^w) {dtype = f32})");
}

TEST_F(Freezing, KeepsAVariableWhoseReaderOthersCallToo) {
  const std::string read =
      "function read(h: resource) { return ReadVariableOp(h) {dtype = f32} }\n";
  ExpectKept(read + "y = Mul(read(v), read(resource[]))");
  ExpectKept(read + "y = Mul(read(v), Custom() {f = @read})");
}

TEST_F(Freezing, IgnoresWritersThatNothingNeeds) {
  ExpectFrozen("train = AssignAdd(r, x); init = NoOp(); y = Neg(r)");
  EXPECT_EQ(Count("AssignAdd"), 0);
}

TEST_F(Freezing, RestoresBeforeInitializingButNotOnEachCall) {
  ExpectKept("read = Identity(r); init = Assign(r, Neg(read)); y = Abs(read)");
  for (const Node* node : Ancestry({Named("y")})) EXPECT_FALSE(node->Is("Assign"));
  const std::vector<Node*> nodes = Ancestry({initializer_});
  const Node* negation = *absl::c_find_if(nodes, [](const Node* node) { return node->Is("Neg"); });
  EXPECT_THAT(Ancestry({negation->operand(0)->producer()}), testing::Contains(Named("set_r")));
}

TEST_F(Freezing, RefusesACheckpointThatDoesNotFit) {
  EXPECT_ERROR(Run("y = Neg(r)", Tensor::Splat(DType::kF32, {3}, 0)), "'r' has the shape [2]");
  EXPECT_ERROR(Run("y = Neg(r)", Tensor::Splat(DType::kI32, {2}, 0)), "the graph expects f32");
}

TEST_F(Freezing, FreezesAgainOnceATrainingBranchIsGone) {
  ExpectKept("y = Neg(Merge(Switch(r, flag), Identity(AssignAdd(RefSwitch(r, flag):1, x))))");
  ASSERT_OK(SelectInterface(*module_, {.outputs = {"y"},
                                       .constants = {{"flag", "false"}},
                                       .keep = {std::string(initializer_->name())}}));
  const std::string initializer(initializer_->name());
  EXPECT_FALSE(FreezeAgain(*module_, initializer));
  ASSERT_OK(Optimize(*module_, LoadRules().value(), {.initializer = initializer}));
  EXPECT_TRUE(initializer_->is_erased());
  EXPECT_EQ(PrintNode(*Named("y")), "y = f32[2]{-1,-2}");
}

TEST(IdleCounters, GoOnlyWhereNothingSeesThem) {
  auto drops = [](const std::string& dtype, const std::string& rest) {
    const auto module =
        Parse("x = i64[]; v = VarHandleOp() {dtype = " + dtype +
              ", shape = []}; r = ReadVariableOp(v) {dtype = " + dtype + "}; " + rest);
    return DropIdleCounters(*module) && Verify(*module).ok();
  };
  EXPECT_TRUE(drops("i64", "y = Neg(x, ^AssignVariableOp(v, AddV2(r, i64[]{1}))); output y"));
  EXPECT_FALSE(drops("i64", "y = Neg(r, ^AssignVariableOp(v, AddV2(r, i64[]{1}))); output y"));
  EXPECT_FALSE(drops("i64", "y = Neg(x, ^AssignVariableOp(v, AddV2(r, x))); output y"));
  EXPECT_FALSE(drops("f32", "y = Neg(x, ^AssignVariableOp(v, AddV2(r, 1.0))); output y"));
}

}  // namespace
}  // namespace graphrw
