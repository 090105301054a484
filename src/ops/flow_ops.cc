// Inputs, control flow and lists of tensors. The evaluator runs these itself.
//
// Variables have no entry: an assignment may change a variable's shape. Nor has NextIteration, so
// a loop's Merge knows nothing.

#include <array>

#include "ops/definition.h"

namespace graphrw::ops {
namespace {

Shape DeclaredShape(ShapeContext& c) { return c.attr("shape").as_shape(); }

Shape SameShapes(ShapeContext& c) {
  for (int i = 1; i < c.operand_count(); ++i) c.SetOutput(i, c.shape(i));
  return c.shape(0);
}

std::optional<Dims> SameContents(ShapeContext& c, int port) { return c.Contents(port); }

absl::Status IdentityN(KernelContext& c) {
  for (const Tensor& operand : c.operands()) RETURN_IF_ERROR(c.Return(operand));
  return absl::OkStatus();
}

Shape SwitchShape(ShapeContext& c) {
  c.SetOutput(1, c.shape(0));
  return c.shape(0);
}

// What holds whichever operand is live.
Shape MergeShape(ShapeContext& c) {
  c.SetOutput(1, Shape::Scalar());
  Dims dims = DimsOf(c.shape(0));
  for (int i = 0; i < c.operand_count(); ++i) {
    if (c.shape(i).rank() != std::ssize(dims)) return {};
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (!dims[axis].SameAs(c.shape(i).dim(axis))) dims[axis] = {};
    }
  }
  return c.operand_count() > 0 ? Shape(dims) : Shape();
}

// `leading`, then the element shape that an operand spells with -1 for what it does not know.
Shape StackedShape(ShapeContext& c, const Dim& leading, int operand) {
  std::optional<Dims> dims = c.shape(operand).rank() == 1 ? c.Contents(operand) : std::nullopt;
  if (!dims) return {};
  for (Dim& dim : *dims) {
    if (!IsNonNegative(dim)) dim = {};
  }
  dims->insert(dims->begin(), leading);
  return Shape(*dims);
}

Shape ListStackShape(ShapeContext& c) {
  const int64_t length = c.attr("num_elements").as_int();
  return StackedShape(c, length < 0 ? Dim() : length, 1);
}

Shape ListGatherShape(ShapeContext& c) { return StackedShape(c, c.shape(1).element_count(), 2); }

// TensorFlow does not hold an item to the `element_shape` operand, so only the list's maker tells.
Shape ListItemShape(ShapeContext& c) {
  if (c.node() == nullptr || c.operand_count() == 0) return {};
  const Node& maker = *c.node()->operand(0)->producer();
  if (!maker.Is("TensorListFromTensor") || maker.operand_count() == 0) return {};
  const Shape& whole = maker.operand(0)->shape();
  return whole.rank() > 0 ? Shape(whole.dims().subspan(1)) : Shape();
}

Shape ArrayGatherShape(ShapeContext& c) {
  const Shape item = c.attr("element_shape").as_shape();
  if (!item.has_rank()) return {};
  Dims dims = DimsOf(item);
  dims.insert(dims.begin(), c.shape(1).element_count());
  return Shape(dims);
}

Shape LookupShape(ShapeContext& c) {
  // Only a plain hash table is sure to hold scalars under scalar keys.
  const bool is_plain = c.node() != nullptr && c.operand_count() > 0 &&
                        c.node()->operand(0)->producer()->Is("HashTableV2");
  return is_plain ? c.shape(1) : Shape();
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Placeholder", DeclaredShape},
    {"PlaceholderV2", DeclaredShape},
    {"PlaceholderWithDefault", DeclaredShape},
    {"IdentityN", SameShapes, IdentityN, kLazy, {}, SameContents},

    {"Switch", SwitchShape},
    {"Merge", MergeShape},
    {"Enter", SameShape, nullptr, kPermutes},
    {"Exit", SameShape, nullptr, kPermutes},
    {"LoopCond", ScalarShape},
    {"Print", SameShape, nullptr, kPermutes},

    {"EmptyTensorList", ScalarShape},
    {"TensorListReserve", ScalarShape},
    {"TensorListFromTensor", ScalarShape},
    {"TensorListSetItem", ScalarShape},
    {"TensorListPushBack", ScalarShape},
    {"TensorListLength", ScalarShape},
    {"TensorListGetItem", ListItemShape},
    {"TensorListStack", ListStackShape},
    {"TensorListGather", ListGatherShape},

    {"TensorArrayGatherV3", ArrayGatherShape},
    {"VarHandleOp", ScalarShape},
    {"VarIsInitializedOp", ScalarShape},
    {"HashTableV2", ScalarShape},
    {"LookupTableFindV2", LookupShape},
});

}  // namespace

OpFamily FlowOps() { return kOps; }

}  // namespace graphrw::ops
