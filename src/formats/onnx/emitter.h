// Builds the graphs of an ONNX model, a node at a time.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graphrw/onnx.pb.h"
#include "ir/attr.h"

namespace graphrw::onnx {

// A value of the ONNX model.
struct Wire {
  std::string name;
  DType dtype = DType::kUnknown;
};

using Wires = std::vector<Wire>;

// ONNX's number for a type, or 0 where it has none that ONNX Runtime computes with.
int32_t TypeNumber(DType dtype);

class Emitter {
 public:
  explicit Emitter(Graph& main) : graph_(&main) {}

  // `wanted`, with a suffix if that is taken. Names are unique across all subgraphs.
  std::string Unique(absl::string_view wanted);
  // Whether the name was still free.
  bool Reserve(const std::string& name) { return names_.insert(name).second; }
  // What new values are named after.
  void set_stem(absl::string_view stem) { stem_ = std::string(stem); }

  // An initializer of the main graph, which every subgraph sees.
  Wire Constant(const graphrw::Tensor& tensor, std::string name = "");
  Wire Vector(const Ints& values) {
    return Constant(graphrw::Tensor::OfInts(DType::kI64, {std::ssize(values)}, values));
  }

  Node& Add(absl::string_view op, const Wires& inputs, const Wires& outputs,
            const Attrs& attrs = {});
  // A node with one output, whose type is `dtype` or else that of the first input.
  Wire Op(absl::string_view op, const Wires& inputs, const Attrs& attrs = {},
          DType dtype = DType::kUnknown);
  Wire Cast(const Wire& x, DType dtype);

  // Nodes go to `graph` from now on. Returns the one that they went to before.
  Graph* Enter(Graph* graph) { return std::exchange(graph_, graph); }

  const std::vector<std::pair<std::string, graphrw::Tensor>>& constants() const {
    return constants_;
  }

 private:
  Graph* graph_;
  std::string stem_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_map<std::string, int64_t> last_suffixes_;
  std::vector<std::pair<std::string, graphrw::Tensor>> constants_;
};

void Declare(const Wire& wire, ValueInfo& info);

}  // namespace graphrw::onnx
