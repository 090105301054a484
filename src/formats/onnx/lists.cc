#include "formats/onnx/lists.h"

#include "absl/strings/match.h"
#include "support/status.h"

namespace graphrw::onnx {
namespace {

class Lists {
 public:
  explicit Lists(Emitter& emit) : emit_(emit) {}

  absl::StatusOr<Wire> New(DType dtype, const Wire& length) {
    if (dtype != DType::kF32 && dtype != DType::kF64 && dtype != DType::kI32 &&
        dtype != DType::kI64)
      return Unsupported("ONNX Runtime cannot update a list of ", DTypeName(dtype));
    const Wire sizes = emit_.Op("Reshape", {emit_.Cast(length, DType::kI64), emit_.Vector({1})});
    return emit_.Op("Expand", {emit_.Constant(graphrw::Tensor::Splat(dtype, {}, 0)), sizes});
  }

  Wire Length(const Wire& list) {
    return emit_.Op("Squeeze", {emit_.Op("Shape", {list}, {{"start", -1}}, DType::kI64)});
  }

  Wire Get(const Wire& list, const Wire& index) {
    return emit_.Op("Gather", {list, index}, {{"axis", -1}});
  }

  Wire Set(const Wire& list, const Wire& index, const Wire& item) {
    const Wire places = emit_.Op("Range", {Scalar(0), Length(list), Scalar(1)});
    const Wire is_it =
        emit_.Op("Equal", {places, emit_.Cast(index, DType::kI64)}, {}, DType::kBool);
    return emit_.Op("Where", {is_it, emit_.Op("Unsqueeze", {item, emit_.Vector({-1})}), list}, {},
                    list.dtype);
  }

  // Moves the axes from `axis` on to the front.
  Wire Rotated(const Wire& x, int axis) {
    const Wire swapped = emit_.Op("Transpose", {emit_.Op("Flatten", {x}, {{"axis", axis}})});
    const Wires parts = {emit_.Op("Shape", {x}, {{"start", axis}}, DType::kI64),
                         emit_.Op("Shape", {x}, {{"end", axis}}, DType::kI64)};
    return emit_.Op("Reshape", {swapped, emit_.Op("Concat", parts, {{"axis", 0}})},
                    {{"allowzero", 1}});
  }

  // A list in which nothing was set gets the shape that the reader expects of its items.
  Wire Filled(const Wire& list, const Wire& item_shape) {
    const Wire wide = emit_.Cast(item_shape, DType::kI64);
    const Wire known =
        emit_.Op("Abs", {emit_.Op("Concat", {wide, emit_.Vector({1})}, {{"axis", 0}})});
    return emit_.Op("Expand", {list, known});
  }

  Wire Scattered(const Wire& list, const Wire& indices, const Wire& items) {
    const Wire whole =
        Rotated(Filled(list, emit_.Op("Shape", {items}, {{"start", 1}}, DType::kI64)), -1);
    const Wire places =
        emit_.Op("Unsqueeze", {emit_.Cast(indices, DType::kI64), emit_.Vector({-1})});
    return Rotated(emit_.Op("ScatterND", {whole, places, items}), 1);
  }

 private:
  Wire Scalar(int64_t value) {
    return emit_.Constant(graphrw::Tensor::OfInts(DType::kI64, {}, {value}));
  }

  Emitter& emit_;
};

}  // namespace

bool IsListOp(const graphrw::Node& node) {
  return absl::StartsWith(node.op().name(), "TensorList") ||
         absl::StartsWith(node.op().name(), "TensorArray");
}

absl::StatusOr<Wires> EmitListOp(const graphrw::Node& node, const Wires& operands, Emitter& emit) {
  Lists lists(emit);
  auto filled = [&](int shape) {
    return node.operand(shape)->shape().rank() == 1 ? lists.Filled(operands[0], operands[shape])
                                                    : operands[0];
  };
  if (node.Is("TensorListReserve") || node.Is("TensorArrayV3")) {
    ASSIGN_OR_RETURN(
        const Wire list,
        lists.New(node.attr(node.Is("TensorArrayV3") ? "dtype" : "element_dtype").as_type(),
                  operands.back()));
    return Wires(node.output_count(), list);
  }
  if (node.Is("TensorListFromTensor")) return Wires{lists.Rotated(operands[0], 1)};
  if (node.Is("TensorListLength") || node.Is("TensorArraySizeV3"))
    return Wires{emit.Cast(lists.Length(operands.back()), DType::kI32)};
  if (node.Is("TensorListGetItem")) {
    const Wire item = lists.Get(operands[0], operands[1]);
    if (node.operand(2)->shape().rank() != 1) return Wires{item};
    return Wires{emit.Op("Expand", {item, emit.Op("Abs", {emit.Cast(operands[2], DType::kI64)})})};
  }
  if (node.Is("TensorListSetItem")) return Wires{lists.Set(operands[0], operands[1], operands[2])};
  if (node.Is("TensorListStack")) return Wires{lists.Rotated(filled(1), -1)};
  if (node.Is("TensorArrayReadV3")) return Wires{lists.Get(operands[2], operands[1])};
  if (node.Is("TensorArrayWriteV3")) return Wires{lists.Set(operands[3], operands[1], operands[2])};
  if (node.Is("TensorArrayGatherV3"))
    return Wires{emit.Op("Gather", {lists.Rotated(operands[2], -1), operands[1]})};
  if (node.Is("TensorArrayScatterV3"))
    return Wires{lists.Scattered(operands[3], operands[1], operands[2])};
  return Unsupported("ONNX has no such op");
}

}  // namespace graphrw::onnx
