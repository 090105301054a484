// Which values may hold the handle of which variable, and what is done with each variable.
//
// A handle is passed around, and a function may be given several. So the values that may hold the
// same handle form a class, and what is done to one member counts for all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/calls.h"
#include "ir/module.h"

namespace graphrw {

// TensorFlow gives each handle with this `shared_name` a state of its own.
inline constexpr absl::string_view kAnonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// The name under which the runtime keeps the state that `node` is a handle of, or empty.
std::string StateName(const Node& node);
// May it find state by a name that cannot be seen here?
inline bool HidesState(const Function& function) {
  return function.opaque.find("shared_name") != std::string::npos;
}

// The constant that a variable is given before the first call.
struct InitialValue {
  const Node* assignment;
  Tensor tensor;
};
// By StateName.
using VariableValues = absl::flat_hash_map<std::string, InitialValue>;

bool IsVariable(const Node& node);
// Null unless `node` assigns a constant to a variable, and does no more.
const Tensor* AssignedConstant(const Node& node);
// The op that computes from a variable's value what `node` computes from its handle; or empty.
absl::string_view ReaderOfValue(const Node& node);
// Does it only pass its operands on?
bool Forwards(const Node& node);

struct HandleClass {
  DType dtype = DType::kUnknown;    // Of the elements of its variables.
  std::optional<Shape> shape = {};  // Nothing until it has a variable with an initial value.
  bool may_change = false;          // Or it goes to a place that is not understood.
  bool may_be_assigned = false;     // As a whole, so that it needs no value before.
  bool needs_value = false;         // Something reads or updates it.
  bool enters_branch_or_loop = false;

  // Does it hold its initial value throughout, so that it can be that value instead of a handle?
  bool is_frozen() const { return shape.has_value() && !may_change; }
  void Absorb(const HandleClass& other);
};

class HandleClasses {
 public:
  HandleClasses(const Module& module, const VariableValues& values);

  // Null unless `value` is a handle.
  const HandleClass* Of(const Value* value);
  // Null unless `value` is a handle that becomes a value.
  const HandleClass* Frozen(const Value* value) {
    const HandleClass* found = Of(value);
    return found != nullptr && found->is_frozen() ? found : nullptr;
  }

 private:
  size_t Root(const Value* value);
  void Note(const Value* value, const HandleClass& facts);
  void Escape(const Value* value);
  void Join(const Value* from, const Value* to);
  void EscapeFunction(absl::string_view name);
  void Visit(const Node& node, bool is_in_main_graph);
  void VisitVariable(const Node& node, bool is_in_main_graph);
  void VisitCall(const Node& node, const CallSite& site);
  void VisitUser(const Node& node);
  bool IsInitialAssignment(const Node& node) const;

  const Module& module_;
  const VariableValues& values_;
  absl::flat_hash_map<const Value*, size_t> indices_;
  std::vector<size_t> parents_;
  std::vector<HandleClass> classes_;  // Only that of a root counts.
  absl::flat_hash_map<std::string, const Value*> first_handles_;
  absl::flat_hash_set<const Function*> escaped_functions_;
};

}  // namespace graphrw
