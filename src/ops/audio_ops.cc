// The front end of a speech model: from a WAV file to cepstral coefficients.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "absl/strings/match.h"
#include "ops/cpu.h"
#include "ops/definition.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

// Of a window, and of the number of filters.
constexpr int64_t kLargestSetting = 1 << 20;

Shape WavShape(ShapeContext& c) {
  c.WithRank(0, 0);
  c.SetOutput(1, Shape::Scalar());
  return Shape::Of({c.attr("desired_samples").as_int(), c.attr("desired_channels").as_int()});
}

// Only the plainest form: 16-bit samples, whose chunk follows a short `fmt` chunk.
absl::Status DecodeWav(KernelContext& c) {
  constexpr size_t kHeaderBytes = 44;
  const absl::string_view file = c.operand(0).string_at(0);
  if (!absl::StartsWith(file, "RIFF") || file.size() < kHeaderBytes)
    return Invalid("it is not given a WAV file");
  auto short_at = [&](size_t offset) -> int64_t { return Load<uint16_t>(file.data() + offset, 0); };
  auto long_at = [&](size_t offset) -> int64_t { return Load<uint32_t>(file.data() + offset, 0); };
  const int64_t channels = short_at(22);
  const int64_t rate = long_at(24);
  const absl::string_view samples = file.substr(kHeaderBytes);
  if (file.substr(8, 8) != "WAVEfmt " || long_at(16) != 16 || short_at(20) != 1 || channels == 0 ||
      long_at(28) != 2 * channels * rate || short_at(32) != 2 * channels || short_at(34) != 16 ||
      file.substr(36, 4) != "data" || long_at(40) != std::ssize(samples)) {
    return Unsupported("there is no kernel for this kind of WAV file");
  }
  const int64_t length = std::ssize(samples) / (2 * channels);
  Ints shape = c.extents();
  if (shape[0] < 0) shape[0] = length;
  if (shape[1] < 0) shape[1] = channels;
  RETURN_IF_ERROR(c.CheckFits(DType::kF32, shape));
  Tensor audio = Tensor::Uninitialized(DType::kF32, shape);
  for (int64_t i = 0; i < audio.size(); ++i) {
    const int64_t source = i / shape[1] * channels + std::min(i % shape[1], channels - 1);
    audio.mutable_values<float>()[i] =
        i / shape[1] < length ? Load<int16_t>(samples.data(), source) / 32768.0F : 0;
  }
  RETURN_IF_ERROR(c.Return(std::move(audio)));
  return c.Return(Tensor::OfInts(DType::kI32, {}, {rate}));
}

// From [samples, channels] to [channels, windows, frequencies].
Shape SpectrogramShape(ShapeContext& c) {
  const Shape audio = c.WithRank(0, 2);
  const int64_t window = c.attr("window_size").as_int();
  const int64_t stride = c.attr("stride").as_int();
  if (window < 2 || window > kLargestSetting || stride < 1)
    return c.Fail("its window is out of range");
  const int64_t spare = audio.dim(0).factor() - window;
  const Dim windows = !audio.dim(0).is_static() ? Dim() : spare < 0 ? 0 : 1 + spare / stride;
  return Shape(
      {audio.dim(1), windows, static_cast<int64_t>(std::bit_ceil<uint64_t>(window) / 2 + 1)});
}

absl::Status Spectrogram(KernelContext& c) {
  const Ints shape = c.extents();
  const int64_t window = c.attr("window_size").as_int();
  const int64_t stride = c.attr("stride").as_int();
  const bool squares = c.attr("magnitude_squared").as_bool();
  const Tensor audio = Widened(c.operand(0));
  Tensor result = Tensor::Uninitialized(DType::kF32, shape);
  Eigen::FFT<double> fft;
  std::vector<double> frame(2 * (shape[2] - 1));
  std::vector<std::complex<double>> spectrum;
  for (int64_t row = 0; row < result.size() / shape[2]; ++row) {
    for (int64_t i = 0; i < window; ++i) {
      const double hann = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / window);
      frame[i] =
          hann * audio.values<float>()[(row % shape[1] * stride + i) * shape[0] + row / shape[1]];
    }
    fft.fwd(spectrum, frame);
    for (int64_t i = 0; i < shape[2]; ++i) {
      result.mutable_values<float>()[row * shape[2] + i] =
          static_cast<float>(squares ? std::norm(spectrum[i]) : std::abs(spectrum[i]));
    }
  }
  return c.Return(std::move(result));
}

Shape MfccShape(ShapeContext& c) {
  c.WithRank(1, 0);
  const Shape spectrogram = c.WithRank(0, 3);
  return Shape({spectrogram.dim(0), spectrogram.dim(1), c.attr("dct_coefficient_count").as_int()});
}

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular filters, evenly spaced in mels, sum the magnitudes; a cosine transform of their
// logarithms follows.
absl::Status Mfcc(KernelContext& c) {
  const int64_t bins = c.operand(0).shape().back();
  const int64_t filters = c.attr("filterbank_channel_count").as_int();
  const int64_t kept = c.extents().back();
  const double low = c.attr("lower_frequency_limit").as_float();
  const double high = c.attr("upper_frequency_limit").as_float();
  const double nyquist = 0.5 * c.operand(1).RealAt(0);
  if (bins < 2 || kept < 1 || kept > filters || filters > kLargestSetting ||
      !(0 <= low && low < high && high <= nyquist)) {
    return Unsupported("there is no kernel for these settings");
  }
  const double bin_width = nyquist / static_cast<double>(bins - 1);
  const double spacing = (Mel(high) - Mel(low)) / static_cast<double>(filters + 1);
  const Tensor powers = Widened(c.operand(0));
  Tensor result = Tensor::Uninitialized(DType::kF32, c.extents());
  RETURN_IF_ERROR(c.CheckWork({result.size(), filters}));
  for (int64_t row = 0; row < powers.size() / bins; ++row) {
    std::vector<double> energies(filters + 3);  // Filter i peaks at step i + 1.
    for (auto bin = static_cast<int64_t>(1.5 + low / bin_width);
         bin <= static_cast<int64_t>(high / bin_width); ++bin) {
      const double step = (Mel(bin * bin_width) - Mel(low)) / spacing;
      const double magnitude = std::sqrt(double{powers.values<float>()[row * bins + bin]});
      const auto below = static_cast<int64_t>(step);
      energies[below] += magnitude * (1 - (step - below));
      energies[below + 1] += magnitude * (step - below);
    }
    for (double& energy : energies) energy = std::log(std::max(energy, 1e-12));
    for (int64_t i = 0; i < kept; ++i) {
      double sum = 0;
      for (int64_t j = 0; j < filters; ++j)
        sum += energies[j + 1] * std::cos(std::numbers::pi * i * (j + 0.5) / filters);
      result.mutable_values<float>()[row * kept + i] =
          static_cast<float>(sum * std::sqrt(2.0 / filters));
    }
  }
  return c.Return(std::move(result));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"DecodeWav", WavShape, DecodeWav, kDataDependent},
    {"AudioSpectrogram", SpectrogramShape, Spectrogram},
    {"Mfcc", MfccShape, Mfcc},
});

}  // namespace

OpFamily AudioOps() { return kOps; }

}  // namespace graphrw::ops
