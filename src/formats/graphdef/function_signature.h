// The OpDef that heads a FunctionDef.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/module.h"

namespace graphrw {

// The attribute of a parameter that holds its entry in the FunctionDef's map of aliased
// resources. That map goes by position, which would not survive an edit.
inline constexpr absl::string_view kResourceIdAttr = "_resource_arg_unique_id";

struct FunctionSignature {
  using Arg = Function::Result;

  absl::string_view name;
  std::vector<Arg> inputs;
  std::vector<Arg> outputs;
  bool is_stateful = false;
  // Is each argument one value of a fixed type, with no attributes left to the caller?
  bool is_concrete = true;
  std::string extra_fields;
};

// `function` is a whole FunctionDef.
absl::StatusOr<FunctionSignature> DecodeFunctionSignature(absl::string_view function);

}  // namespace graphrw
