#include "verify/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "eval/inputs.h"
#include "eval/request.h"
#include "ops/movement.h"
#include "ops/numeric.h"
#include "support/activity.h"
#include "support/names.h"
#include "support/status.h"
#include "verify/cuts.h"

namespace graphrw {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHalfTolerance = 1e-2;
constexpr size_t kRunCount = 3;
// An error of up to kMostLeeway tolerances passes if it is within kNoiseMargin times what shaking
// the inputs by kShake of their values does.
constexpr double kMostLeeway = 10;
constexpr double kNoiseMargin = 4;
constexpr double kShake = 1e-5;

// Tried in turn until the original has accepted enough of them.
constexpr auto kTrials = std::to_array<InputOptions>({
    {.sizes = {.batch_size = 1, .other_size = 32}},
    {.sizes = {.batch_size = 3, .other_size = 64, .unknown_rank = 2}},
    // Outside the range that a network was trained on, its activations grow and drown its biases.
    {.sizes = {.batch_size = 1, .other_size = 32}, .positive = true},
    {.sizes = {.batch_size = 1, .other_size = 224, .unknown_rank = 4}},
    {.sizes = {.batch_size = 2, .other_size = 3, .unknown_rank = 4}, .positive = true},
    {.sizes = {.batch_size = 2, .other_size = 2, .unknown_rank = 2}, .positive = true},
    {.sizes = {.batch_size = 1, .other_size = 1, .unknown_rank = 1}, .positive = true},
});

std::string TypeOf(const Tensor& tensor) {
  return absl::StrCat(DTypeName(tensor.dtype()), Shape::Of(tensor.shape()).ToString());
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) return Quoted(tensor.string_at(index));
  if (IsFloating(tensor.dtype())) return absl::StrCat(tensor.RealAt(index));
  return absl::StrCat(tensor.IntAt(index));
}

std::string Mismatch(const Tensor& expected, const Tensor& actual, int64_t index) {
  Ints place = ops::RowMajorStrides(expected.shape());
  for (int axis = 0; axis < expected.rank(); ++axis)
    place[axis] = index / place[axis] % expected.shape()[axis];
  return absl::StrCat("element [", absl::StrJoin(place, ","), "] is ", ElementText(actual, index),
                      ", not ", ElementText(expected, index));
}

// Complex numbers are compared part by part.
Tensor AsReal(const Tensor& tensor) {
  if (!IsComplex(tensor.dtype())) return tensor;
  Ints shape = tensor.shape();
  shape.push_back(2);
  Tensor parts =
      Tensor::Uninitialized(tensor.dtype() == DType::kC64 ? DType::kF32 : DType::kF64, shape);
  tensor.Read(0, tensor.size(), parts.mutable_data());
  return parts;
}

Difference CompareFloats(const Tensor& expected, const Tensor& actual, double tolerance,
                         double least_magnitude) {
  double magnitude = least_magnitude;
  double largest_error = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < std::max(expected.stored_size(), actual.stored_size()); ++i) {
    const double wanted = expected.RealAt(i);
    const double found = actual.RealAt(i);
    if (std::isfinite(wanted)) magnitude = std::max(magnitude, std::abs(wanted));
    if (wanted == found || (std::isnan(wanted) && std::isnan(found))) continue;
    if (!std::isfinite(wanted) || !std::isfinite(found))
      return {kInfinity, Mismatch(expected, actual, i)};
    if (std::abs(wanted - found) <= largest_error) continue;
    largest_error = std::abs(wanted - found);
    worst = i;
  }
  if (ElementSize(expected.dtype()) == 2) tolerance = std::max(tolerance, kHalfTolerance);
  const double error = largest_error / magnitude;
  return {error, error <= tolerance ? "" : Mismatch(expected, actual, worst)};
}

std::string Describe(const NamedTensors& inputs) {
  if (inputs.empty()) return "no inputs";
  return absl::StrJoin(inputs, ", ", [](std::string* text, const auto& input) {
    absl::StrAppend(text, Quoted(input.first), " = ", TypeOf(input.second));
  });
}

// Does it have an element that could have shown a difference, other than in where the NaNs are?
bool IsInformative(const Tensor& tensor) {
  if (!IsFloating(tensor.dtype())) return tensor.size() > 0;
  for (int64_t i = 0; i < tensor.stored_size(); ++i) {
    if (!std::isnan(tensor.RealAt(i))) return true;
  }
  return false;
}

NamedTensors Shaken(NamedTensors inputs) {
  std::mt19937 random;
  for (auto& [name, tensor] : inputs) {
    if (!IsFloating(tensor.dtype())) continue;
    const absl::StatusOr<Tensor> factors =
        RandomTensor(tensor.dtype(), tensor.shape(), 1 - kShake, 1 + kShake, random);
    if (!factors.ok()) continue;
    tensor = Compute(Op::Named("Mul"), {}, {tensor, *factors}).value_or(Tensors{tensor})[0];
  }
  return inputs;
}

class Comparer {
 public:
  Comparer(const Module& expected, const Module& actual, const CompareOptions& options)
      : expected_(expected),
        actual_(actual),
        options_(options),
        names_(options.outputs.empty() ? OutputNames(expected) : options.outputs),
        cuts_(expected, [this](const Tensor& a, const Tensor& b) { return Compare(a, b).problem; }),
        first_(Start(expected, options.expected_setup, cuts_)),
        second_(Start(actual, options.actual_setup, cuts_)) {
    for (const std::string& name : names_) comparison_.outputs.push_back({name, {}});
  }

  absl::StatusOr<Comparison> Run() && {
    absl::Status refusal;
    size_t informative_runs = 0;
    for (size_t i = 0; i < kTrials.size() && informative_runs < kRunCount && comparison_.same();
         ++i) {
      trial_ = kTrials[i];
      trial_.seed = options_.seed + i;
      trial_.assets = options_.expected_setup.assets;
      ASSIGN_OR_RETURN(const NamedTensors inputs,
                       MakeInputs(expected_, names_, options_.inputs, trial_));
      cuts_.Record(inputs, trial_);
      const absl::StatusOr<std::vector<Tensor>> wanted = first_.Run(inputs, names_);
      cuts_.Replay();
      if (wanted.ok()) {
        activity_.CountStep();
        RETURN_IF_ERROR(CompareRun(inputs, *wanted));
        activity_.CountStep();
        if (absl::c_any_of(*wanted, IsInformative) || cuts_.saw_operands() ||
            !comparison_.state.empty())
          ++informative_runs;
      } else if (absl::IsInvalidArgument(wanted.status())) {
        refusal.Update(At("the original does not accept " + Describe(inputs), wanted.status()));
        if (IsFailedAssertion(wanted.status())) ExpectFailure(inputs);
        // A run that ends early leaves the state anywhere.
        first_ = Start(expected_, options_.expected_setup, cuts_);
        second_ = Start(actual_, options_.actual_setup, cuts_);
      } else if (informative_runs == 0 || !absl::IsResourceExhausted(wanted.status())) {
        return wanted.status();
      }
      const bool varies = inputs.size() > options_.inputs.size() || !comparison_.state.empty() ||
                          !cuts_.all().empty();
      if (!varies) break;
    }
    comparison_.cuts = cuts_.all();
    if (informative_runs > 0 || !comparison_.same()) return std::move(comparison_);
    if (!refusal.ok()) return At("nothing was compared", refusal);
    return Invalid("nothing was compared: no output has an element that is a number");
  }

 private:
  Evaluator Start(const Module& module, const Setup& setup, Cuts& cuts) const {
    EvaluatorOptions evaluator = options_.evaluator;
    evaluator.stand_ins = &cuts;
    return Evaluator(module, std::move(evaluator), setup);
  }

  Difference Compare(const Tensor& expected, const Tensor& actual) const {
    return CompareTensors(expected, actual, options_.tolerance, options_.least_magnitude);
  }

  // An input that `actual` no longer has can no longer matter.
  absl::StatusOr<std::vector<Tensor>> RunActual(NamedTensors inputs) {
    if (!eval::ResolveRequest(actual_.graph, inputs, {}).ok()) {
      std::erase_if(inputs, [&](const auto& input) {
        return !eval::ResolveRequest(actual_.graph, {input}, {}).ok();
      });
    }
    return second_.Run(inputs, names_);
  }

  // What the original gives, as a first call, on inputs that differ by rounding.
  absl::StatusOr<std::vector<Tensor>> RunShaken(const NamedTensors& inputs) const {
    if (!first_.state().variables.empty())
      return Unsupported("an earlier call may have changed its result");
    Cuts cuts(expected_,
              [this](const Tensor& a, const Tensor& b) { return Compare(a, b).problem; });
    cuts.Record(inputs, trial_);
    return Start(expected_, options_.expected_setup, cuts).Run(Shaken(inputs), names_);
  }

  absl::Status CompareRun(const NamedTensors& inputs, const std::vector<Tensor>& wanted) {
    const absl::StatusOr<std::vector<Tensor>> found = RunActual(inputs);
    if (absl::IsUnimplemented(found.status()) || absl::IsResourceExhausted(found.status()) ||
        absl::IsCancelled(found.status())) {
      return found.status();
    }
    if (found.ok()) {
      comparison_.problems = cuts_.Problems();
      CompareState();
    }
    std::optional<std::vector<Tensor>> shaken;
    Record(inputs, [&](size_t i) {
      if (!found.ok())
        return Difference{kInfinity, absl::StrCat("it fails: ", found.status().message())};
      Difference difference = Compare(wanted[i], (*found)[i]);
      if (difference.problem.empty() || difference.error > kMostLeeway * options_.tolerance)
        return difference;
      // A model that amplifies the least change of its inputs amplifies rounding too.
      if (!shaken) shaken = RunShaken(inputs).value_or(wanted);
      if (difference.error <= kNoiseMargin * Compare(wanted[i], (*shaken)[i]).error)
        difference.problem.clear();
      return difference;
    });
    return comparison_.same() ? absl::OkStatus() : cuts_.CheckAllMatched();
  }

  // State that only one of the models has, such as a variable that was frozen, shows in the
  // outputs.
  void CompareState() {
    comparison_.state.clear();
    auto compare = [&](const std::string& name, const Tensor& expected, const Tensor& actual) {
      const std::string problem = Compare(expected, actual).problem;
      if (!problem.empty())
        comparison_.problems.push_back(
            absl::StrCat("after a call, ", Quoted(name), " differs: ", problem));
    };
    for (const auto& [name, variable] : first_.state().variables) {
      const auto other = second_.state().variables.find(name);
      const std::optional<Tensor>& value = variable->value;
      if (other == second_.state().variables.end() || !value) continue;
      comparison_.state.push_back(name);
      compare(name, *value, other->second->value.value_or(Tensor::Strings({0}, {})));
    }
    for (const auto& [name, table] : first_.state().tables) {
      const auto other = second_.state().tables.find(name);
      if (other == second_.state().tables.end() || !table->is_filled) continue;
      comparison_.state.push_back(name);
      const auto [keys, values] = eval::ContentsOf(*table);
      const auto [other_keys, other_values] = eval::ContentsOf(*other->second);
      compare(name, keys, other_keys);
      if (keys == other_keys) compare(name, values, other_values);
    }
  }

  void ExpectFailure(const NamedTensors& inputs) {
    if (!RunActual(inputs).ok()) return;
    Record(inputs, [](size_t) { return Difference{kInfinity, "an assertion no longer fails"}; });
  }

  void Record(const NamedTensors& inputs, absl::FunctionRef<Difference(size_t)> difference_of) {
    comparison_.runs.push_back(Describe(inputs));
    for (size_t i = 0; i < names_.size(); ++i) {
      Difference difference = difference_of(i);
      Difference& worst = comparison_.outputs[i].difference;
      if (difference.error > worst.error || !difference.problem.empty())
        worst = std::move(difference);
    }
    if (!comparison_.same()) comparison_.failing_inputs = inputs;
  }

  const Module& expected_;
  const Module& actual_;
  const CompareOptions& options_;
  std::vector<std::string> names_;
  Cuts cuts_;
  Evaluator first_;
  Evaluator second_;
  InputOptions trial_;
  Activity activity_{"comparing", 2 * kRunCount};
  Comparison comparison_;
};

}  // namespace

Difference CompareTensors(const Tensor& expected, const Tensor& actual, double tolerance,
                          double least_magnitude) {
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape()) {
    return {kInfinity, absl::StrCat("it is ", TypeOf(actual), ", not ", TypeOf(expected))};
  }
  if (expected == actual) return {};
  if (IsFloating(expected.dtype()) || IsComplex(expected.dtype())) {
    return CompareFloats(AsReal(expected), AsReal(actual), tolerance, least_magnitude);
  }
  if (ops::WideType(expected.dtype()) == DType::kUnknown && expected.dtype() != DType::kString) {
    return {kInfinity, "its elements differ"};
  }
  int64_t first = 0;
  auto agrees = [&](int64_t i) {
    return expected.is_plain() ? expected.IntAt(i) == actual.IntAt(i)
                               : expected.string_at(i) == actual.string_at(i);
  };
  while (first < expected.size() - 1 && agrees(first)) ++first;
  return {kInfinity, Mismatch(expected, actual, first)};
}

bool Comparison::same() const {
  return problems.empty() && absl::c_all_of(outputs, [](const Output& output) {
           return output.difference.problem.empty();
         });
}

absl::StatusOr<Comparison> CompareModules(const Module& expected, const Module& actual,
                                          const CompareOptions& options) {
  return Comparer(expected, actual, options).Run();
}

}  // namespace graphrw
