// The values that the evaluator passes between nodes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "ir/shape.h"
#include "ir/tensor.h"

namespace graphrw::eval {

struct TensorList {
  Shape element_shape;
  std::vector<std::optional<Tensor>> items;
  bool grows = false;  // Of a TensorArray.
};

struct Variable {
  std::optional<Tensor> value;
};

// Scalar keys and values, each as its bytes.
struct Table {
  absl::flat_hash_map<std::string, std::string> entries;
  DType key_dtype = DType::kUnknown;
  DType value_dtype = DType::kUnknown;
  bool is_filled = false;
};

using ListHandle = std::shared_ptr<TensorList>;
using VariableHandle = std::shared_ptr<Variable>;
using TableHandle = std::shared_ptr<Table>;

// What the untaken side of a Switch gives.
struct Dead {};

// A resource or a variant that a node gave without being run, such as an iterator.
struct Opaque {
  int64_t id = 0;
};

using Datum = std::variant<Dead, Tensor, ListHandle, VariableHandle, TableHandle, Opaque>;
using Data = absl::InlinedVector<Datum, 3>;

}  // namespace graphrw::eval
