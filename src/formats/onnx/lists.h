// Writes tensor lists and tensor arrays as plain tensors.
//
// The items lie along the last axis. A new list is then a vector of zeros, which broadcasts to the
// shape of its items when the first is set, so that their rank need not be known. The contents of a
// tensor array travel in its flow.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "formats/onnx/emitter.h"
#include "ir/node.h"

namespace graphrw::onnx {

bool IsListOp(const graphrw::Node& node);

absl::StatusOr<Wires> EmitListOp(const graphrw::Node& node, const Wires& operands, Emitter& emit);

}  // namespace graphrw::onnx
