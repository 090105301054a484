// Recurrent layers: the fused cells of TensorFlow 1, and graphrw's own ops for whole loops.

#include <array>
#include <vector>

#include "ops/arrays.h"
#include "ops/definition.h"
#include "ops/gemm.h"
#include "ops/indices.h"
#include "ops/movement.h"
#include "ops/numeric.h"

namespace graphrw::ops {
namespace {

using Array = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A vector becomes one row.
Eigen::Map<const Array> ArrayOf(const Tensor& tensor) {
  return {tensor.values<float>().data(), Volume(tensor.shape(), 0, tensor.rank() - 1),
          tensor.shape().back()};
}

Tensor TensorOf(const Array& array, Ints shape) {
  return Tensor::Of<float>(std::move(shape), absl::MakeConstSpan(array.data(), array.size()));
}

// The product of `x` and `h`, side by side, with `weights`, plus `bias`.
Array Gates(const Array& x, const Array& h, const Tensor& weights, const Tensor& bias) {
  Array both(x.rows(), x.cols() + h.cols());
  both.leftCols(x.cols()) = x;
  both.rightCols(h.cols()) = h;
  Array gates(x.rows(), bias.size());
  MultiplyMatrices(DType::kF32, {both.rows(), both.cols(), gates.cols()},
                   {reinterpret_cast<const char*>(both.data()), both.cols(), 1},
                   {static_cast<const char*>(weights.data()), gates.cols(), 1}, gates.data(),
                   gates.cols());
  return gates.rowwise() + ArrayOf(bias).row(0);
}

absl::Status CheckCell(const KernelContext& c, int x) {
  if (c.dtype(x) != DType::kF32)
    return Unsupported("there is no kernel for ", DTypeName(c.dtype(x)));
  if (c.operand(x).size() == 0 || Volume(c.extents()) == 0)
    return Unsupported("there is no kernel for an empty input");
  return c.CheckWork({Volume(c.extents()), 4, c.operand(x).shape().back() + c.extents().back()});
}

// The operands from `kX` on are x, cs, h, w, three peepholes and b. A whole sequence has its length
// before them.
template <int kX>
Shape LstmShape(ShapeContext& c) {
  const Shape x = c.WithRank(kX, kX + 2);
  const Shape state =
      c.Unify(c.Unify(c.WithRank(kX + 1, 2), c.shape(kX + 2)), Shape({x.dim(-2), Dim()}));
  const Dim units = state.dim(1);
  c.Unify(c.shape(kX + 3), Shape({x.dim(-1) + units, units * 4}));
  for (int peephole = kX + 4; peephole < kX + 7; ++peephole)
    c.Unify(c.shape(peephole), Shape({units}));
  c.Unify(c.shape(kX + 7), Shape({units * 4}));
  Shape result = kX == 0 ? state : Shape({x.dim(0), state.dim(0), units});
  for (int port = 1; port < 7; ++port) c.SetOutput(port, result);
  return result;
}

template <int kX>
absl::Status Lstm(KernelContext& c) {
  RETURN_IF_ERROR(CheckCell(c, kX));
  const Ints shape = c.extents();
  if (kX > 0 && (c.operand(0).rank() != 0 || c.operand(0).IntAt(0) != shape[0]))
    return Unsupported("most outputs are not defined past seq_len_max");
  const int64_t batch = shape[kX];
  const int64_t units = shape.back();
  const bool forgets_second = c.op().FindAttr("forget_bias") == nullptr;
  const float clip = c.attr("cell_clip").as_float();
  Array cell = ArrayOf(c.operand(kX + 1));
  Array h = ArrayOf(c.operand(kX + 2));
  std::vector<Array> outputs(7, Array(Volume(shape) / units, units));
  for (int64_t first = 0; first < outputs[0].rows(); first += batch) {
    const Array gates = Gates(ArrayOf(c.operand(kX)).middleRows(first, batch), h, c.operand(kX + 3),
                              c.operand(kX + 7));
    auto gate = [&](int index, int peephole, float bias = 0) -> Array {
      Array sum = gates.middleCols(index * units, units) + bias;
      if (c.attr("use_peephole").as_bool())
        sum += cell.rowwise() * ArrayOf(c.operand(kX + 4 + peephole)).row(0);
      return sum.logistic();
    };
    const Array input = gate(0, 0);
    const Array forget = gate(forgets_second ? 1 : 2, 1, c.attr("forget_bias").as_float());
    const Array update = gates.middleCols((forgets_second ? 2 : 1) * units, units).tanh();
    cell = update * input + cell * forget;
    if (clip > 0) cell = cell.min(clip).max(-clip);
    const Array output = gate(3, 2);
    const Array squashed = cell.tanh();
    h = squashed * output;
    auto next = outputs.begin();
    for (const Array* step :
         std::to_array<const Array*>({&input, &cell, &forget, &output, &update, &squashed, &h}))
      next++->middleRows(first, batch) = *step;
  }
  for (const Array& output : outputs) RETURN_IF_ERROR(c.Return(TensorOf(output, shape)));
  return absl::OkStatus();
}

Shape GruShape(ShapeContext& c) {
  const Shape x = c.WithRank(0, 2);
  Shape state = c.Unify(c.WithRank(1, 2), Shape({x.dim(0), Dim()}));
  for (const int second : {0, 1}) {
    const Dim gates = state.dim(1) * (2 - second);
    c.Unify(c.shape(2 + second), Shape({x.dim(1) + state.dim(1), gates}));
    c.Unify(c.shape(4 + second), Shape({gates}));
  }
  for (int port = 1; port < 4; ++port) c.SetOutput(port, state);
  return state;
}

absl::Status Gru(KernelContext& c) {
  RETURN_IF_ERROR(CheckCell(c, 0));
  const Array x = ArrayOf(c.operand(0));
  const Array h = ArrayOf(c.operand(1));
  const Array gates = Gates(x, h, c.operand(2), c.operand(4)).logistic();
  const Array reset = gates.leftCols(h.cols());
  const Array update = gates.rightCols(h.cols());
  const Array candidate = Gates(x, h * reset, c.operand(3), c.operand(5)).tanh();
  for (const Array& output :
       {reset, update, candidate, Array(update * (h - candidate) + candidate)})
    RETURN_IF_ERROR(c.Return(TensorOf(output, c.extents())));
  return absl::OkStatus();
}

// LstmSequence(x, h, c, w, r, b) and GruSequence(x, h, w, r, b) have the weights of ONNX's ops: a
// row of `w` and of `r` for each unit of each gate, and in `b` the biases of both products, one
// after the other. An LSTM's gates are input, output, forget and cell. A GRU's are update, reset
// and candidate.
template <int kGates>
Shape SequenceShape(ShapeContext& c) {
  constexpr int kWeights = kGates - 1;
  const Shape x = c.WithRank(0, 3);
  const Dim units = c.WithRank(kWeights + 1, 2).dim(1);
  Shape state({x.dim(1), units});
  for (int i = 1; i < kWeights; ++i) state = c.Unify(state, c.shape(i));
  c.Unify(c.shape(kWeights), Shape({units * kGates, x.dim(2)}));
  c.Unify(c.shape(kWeights + 1).dim(0), units * kGates);
  c.Unify(c.shape(kWeights + 2), Shape({units * (2 * kGates)}));
  for (int port = 1; port < kWeights; ++port) c.SetOutput(port, state);
  return Shape({x.dim(0), state.dim(0), units});
}

template <int kGates>
absl::Status Sequence(KernelContext& c) {
  constexpr int kWeights = kGates - 1;
  RETURN_IF_ERROR(CheckCell(c, 0));
  const Ints shape = c.extents();
  const int64_t batch = shape[1];
  const int64_t units = shape[2];
  auto product = [&](const Array& rows, int which) {
    const Tensor bias = Sliced(c.operand(kWeights + 2), {which * kGates * units}, {kGates * units});
    return [&, bias, weights = Transposed(c.operand(kWeights + which), {1, 0})] {
      return Gates(rows, Array(rows.rows(), 0), weights, bias);
    };
  };
  const Array x = ArrayOf(c.operand(0));
  const Array from_inputs = product(x, 0)();
  Array h = ArrayOf(c.operand(1));
  Array cell = ArrayOf(c.operand(kWeights - 1));
  const auto from_state = product(h, 1);
  Array y(x.rows(), units);
  for (int64_t first = 0; first < x.rows(); first += batch) {
    const Array recurrent = from_state();
    const Array sums = from_inputs.middleRows(first, batch) + recurrent;
    auto gate = [&](int index) -> Array {
      return sums.middleCols(index * units, units).logistic();
    };
    if (kGates == 4) {
      cell = gate(2) * cell + gate(0) * sums.rightCols(units).tanh();
      h = gate(1) * cell.tanh();
    } else {
      const Array candidate =
          (from_inputs.block(first, 2 * units, batch, units) + gate(1) * recurrent.rightCols(units))
              .tanh();
      h = gate(0) * h + (1 - gate(0)) * candidate;
    }
    y.middleRows(first, batch) = h;
  }
  RETURN_IF_ERROR(c.Return(TensorOf(y, shape)));
  RETURN_IF_ERROR(c.Return(TensorOf(h, {batch, units})));
  return kGates == 4 ? c.Return(TensorOf(cell, {batch, units})) : absl::OkStatus();
}

absl::Status ReverseSequence(KernelContext& c) {
  const Ints shape = c.extents();
  const int64_t time = c.attr("seq_dim").as_int();
  const int64_t batch = c.attr("batch_dim").as_int();
  RETURN_IF_ERROR(CheckIndex(time, std::ssize(shape)));
  RETURN_IF_ERROR(CheckIndex(batch, std::ssize(shape)));
  ASSIGN_OR_RETURN(const Ints lengths, IndicesOf(c, 1));
  if (time == batch || c.operand(1).shape() != Ints{shape[batch]})
    return Invalid("it needs a length for each sequence");
  for (const int64_t length : lengths) RETURN_IF_ERROR(CheckIndex(length, shape[time] + 1));
  if (Volume(shape) == 0) return Forward(c);
  const Ints outer(shape.begin(), shape.begin() + std::max(time, batch) + 1);
  const Ints strides = RowMajorStrides(outer);
  Ints sources(Volume(outer));
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t step = i / strides[time] % shape[time];
    const int64_t length = lengths[i / strides[batch] % shape[batch]];
    sources[i] = step < length ? i + (length - 1 - 2 * step) * strides[time] : i;
  }
  const Tensor rows = c.operand(0).Reshaped({Volume(outer), Volume(shape, outer.size())});
  return c.Return(TakenAlong(rows, 0, sources).Reshaped(shape));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"LSTMBlockCell", LstmShape<0>, Lstm<0>},
    {"BlockLSTM", LstmShape<1>, Lstm<1>},
    {"BlockLSTMV2", LstmShape<1>, Lstm<1>},
    {"GRUBlockCell", GruShape, Gru},
    {"LstmSequence", SequenceShape<4>, Sequence<4>},
    {"GruSequence", SequenceShape<3>, Sequence<3>},
    {"ReverseSequence", SameShape, ReverseSequence, kMovesElements},
});

}  // namespace

OpFamily RecurrentOps() { return kOps; }

}  // namespace graphrw::ops
