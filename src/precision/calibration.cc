#include "precision/calibration.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "ops/arrays.h"
#include "support/activity.h"

namespace graphrw {
namespace {

constexpr int64_t kBins = 2048;
constexpr double kSteps = 255;
constexpr float kNarrowestRange = 1e-6F;
// TensorFlow's QuantizeV2 would widen a range that ends before 0.01.
constexpr float kNarrowestSymmetric = 0.011F;
// The last samples take no part, so that the error is also measured on inputs that are new.
constexpr size_t kOneHeldOutOf = 4;
// With fewer elements than this, the extremes that were seen say little, and the range gets room.
constexpr int64_t kEnoughElements = 1 << 19;
constexpr int64_t kVeryFewElements = 1 << 15;
constexpr float kHeadroom = 1.25F;

struct Observations {
  void AddExtremes(const Tensor& tensor) {
    const auto x = ops::ArrayAt(tensor.values<float>().data(), tensor.size());
    is_finite = is_finite && std::isfinite(x.sum());
    extremes = {std::min(extremes.low, x.minCoeff()), std::max(extremes.high, x.maxCoeff())};
  }

  void AddToHistogram(const Tensor& tensor) {
    const float* x = tensor.values<float>().data();
    const float per_bin = kBins / (extremes.high - extremes.low);
    counts.resize(kBins + 1);
    for (int64_t i = 0; i < tensor.size(); ++i)
      ++counts[std::clamp(static_cast<int64_t>((x[i] - extremes.low) * per_bin), int64_t{0},
                          kBins)];
    const int64_t channels = tensor.rank() > 0 ? tensor.shape().back() : 1;
    if (rows == 0) sums.resize(channels);
    if (std::ssize(sums) != channels) sums.clear();
    for (int64_t first = 0; first < tensor.size() && !sums.empty(); first += channels)
      ops::ArrayAt(sums.data(), channels) += ops::ArrayAt(x + first, channels).cast<double>();
    rows += tensor.size() / channels;
  }

  // What rounding to a grid over `range` adds to the sum of squared errors. Zeros stay exact.
  double SquaredError(const Range& range) const {
    const double width = (extremes.high - extremes.low) / kBins;
    const double step = (range.high - range.low) / kSteps;
    double error = 0;
    for (int64_t bin = 0; bin <= kBins; ++bin) {
      const double x = extremes.low + (static_cast<double>(bin) + 0.5) * width;
      const double clipped = std::max({range.low - x, x - range.high, 0.0});
      if (std::abs(x) > width)
        error += static_cast<double>(counts[bin]) * (clipped * clipped + step * step / 12);
    }
    return error;
  }

  Range BestRange(bool is_symmetric) const {
    constexpr int kTries = 20;
    constexpr float kShrinking = 0.92F;
    const bool mirrors = is_symmetric && extremes.low < 0;
    const float reach =
        std::max({-extremes.low, extremes.high, is_symmetric ? kNarrowestSymmetric : 0});
    Range best = is_symmetric ? Range{mirrors ? -reach : 0, reach} : extremes;
    if (const int64_t seen = absl::c_accumulate(counts, int64_t{0}); seen < kEnoughElements) {
      const float room = seen < kVeryFewElements ? 2 : kHeadroom;
      return {best.low * room, best.high * room};
    }
    for (float Range::*end : {&Range::high, &Range::low}) {
      Range trial = best;
      for (int i = 0; i < kTries; ++i) {
        trial.*end *= kShrinking;
        if (mirrors) trial.low = -trial.high;
        if (is_symmetric && trial.high < kNarrowestSymmetric) break;
        if (SquaredError(trial) < SquaredError(best)) best = trial;
      }
    }
    return best;
  }

  Range extremes = {0, kNarrowestRange};
  bool is_finite = true;
  std::vector<int64_t> counts;
  std::vector<double> sums;
  int64_t rows = 0;
};

}  // namespace

absl::StatusOr<absl::flat_hash_map<const Value*, Statistics>> Calibrate(
    const Module& module, const absl::flat_hash_set<const Value*>& wanted, bool is_symmetric,
    const Meter& meter) {
  absl::flat_hash_map<const Value*, Observations> observed;
  Activity activity("calibrating", 2);
  for (const auto add : {&Observations::AddExtremes, &Observations::AddToHistogram}) {
    RETURN_IF_ERROR(meter.Observe(
        module,
        [&](const Value& value, const Tensor& tensor) {
          if (tensor.size() > 0 && wanted.contains(&value) && observed[&value].is_finite)
            (observed[&value].*add)(tensor);
        },
        meter.run_count() - meter.run_count() / kOneHeldOutOf));
    activity.CountStep();
  }
  absl::flat_hash_map<const Value*, Statistics> all;
  for (const auto& [value, observations] : observed) {
    if (!observations.is_finite) continue;
    Statistics& statistics = all[value] = {observations.BestRange(is_symmetric), observations.sums};
    for (double& mean : statistics.channel_means) mean /= static_cast<double>(observations.rows);
  }
  return all;
}

}  // namespace graphrw
