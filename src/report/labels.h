// What reports call nodes and values. The results are raw text, for the output format to escape.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graphrw/inspect.h"
#include "ir/module.h"

namespace graphrw {

// Its name; in mid-optimization, about the one that it will get.
std::string NodeLabel(const Node& node);
TensorInfo Describe(const Value& value);

// Tells which function a graph is the body of, while functions come and go.
class FunctionNames {
 public:
  explicit FunctionNames(const Module& module) : module_(module) {}

  // Empty for the main graph. Asking about the same graph again takes constant time.
  const std::string& Of(const Graph& graph);
  // The same for the graph that holds `node`.
  const std::string& Of(const Node& node);

 private:
  const std::string& Find(absl::FunctionRef<bool(const Graph&)> is_wanted);

  const Module& module_;
  std::string last_;
};

// The node of that name in the main graph, or else in the first function that has one.
absl::StatusOr<const Node*> FindNodeAnywhere(const Module& module, absl::string_view name);

}  // namespace graphrw
