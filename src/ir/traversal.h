// Walking a graph backward.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/module.h"

namespace graphrw {

// `roots` and all that they depend on, short of the edges that `follows` refuses.
std::vector<Node*> Ancestry(
    const std::vector<Node*>& roots,
    absl::FunctionRef<bool(const Value&)> follows = [](const Value&) { return true; });

// Erases the nodes that `roots` do not depend on.
void KeepOnly(Graph& graph, const std::vector<Node*>& roots);

// The value that a chain of Identity nodes passes on as `value`. By default the walk stops at one
// that reads a variable.
const Value& SkipIdentities(
    const Value& value, absl::FunctionRef<bool(const Node&)> may_skip = [](const Node& node) {
      return node.is_pure();
    });

// The node behind all the Identity nodes that give `value`.
inline const Node& SourceOf(const Value& value) {
  return *SkipIdentities(value, [](const Node&) { return true; }).producer();
}

inline Value* ParameterOf(const Function& function, int index) {
  return function.parameters[index].node->output();
}
inline Value* ResultOf(const Function& function, int index) {
  return function.body.sink()->operand(index);
}

}  // namespace graphrw
