#include "precision/meter.h"

#include <cmath>
#include <limits>
#include <utility>

#include "eval/request.h"
#include "ops/numeric.h"
#include "support/activity.h"

namespace graphrw {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A few samples often cause most of the error, and the
// search favours whatever was lucky on them. So the bound is that of the worst one, with room.
constexpr double kMargin = 1.1;

struct SquaredLengths {
  void Add(const Tensor& expected, const Tensor& actual) {
    const bool is_numeric = ops::WideType(expected.dtype()) != DType::kUnknown;
    if (!is_numeric || expected.shape() != actual.shape()) {
      if (!(expected == actual)) difference = kInfinity;
      return;
    }
    for (int64_t i = 0; i < expected.size(); ++i) {
      const double wanted = expected.RealAt(i);
      const double found = actual.RealAt(i);
      if (std::isfinite(wanted)) whole += wanted * wanted;
      if (wanted != found && !(std::isnan(wanted) && std::isnan(found)))
        difference += (wanted - found) * (wanted - found);
    }
  }

  double error() const {
    return difference == 0 ? 0 : std::isnan(difference) ? kInfinity : std::sqrt(difference / whole);
  }

  double difference = 0;
  double whole = 0;
};

// Probabilities hide the error of their logits wherever the model is sure, and the samples may hold
// no input on which it is not. This is the error that they would have if the two likeliest classes
// were tied.
struct TieError {
  void Add(const Tensor& expected, const Tensor& actual) {
    constexpr double kLeast = 1e-30;
    constexpr double kRounding = 1e-3;
    const int64_t classes = expected.rank() > 0 ? expected.shape().back() : 0;
    if (expected.dtype() != DType::kF32 || classes < 2 || expected.shape() != actual.shape())
      return;
    std::vector<float> row(classes);
    for (int64_t first = 0; first < expected.size() && is_probability; first += classes) {
      expected.Read(first, classes, row.data());
      is_probability =
          *absl::c_min_element(row) >= 0 && std::abs(absl::c_accumulate(row, 0.0) - 1) < kRounding;
      double shift = 0;
      for (const double sign : {1, -1}) {
        const auto likeliest = absl::c_max_element(row);
        shift += sign * std::log((actual.RealAt(first + (likeliest - row.begin())) + kLeast) /
                                 (std::exchange(*likeliest, -1) + kLeast));
      }
      squares += shift * shift;
      ++rows;
    }
  }

  double error() const { return is_probability && rows > 0 ? std::sqrt(squares / rows) / 2 : 0; }

  bool is_probability = true;
  double squares = 0;
  double rows = 0;
};

}  // namespace

absl::StatusOr<Meter> Meter::Of(const Module& original, Setup setup,
                                std::vector<NamedTensors> runs) {
  Meter meter;
  meter.setup_ = std::move(setup);
  meter.runs_ = std::move(runs);
  meter.outputs_ = OutputNames(original);
  ASSIGN_OR_RETURN(meter.expected_, meter.Run(original, nullptr, SIZE_MAX));
  return meter;
}

absl::StatusOr<std::vector<std::vector<Tensor>>> Meter::Run(const Module& module,
                                                            const Watch& watch,
                                                            size_t most_runs) const {
  const size_t count = std::min(most_runs, runs_.size());
  Activity activity("measuring", static_cast<int64_t>(count));
  Evaluator evaluator(module, {.observer = watch}, setup_);
  std::vector<std::vector<Tensor>> results;
  for (size_t i = 0; i < count; ++i) {
    // The evaluator shows only what it computes.
    ASSIGN_OR_RETURN(const eval::Request request, eval::ResolveRequest(module.graph, runs_[i], {}));
    auto input = runs_[i].begin();
    for (const Value* value : watch != nullptr ? request.fed : Values())
      watch(*value, (input++)->second);
    absl::StatusOr<std::vector<Tensor>> outputs = evaluator.Run(runs_[i], outputs_);
    RETURN_IF_ERROR(At("the error cannot be measured", outputs.status()));
    results.push_back(*std::move(outputs));
    activity.CountStep();
  }
  return results;
}

absl::Status Meter::Observe(const Module& module, const Watch& watch, size_t most_runs) const {
  return Run(module, watch, most_runs).status();
}

absl::StatusOr<std::vector<Meter::Error>> Meter::Errors(const Module& changed,
                                                        size_t most_runs) const {
  ASSIGN_OR_RETURN(const auto results, Run(changed, nullptr, most_runs));
  std::vector<Error> errors;
  for (size_t output = 0; output < outputs_.size(); ++output) {
    std::vector<SquaredLengths> runs(results.size());
    SquaredLengths all;
    TieError at_ties;
    for (size_t run = 0; run < results.size(); ++run) {
      runs[run].Add(expected_[run][output], results[run][output]);
      at_ties.Add(expected_[run][output], results[run][output]);
      all = {all.difference + runs[run].difference, all.whole + runs[run].whole};
    }
    const auto count = static_cast<double>(runs.size());
    const double worst = absl::c_max_element(runs, [](const auto& a, const auto& b) {
                           return a.difference < b.difference;
                         })->difference;
    errors.push_back(
        {all.error(),
         std::max(kMargin * SquaredLengths{worst * count, all.whole}.error(), at_ties.error())});
  }
  return errors;
}

}  // namespace graphrw
