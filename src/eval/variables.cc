// Resource variables, and the reference variables of TensorFlow 1.

#include <array>

#include "absl/strings/match.h"
#include "eval/handles.h"

namespace graphrw::eval {
namespace {

absl::StatusOr<Data> Open(const Call& call) {
  VariableHandle& handle = call.state.variables[SharedName(call.node)];
  if (handle == nullptr) handle = std::make_shared<Variable>();
  return Data{handle};
}

absl::StatusOr<Tensor> ValueOf(const Call& call) {
  if (const std::optional<Tensor>& value = call.variable().value) return *value;
  return Unsupported("its variable has no value; give one with --checkpoint");
}

// The ops on references give their variable again. The others have no output, and so drop it.
absl::StatusOr<Data> Store(const Call& call, Tensor value) {
  call.variable().value = std::move(value);
  return Data{call.operands[0]};
}

absl::StatusOr<Data> Read(const Call& call) {
  ASSIGN_OR_RETURN(Tensor value, ValueOf(call));
  return Data{std::move(value)};
}

absl::StatusOr<Data> IsInitialized(const Call& call) {
  return Data{Tensor::Scalar(call.variable().value.has_value())};
}

absl::StatusOr<Data> ShapeOf(const Call& call) {
  ASSIGN_OR_RETURN(const Tensor value, ValueOf(call));
  ASSIGN_OR_RETURN(Tensors shape, call.Run("Shape", {value}, call.node.attrs()));
  return Data{std::move(shape[0])};
}

absl::StatusOr<Data> Gather(const Call& call) {
  ASSIGN_OR_RETURN(const Tensor value, ValueOf(call));
  const Tensor axis = Tensor::Scalar(call.node.attr("batch_dims").as_int());
  ASSIGN_OR_RETURN(Tensors rows,
                   call.Run("GatherV2", {value, call.tensor(1), axis}, call.node.attrs()));
  return Data{std::move(rows[0])};
}

absl::StatusOr<Data> Assign(const Call& call) { return Store(call, call.tensor(1)); }

absl::StatusOr<Data> Update(const Call& call) {
  ASSIGN_OR_RETURN(const Tensor old, ValueOf(call));
  if (old.shape() != call.tensor(1).shape())
    return Invalid("its operand does not have the variable's shape");
  const bool adds = absl::StrContains(call.node.op().name(), "Add");
  ASSIGN_OR_RETURN(Tensors updated, call.Run(adds ? "AddV2" : "Sub", {old, call.tensor(1)}));
  return Store(call, std::move(updated[0]));
}

absl::StatusOr<Data> Scatter(const Call& call) {
  ASSIGN_OR_RETURN(const Tensor old, ValueOf(call));
  if (call.tensor(2).rank() == 0 || call.tensor(1).rank() == 0)
    return Unsupported("it cannot be run on scalars");
  Ints shape = call.tensor(1).shape();
  shape.push_back(1);
  const bool adds = absl::StrContains(call.node.op().name(), "Add");
  ASSIGN_OR_RETURN(Tensors updated,
                   call.Run(adds ? "TensorScatterAdd" : "TensorScatterUpdate",
                            {old, call.tensor(1).Reshaped(shape), call.tensor(2)}));
  return Store(call, std::move(updated[0]));
}

constexpr auto kHandlers = std::to_array<Handler>({
    {"VarHandleOp", "", Open},
    {"Variable", "", Open},
    {"VariableV2", "", Open},
    {"ReadVariableOp", "v", Read},
    {"VarIsInitializedOp", "v", IsInitialized},
    {"IsVariableInitialized", "v", IsInitialized},
    {"VariableShape", "v", ShapeOf},
    {"ResourceGather", "vt", Gather},
    {"AssignVariableOp", "vt", Assign},
    {"Assign", "vt", Assign},
    {"AssignAddVariableOp", "vt", Update},
    {"AssignSubVariableOp", "vt", Update},
    {"AssignAdd", "vt", Update},
    {"AssignSub", "vt", Update},
    {"ResourceScatterAdd", "vtt", Scatter},
    {"ResourceScatterUpdate", "vtt", Scatter},
    {"ScatterAdd", "vtt", Scatter},
    {"ScatterUpdate", "vtt", Scatter},
});

}  // namespace

absl::Span<const Handler> VariableHandlers() { return kHandlers; }

}  // namespace graphrw::eval
