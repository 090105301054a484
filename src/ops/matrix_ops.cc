// Matrix products.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/fusion.h"
#include "ops/gemm.h"
#include "ops/movement.h"
#include "ops/numeric.h"
#include "ops/parallel.h"

namespace graphrw::ops {
namespace {

// For real numbers, an adjoint is a transpose.
bool IsTransposed(const ShapeContext& c, int operand) {
  return c.attr(operand == 0 ? "transpose_a" : "transpose_b").as_bool() ||
         c.attr(operand == 0 ? "adj_x" : "adj_y").as_bool();
}

Shape ProductShape(ShapeContext& c, Dims batch) {
  const int a_inner = IsTransposed(c, 0) ? -2 : -1;
  const int b_inner = IsTransposed(c, 1) ? -1 : -2;
  c.Unify(c.shape(0).dim(a_inner), c.shape(1).dim(b_inner));
  batch.insert(batch.end(), {c.shape(0).dim(-3 - a_inner), c.shape(1).dim(-3 - b_inner)});
  return Shape(batch);
}

Shape MatMulShape(ShapeContext& c) {
  c.WithRank(0, 2);
  c.WithRank(1, 2);
  return ProductShape(c, {});
}

Shape BatchOf(ShapeContext& c, int operand) {
  const Shape& shape = c.shape(operand);
  if (!shape.has_rank() || !c.Require(shape.rank() >= 2, "an operand is not a matrix")) return {};
  return Shape(shape.dims().first(shape.rank() - 2));
}

template <bool kBroadcasts>
Shape BatchMatMulShape(ShapeContext& c) {
  const Shape a = BatchOf(c, 0);
  const Shape b = BatchOf(c, 1);
  const Shape batch = kBroadcasts ? c.Broadcast(a, b) : c.Unify(a, b);
  return batch.has_rank() ? ProductShape(c, DimsOf(batch)) : Shape();
}

// The matrices of an operand, in the order in which the output's batch uses them.
class Matrices {
 public:
  Matrices(const Tensor& tensor, bool transposed, absl::Span<const int64_t> batch)
      : tensor_(WidenedBytes(tensor)), transposed_(transposed) {
    const Ints own(tensor.shape().begin(), tensor.shape().end() - 2);
    order_ = BroadcastIndices(own, batch);
  }

  int64_t extent(int back) const { return tensor_.shape().end()[transposed_ ? -3 + back : -back]; }
  MatrixView At(int64_t index) const {
    const int64_t bytes =
        extent(1) * extent(2) * static_cast<int64_t>(ElementSize(tensor_.dtype()));
    const char* start = BytesOf(tensor_) + order_.IntAt(index) * bytes;
    const int64_t stride = tensor_.shape().back();
    return transposed_ ? MatrixView{start, 1, stride} : MatrixView{start, stride, 1};
  }

 private:
  Tensor tensor_;
  bool transposed_;
  Tensor order_;
};

// One row times a matrix, which is read a band at a time: it may be a model's deferred weights.
Tensor RowTimesMatrix(const Tensor& row, const Tensor& matrix, Ints shape) {
  constexpr int64_t kBandElements = 8 << 10;
  const int64_t columns = matrix.shape().back();
  const int64_t band_rows = std::max<int64_t>(1, kBandElements / columns);
  std::vector<float> band(band_rows * columns);
  Tensor result = Tensor::Uninitialized(DType::kF32, std::move(shape));
  auto sums = ArrayAt(result.mutable_values<float>().data(), columns);
  sums.setZero();
  const absl::Span<const float> factors = row.values<float>();
  for (int64_t first = 0; first < row.size(); first += band_rows) {
    const int64_t count = std::min(band_rows, row.size() - first);
    matrix.Read(first * columns, count * columns, band.data());
    for (int64_t i = 0; i < count; ++i) {
      sums += factors[first + i] * ArrayAt(&band[i * columns], columns);
    }
  }
  return result;
}

absl::StatusOr<Tensor> Multiply(const KernelContext& c) {
  const DType dtype = c.dtype(0);
  const DType asked = c.attr("Tout").as_type();
  if (!IsReal(dtype) || c.dtype(1) != dtype || (asked != DType::kUnknown && asked != dtype)) {
    return c.UnsupportedType();
  }
  const Ints shape = c.extents();
  if (Volume(shape) == 0 || c.operand(0).size() == 0) return Zeros(dtype, shape);
  const Ints batch(shape.begin(), shape.end() - 2);
  const int64_t depth = c.operand(0).shape().end()[IsTransposed(c, 0) ? -2 : -1];
  RETURN_IF_ERROR(c.CheckWork({Volume(shape), depth}));
  if (dtype == DType::kF32 && c.operand(0).size() == depth && c.operand(1).rank() == 2 &&
      !IsTransposed(c, 1)) {
    return RowTimesMatrix(c.operand(0), c.operand(1), shape);
  }
  const Matrices a(c.operand(0), IsTransposed(c, 0), batch);
  const Matrices b(c.operand(1), IsTransposed(c, 1), batch);
  ProductSize size = {a.extent(2), depth, b.extent(1)};
  int64_t count = Volume(batch);
  // A batch times one matrix is one tall product.
  if (c.operand(1).rank() == 2 && !IsTransposed(c, 0)) size.rows *= std::exchange(count, 1);
  Tensor result = Tensor::Uninitialized(WideType(dtype), shape);
  char* out = static_cast<char*>(result.mutable_data());
  const int64_t bytes =
      size.rows * size.columns * static_cast<int64_t>(ElementSize(result.dtype()));
  ParallelFor(count, 1, size.rows * size.columns * depth, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i)
      MultiplyMatrices(result.dtype(), size, a.At(i), b.At(i), out + i * bytes, size.columns);
  });
  return Narrowed(result, dtype);
}

absl::Status MatMul(KernelContext& c) {
  ASSIGN_OR_RETURN(Tensor product, Multiply(c));
  return c.Return(ApplyFusedOps(c, std::move(product)));
}

// Einsum

// A label is a letter, or for an axis under an ellipsis its place from the last: -1, -2...
struct Equation {
  std::vector<Ints> operands;
  Ints output;
};

// Nothing where `term` is malformed. An ellipsis stands for `spread` axes.
std::optional<Ints> LabelsOf(absl::string_view term, int64_t spread) {
  Ints labels;
  while (!term.empty()) {
    if (spread >= 0 && absl::ConsumePrefix(&term, "...")) {
      for (; spread > 0; --spread) labels.push_back(-spread);
      spread = -1;
    } else if (absl::ascii_isalpha(term.front())) {
      labels.push_back(term.front());
      term.remove_prefix(1);
    } else {
      return std::nullopt;
    }
  }
  return labels;
}

std::optional<Equation> ParseEquation(ShapeContext& c) {
  const std::vector<absl::string_view> sides = absl::StrSplit(c.attr("equation").as_string(), "->");
  if (sides.size() != 2) return std::nullopt;
  const std::vector<absl::string_view> terms = absl::StrSplit(sides[0], ',');
  if (std::ssize(terms) != c.operand_count() || terms.size() > 2) return std::nullopt;
  Equation equation;
  int64_t widest = 0;
  for (int i = 0; i < c.operand_count(); ++i) {
    const bool spreads = absl::StrContains(terms[i], "...");
    if (spreads && !c.shape(i).has_rank()) return std::nullopt;
    const int64_t spread = spreads ? c.shape(i).rank() - (std::ssize(terms[i]) - 3) : 0;
    std::optional<Ints> labels = LabelsOf(terms[i], spread);
    if (!labels || labels->size() > kMaxRank) return std::nullopt;
    widest = std::max(widest, spread);
    equation.operands.push_back(*std::move(labels));
  }
  std::optional<Ints> output = LabelsOf(sides[1], widest);
  if (!output || (widest > 0 && !absl::StrContains(sides[1], "..."))) return std::nullopt;
  equation.output = *std::move(output);
  return equation;
}

Shape EinsumShape(ShapeContext& c) {
  const std::optional<Equation> equation = ParseEquation(c);
  if (!equation) return {};
  std::array<std::optional<Dim>, 128> lettered;
  Shape spread = Shape::Scalar();
  for (int i = 0; i < c.operand_count(); ++i) {
    const Ints& labels = equation->operands[i];
    const Shape shape = c.WithRank(i, static_cast<int>(labels.size()));
    Dims under_ellipsis;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (labels[axis] < 0) {
        under_ellipsis.push_back(shape.dim(axis));
      } else {
        lettered[labels[axis]] = c.Unify(lettered[labels[axis]].value_or(Dim()), shape.dim(axis));
      }
    }
    spread = c.Broadcast(spread, Shape(under_ellipsis));
  }
  Dims dims;
  for (int64_t label : equation->output) {
    c.Require(label < 0 || lettered[label].has_value(), "a label of the output is on no operand");
    dims.push_back(label < 0 ? spread.dim(label) : lettered[label].value_or(Dim()));
  }
  return Shape(dims);
}

// An operand of an Einsum, with its axes in any order.
struct Labelled {
  bool Has(int64_t label) const { return absl::c_linear_search(labels, label); }
  // Its extents along `wanted`, and 1 where it lacks one.
  Ints ExtentsOf(const Ints& wanted) const {
    Ints extents;
    for (int64_t label : wanted) extents.push_back(Has(label) ? tensor.shape()[AxisOf(label)] : 1);
    return extents;
  }
  // Its axes in the order of `groups`, under `shape`.
  Tensor Arranged(std::initializer_list<Ints> groups, Ints shape) const {
    Ints order;
    for (const Ints& group : groups) {
      for (int64_t label : group) {
        if (Has(label)) order.push_back(AxisOf(label));
      }
    }
    return Transposed(tensor, order).Reshaped(std::move(shape));
  }
  int64_t AxisOf(int64_t label) const { return absl::c_find(labels, label) - labels.begin(); }

  Tensor tensor;
  Ints labels;
};

// Sums over the axes that neither `other` nor `output` has.
absl::StatusOr<Labelled> WithoutOwnAxes(const KernelContext& c, const Tensor& tensor,
                                        const Ints& labels, const Ints& other, const Ints& output) {
  Labelled kept = {tensor, {}};
  Ints summed;
  for (int64_t axis = 0; axis < std::ssize(labels); ++axis) {
    const int64_t label = labels[axis];
    if (absl::c_count(labels, label) > 1 || absl::c_count(output, label) > 1) {
      return Unsupported("there is no kernel for a repeated label");
    }
    const bool is_needed =
        absl::c_linear_search(other, label) || absl::c_linear_search(output, label);
    (is_needed ? kept.labels : summed).push_back(is_needed ? label : axis);
  }
  const Tensor axes = Tensor::OfInts(DType::kI32, {std::ssize(summed)}, summed);
  ASSIGN_OR_RETURN(kept.tensor, c.Call("Sum", {tensor, axes}));
  return kept;
}

Ints Joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

absl::Status Einsum(KernelContext& c) {
  Equation equation = ParseEquation(c).value_or(Equation());
  equation.operands.resize(2);
  const auto& labels = equation.operands;
  const auto& output = equation.output;
  ASSIGN_OR_RETURN(const Labelled a, WithoutOwnAxes(c, c.operand(0), labels[0], labels[1], output));
  if (c.operand_count() == 1) return c.Return(a.Arranged({output}, c.extents()));
  ASSIGN_OR_RETURN(const Labelled b, WithoutOwnAxes(c, c.operand(1), labels[1], labels[0], output));
  Ints batch;
  Ints rows;
  Ints columns;
  Ints inner;
  for (int64_t label : output) {
    (a.Has(label) && b.Has(label) ? batch : a.Has(label) ? rows : columns).push_back(label);
  }
  absl::c_copy_if(a.labels, std::back_inserter(inner),
                  [&](int64_t label) { return !absl::c_linear_search(output, label); });
  auto as_matrices = [&](const Labelled& operand, const Ints& down, const Ints& across) {
    const Ints matrix = {Volume(operand.ExtentsOf(down)), Volume(operand.ExtentsOf(across))};
    return operand.Arranged({batch, down, across}, Joined(operand.ExtentsOf(batch), matrix));
  };
  ASSIGN_OR_RETURN(const Tensor product, c.Call("BatchMatMulV2", {as_matrices(a, rows, inner),
                                                                  as_matrices(b, inner, columns)}));
  const Ints batch_shape(product.shape().begin(), product.shape().end() - 2);
  const Ints shape = Joined(Joined(batch_shape, a.ExtentsOf(rows)), b.ExtentsOf(columns));
  const Labelled result = {product.Reshaped(shape), Joined(Joined(batch, rows), columns)};
  return c.Return(result.Arranged({output}, c.extents()));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"MatMul", MatMulShape, MatMul, kMatrixProduct},
    {"_FusedMatMul", MatMulShape, MatMul, kMatrixProduct},
    {"BatchMatMul", BatchMatMulShape<false>, MatMul, kMatrixProduct},
    {"BatchMatMulV2", BatchMatMulShape<true>, MatMul, kMatrixProduct},
    {"BatchMatMulV3", BatchMatMulShape<true>, MatMul, kMatrixProduct},
    {"_MklFusedBatchMatMulV2", BatchMatMulShape<true>, MatMul, kMatrixProduct},
    {"Einsum", EinsumShape, Einsum},
});

}  // namespace

OpFamily MatrixOps() { return kOps; }

}  // namespace graphrw::ops
