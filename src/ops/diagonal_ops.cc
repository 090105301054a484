// One diagonal of each matrix in a batch. Bands of several diagonals have no kernel.

#include <array>
#include <numeric>

#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// How far above the main diagonal the one that `operand` names lies.
std::optional<int64_t> OffsetOf(const ShapeContext& c, int operand) {
  if (operand >= c.operand_count()) return 0;
  const std::optional<Ints> band = c.StaticContents(operand);
  if (!band || band->empty() || band->size() > 2 || band->front() != band->back() ||
      c.shape(operand).rank() > 1)
    return std::nullopt;
  return band->front();
}

// The shape of the diagonals of `matrices`.
Shape DiagonalsOf(ShapeContext& c, const Shape& matrices, int64_t offset) {
  if (!matrices.has_rank()) return {};
  if (matrices.rank() < 2) return c.Fail("its operand is not a matrix");
  Dims dims = DimsOf(matrices);
  const Dim rows = dims.end()[-2] + std::min<int64_t>(offset, 0);
  const Dim columns = dims.back() - std::max<int64_t>(offset, 0);
  dims.pop_back();
  dims.back() =
      rows.is_static() && columns.is_static() ? std::min(rows.factor(), columns.factor()) : Dim();
  c.Require(offset == 0 || !dims.back().is_static() || dims.back().factor() > 0,
            "the diagonal lies outside the matrix");
  return Shape(dims);
}

// Where each element of the diagonals lies in an array of the shape `matrices`.
Tensor PlacesIn(const Ints& matrices, int64_t offset, const Tensor& diagonals) {
  const int64_t length = diagonals.shape().back();
  const int64_t columns = matrices.back();
  const int64_t start = offset < 0 ? -offset * columns : offset;
  Ints places(diagonals.size());
  for (int64_t i = 0; i < diagonals.size(); ++i)
    places[i] =
        i / length * Volume(matrices, matrices.size() - 2) + start + i % length * (columns + 1);
  return Tensor::OfInts(DType::kI64, {diagonals.size(), 1}, places);
}

Tensor Flat(const Tensor& tensor) { return tensor.Reshaped({tensor.size()}); }

absl::Status ReturnWithDiagonals(KernelContext& c, const Tensor& matrices, const Tensor& diagonals,
                                 int64_t offset) {
  if (diagonals.size() == 0) return c.Return(matrices);
  ASSIGN_OR_RETURN(
      const Tensor result,
      c.Call("TensorScatterUpdate",
             {Flat(matrices), PlacesIn(matrices.shape(), offset, diagonals), Flat(diagonals)}));
  return c.Return(result.Reshaped(matrices.shape()));
}

Shape DiagPartShape(ShapeContext& c) {
  c.WithRank(2, 0);
  const std::optional<int64_t> offset = OffsetOf(c, 1);
  return offset ? DiagonalsOf(c, c.shape(0), *offset) : Shape();
}

absl::Status DiagPart(KernelContext& c) {
  const Tensor places =
      PlacesIn(c.operand(0).shape(), OffsetOf(c, 1).value_or(0), Zeros(DType::kBool, c.extents()));
  return c.Return(c.Call("Gather", {Flat(c.operand(0)), places.Reshaped(c.extents())}));
}

Shape SetDiagShape(ShapeContext& c) {
  const std::optional<int64_t> offset = OffsetOf(c, 2);
  if (offset) c.Unify(DiagonalsOf(c, c.shape(0), *offset), c.shape(1));
  return c.shape(0);
}

absl::Status SetDiag(KernelContext& c) {
  const std::optional<int64_t> offset = OffsetOf(c, 2);
  if (!offset) return Unsupported("there is no kernel for several diagonals");
  return ReturnWithDiagonals(c, c.operand(0), c.operand(1), *offset);
}

Shape DiagShape(ShapeContext& c) {
  const std::optional<int64_t> offset = OffsetOf(c, 1);
  if (!offset || !c.shape(0).has_rank()) return {};
  if (c.shape(0).rank() == 0) return c.Fail("its operand is a scalar");
  Dims dims = DimsOf(c.shape(0));
  dims.back() = dims.back() + std::abs(*offset);
  dims.push_back(dims.back());
  if (c.operand_count() == 1) return Shape(dims);
  for (const int scalar : {2, 3, 4}) c.WithRank(scalar, 0);
  const Dim rows = c.Element(2);
  const Dim columns = c.Element(3);
  if (rows.Is(-1) && columns.Is(-1)) return Shape(dims);
  if (!IsNonNegative(rows) || !IsNonNegative(columns)) return {};
  dims.end()[-2] = rows;
  dims.back() = columns;
  c.Unify(DiagonalsOf(c, Shape(dims), *offset), c.shape(0));
  return Shape(dims);
}

absl::Status Diag(KernelContext& c) {
  const Tensor padding =
      c.operand_count() > 1 ? c.operand(4).Reshaped(c.extents()) : Zeros(c.dtype(0), c.extents());
  return ReturnWithDiagonals(c, padding, c.operand(0), OffsetOf(c, 1).value_or(0));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"MatrixDiag", DiagShape, Diag},
    {"MatrixDiagV2", DiagShape, Diag},
    {"MatrixDiagV3", DiagShape, Diag},
    {"MatrixDiagPart", DiagPartShape, DiagPart},
    {"MatrixDiagPartV2", DiagPartShape, DiagPart},
    {"MatrixDiagPartV3", DiagPartShape, DiagPart},
    {"MatrixSetDiag", SetDiagShape, SetDiag},
    {"MatrixSetDiagV2", SetDiagShape, SetDiag},
    {"MatrixSetDiagV3", SetDiagShape, SetDiag},
});

}  // namespace

OpFamily DiagonalOps() { return kOps; }

}  // namespace graphrw::ops
