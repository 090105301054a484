// Ops that group the rows or the elements of a tensor.

#include <array>
#include <cmath>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

enum class Reducer { kSum, kMean, kSqrtN, kProd, kMax, kMin };

// `count` rows, each like those that operand 0 has below its first `axes` axes.
Shape SegmentsShape(ShapeContext& c, const Dim& count, int axes) {
  if (axes < 0 || !c.shape(0).has_rank()) return {};
  if (c.shape(0).rank() < axes) return c.Fail("the data has too few dimensions");
  Dims dims = {count};
  dims.insert(dims.end(), c.shape(0).dims().begin() + axes, c.shape(0).dims().end());
  return Shape(dims);
}

// Reduces the rows of `data` that have the same id. A segment without rows is `empty`.
absl::Status ReduceSegments(KernelContext& c, Reducer reducer, const Tensor& data, const Ints& ids,
                            Ints shape, double empty) {
  const bool divides = reducer == Reducer::kMean || reducer == Reducer::kSqrtN;
  // TensorFlow sums 16-bit floats in an order and a width of its own.
  if (!IsReal(data.dtype()) || ElementSize(data.dtype()) < 4 ||
      (divides && !IsFloating(data.dtype())))
    return c.UnsupportedType();
  RETURN_IF_ERROR(c.CheckFits(data.dtype(), shape));
  RETURN_IF_ERROR(c.CheckFits(DType::kI64, {shape[0]}));
  const bool compares = reducer == Reducer::kMax || reducer == Reducer::kMin;
  if (compares && IsFloating(data.dtype()) && !std::isfinite(MaxMagnitude(data)))
    return Unsupported("its result for NaN or infinity depends on the build");
  const Tensor rows = Widened(data);
  const int64_t width = Volume(shape, 1);
  Ints counts(shape[0]);
  Tensor result = Tensor::Uninitialized(rows.dtype(), std::move(shape));
  Tensor::Splat(rows.dtype(), result.shape(), empty).Read(0, result.size(), result.mutable_data());
  for (const int64_t id : ids)
    RETURN_IF_ERROR(CheckIndex(std::max<int64_t>(id, 0), id < 0 ? 1 : std::ssize(counts)));
  VisitWide(data.dtype(), [&]<typename T>(T) {
    auto segment = [&](int64_t id) {
      return ArrayAt(result.mutable_values<T>().data() + id * width, width);
    };
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (ids[i] < 0) continue;
      const auto row = ArrayAt(rows.values<T>().data() + i * width, width);
      auto out = segment(ids[i]);
      if (counts[ids[i]]++ == 0) {
        out = row;
        continue;
      }
      out = out.binaryExpr(row, [&](T a, T b) {
        if (compares) return reducer == Reducer::kMax ? kMaximum(a, b) : kMinimum(a, b);
        return reducer == Reducer::kProd ? kMultiply(a, b) : kAdd(a, b);
      });
    }
    for (int64_t id = 0; divides && id < std::ssize(counts); ++id) {
      const auto count = static_cast<double>(std::max<int64_t>(counts[id], 1));
      segment(id) /= static_cast<T>(reducer == Reducer::kMean ? count : std::sqrt(count));
    }
  });
  return c.Return(Narrowed(result, data.dtype()));
}

absl::Status ReduceSorted(KernelContext& c, Reducer reducer, const Tensor& data, int ids_operand) {
  ASSIGN_OR_RETURN(const Ints ids, IndicesOf(c, ids_operand));
  if (!absl::c_is_sorted(ids) || (!ids.empty() && (ids.front() < 0 || ids.back() == INT64_MAX)))
    return Invalid("its segment ids are not sorted from 0 up");
  Ints shape = c.extents();
  if (shape[0] < 0) shape[0] = ids.empty() ? 0 : ids.back() + 1;
  return ReduceSegments(c, reducer, data, ids, shape, reducer == Reducer::kProd ? 1 : 0);
}

Shape SortedShape(ShapeContext& c) {
  c.Unify(c.WithRank(1, 1).dim(0), c.shape(0).dim(0));
  return SegmentsShape(c, {}, 1);
}

template <Reducer kReducer>
absl::Status Sorted(KernelContext& c) {
  return ReduceSorted(c, kReducer, c.operand(0), 1);
}

Shape SparseShape(ShapeContext& c) {
  c.Unify(c.WithRank(1, 1), c.WithRank(2, 1));
  return SegmentsShape(c, c.operand_count() > 3 ? c.Element(3) : Dim(), 1);
}

template <Reducer kReducer>
absl::Status Sparse(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor rows, c.Call("Gather", c.operands().first(2)));
  return ReduceSorted(c, kReducer, rows, 2);
}

Shape UnsortedShape(ShapeContext& c) {
  const int axes = c.shape(1).rank();
  if (axes >= 0 && axes <= c.shape(0).rank())
    c.Unify(Shape(c.shape(0).dims().first(axes)), c.shape(1));
  c.WithRank(2, 0);
  return SegmentsShape(c, c.Element(2), axes);
}

template <Reducer kReducer>
absl::Status Unsorted(KernelContext& c) {
  ASSIGN_OR_RETURN(const Ints ids, IndicesOf(c, 1));
  double empty = kReducer == Reducer::kProd ? 1 : 0;
  if (kReducer == Reducer::kMax || kReducer == Reducer::kMin) {
    if (c.dtype(0) != DType::kF32 && c.dtype(0) != DType::kF64) return c.UnsupportedType();
    empty = c.dtype(0) == DType::kF32 ? std::numeric_limits<float>::max()
                                      : std::numeric_limits<double>::max();
    if (kReducer == Reducer::kMax) empty = -empty;
  }
  return ReduceSegments(c, kReducer, c.operand(0), ids, c.extents(), empty);
}

Shape BincountShape(ShapeContext& c) {
  c.WithRank(1, 0);
  if (c.op().name() == "Bincount" || c.shape(0).rank() == 1) return Shape({c.Element(1)});
  return c.shape(0).rank() == 2 ? Shape({c.shape(0).dim(0), c.Element(1)}) : Shape();
}

absl::Status Bincount(KernelContext& c) {
  ASSIGN_OR_RETURN(Ints bins, IndicesOf(c, 0));
  const Ints shape = c.extents();
  const int64_t count = std::ssize(bins);
  const Tensor& weights = c.operand(2);
  if (weights.size() > 0 && weights.shape() != c.operand(0).shape())
    return Invalid("its weights do not fit its values");
  for (int64_t i = 0; i < count; ++i) {
    if (bins[i] < 0) return Invalid("a value is negative");
    const int64_t row = shape.size() == 2 ? i / c.operand(0).shape()[1] : 0;
    bins[i] = bins[i] < shape.back() ? row * shape.back() + bins[i] : -1;
  }
  if (!IsReal(weights.dtype())) return Unsupported("there is no kernel for these weights");
  const bool is_binary = c.attr("binary_output").as_bool();
  const Tensor addends = weights.size() > 0 && !is_binary
                             ? weights.Reshaped({count})
                             : Tensor::Splat(weights.dtype(), {count}, 1);
  ASSIGN_OR_RETURN(Tensor sums, c.Call("UnsortedSegmentSum", {addends, Vector(DType::kI64, bins),
                                                              Tensor::Scalar(Volume(shape))}));
  sums = sums.Reshaped(shape);
  return c.Return(is_binary ? c.Call("Sign", {sums}) : sums);
}

absl::Status Bucketize(KernelContext& c) {
  if (!IsReal(c.dtype(0))) return c.UnsupportedType();
  std::vector<double> boundaries;
  for (const AttrValue& boundary : c.attr("boundaries").as_list())
    boundaries.push_back(boundary.as_float());
  if (!absl::c_is_sorted(boundaries)) return Invalid("its boundaries are not sorted");
  Ints buckets(c.operand(0).size());
  for (int64_t i = 0; i < std::ssize(buckets); ++i) {
    // TensorFlow compares an integer as a float.
    const double x = c.operand(0).RealAt(i);
    buckets[i] =
        absl::c_upper_bound(boundaries, c.dtype(0) == DType::kF64 ? x : static_cast<float>(x)) -
        boundaries.begin();
  }
  return c.Return(Tensor::OfInts(DType::kI32, c.extents(), buckets));
}

Shape UniqueShape(ShapeContext& c) {
  c.SetOutput(1, c.WithRank(0, 1));
  if (c.op().outputs().size() > 2) c.SetOutput(2, Shape::OfRank(1));
  return Shape::OfRank(1);
}

absl::Status Unique(KernelContext& c) {
  const Tensor& x = c.operand(0);
  const DType index_type = c.attr("out_idx").as_type();
  if (!IsSignedInteger(index_type)) return Invalid("its out_idx is no integer type");
  if (!IsReal(x.dtype()) && x.dtype() != DType::kString) return c.UnsupportedType();
  Ints firsts;
  Ints places;
  Ints counts;
  auto group = [&]<typename Key>(Key (*key_at)(const Tensor&, int64_t)) {
    absl::flat_hash_map<Key, int64_t> seen;
    for (int64_t i = 0; i < x.size(); ++i) {
      const Key key = key_at(x, i);
      const int64_t next = std::ssize(firsts);
      places.push_back(IsNan(key) ? next : seen.try_emplace(key, next).first->second);
      if (places.back() == next) firsts.push_back(i);
      counts.resize(firsts.size());
      ++counts[places.back()];
    }
  };
  if (IsFloating(x.dtype())) group(+[](const Tensor& t, int64_t i) { return t.RealAt(i); });
  if (IsInteger(x.dtype())) group(+[](const Tensor& t, int64_t i) { return t.IntAt(i); });
  if (!x.is_plain())
    group(+[](const Tensor& t, int64_t i) -> absl::string_view { return t.string_at(i); });
  RETURN_IF_ERROR(c.Return(c.Call("Gather", {x, Vector(DType::kI64, firsts)})));
  RETURN_IF_ERROR(c.Return(Vector(index_type, places)));
  return c.op().outputs().size() > 2 ? c.Return(Vector(index_type, counts)) : absl::OkStatus();
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"SegmentSum", SortedShape, Sorted<Reducer::kSum>, kDataDependent},
    {"SegmentMean", SortedShape, Sorted<Reducer::kMean>, kDataDependent},
    {"SegmentProd", SortedShape, Sorted<Reducer::kProd>, kDataDependent},
    {"SegmentMax", SortedShape, Sorted<Reducer::kMax>, kDataDependent},
    {"SegmentMin", SortedShape, Sorted<Reducer::kMin>, kDataDependent},
    {"SparseSegmentSum", SparseShape, Sparse<Reducer::kSum>, kDataDependent},
    {"SparseSegmentMean", SparseShape, Sparse<Reducer::kMean>, kDataDependent},
    {"SparseSegmentSqrtN", SparseShape, Sparse<Reducer::kSqrtN>, kDataDependent},
    {"SparseSegmentSumWithNumSegments", SparseShape, Sparse<Reducer::kSum>},
    {"SparseSegmentMeanWithNumSegments", SparseShape, Sparse<Reducer::kMean>},
    {"SparseSegmentSqrtNWithNumSegments", SparseShape, Sparse<Reducer::kSqrtN>},
    {"UnsortedSegmentSum", UnsortedShape, Unsorted<Reducer::kSum>, 0, "num_segments"},
    {"UnsortedSegmentProd", UnsortedShape, Unsorted<Reducer::kProd>, 0, "num_segments"},
    {"UnsortedSegmentMax", UnsortedShape, Unsorted<Reducer::kMax>, 0, "num_segments"},
    {"UnsortedSegmentMin", UnsortedShape, Unsorted<Reducer::kMin>, 0, "num_segments"},
    {"Bincount", BincountShape, Bincount},
    {"DenseBincount", BincountShape, Bincount},
    {"Bucketize", SameShape, Bucketize},
    {"Unique", UniqueShape, Unique, kDataDependent},
    {"UniqueWithCounts", UniqueShape, Unique, kDataDependent},
});

}  // namespace

OpFamily SegmentOps() { return kOps; }

}  // namespace graphrw::ops
