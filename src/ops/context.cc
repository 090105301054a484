#include "ops/context.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "ops/inference.h"

namespace graphrw::ops {
namespace {

// Of a constant that a shape function reads, such as the sizes of a SplitV.
constexpr int64_t kMaxListLength = 1 << 16;

}  // namespace

ShapeContext::ShapeContext(const Node& node)
    : node_(&node), op_(node.op()), attrs_(node.attrs()), operand_count_(node.operand_count()) {}

ShapeContext::ShapeContext(Op op, const Attrs& attrs, absl::Span<const Tensor> operands)
    : tensors_(operands), op_(op), attrs_(attrs), operand_count_(std::ssize(operands)) {
  for (int i = 0; i < operand_count_; ++i) {
    const bool repeats = i > 0 && operands[i].shape() == operands[i - 1].shape();
    tensor_shapes_.push_back(repeats ? tensor_shapes_.back() : Shape::Of(operands[i].shape()));
  }
}

const Shape& ShapeContext::shape(int operand) const {
  static constinit const Shape kUnknown;
  if (operand < 0 || operand >= operand_count_) return kUnknown;
  return node_ != nullptr ? node_->operand(operand)->shape() : tensor_shapes_[operand];
}

DType ShapeContext::dtype(int operand) const {
  if (operand < 0 || operand >= operand_count_) return DType::kUnknown;
  return node_ != nullptr ? node_->operand(operand)->dtype() : tensors_[operand].dtype();
}

const Tensor* ShapeContext::constant(int operand) const {
  if (operand < 0 || operand >= operand_count_) return nullptr;
  return node_ != nullptr ? node_->operand(operand)->constant() : &tensors_[operand];
}

std::optional<Dims> ShapeContext::Contents(int operand) const {
  const DType type = dtype(operand);
  if (!IsSignedInteger(type) && type != DType::kBool) return std::nullopt;
  const Tensor* tensor = constant(operand);
  if (tensor == nullptr) return ContentsOf(*node_->operand(operand));
  if (tensor->size() > kMaxListLength) return std::nullopt;
  const Ints values = tensor->ToInts();
  return Dims(values.begin(), values.end());
}

std::optional<Dims> ShapeContext::Vector(int operand) {
  const Shape& list = shape(operand);
  if (!Require(!list.has_rank() || list.rank() == 1, "an operand must be a vector")) {
    return std::nullopt;
  }
  return Contents(operand);
}

std::optional<Ints> ShapeContext::StaticContents(int operand) const {
  const std::optional<Dims> contents = Contents(operand);
  return contents ? StaticValues(*contents) : std::nullopt;
}

Dim ShapeContext::Element(int operand) {
  const Dim count = shape(operand).element_count();
  if (!Require(!count.is_static() || count.Is(1), "an operand must have one element")) return {};
  const std::optional<Dims> contents = Contents(operand);
  return contents && contents->size() == 1 ? contents->front() : Dim();
}

Shape ShapeContext::Fail(const char* reason) {
  if (failure_ == nullptr) failure_ = reason;
  return {};
}

bool ShapeContext::Require(bool condition, const char* reason) {
  if (!condition) Fail(reason);
  return condition;
}

Shape ShapeContext::WithRank(int operand, int rank) {
  const Shape& given = shape(operand);
  if (given.rank() == rank) return given;
  Require(!given.has_rank(), "an operand has the wrong rank");
  return Shape::OfRank(rank);
}

Dim ShapeContext::Unify(const Dim& a, const Dim& b) {
  Require(!a.is_static() || !b.is_static() || a == b, "the operands' dimensions do not agree");
  return b.is_static() || !a.is_known() ? b : a;
}

Shape ShapeContext::Unify(const Shape& a, const Shape& b) {
  if (!b.has_rank() || a == b) return a;
  if (!a.has_rank()) return b;
  if (a.rank() != b.rank()) return Fail("the operands' ranks do not agree");
  Dims dims;
  for (int axis = 0; axis < a.rank(); ++axis) dims.push_back(Unify(a.dim(axis), b.dim(axis)));
  return Shape(dims);
}

Shape ShapeContext::Broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const Dim& x = a.dims()[a.rank() - back];
    const Dim& y = b.dims()[b.rank() - back];
    if (x.is_static() && y.is_static() && x != y && !x.Is(1) && !y.Is(1)) {
      return Fail("the operands' shapes do not broadcast");
    }
  }
  return BroadcastShapes(a, b);
}

std::optional<int> ShapeContext::Axis(const Dim& axis, int rank) {
  if (!axis.is_static() || rank < 0) return std::nullopt;
  const int64_t given = axis.factor();
  if (!Require(given >= -rank && given < rank, "an axis is out of range")) return std::nullopt;
  return given < 0 ? given + rank : given;
}

void ShapeContext::SetOutput(int port, Shape shape) {
  if (port >= std::ssize(outputs_)) outputs_.resize(port + 1);
  auto is_negative = [](const Dim& dim) { return dim.factor() < 0; };
  Require(absl::c_none_of(shape.dims(), is_negative), "a size is negative");
  Require(shape.rank() <= kMaxRank, "the result has too many dimensions");
  outputs_[port] = std::move(shape);
}

absl::Status KernelContext::CheckFits(DType dtype, absl::Span<const int64_t> shape) const {
  const int64_t width = dtype == DType::kString ? sizeof(std::string) : ElementSize(dtype);
  const std::optional<int64_t> count = ElementCount(shape);
  if (count && *count <= options_.max_bytes / std::max<int64_t>(width, 1)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("a tensor of shape ",
                                                   Shape::Of(shape).ToString(), " takes over ",
                                                   options_.max_bytes, " bytes"));
}

absl::Status KernelContext::CheckWork(absl::Span<const int64_t> factors) const {
  const std::optional<int64_t> work = ElementCount(factors);
  if (work && *work <= options_.max_work) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("it takes over ", options_.max_work, " steps"));
}

absl::Status KernelContext::UnsupportedType() const {
  return Unsupported("there is no kernel for ", DTypeName(dtype(0)));
}

absl::StatusOr<Tensor> KernelContext::Call(absl::string_view op_name,
                                           absl::Span<const Tensor> operands,
                                           const Attrs& attrs) const {
  ASSIGN_OR_RETURN(Tensors results, Compute(Op::Named(op_name), attrs, operands, options_));
  return std::move(results[0]);
}

absl::Status KernelContext::Return(Tensor output) {
  results_.push_back(std::move(output));
  return absl::OkStatus();
}

absl::Status KernelContext::Return(absl::StatusOr<Tensor> output) {
  return output.ok() ? Return(*std::move(output)) : output.status();
}

std::optional<Ints> StaticValues(absl::Span<const Dim> dims) {
  Ints values;
  for (const Dim& dim : dims) {
    if (!dim.is_static()) return std::nullopt;
    values.push_back(dim.factor());
  }
  return values;
}

}  // namespace graphrw::ops
