#include "ir/tensor.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/base/call_once.h"
#include "absl/hash/hash.h"
#include "support/arena.h"

namespace graphrw {
namespace {

constexpr int64_t kPieceBytes = 256 << 10;
constexpr size_t kLargestElement = 16;

// Calls `visit` with a zero of the C++ type of a real or bool `dtype`.
template <typename Visitor>
auto VisitRealType(DType dtype, Visitor visit) {
  switch (dtype) {
    // clang-format off
    case DType::kF16: return visit(Eigen::half(0));
    case DType::kBF16: return visit(Eigen::bfloat16(0));
    case DType::kF32: return visit(float{});
    case DType::kF64: return visit(double{});
    case DType::kI8: return visit(int8_t{});
    case DType::kI16: return visit(int16_t{});
    case DType::kI32: return visit(int32_t{});
    case DType::kI64: return visit(int64_t{});
    case DType::kU16: return visit(uint16_t{});
    case DType::kU32: return visit(uint32_t{});
    case DType::kU64: return visit(uint64_t{});
    default: return visit(uint8_t{});
      // clang-format on
  }
}

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

}  // namespace

struct Tensor::Storage {
  // What few tensors have.
  struct Rare {
    Producer producer;
    int depth = 0;
    std::vector<std::string> strings;
  };

  absl::string_view bytes;
  std::shared_ptr<const void> owner;
  std::unique_ptr<Rare> rare;
  // Every element, aligned, once data() has had to make them.
  std::shared_ptr<char> expanded;
  absl::once_flag expand_once;
  // Most tensors are scalars and short vectors, which need no second allocation.
  alignas(kLargestElement) std::array<char, 32> small = {};

  bool is_deferred() const { return rare != nullptr && rare->producer != nullptr; }

  char* Allocate(size_t size) {
    char* buffer = small.data();
    if (size > small.size()) {
      std::shared_ptr<char> large = AllocateBuffer(size);
      buffer = large.get();
      owner = std::move(large);
    }
    bytes = {buffer, size};
    return buffer;
  }
};

Tensor::Tensor(DType dtype, Ints shape)
    : dtype_(dtype),
      size_(ElementCount(shape).value_or(0)),
      shape_(std::move(shape)),
      storage_(std::make_shared<Storage>()) {}

Tensor Tensor::View(DType dtype, Ints shape, absl::string_view stored,
                    std::shared_ptr<const void> owner) {
  Tensor tensor(dtype, std::move(shape));
  tensor.storage_->bytes = stored;
  tensor.storage_->owner = std::move(owner);
  return tensor;
}

Tensor Tensor::Copy(DType dtype, Ints shape, absl::string_view stored) {
  Tensor tensor(dtype, std::move(shape));
  stored.copy(tensor.storage_->Allocate(stored.size()), stored.size());
  return tensor;
}

Tensor Tensor::Uninitialized(DType dtype, Ints shape) {
  Tensor tensor(dtype, std::move(shape));
  tensor.storage_->Allocate(tensor.size_ * ElementSize(dtype));
  return tensor;
}

Tensor Tensor::Deferred(DType dtype, Ints shape, int depth, Producer producer) {
  Tensor tensor(dtype, std::move(shape));
  tensor.storage_->rare = std::make_unique<Storage::Rare>();
  tensor.storage_->rare->producer = std::move(producer);
  tensor.storage_->rare->depth = depth;
  return tensor;
}

Tensor Tensor::Strings(Ints shape, std::vector<std::string> stored) {
  Tensor tensor(DType::kString, std::move(shape));
  if (stored.empty()) stored.emplace_back();
  tensor.storage_->rare = std::make_unique<Storage::Rare>();
  tensor.storage_->rare->strings = std::move(stored);
  return tensor;
}

Tensor Tensor::Splat(DType dtype, Ints shape, double value) {
  if (dtype == DType::kBool) value = value != 0 ? 1 : 0;
  return VisitRealType(dtype, [&]<typename T>(T) {
    return Copy(dtype, std::move(shape), BytesOf(static_cast<T>(value)));
  });
}

Tensor Tensor::OfInts(DType dtype, Ints shape, absl::Span<const int64_t> values) {
  Tensor tensor = Uninitialized(dtype, std::move(shape));
  VisitRealType(dtype, [&]<typename T>(T) {
    absl::c_transform(values, tensor.mutable_values<T>().begin(),
                      [](int64_t value) { return static_cast<T>(value); });
  });
  return tensor;
}

Tensor Tensor::Reshaped(Ints shape) const {
  if (is_plain() && ElementCount(shape) != size_) {
    alignas(kLargestElement) std::array<char, kLargestElement> element = {};
    Read(0, std::min<int64_t>(size_, 1), element.data());
    return Copy(dtype_, std::move(shape), {element.data(), ElementSize(dtype_)});
  }
  Tensor tensor = *this;
  tensor.size_ = ElementCount(shape).value_or(0);
  tensor.shape_ = std::move(shape);
  return tensor;
}

int64_t Tensor::stored_size() const {
  if (dtype_ == DType::kString) return std::min(size_, std::ssize(storage_->rare->strings));
  if (!is_plain() || storage_->is_deferred()) return size_;
  return std::min(size_, static_cast<int64_t>(storage_->bytes.size() / ElementSize(dtype_)));
}

int64_t Tensor::stored_bytes() const {
  if (is_plain()) return stored_size() * static_cast<int64_t>(ElementSize(dtype_));
  if (dtype_ != DType::kString) return storage_ == nullptr ? 0 : std::ssize(storage_->bytes);
  int64_t bytes = 0;
  for (const std::string& text : storage_->rare->strings) bytes += std::ssize(text) + 2;
  return bytes;
}

int Tensor::deferred_depth() const { return storage_->is_deferred() ? storage_->rare->depth : 0; }

void Tensor::Read(int64_t first, int64_t count, void* out) const {
  if (count == 0) return;
  if (storage_->is_deferred()) return storage_->rare->producer(first, count, out);
  const size_t width = ElementSize(dtype_);
  const int64_t last = stored_size() - 1;
  const int64_t distinct = std::clamp<int64_t>(last + 1 - first, 1, count);
  char* bytes = static_cast<char*>(out);
  std::memcpy(bytes, storage_->bytes.data() + std::min(first, last) * width, distinct * width);
  // Repeat the last element, in runs of doubling length.
  char* run = bytes + (distinct - 1) * width;
  const size_t run_bytes = (count - distinct + 1) * width;
  for (size_t done = width; done < run_bytes; done *= 2) {
    std::memcpy(run + done, run, std::min(done, run_bytes - done));
  }
}

bool Tensor::ForEachPiece(int64_t count, absl::FunctionRef<bool(absl::string_view)> visit) const {
  const size_t width = ElementSize(dtype_);
  const int64_t step = std::min(count, kPieceBytes / static_cast<int64_t>(width));
  const bool in_memory = !storage_->is_deferred() && count <= stored_size();
  const std::shared_ptr<char> buffer = in_memory ? nullptr : AllocateBuffer(step * width);
  for (int64_t first = 0; first < count; first += step) {
    const int64_t length = std::min(step, count - first);
    if (!in_memory) Read(first, length, buffer.get());
    const char* piece = in_memory ? storage_->bytes.data() + first * width : buffer.get();
    if (!visit({piece, length * width})) return false;
  }
  return true;
}

std::optional<absl::string_view> Tensor::stored_view() const {
  if (storage_->is_deferred()) return std::nullopt;
  return is_plain() ? storage_->bytes.substr(0, stored_bytes()) : storage_->bytes;
}

const void* Tensor::data() const {
  const size_t width = ElementSize(dtype_);
  const bool aligned = reinterpret_cast<uintptr_t>(storage_->bytes.data()) % width == 0;
  if (!storage_->is_deferred() && stored_size() == size_ && aligned) return storage_->bytes.data();
  absl::call_once(storage_->expand_once, [&] {
    storage_->expanded = AllocateBuffer(size_ * width);
    Read(0, size_, storage_->expanded.get());
  });
  return storage_->expanded.get();
}

void* Tensor::mutable_data() { return const_cast<char*>(storage_->bytes.data()); }

const std::string& Tensor::string_at(int64_t index) const {
  const std::vector<std::string>& strings = storage_->rare->strings;
  return strings[std::min(index, std::ssize(strings) - 1)];
}

double Tensor::RealAt(int64_t index) const {
  return VisitRealType(dtype_, [&](auto element) {
    Read(index, 1, &element);
    return static_cast<double>(element);
  });
}

int64_t Tensor::IntAt(int64_t index) const {
  return VisitRealType(dtype_, [&](auto element) {
    Read(index, 1, &element);
    return static_cast<int64_t>(element);
  });
}

Ints Tensor::ToInts() const {
  Ints values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = IntAt(i);
  return values;
}

bool Tensor::IsSplat() const {
  const int64_t stored = stored_size();
  if (dtype_ == DType::kString) {
    auto is_first = [&](const std::string& text) { return text == string_at(0); };
    return stored > 0 && absl::c_all_of(storage_->rare->strings, is_first);
  }
  if (!is_plain() || stored == 0) return false;
  if (stored == 1) return true;
  // Nearly all weights differ at once, which spares computing a whole piece of a deferred one.
  const size_t width = ElementSize(dtype_);
  alignas(kLargestElement) std::array<char, 2 * kLargestElement> start = {};
  Read(0, 2, start.data());
  auto repeats_start = [&](absl::string_view piece) {
    return piece.substr(0, width) == absl::string_view(start.data(), width) &&
           piece.substr(width) == piece.substr(0, piece.size() - width);
  };
  return repeats_start({start.data(), 2 * width}) && ForEachPiece(stored, repeats_start);
}

std::optional<double> Tensor::SplatValue() const {
  if (!(IsReal(dtype_) || dtype_ == DType::kBool) || !IsSplat()) return std::nullopt;
  return RealAt(0);
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (storage_ == other.storage_) return true;
  const int64_t count = std::max(stored_size(), other.stored_size());
  if (dtype_ == DType::kString) {
    for (int64_t i = 0; i < count; ++i) {
      if (string_at(i) != other.string_at(i)) return false;
    }
    return true;
  }
  if (!is_plain()) return storage_->bytes == other.storage_->bytes;
  const auto width = static_cast<int64_t>(ElementSize(dtype_));
  const std::shared_ptr<char> buffer = AllocateBuffer(std::min(count * width, kPieceBytes));
  int64_t first = 0;
  return ForEachPiece(count, [&](absl::string_view piece) {
    const int64_t length = std::ssize(piece) / width;
    other.Read(std::exchange(first, first + length), length, buffer.get());
    return piece == absl::string_view(buffer.get(), piece.size());
  });
}

DType IndexTypeFor(absl::Span<const int64_t> values) {
  auto fits = [](int64_t value) { return value == static_cast<int32_t>(value); };
  return absl::c_all_of(values, fits) ? DType::kI32 : DType::kI64;
}

size_t Tensor::Hash() const {
  alignas(kLargestElement) std::array<char, 128> start;  // NOLINT(*-member-init): read below.
  absl::string_view sample;
  if (is_plain()) {
    const size_t count = std::min<size_t>(size_, start.size() / ElementSize(dtype_));
    Read(0, static_cast<int64_t>(count), start.data());
    sample = {start.data(), count * ElementSize(dtype_)};
  } else if (dtype_ == DType::kString && size_ > 0) {
    sample = string_at(0);
  }
  return absl::HashOf(dtype_, shape_, sample);
}

}  // namespace graphrw
