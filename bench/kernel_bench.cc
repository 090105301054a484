// Each family of folding kernels beside memcpy, in bytes of the largest operand or result a second.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "ir/text_form.h"
#include "ops/compute.h"

namespace graphrw {
namespace {

// A large convolution's filter: 9.4 MB.
constexpr const char* kWeights = "w = positive f32[3,3,512,512]\n";

// Into a fresh tensor, as a kernel has to.
void Memcpy(benchmark::State& state) {
  const std::unique_ptr<Module> module = ParseModule(kWeights).value();
  const Tensor& weights = *module->graph.AllNodes()[0]->output()->constant();
  for ([[maybe_unused]] auto iteration : state) {
    Tensor copy = Tensor::Uninitialized(weights.dtype(), weights.shape());
    std::memcpy(copy.mutable_data(), weights.data(), weights.stored_bytes());
    benchmark::DoNotOptimize(copy);
  }
  state.SetBytesProcessed(state.iterations() * weights.stored_bytes());
}

// `expression` is one op on constants, in the text form.
void Kernel(benchmark::State& state, const char* expression) {
  const std::unique_ptr<Module> module = ParseModule(std::string(kWeights) + expression).value();
  const Node& node = *module->graph.sink()->operand(0)->producer();
  std::vector<Tensor> operands;
  int64_t bytes = 0;
  for (const Value* operand : node.operands()) {
    bytes = std::max(bytes, operands.emplace_back(*operand->constant()).stored_bytes());
  }
  for ([[maybe_unused]] auto iteration : state) {
    const Tensor result = Compute(node.op(), node.attrs(), operands).value()[0];
    benchmark::DoNotOptimize(result.data());
    bytes = std::max(bytes, result.stored_bytes());
  }
  state.SetBytesProcessed(state.iterations() * bytes);
}

BENCHMARK(Memcpy);
BENCHMARK_CAPTURE(Kernel, unary, "Neg(w)");
BENCHMARK_CAPTURE(Kernel, rsqrt, "Rsqrt(w)");
BENCHMARK_CAPTURE(Kernel, transcendental, "Tanh(w)");
BENCHMARK_CAPTURE(Kernel, binary, "AddV2(w, w)");
BENCHMARK_CAPTURE(Kernel, scale_last_axis, "Mul(w, const f32[512])");
BENCHMARK_CAPTURE(Kernel, scale_inner_axis, "Mul(w, const f32[512,1])");
BENCHMARK_CAPTURE(Kernel, comparison, "Less(w, 1.0)");
BENCHMARK_CAPTURE(Kernel, cast, "Cast(w) {DstT = f16}");
BENCHMARK_CAPTURE(Kernel, reduce_last_axis, "Sum(w, 3)");
BENCHMARK_CAPTURE(Kernel, reduce_other_axes, "Sum(w, [0,1,2])");
BENCHMARK_CAPTURE(Kernel, transpose, "Transpose(w, [0,1,3,2])");
BENCHMARK_CAPTURE(Kernel, concat, "ConcatV2(w, w, 3)");
BENCHMARK_CAPTURE(Kernel, pad, "Pad(w, [[0,0],[0,0],[0,0],[1,1]])");
BENCHMARK_CAPTURE(Kernel, slice, "Slice(w, [0,0,0,1], [3,3,512,510])");
BENCHMARK_CAPTURE(Kernel, gather, "GatherV2(w, [2,0,1], 1)");
BENCHMARK_CAPTURE(Kernel, quantization, "FakeQuantWithMinMaxArgs(w)");
BENCHMARK_CAPTURE(Kernel, matrix_by_matrix, "MatMul(const f32[768,768], const f32[768,768])");
BENCHMARK_CAPTURE(Kernel, vector_by_matrix, "MatMul(const f32[1,1536], const f32[1536,1536])");

}  // namespace
}  // namespace graphrw
