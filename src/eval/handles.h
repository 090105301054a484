// The evaluator's values, and the ops on those that are not tensors: lists and variables.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/node.h"
#include "ops/compute.h"

namespace graphrw::eval {

struct TensorList {
  Shape element_shape;
  std::vector<std::optional<Tensor>> items;
  bool grows = false;  // Of a TensorArray.
};
using ListHandle = std::shared_ptr<TensorList>;
using VariableHandle = std::shared_ptr<std::optional<Tensor>>;
// What the untaken side of a Switch gives.
struct Dead {};

using Datum = std::variant<Dead, Tensor, ListHandle, VariableHandle>;
using Data = absl::InlinedVector<Datum, 3>;

// The variables of one run, which start without a value.
class HandleOps {
 public:
  explicit HandleOps(const ComputeOptions& limits) : limits_(limits) {}

  // Nothing where `node` is no such op. It may take a list out of `operands`.
  std::optional<absl::StatusOr<Data>> Run(const Node& node, Data& operands);

 private:
  ComputeOptions limits_;
  std::map<std::string, VariableHandle> variables_;
};

}  // namespace graphrw::eval
