// A whole model: its main graph and its library of functions.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "graphrw/ir/graph.h"

namespace graphrw {

// A function of the library. Its results are the operands of its body's sink, and its control
// results are the sink's control inputs.
struct Function {
  struct Parameter {
    Node* node = nullptr;      // A pinned `_Arg` that has the parameter's name.
    Attrs attrs;               // Such as `_user_specified_name`.
    std::string extra_fields;  // Of its ArgDef, encoded.
  };
  struct Result {
    std::string name;
    DType dtype = DType::kUnknown;
    std::string extra_fields;  // Of its ArgDef, encoded.
  };

  // Appends a parameter.
  Value* AddParameter(absl::string_view parameter_name, DType dtype);

  std::string name;
  Graph body;
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  Attrs attrs;
  bool is_stateful = false;
  std::string extra_signature_fields;  // Of its OpDef, encoded.
  std::string extra_fields;            // Of its FunctionDef, encoded.

  // Where the body has no form here, as when its types are templates: the encoded FunctionDef,
  // which is passed through, and the functions that it refers to. All else but `name` is empty.
  std::string opaque;
  std::vector<std::string> opaque_references;
  bool is_opaque() const { return !opaque.empty(); }
};

class CustomOps;

class Module {
 public:
  struct Versions {
    bool is_present = false;
    int32_t producer = 0;
    int32_t min_consumer = 0;
    std::vector<int32_t> bad_consumers;
  };
  // `gradient` is the name of a function, or with `is_registered` that of an op's gradient.
  struct Gradient {
    std::string function;
    std::string gradient;
    bool is_registered = false;
  };

  // In the order in which they were added.
  const std::vector<std::unique_ptr<Function>>& functions() const { return functions_; }
  // Null where there is none.
  Function* FindFunction(absl::string_view name) const;
  // An empty function; null where the name is taken.
  Function* AddFunction(absl::string_view name);
  void EraseFunctionsIf(absl::FunctionRef<bool(const Function&)> is_unwanted);

  // The main graph, then the body of each function that is not opaque.
  std::vector<Graph*> Graphs();
  std::vector<const Graph*> Graphs() const;

  // Calls `visit` with the name of each function that `node` refers to, by its op or in its
  // attributes. A name in an attribute need not be in the library.
  void ForEachFunctionName(const Node& node,
                           absl::FunctionRef<void(absl::string_view)> visit) const;

  Graph graph;
  Versions versions;
  std::vector<Gradient> gradients;
  std::string extra_fields;          // Of the GraphDef, encoded.
  std::string extra_library_fields;  // Of its FunctionDefLibrary, encoded.
  // Keeps alive the declarations of the declared ops that its nodes have.
  std::vector<std::shared_ptr<const void>> declarations;
  // The signatures that its file held for ops that graphrw does not know; or null.
  std::shared_ptr<const CustomOps> custom_ops;

 private:
  std::vector<std::unique_ptr<Function>> functions_;
  absl::flat_hash_map<std::string, Function*> functions_by_name_;
};

}  // namespace graphrw
