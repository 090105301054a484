#include "precision/samples.h"

#include <cmath>

#include "eval/inputs.h"
#include "eval/request.h"
#include "ops/movement.h"
#include "support/names.h"
#include "support/units.h"

namespace graphrw {
namespace {

constexpr int64_t kFewestSamples = 4;
constexpr uint32_t kSeededRuns = 8;

// One tensor for each run.
absl::StatusOr<std::vector<Tensor>> Split(const Value& input, const Tensor& samples) {
  if (samples.dtype() != input.dtype())
    return Invalid("they are of type ", DTypeName(samples.dtype()), ", but the input is of type ",
                   DTypeName(input.dtype()), "; convert them with astype()");
  const int64_t count = samples.rank() > 0 ? samples.shape()[0] : 1;
  if (count < kFewestSamples)
    return Invalid("there are too few: ", count, ". Give at least ", kFewestSamples,
                   " along the first axis, and better 16 or more");
  if (IsFloating(samples.dtype()) && !std::isfinite(MaxMagnitude(samples)))
    return Invalid("they hold NaN or infinity");

  // An input without a batch axis takes the rows themselves.
  const Shape& declared = input.shape();
  const bool has_batch = declared.rank() != samples.rank() - 1;
  const int64_t batch =
      has_batch && declared.dim(0).is_static() ? std::max<int64_t>(declared.dim(0).factor(), 1) : 1;
  Ints shape = samples.shape();
  shape[0] = batch;
  if (!has_batch) shape.erase(shape.begin());
  if (!declared.CompatibleWith(Shape::Of(shape)) || count < batch)
    return Invalid("their shape is ", Shape::Of(samples.shape()).ToString(),
                   ", which is no stack of values for an input of shape ",
                   Shape::Of(declared.extents()).ToString());
  std::vector<Tensor> runs;
  for (int64_t first = 0; first + batch <= count; first += batch) {
    Ints rows(batch);
    absl::c_iota(rows, first);
    ASSIGN_OR_RETURN(
        const Tensors taken,
        Compute(Op::Named("Gather"), {}, {samples, Tensor::OfInts(DType::kI64, {batch}, rows)}));
    runs.push_back(taken[0].Reshaped(shape));
  }
  return runs;
}

}  // namespace

absl::StatusOr<std::vector<NamedTensors>> RunsOf(const Module& module, const Setup& setup,
                                                 const NamedTensors& samples) {
  const std::vector<std::string> outputs = OutputNames(module);
  std::vector<NamedTensors> runs;
  for (uint32_t seed = 0; samples.empty() && seed < kSeededRuns; ++seed) {
    ASSIGN_OR_RETURN(
        runs.emplace_back(),
        MakeInputs(module, outputs, {}, {.seed = seed, .positive = true, .assets = setup.assets}));
  }
  if (samples.empty()) return runs;
  ASSIGN_OR_RETURN(const eval::Request request, eval::ResolveRequest(module.graph, samples, {}));
  const auto* input = request.fed.begin();
  for (const auto& [name, rows] : samples) {
    const absl::StatusOr<std::vector<Tensor>> parts = Split(**input++, rows);
    RETURN_IF_ERROR(At("the samples for " + Quoted(name), parts.status()));
    if (!runs.empty() && parts->size() != runs.size())
      return Invalid("the samples for ", Quoted(name), " make ",
                     Counted(std::ssize(*parts), "call"), ", but those for ",
                     Quoted(samples.begin()->first), " make ", runs.size());
    runs.resize(parts->size());
    for (size_t i = 0; i < runs.size(); ++i) runs[i][name] = (*parts)[i];
  }
  ASSIGN_OR_RETURN(const NamedTensors needed,
                   MakeInputs(module, outputs, runs[0], {.assets = setup.assets}));
  for (const auto& [name, tensor] : needed) {
    if (!samples.contains(name))
      return Invalid("there are no samples for the input ", Quoted(name),
                     "; give some, or a value with --set");
  }
  return runs;
}

}  // namespace graphrw
