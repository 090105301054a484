// Sparse and ragged tensors, which are each passed as several dense ones.

#include <array>
#include <numeric>

#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

// The place of each row of coordinates in a dense array of this shape.
absl::StatusOr<Ints> PlacesOf(const Ints& coordinates, const Ints& shape) {
  if (shape.empty() || !ElementCount(shape) || coordinates.size() % shape.size() != 0)
    return Invalid("its indices do not fit its shape");
  Ints places(coordinates.size() / shape.size());
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t extent = shape[i % shape.size()];
    RETURN_IF_ERROR(CheckIndex(coordinates[i], extent));
    places[i / shape.size()] = places[i / shape.size()] * extent + coordinates[i];
  }
  return places;
}

Shape ToDenseShape(ShapeContext& c) {
  c.WithRank(3, 0);
  const std::optional<Dims> dims = c.Vector(1);
  return dims ? Shape(*dims) : Shape();
}

absl::Status SparseToDense(KernelContext& c) {
  const Tensor& indices = c.operand(0);
  const Tensor& values = c.operand(2);
  const Ints shape = c.extents();
  if (indices.rank() > 2 || (indices.rank() == 2 ? indices.shape()[1] : 1) != std::ssize(shape))
    return Invalid("its indices do not fit its shape");
  ASSIGN_OR_RETURN(const Ints coordinates, IndicesOf(c, 0));
  ASSIGN_OR_RETURN(const Ints places, PlacesOf(coordinates, shape));
  if (values.rank() != 0 && values.shape() != Ints{std::ssize(places)})
    return Invalid("its values do not fit its indices");
  if (c.attr("validate_indices").as_bool() &&
      absl::c_adjacent_find(places, std::greater_equal<>()) != places.end())
    return Invalid("its indices are out of order");
  RETURN_IF_ERROR(c.CheckFits(DType::kI64, shape));
  Ints picks(Volume(shape), -1);
  for (int64_t i = 0; i < std::ssize(places); ++i) picks[places[i]] = values.rank() == 0 ? 0 : i;
  ASSIGN_OR_RETURN(const Tensor dense,
                   RowsOrFill(c, values.Reshaped({values.size()}), picks, c.operand(3)));
  return c.Return(dense.Reshaped(shape));
}

Shape SparseReshapeShape(ShapeContext& c) {
  const Shape indices = c.WithRank(0, 2);
  const Shape sizes = c.WithRank(2, 1);
  c.Unify(indices.dim(1), c.WithRank(1, 1).dim(0));
  c.SetOutput(1, sizes);
  return Shape({indices.dim(0), sizes.dim(0)});
}

absl::Status SparseReshape(KernelContext& c) {
  const Ints from = c.operand(1).ToInts();
  ASSIGN_OR_RETURN(const Ints places, PlacesOf(c.operand(0).ToInts(), from));
  if (std::ssize(from) > kMaxRank) return Invalid("it has too many dimensions");
  ASSIGN_OR_RETURN(const Tensor reshaped,
                   c.Call("Reshape", {Zeros(DType::kBool, from), c.operand(2)}));
  const Ints strides = RowMajorStrides(reshaped.shape());
  Ints coordinates;
  for (const int64_t place : places) {
    for (int axis = 0; axis < reshaped.rank(); ++axis)
      coordinates.push_back(place / strides[axis] % reshaped.shape()[axis]);
  }
  RETURN_IF_ERROR(c.Return(Tensor::OfInts(DType::kI64, c.extents(), coordinates)));
  return c.Return(Vector(DType::kI64, reshaped.shape()));
}

Shape FillEmptyRowsShape(ShapeContext& c) {
  const Shape indices = c.WithRank(0, 2);
  c.WithRank(3, 0);
  c.SetOutput(1, Shape::OfRank(1));
  c.SetOutput(2, Shape::OfRank(1));
  c.SetOutput(3, Shape({c.Unify(indices.dim(0), c.WithRank(1, 1).dim(0))}));
  return Shape({Dim(), c.Unify(indices.dim(1), c.WithRank(2, 1).dim(0))});
}

absl::Status FillEmptyRows(KernelContext& c) {
  const int64_t rank = c.operand(2).size();
  const int64_t row_count = rank > 0 ? c.operand(2).IntAt(0) : -1;
  if (row_count < 0) return Invalid("its dense shape has no rows");
  RETURN_IF_ERROR(c.CheckFits(DType::kString, {row_count, rank}));
  const Ints given = c.operand(0).ToInts();
  std::vector<Ints> rows(row_count);
  for (int64_t i = 0; i < c.operand(1).size(); ++i) {
    RETURN_IF_ERROR(CheckIndex(given[i * rank], row_count));
    rows[given[i * rank]].push_back(i);
  }
  Ints coordinates;
  Ints picks;
  Ints moved_to(c.operand(1).size());
  Tensor is_empty = Tensor::Uninitialized(DType::kBool, {row_count});
  for (int64_t row = 0; row < row_count; ++row) {
    is_empty.mutable_values<bool>()[row] = rows[row].empty();
    if (rows[row].empty()) {
      coordinates.push_back(row);
      coordinates.insert(coordinates.end(), rank - 1, 0);
      picks.push_back(-1);
    }
    for (const int64_t entry : rows[row]) {
      coordinates.insert(coordinates.end(), given.begin() + entry * rank,
                         given.begin() + (entry + 1) * rank);
      moved_to[entry] = std::ssize(picks);
      picks.push_back(entry);
    }
  }
  RETURN_IF_ERROR(c.Return(Tensor::OfInts(DType::kI64, {std::ssize(picks), rank}, coordinates)));
  RETURN_IF_ERROR(c.Return(RowsOrFill(c, c.operand(1), picks, c.operand(3))));
  RETURN_IF_ERROR(c.Return(std::move(is_empty)));
  return c.Return(Vector(DType::kI64, moved_to));
}

Shape SparseProductShape(ShapeContext& c) {
  c.Unify(c.WithRank(0, 2), Shape({c.WithRank(1, 1).dim(0), 2}));
  const Dims sizes = c.Vector(2).value_or(Dims(2));
  if (sizes.size() != 2) return c.Fail("the sparse operand is not a matrix");
  const int row_axis = c.attr("adjoint_a").as_bool() ? 1 : 0;
  const int column_axis = c.attr("adjoint_b").as_bool() ? 0 : 1;
  c.Unify(sizes[1 - row_axis], c.WithRank(3, 2).dim(1 - column_axis));
  return Shape({sizes[row_axis], c.shape(3).dim(column_axis)});
}

absl::Status SparseProduct(KernelContext& c) {
  if (!IsFloating(c.dtype(1))) return Unsupported("there is no kernel for these values");
  ASSIGN_OR_RETURN(const Ints coordinates, IndicesOf(c, 0));
  RETURN_IF_ERROR(PlacesOf(coordinates, c.operand(2).ToInts()).status());
  std::array<Ints, 2> axes;
  for (size_t i = 0; i < coordinates.size(); ++i) axes[i % 2].push_back(coordinates[i]);
  if (c.attr("adjoint_a").as_bool()) std::swap(axes[0], axes[1]);
  const Tensor dense =
      c.attr("adjoint_b").as_bool() ? Transposed(c.operand(3), {1, 0}) : c.operand(3);
  ASSIGN_OR_RETURN(Tensor rows, c.Call("Gather", {dense, Vector(DType::kI64, axes[1])}));
  ASSIGN_OR_RETURN(rows, c.Call("Mul", {rows, c.operand(1).Reshaped({c.operand(1).size(), 1})}));
  return c.Return(c.Call("UnsortedSegmentSum",
                         {rows, Vector(DType::kI64, axes[0]), Tensor::Scalar(c.extents()[0])}));
}

// Ragged tensors

Shape RaggedRangeShape(ShapeContext& c) {
  c.SetOutput(1, Shape::OfRank(1));
  return Shape::OfRank(1);
}

absl::Status RaggedRange(KernelContext& c) {
  if (!IsSignedInteger(c.dtype(0)) || !IsSignedInteger(c.attr("Tsplits").as_type()))
    return c.UnsupportedType();
  Shape rows = Shape::Scalar();
  for (int i = 0; i < 3; ++i) {
    if (c.shape(i).rank() > 0)
      rows = rows.rank() == 0 ? c.WithRank(i, 1) : c.Unify(rows, c.shape(i));
  }
  if (c.failure() != nullptr) return Invalid(c.failure());
  Ints splits = {0};
  Ints values;
  for (int64_t row = 0; row < rows.element_count().factor(); ++row) {
    auto at = [&](int i) { return c.operand(i).IntAt(c.operand(i).rank() == 0 ? 0 : row); };
    if (at(2) == 0) return Invalid("a step is zero");
    if (at(2) > 0 ? at(0) < at(1) : at(0) > at(1)) {
      ASSIGN_OR_RETURN(
          const Tensor range,
          c.Call("Range", {Tensor::Scalar(at(0)), Tensor::Scalar(at(1)), Tensor::Scalar(at(2))}));
      absl::c_copy(range.values<int64_t>(), std::back_inserter(values));
      RETURN_IF_ERROR(c.CheckFits(DType::kI64, {std::ssize(values)}));
    }
    splits.push_back(std::ssize(values));
  }
  RETURN_IF_ERROR(c.Return(Vector(c.attr("Tsplits").as_type(), splits)));
  return c.Return(Vector(c.dtype(0), values));
}

// The row splits of a RaggedTensorToTensor with one ragged axis, however its operands give them.
absl::StatusOr<Ints> PartitionOf(const KernelContext& c) {
  std::string kinds;
  for (const AttrValue& kind : c.attr("row_partition_types").as_list())
    absl::StrAppend(&kinds, kind.as_string(), " ");
  const int64_t count = c.operand(1).shape()[0];
  if (kinds == "ROW_SPLITS " && c.operand_count() == 4) return RowSplits(c.operand(3), count);
  if (kinds != "FIRST_DIM_SIZE VALUE_ROWIDS " || c.operand_count() != 5 || c.operand(3).rank() != 0)
    return Unsupported("there is no kernel for several ragged axes");
  ASSIGN_OR_RETURN(const Ints ids, IndicesOf(c, 4));
  const int64_t rows = c.operand(3).IntAt(0);
  RETURN_IF_ERROR(c.CheckFits(DType::kI64, {rows}));
  if (!absl::c_is_sorted(ids)) return Unsupported("there is no kernel for rows out of order");
  Ints splits;
  for (int64_t row = 0; row <= rows; ++row)
    splits.push_back(absl::c_lower_bound(ids, row) - ids.begin());
  return RowSplits(Vector(DType::kI64, splits), count);
}

absl::Status RaggedToTensor(KernelContext& c) {
  const Tensor& values = c.operand(1);
  if (values.rank() == 0 || c.operand_count() < 4) return Invalid("its values are not ragged");
  ASSIGN_OR_RETURN(const Ints splits, PartitionOf(c));
  Ints shape = values.shape();
  shape[0] = 0;
  for (size_t row = 1; row < splits.size(); ++row)
    shape[0] = std::max(shape[0], splits[row] - splits[row - 1]);
  shape.insert(shape.begin(), std::ssize(splits) - 1);
  ASSIGN_OR_RETURN(const Ints wanted, IndicesOf(c, 0));
  if (c.operand(0).rank() == 0 ? wanted[0] != -1 : wanted.size() != shape.size())
    return Invalid("its shape has another rank");
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (axis > 1 && wanted[axis] >= 0 && wanted[axis] != shape[axis])
      return Invalid("its shape does not fit its values");
    if (wanted[axis] >= 0) shape[axis] = wanted[axis];
  }
  RETURN_IF_ERROR(
      c.CheckFits(DType::kI64, {std::max<int64_t>(shape[0], 1), std::max<int64_t>(shape[1], 1)}));
  if (c.operand(2).rank() >= values.rank()) return Invalid("its default has too many dimensions");
  Ints picks(shape[0] * shape[1], -1);
  for (int64_t row = 0; row < std::min(shape[0], std::ssize(splits) - 1); ++row) {
    int64_t* first = picks.data() + row * shape[1];
    std::iota(first, first + std::min(shape[1], splits[row + 1] - splits[row]), splits[row]);
  }
  ASSIGN_OR_RETURN(const Tensor dense, RowsOrFill(c, values, picks, c.operand(2)));
  return c.Return(dense.Reshaped(shape));
}

absl::Status RaggedToSparse(KernelContext& c) {
  if (c.operand_count() != 2 || c.operand(1).rank() != 1)
    return Unsupported("there is no kernel for over two axes");
  ASSIGN_OR_RETURN(const Ints splits, RowSplits(c.operand(0), c.operand(1).size()));
  Ints coordinates;
  int64_t longest = 0;
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    longest = std::max(longest, splits[row + 1] - splits[row]);
    for (int64_t i = 0; i < splits[row + 1] - splits[row]; ++i)
      coordinates.insert(coordinates.end(), {row, i});
  }
  RETURN_IF_ERROR(c.Return(Tensor::OfInts(DType::kI64, {splits.back(), 2}, coordinates)));
  RETURN_IF_ERROR(c.Return(c.operand(1)));
  return c.Return(Vector(DType::kI64, {std::ssize(splits) - 1, longest}));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"SparseToDense", ToDenseShape, SparseToDense, 0, "output_shape"},
    {"SparseReshape", SparseReshapeShape, SparseReshape},
    {"SparseFillEmptyRows", FillEmptyRowsShape, FillEmptyRows, kDataDependent},
    {"SparseTensorDenseMatMul", SparseProductShape, SparseProduct},
    {"RaggedRange", RaggedRangeShape, RaggedRange, kDataDependent},
    {"RaggedTensorToTensor", UnknownShape, RaggedToTensor, kDataDependent},
    {"RaggedTensorToSparse", UnknownShape, RaggedToSparse, kDataDependent},
});

}  // namespace

OpFamily SparseOps() { return kOps; }

}  // namespace graphrw::ops
