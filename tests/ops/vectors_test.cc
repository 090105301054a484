// Each kernel against results of TensorFlow's own, which conformance/kernel_vectors.py has
// recorded.
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "formats/files/file.h"
#include "ops/compute.h"
#include "ops/numeric.h"
#include "testing/modules.h"
#include "verify/comparison.h"

namespace graphrw {
namespace {

// A quantized result may be off by a level, or by the low 16 bits of 32.
void ExpectSameLevels(const Tensor& expected, const Tensor& actual) {
  ASSERT_EQ(expected.shape(), actual.shape());
  auto levels = [](const Tensor& tensor) {
    const absl::string_view bytes(static_cast<const char*>(tensor.data()),
                                  tensor.size() * ElementSize(tensor.dtype()));
    return Tensor::Copy(ops::StorageType(tensor.dtype()), tensor.shape(), bytes).ToInts();
  };
  const double slack = ElementSize(expected.dtype()) == 4 ? 1 << 16 : 1;
  EXPECT_THAT(levels(actual), testing::Pointwise(testing::DoubleNear(slack), levels(expected)));
}

TEST(Kernels, GiveWhatTensorFlowGave) {
  const auto module = Parse(ReadTextFile("tests/ops/data/kernel_vectors.grw").value());
  absl::flat_hash_map<std::string, Tensor> constants;
  for (const Node* node : module->graph.AllNodes()) {
    if (node->is_constant()) constants[node->name()] = *node->output()->constant();
  }
  std::set<std::string> untested;
  for (absl::string_view name : Op::RegisteredNames()) {
    // TensorFlow lacks graphrw's own ops. The rules that spell them out are checked instead.
    // Its private ops run only in a graph, where conformance/targets.py checks them.
    if (HasKernel(Op::Named(name)) && !Op::Named(name).is_internal() && name[0] != '_')
      untested.emplace(name);
  }
  for (const Node* node : module->graph.AllNodes()) {
    if (node->is_constant()) continue;
    SCOPED_TRACE(node->name());
    std::vector<Tensor> operands;
    for (const Value* operand : node->operands()) operands.push_back(*operand->constant());
    const auto results = Compute(node->op(), node->attrs(), operands, {.may_approximate = true});
    ASSERT_OK(results);
    for (size_t port = 0; port < results->size(); ++port) {
      const auto expected = constants.find(absl::StrCat(node->name(), "/result_", port));
      if (expected == constants.end()) continue;
      untested.erase(std::string(node->op().name()));
      if (ops::StorageType(expected->second.dtype()) != DType::kUnknown) {
        ExpectSameLevels(expected->second, (*results)[port]);
      } else {
        EXPECT_EQ(CompareTensors(expected->second, (*results)[port], 2e-5, 1).problem, "");
      }
    }
  }
  EXPECT_THAT(untested, testing::IsEmpty());
}

// A deferred tensor is read in pieces that start anywhere.
TEST(Kernels, GiveTheSameBitsWhereverAPieceStarts) {
  const Tensor x = *Parse("const f32[20000]")->graph.AllNodes()[0]->output()->constant();
  for (const char* op : {"Tanh", "Exp", "Erf", "Sigmoid", "Sin"}) {
    const Tensor y = Compute(Op::Named(op), {}, {x}, {.may_defer = true}).value()[0];
    const Tensor whole = Compute(Op::Named(op), {}, {x}).value()[0];
    for (int64_t i = 0; i < 200; ++i) ASSERT_EQ(y.RealAt(i), whole.RealAt(i)) << op;
  }
}

}  // namespace
}  // namespace graphrw
