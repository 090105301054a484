// Symbolic dimensions and shapes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace graphrw {

// TensorFlow's own limit.
inline constexpr int kMaxRank = 254;

// The shape of an actual tensor, or any other short list of integers.
using Ints = absl::InlinedVector<int64_t, 4>;

// Their product; nothing where one is negative or the product overflows.
std::optional<int64_t> ElementCount(absl::Span<const int64_t> extents);

// An integer times a product of symbols, or an integer of which nothing is known. A symbol stands
// for one size at run time, so it is never negative, but it may well be 0 or 1.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t value) : factor_(value), known_(true) {}  // NOLINT(google-explicit-constructor)
  // `id` is from Graph::NewSymbol.
  static Dim Symbol(uint32_t id);

  bool is_known() const { return known_; }
  bool is_static() const { return known_ && symbols_[0] == 0; }
  // The integer part: of a static dimension, its value.
  int64_t factor() const { return factor_; }
  bool Is(int64_t value) const { return is_static() && factor_ == value; }
  // Are the two provably equal? Unknown dimensions never are.
  bool SameAs(const Dim& other) const { return known_ && *this == other; }

  // Each is unknown where the result has no such form. Division is exact, and takes a divisor
  // that holds a symbol to be nonzero.
  Dim operator*(const Dim& other) const;
  Dim operator+(const Dim& other) const;
  Dim operator-(const Dim& other) const { return *this + other * -1; }
  Dim DividedBy(const Dim& divisor) const;

  // Equal in form, which two unknown dimensions are.
  bool operator==(const Dim&) const = default;

  // "4", "?", "64*s1".
  std::string ToString() const;

 private:
  int64_t factor_ = 0;
  std::array<uint32_t, 3> symbols_ = {};  // Descending, with 0 for none.
  bool known_ = false;
};

using Dims = absl::InlinedVector<Dim, 6>;

Dim Product(absl::Span<const Dim> dims);

// A list of dimensions, or nothing where the rank is unknown. Immutable, and cheap to copy.
class Shape {
 public:
  Shape() = default;
  explicit Shape(absl::Span<const Dim> dims);
  // A negative extent is an unknown dimension.
  static Shape Of(absl::Span<const int64_t> extents);
  static Shape OfRank(int rank) { return Shape(Dims(rank)); }
  static Shape Scalar() { return OfRank(0); }

  bool has_rank() const { return rank_ >= 0; }
  // -1 where unknown.
  int rank() const { return rank_; }
  absl::Span<const Dim> dims() const { return {dims_.get(), has_rank() ? size_t(rank_) : 0}; }
  // A negative `axis` counts from the end. Unknown where there is no such axis.
  Dim dim(int64_t axis) const;

  bool is_static() const;
  // With -1 for each dimension that is not static.
  Ints extents() const;
  Dim element_count() const { return has_rank() ? Product(dims()) : Dim(); }

  // Are the two provably equal?
  bool SameAs(const Shape& other) const;
  // Could the two be equal?
  bool CompatibleWith(const Shape& other) const;
  // Equal in form.
  bool operator==(const Shape& other) const;

  // "[?,4]", or "[*]" where the rank is unknown.
  std::string ToString() const;

 private:
  std::shared_ptr<const Dim[]> dims_;  // NOLINT(modernize-avoid-c-arrays)
  int rank_ = -1;
};

}  // namespace graphrw
