#include "ir/shape.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace graphrw {

std::optional<int64_t> ElementCount(absl::Span<const int64_t> extents) {
  int64_t count = 1;
  for (int64_t extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) return std::nullopt;
  }
  return count;
}

Dim Dim::Symbol(uint32_t id) {
  Dim dim = 1;
  dim.symbols_[0] = id;
  return dim;
}

Dim Dim::operator*(const Dim& other) const {
  if (Is(0) || other.Is(0)) return 0;
  Dim product = 1;
  if (!known_ || !other.known_) return {};
  if (__builtin_mul_overflow(factor_, other.factor_, &product.factor_)) return {};
  std::array<uint32_t, 6> symbols = {};
  absl::c_merge(symbols_, other.symbols_, symbols.begin(), std::greater());
  if (symbols[symbols_.size()] != 0) return {};
  std::copy_n(symbols.begin(), symbols_.size(), product.symbols_.begin());
  return product;
}

Dim Dim::operator+(const Dim& other) const {
  if (Is(0)) return other;
  if (other.Is(0)) return *this;
  Dim sum = *this;
  if (!known_ || !other.known_ || symbols_ != other.symbols_) return {};
  if (__builtin_add_overflow(factor_, other.factor_, &sum.factor_)) return {};
  return sum.factor_ == 0 ? 0 : sum;
}

Dim Dim::DividedBy(const Dim& divisor) const {
  if (!known_ || !divisor.known_ || divisor.Is(0)) return {};
  if (Is(0)) return 0;
  if (factor_ == std::numeric_limits<int64_t>::min() || factor_ % divisor.factor_ != 0) return {};
  Dim quotient = *this;
  quotient.factor_ /= divisor.factor_;
  for (uint32_t symbol : divisor.symbols_) {
    if (symbol == 0) break;
    auto* found = absl::c_find(quotient.symbols_, symbol);
    if (found == quotient.symbols_.end()) return {};
    *std::copy(found + 1, quotient.symbols_.end(), found) = 0;
  }
  return quotient;
}

std::string Dim::ToString() const {
  if (!known_) return "?";
  std::string text = factor_ == 1 && !is_static() ? "" : absl::StrCat(factor_);
  std::for_each(symbols_.rbegin(), symbols_.rend(), [&](uint32_t symbol) {
    if (symbol != 0) absl::StrAppend(&text, text.empty() ? "s" : "*s", symbol);
  });
  return text;
}

Dim Product(absl::Span<const Dim> dims) {
  return absl::c_accumulate(dims, Dim(1), std::multiplies());
}

Shape::Shape(absl::Span<const Dim> dims) : rank_(static_cast<int>(dims.size())) {
  if (dims.empty()) return;
  auto copy = std::make_shared<Dim[]>(dims.size());  // NOLINT(modernize-avoid-c-arrays)
  absl::c_copy(dims, copy.get());
  dims_ = std::move(copy);
}

Shape Shape::Of(absl::Span<const int64_t> extents) {
  Dims dims;
  for (int64_t extent : extents) dims.push_back(extent < 0 ? Dim() : Dim(extent));
  return Shape(dims);
}

Dim Shape::dim(int64_t axis) const {
  if (axis < 0) axis += rank_;
  return axis >= 0 && axis < rank_ ? dims_[axis] : Dim();
}

bool Shape::is_static() const {
  return has_rank() && absl::c_all_of(dims(), std::mem_fn(&Dim::is_static));
}

Ints Shape::extents() const {
  Ints extents;
  for (const Dim& dim : dims()) extents.push_back(dim.is_static() ? dim.factor() : -1);
  return extents;
}

bool Shape::SameAs(const Shape& other) const {
  return has_rank() && *this == other && absl::c_all_of(dims(), std::mem_fn(&Dim::is_known));
}

bool Shape::CompatibleWith(const Shape& other) const {
  if (!has_rank() || !other.has_rank()) return true;
  return absl::c_equal(dims(), other.dims(), [](const Dim& a, const Dim& b) {
    return !a.is_static() || !b.is_static() || a == b;
  });
}

bool Shape::operator==(const Shape& other) const {
  return rank_ == other.rank_ && (dims_ == other.dims_ || dims() == other.dims());
}

std::string Shape::ToString() const {
  if (!has_rank()) return "[*]";
  auto append = [](std::string* text, const Dim& dim) { text->append(dim.ToString()); };
  return absl::StrCat("[", absl::StrJoin(dims(), ",", append), "]");
}

}  // namespace graphrw
