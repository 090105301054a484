// Lists of indices, as the kernels that gather, group and scatter take and give them.
#pragma once

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "ops/context.h"

namespace graphrw::ops {

inline absl::StatusOr<Ints> IndicesOf(const KernelContext& c, int operand) {
  if (!IsInteger(c.dtype(operand))) return Invalid("its indices are not integers");
  return c.operand(operand).ToInts();
}

inline absl::Status CheckIndex(int64_t index, int64_t extent) {
  if (index >= 0 && index < extent) return absl::OkStatus();
  return Invalid("index ", index, " is not in [0, ", extent, ")");
}

inline Tensor Vector(DType dtype, absl::Span<const int64_t> values) {
  return Tensor::OfInts(dtype, {std::ssize(values)}, values);
}

// Where each row of a ragged tensor with `count` values starts, and where the last one ends.
inline absl::StatusOr<Ints> RowSplits(const Tensor& splits, int64_t count) {
  if (!IsSignedInteger(splits.dtype()) || splits.rank() != 1 || splits.size() == 0)
    return Invalid("its row splits are not a vector of integers");
  Ints starts = splits.ToInts();
  if (starts.front() != 0 || starts.back() != count || !absl::c_is_sorted(starts))
    return Invalid("its row splits do not fit its values");
  return starts;
}

// The rows of `values` at `picks`, with a row of `fill` for each that is negative. Unlike
// TakenAlong, this takes strings too.
inline absl::StatusOr<Tensor> RowsOrFill(const KernelContext& c, const Tensor& values,
                                         absl::Span<const int64_t> picks, const Tensor& fill) {
  Ints row = values.shape();
  row[0] = 1;
  ASSIGN_OR_RETURN(const Tensor filler, c.Call("BroadcastTo", {fill, Vector(DType::kI64, row)}));
  ASSIGN_OR_RETURN(const Tensor rows, c.Call("ConcatV2", {values, filler, Tensor::Scalar(0)}));
  std::vector<int64_t> places(picks.begin(), picks.end());
  for (int64_t& place : places) place = place < 0 ? values.shape()[0] : place;
  return c.Call("Gather", {rows, Vector(DType::kI64, places)});
}

}  // namespace graphrw::ops
