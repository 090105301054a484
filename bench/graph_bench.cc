// Each stage of an optimization, on graphs of many small nodes.
#include <benchmark/benchmark.h>

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "engine/query.h"
#include "formats/model_file.h"
#include "graphrw/graphrw.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// Dense layers, each with an Identity, a scale and a shift to fold: about `nodes` nodes in all.
std::string DenseLayers(int64_t nodes, Format format) {
  std::string text = "y0 = f32[?,4]\n";
  for (int64_t i = 1; i <= nodes / 8; ++i) {
    absl::StrAppendFormat(&text,
                          "y%d = Relu(AddV2(Mul(MatMul(y%d, Identity(const f32[4,4])), "
                          "const f32[4]), const f32[4]))\n",
                          i, i - 1);
  }
  return SerializeModel(ParseModel(text).value(), format).value();
}

void CountItems(benchmark::State& state, const char* name, int64_t in_each_iteration) {
  state.counters[name] = {static_cast<double>(in_each_iteration),
                          benchmark::Counter::kIsIterationInvariantRate};
}

// Times `work` on a fresh model, without the loading and the freeing.
template <typename Work>
void OnFreshModels(benchmark::State& state, int64_t nodes, Work work) {
  const std::string bytes = DenseLayers(nodes, Format::kBinaryGraph);
  std::optional<Model> model;
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    model = Model::FromBytes(bytes).value();
    state.ResumeTiming();
    work(*model);
  }
  CountItems(state, "nodes", nodes);
}

void Import(benchmark::State& state, Format format) {
  const std::string bytes = DenseLayers(state.range(0), format);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(ParseModel(bytes).value());
  }
  CountItems(state, "nodes", state.range(0));
}

void Export(benchmark::State& state, Format format) {
  const StoredModel model = ParseModel(DenseLayers(state.range(0), Format::kBinaryGraph)).value();
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(SerializeModel(model, format).value());
  }
  CountItems(state, "nodes", state.range(0));
}

void ShapeInference(benchmark::State& state) {
  OnFreshModels(state, state.range(0), [](Model& model) { InferShapes(model); });
}

void Matching(benchmark::State& state) {
  const RuleSet rules = LoadRules().value();
  Model model = Model::FromBytes(DenseLayers(state.range(0), Format::kBinaryGraph)).value();
  InferShapes(model);
  size_t matches = 0;
  for ([[maybe_unused]] auto iteration : state) {
    matches = FindOccurrences(model.module(), rules, "Add(Mul(MatMul(x, w), s: const), b)")
                  .value()
                  .size();
  }
  CountItems(state, "matches", matches);
}

void Rewrite(benchmark::State& state, int64_t nodes, const Rules& rules) {
  int64_t rewrites = 0;
  OnFreshModels(state, nodes, [&](Model& model) {
    const Report report = Optimize(model, rules).value();
    rewrites = 0;
    for (const Tally& rule : report.firings) rewrites += rule.count;
  });
  CountItems(state, "rewrites", rewrites);
}

void Rewriting(benchmark::State& state) { Rewrite(state, state.range(0), Rules::Load().value()); }

// The worst case for an index by root op: each rule is tried at ops that the graph is full of.
std::string RulesThatMiss(int64_t count) {
  std::string text;
  for (int64_t i = 0; i < count; ++i) {
    absl::StrAppend(&text, "rule miss-", i, " ", i % 2 == 0 ? "Mul" : "Add", "(Tanh(x), ", i + 2,
                    ") => x\n");
  }
  return text;
}

void RewritingWithMoreRules(benchmark::State& state) {
  Rewrite(state, 10'000, Rules::Load({.text = RulesThatMiss(state.range(0))}).value());
}

void LoadingRules(benchmark::State& state) {
  const std::string text = RulesThatMiss(state.range(0));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(Rules::Load({.text = text}).value());
  }
}

void Sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
}

void RuleCounts(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(0)->Arg(50)->Arg(500)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(Import, binary, Format::kBinaryGraph)->Apply(Sizes);
BENCHMARK_CAPTURE(Import, pbtxt, Format::kTextGraph)->Apply(Sizes);
BENCHMARK_CAPTURE(Import, grw, Format::kTextForm)->Apply(Sizes);
BENCHMARK_CAPTURE(Export, binary, Format::kBinaryGraph)->Apply(Sizes);
BENCHMARK_CAPTURE(Export, pbtxt, Format::kTextGraph)->Apply(Sizes);
BENCHMARK_CAPTURE(Export, grw, Format::kTextForm)->Apply(Sizes);
BENCHMARK(ShapeInference)->Apply(Sizes);
BENCHMARK(Matching)->Apply(Sizes);
BENCHMARK(Rewriting)->Apply(Sizes);
BENCHMARK(RewritingWithMoreRules)->Apply(RuleCounts);
BENCHMARK(LoadingRules)->Apply(RuleCounts);

}  // namespace
}  // namespace graphrw
