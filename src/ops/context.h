// What a shape function and a kernel see of the op that they run.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/node.h"
#include "ops/compute.h"
#include "support/status.h"

namespace graphrw::ops {

// The most elements that a value's symbolic contents have.
inline constexpr int64_t kMaxContents = 32;

// A node of a graph, or an op on actual tensors. The first check that fails is remembered, and the
// shapes are then thrown away, so a shape function returns early only where it cannot go on.
class ShapeContext {
 public:
  explicit ShapeContext(const Node& node);
  ShapeContext(Op op, const Attrs& attrs, absl::Span<const Tensor> operands);

  // Null for an op on actual tensors.
  const Node* node() const { return node_; }
  Op op() const { return op_; }
  const Attrs& attrs() const { return attrs_; }
  const AttrValue& attr(absl::string_view name) const { return op_.GetAttr(attrs_, name); }
  int operand_count() const { return operand_count_; }

  // Nothing is known of an operand that is not there.
  const Shape& shape(int operand) const;
  DType dtype(int operand) const;
  const Tensor* constant(int operand) const;
  // The elements of an integer or bool operand, some of which may be unknown.
  std::optional<Dims> Contents(int operand) const;
  // The same, of an operand that must be a vector.
  std::optional<Dims> Vector(int operand);
  // The same, where all are static.
  std::optional<Ints> StaticContents(int operand) const;
  // The element of an operand that must have just one.
  Dim Element(int operand);

  // `reason` is a literal. Fail returns a shape so that a shape function can return it.
  Shape Fail(const char* reason);
  bool Require(bool condition, const char* reason);
  // The shape of an operand that must have this rank. It has it even if the check fails.
  Shape WithRank(int operand, int rank);
  // The better known of two that must be equal.
  Dim Unify(const Dim& a, const Dim& b);
  Shape Unify(const Shape& a, const Shape& b);
  // The shape to which two must broadcast.
  Shape Broadcast(const Shape& a, const Shape& b);
  // `axis`, counted from the front; nothing where it is unknown or out of range.
  std::optional<int> Axis(const Dim& axis, int rank);
  // Null while every check has passed.
  const char* failure() const { return failure_; }

  void SetOutput(int port, Shape shape);
  absl::Span<const Shape> outputs() const { return outputs_; }

 protected:
  absl::Span<const Tensor> tensors_;

 private:
  const Node* node_ = nullptr;
  Op op_;
  const Attrs& attrs_;
  int operand_count_;
  const char* failure_ = nullptr;
  absl::InlinedVector<Shape, 3> tensor_shapes_;
  absl::InlinedVector<Shape, 1> outputs_;
};

class KernelContext : public ShapeContext {
 public:
  KernelContext(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                const ComputeOptions& options)
      : ShapeContext(op, attrs, operands), options_(options) {}

  const Tensor& operand(int index) const { return tensors_[index]; }
  absl::Span<const Tensor> operands() const { return tensors_; }
  const ComputeOptions& options() const { return options_; }
  // Of an output, as the shape function found them.
  Ints extents(int port = 0) const { return outputs()[port].extents(); }

  // May a tensor of this type and shape be held in memory?
  absl::Status CheckFits(DType dtype, absl::Span<const int64_t> shape) const;
  // May the product of `factors` multiply-adds be done?
  absl::Status CheckWork(absl::Span<const int64_t> factors) const;
  // The error for a type of operand 0 that the kernel lacks.
  absl::Status UnsupportedType() const;

  // The first output of another op, for a kernel that is made of others.
  absl::StatusOr<Tensor> Call(absl::string_view op_name, absl::Span<const Tensor> operands,
                              const Attrs& attrs = {}) const;

  // Appends an output, and returns OK.
  absl::Status Return(Tensor output);
  absl::Status Return(absl::StatusOr<Tensor> output);
  Tensors TakeResults() { return std::move(results_); }

 private:
  const ComputeOptions& options_;
  Tensors results_;
};

// The dimensions of `shape`, to edit.
inline Dims DimsOf(const Shape& shape) { return {shape.dims().begin(), shape.dims().end()}; }
// Nothing unless all of `dims` are static.
std::optional<Ints> StaticValues(absl::Span<const Dim> dims);
// Where `dim` is not static, is it provably not negative?
inline bool IsNonNegative(const Dim& dim) { return dim.is_known() && dim.factor() >= 0; }

}  // namespace graphrw::ops
