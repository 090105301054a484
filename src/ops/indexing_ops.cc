// Ops that take or place elements by their indices.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

Shape Spliced(std::initializer_list<absl::Span<const Dim>> parts) {
  Dims dims;
  for (absl::Span<const Dim> part : parts) dims.insert(dims.end(), part.begin(), part.end());
  return Shape(dims);
}

// Gather

struct GatherAxes {
  int batch = 0;  // How many leading axes the table and the indices share.
  int axis = 0;
};

std::optional<GatherAxes> AxesOfGather(ShapeContext& c) {
  const int indices_rank = c.shape(1).rank();
  if (c.operand_count() > 2) c.WithRank(2, 0);
  std::optional<int> axis = c.Axis(c.operand_count() > 2 ? c.Element(2) : 0, c.shape(0).rank());
  int64_t batch = c.attr("batch_dims").as_int();
  if (!axis || indices_rank < 0) return std::nullopt;
  if (batch < 0) batch += indices_rank;
  if (!c.Require(batch >= 0 && batch <= std::min(indices_rank, *axis),
                 "batch_dims is out of range")) {
    return std::nullopt;
  }
  return GatherAxes{static_cast<int>(batch), *axis};
}

Shape GatherShape(ShapeContext& c) {
  const std::optional<GatherAxes> axes = AxesOfGather(c);
  if (!axes) return {};
  const absl::Span<const Dim> table = c.shape(0).dims();
  const absl::Span<const Dim> indices = c.shape(1).dims();
  for (int i = 0; i < axes->batch; ++i) c.Unify(table[i], indices[i]);
  return Spliced(
      {table.first(axes->axis), indices.subspan(axes->batch), table.subspan(axes->axis + 1)});
}

absl::Status Gather(KernelContext& c) {
  const auto [batch_axes, axis] = AxesOfGather(c).value_or(GatherAxes());
  const Tensor& table = c.operand(0);
  const int64_t extent = table.shape()[axis];
  ASSIGN_OR_RETURN(const Ints indices, IndicesOf(c, 1));
  if (Volume(c.extents()) == 0) return c.Return(Zeros(table.dtype(), c.extents()));
  for (int64_t index : indices) RETURN_IF_ERROR(CheckIndex(index, extent));
  if (batch_axes == 0) return c.Return(TakenAlong(table, axis, indices).Reshaped(c.extents()));
  const int64_t outer = Volume(table.shape(), 0, axis);
  const int64_t batches = Volume(table.shape(), 0, batch_axes);
  const int64_t per_batch = std::ssize(indices) / batches;
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < outer; ++i) {
    const int64_t* own = &indices[i / (outer / batches) * per_batch];
    for (int64_t j = 0; j < per_batch; ++j) rows.push_back(i * extent + own[j]);
  }
  const Tensor flat = table.Reshaped({outer * extent, Volume(table.shape(), axis + 1)});
  return c.Return(TakenAlong(flat, 0, rows).Reshaped(c.extents()));
}

// Indices with several coordinates, along the last axis of operand `indices`

// The shape of the slices of `whole` that the indices name, side by side.
Shape SlicesShape(ShapeContext& c, const Shape& whole, int indices) {
  const Shape& shape = c.shape(indices);
  const Dim depth = shape.dim(-1);
  if (!c.Require(shape.rank() != 0 && whole.rank() != 0, "an operand is a scalar") ||
      !whole.has_rank() || !depth.is_static()) {
    return {};
  }
  if (depth.factor() > whole.rank()) return c.Fail("an index has too many coordinates");
  return Spliced({shape.dims().first(shape.rank() - 1), whole.dims().subspan(depth.factor())});
}

// For each index, which slice of an array of shape `whole` it names.
absl::StatusOr<Ints> SliceNumbers(const KernelContext& c, const Ints& whole, int indices) {
  if (!c.attr("bad_indices_policy").as_string().empty()) {
    return Unsupported("there is no kernel for this bad_indices_policy");
  }
  ASSIGN_OR_RETURN(const Ints coordinates, IndicesOf(c, indices));
  const Ints& shape = c.operand(indices).shape();
  const int64_t count = Volume(shape, 0, shape.size() - 1);
  if (count > 0 && Volume(whole) == 0) return Invalid("it indexes an empty tensor");
  RETURN_IF_ERROR(c.CheckFits(DType::kI64, {count}));
  Ints numbers(count);
  for (int64_t i = 0; i < std::ssize(coordinates); ++i) {
    const int64_t extent = whole[i % shape.back()];
    RETURN_IF_ERROR(CheckIndex(coordinates[i], extent));
    numbers[i / shape.back()] = numbers[i / shape.back()] * extent + coordinates[i];
  }
  return numbers;
}

Shape GatherNdShape(ShapeContext& c) { return SlicesShape(c, c.shape(0), 1); }

absl::Status GatherNd(KernelContext& c) {
  const Ints& shape = c.operand(0).shape();
  ASSIGN_OR_RETURN(const Ints numbers, SliceNumbers(c, shape, 1));
  const int64_t depth = c.operand(1).shape().back();
  const Tensor flat = c.operand(0).Reshaped({Volume(shape, 0, depth), Volume(shape, depth)});
  return c.Return(TakenAlong(flat, 0, numbers).Reshaped(c.extents()));
}

// Calls `place(to, from, count)` for each slice of the updates, in order.
absl::Status Scatter(const KernelContext& c, int indices,
                     absl::FunctionRef<void(int64_t, int64_t, int64_t)> place) {
  const Ints& index_shape = c.operand(indices).shape();
  // TensorFlow reads a vector of indices in a way of its own.
  if (index_shape.size() < 2 || index_shape.back() == 0) {
    return Unsupported("there is no kernel for indices of this shape");
  }
  ShapeContext checker(c.op(), c.attrs(), c.operands());
  if (!(SlicesShape(checker, c.outputs()[0], indices) == c.shape(indices + 1))) {
    return Invalid("the updates do not fit the indices");
  }
  ASSIGN_OR_RETURN(const Ints numbers, SliceNumbers(c, c.extents(), indices));
  const int64_t length = Volume(c.extents(), index_shape.back());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) place(numbers[i] * length, i * length, length);
  return absl::OkStatus();
}

absl::Status ScatterUpdate(KernelContext& c) {
  Tensor result = Tensor::Uninitialized(c.dtype(0), c.extents());
  char* out = static_cast<char*>(result.mutable_data());
  c.operand(0).Read(0, result.size(), out);
  RETURN_IF_ERROR(Scatter(c, 1, [&](int64_t to, int64_t from, int64_t count) {
    c.operand(2).Read(from, count, out + to * ElementSize(result.dtype()));
  }));
  return c.Return(std::move(result));
}

absl::Status ScatterOnto(KernelContext& c, const Tensor& base, int indices) {
  const DType dtype = base.dtype();
  if (!IsReal(dtype)) return Unsupported("there is no kernel for ", DTypeName(dtype));
  RETURN_IF_ERROR(c.CheckFits(dtype, base.shape()));
  const Tensor updates = Widened(c.operand(indices + 1));
  Tensor result = Tensor::Uninitialized(updates.dtype(), base.shape());
  Widened(base).Read(0, base.size(), result.mutable_data());
  RETURN_IF_ERROR(Scatter(c, indices, [&](int64_t to, int64_t from, int64_t count) {
    VisitWide(dtype, [&]<typename T>(T) {
      T* out = result.mutable_values<T>().data() + to;
      std::transform(out, out + count, updates.values<T>().data() + from, out, kAdd);
    });
  }));
  return c.Return(Narrowed(result, dtype));
}

absl::Status ScatterAdd(KernelContext& c) { return ScatterOnto(c, c.operand(0), 1); }

Shape ScatterNdShape(ShapeContext& c) {
  const std::optional<Dims> dims = c.Vector(2);
  return dims ? Shape(*dims) : Shape();
}

absl::Status ScatterNd(KernelContext& c) {
  return ScatterOnto(c, Zeros(c.dtype(1), c.extents()), 0);
}

// Sharded tables

// Some rows, each of the shape that operand `data` has beyond that of operand `keys`.
Shape RowsShape(ShapeContext& c, int data, int keys) {
  const int rank = c.shape(keys).rank();
  if (rank < 0 || !c.shape(data).has_rank()) return {};
  if (c.shape(data).rank() < rank) return c.Fail("the data has too few dimensions");
  c.Unify(Shape(c.shape(data).dims().first(rank)), c.shape(keys));
  return Spliced({{Dim()}, c.shape(data).dims().subspan(rank)});
}

Tensor AsRows(const KernelContext& c, int data, int keys) {
  Ints shape = c.extents();
  shape[0] = c.operand(keys).size();
  return c.operand(data).Reshaped(shape);
}

Shape PartitionShape(ShapeContext& c) {
  const int64_t count = c.attr("num_partitions").as_int();
  if (count < 1 || count > kMaxOutputs) return c.Fail("the number of parts is out of range");
  Shape part = RowsShape(c, 0, 1);
  for (int port = 1; port < count; ++port) c.SetOutput(port, part);
  return part;
}

absl::Status Partition(KernelContext& c) {
  std::vector<Ints> parts(c.outputs().size());
  int64_t row = 0;
  for (int64_t part : c.operand(1).ToInts()) {
    RETURN_IF_ERROR(CheckIndex(part, std::ssize(parts)));
    parts[part].push_back(row++);
  }
  for (const Ints& rows : parts) RETURN_IF_ERROR(c.Return(TakenAlong(AsRows(c, 0, 1), 0, rows)));
  return absl::OkStatus();
}

// The first half of the operands are indices, and the second half their rows.
Shape StitchShape(ShapeContext& c) {
  const int count = c.operand_count() / 2;
  Shape shape;
  for (int i = 0; i < count; ++i) shape = c.Unify(shape, RowsShape(c, count + i, i));
  return shape;
}

absl::Status Stitch(KernelContext& c) {
  const int count = c.operand_count() / 2;
  std::vector<Tensor> parts;
  Ints places;
  for (int i = 0; i < count; ++i) {
    parts.push_back(AsRows(c, count + i, i));
    for (int64_t place : c.operand(i).ToInts()) places.push_back(place);
  }
  parts.push_back(Tensor::Scalar(0));
  ASSIGN_OR_RETURN(const Tensor rows, c.Call("ConcatV2", parts));
  // With a gap or a repeat among the places, TensorFlow's result is not certain.
  const absl::StatusOr<Tensor> order =
      c.Call("InvertPermutation", {Tensor::OfInts(DType::kI64, {std::ssize(places)}, places)});
  if (!order.ok()) return Unsupported("there is no kernel unless each row is given once");
  return c.Return(c.Call("Gather", {rows, *order}));
}

// Masks

Shape OneHotShape(ShapeContext& c) {
  for (int scalar : {1, 2, 3}) c.WithRank(scalar, 0);
  const Shape& indices = c.shape(0);
  const int64_t given = c.attr("axis").as_int();
  if (!indices.has_rank()) return {};
  if (given < -1 || given > indices.rank()) return c.Fail("an axis is out of range");
  const int64_t axis = given == -1 ? indices.rank() : given;
  return Spliced({indices.dims().first(axis), {c.Element(1)}, indices.dims().subspan(axis)});
}

absl::Status OneHot(KernelContext& c) {
  ASSIGN_OR_RETURN(const Ints indices, IndicesOf(c, 0));
  Tensor result = Tensor::Uninitialized(c.dtype(2), c.extents());
  if (result.size() == 0) return c.Return(std::move(result));
  char* out = static_cast<char*>(result.mutable_data());
  c.operand(3).Reshaped(result.shape()).Read(0, result.size(), out);
  const int64_t axis = c.attr("axis").as_int();
  const int64_t inner = axis == -1 ? 1 : Volume(result.shape(), axis + 1);
  const int64_t depth = c.operand(1).IntAt(0);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= depth) continue;
    const int64_t place = (i / inner * depth + indices[i]) * inner + i % inner;
    c.operand(2).Read(0, 1, out + place * ElementSize(result.dtype()));
  }
  return c.Return(std::move(result));
}

Shape BandShape(ShapeContext& c) {
  c.Require(!c.shape(0).has_rank() || c.shape(0).rank() >= 2, "its operand is not a matrix");
  for (int bound : {1, 2}) {
    c.WithRank(bound, 0);
    const Dim spare = c.shape(0).dim(bound - 3) - c.Element(bound);
    c.Require(!spare.is_static() || spare.factor() >= 0, "the band is wider than the matrix");
  }
  return c.shape(0);
}

absl::Status BandPart(KernelContext& c) {
  if (!IsSignedInteger(c.dtype(1))) return Invalid("its bounds are not integers");
  const Tensor& input = c.operand(0);
  if (input.size() == 0) return Forward(c);
  const int64_t rows = input.shape().end()[-2];
  const int64_t columns = input.shape().back();
  const int64_t below = c.operand(1).IntAt(0);
  const int64_t above = c.operand(2).IntAt(0);
  const size_t width = ElementSize(input.dtype());
  Tensor result = Tensor::Uninitialized(input.dtype(), input.shape());
  char* out = static_cast<char*>(result.mutable_data());
  std::memset(out, 0, result.size() * width);
  for (int64_t line = 0; line < input.size() / columns; ++line) {
    const int64_t first = below < 0 ? 0 : std::clamp<int64_t>(line % rows - below, 0, columns);
    const int64_t end = above < 0 ? columns : std::min(line % rows + above + 1, columns);
    input.Read(line * columns + first, end - first, out + (line * columns + first) * width);
  }
  return c.Return(std::move(result));
}

Shape WhereShape(ShapeContext& c) {
  return Shape({Dim(), c.shape(0).has_rank() ? Dim(c.shape(0).rank()) : Dim()});
}

absl::Status Where(KernelContext& c) {
  if (WideType(c.dtype(0)) == DType::kUnknown) return c.UnsupportedType();
  if (c.operand(0).rank() == 0) return Invalid("its operand is a scalar");
  const Tensor condition = InMemory(c.operand(0));
  std::vector<int64_t> places;
  for (int64_t i = 0; i < condition.size(); ++i) {
    if (condition.RealAt(i) != 0) places.push_back(i);
  }
  const Ints shape = {std::ssize(places), condition.rank()};
  RETURN_IF_ERROR(c.CheckFits(DType::kI64, shape));
  const Ints strides = RowMajorStrides(condition.shape());
  std::vector<int64_t> coordinates;
  for (int64_t place : places) {
    for (int axis = 0; axis < condition.rank(); ++axis) {
      coordinates.push_back(place / strides[axis] % condition.shape()[axis]);
    }
  }
  return c.Return(Tensor::OfInts(DType::kI64, shape, coordinates));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Gather", GatherShape, Gather, kMovesElements | kPicks},
    {"GatherV2", GatherShape, Gather, kMovesElements | kPicks, "axis"},
    {"GatherNd", GatherNdShape, GatherNd, kMovesElements | kPicks},
    {"TensorScatterUpdate", SameShape, ScatterUpdate, kMovesElements},
    {"TensorScatterAdd", SameShape, ScatterAdd},
    {"ScatterNd", ScatterNdShape, ScatterNd, 0, "shape"},
    {"DynamicPartition", PartitionShape, Partition, kMovesElements | kDataDependent},
    {"DynamicStitch", StitchShape, Stitch, kDataDependent},
    {"ParallelDynamicStitch", StitchShape, Stitch, kDataDependent},
    {"OneHot", OneHotShape, OneHot, kMovesElements, "depth"},
    {"MatrixBandPart", BandShape, BandPart, kMovesElements},
    {"Where", WhereShape, Where, kDataDependent},
});

}  // namespace

OpFamily IndexingOps() { return kOps; }

}  // namespace graphrw::ops
