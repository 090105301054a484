// A graph as the text spells it, before its names are looked up and its types worked out.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ir/module.h"
#include "support/lexer.h"

namespace graphrw::text {

// An output of a node of the draft, by the node's index or else by a name.
struct Reference {
  Token at;
  int node = -1;
  std::string name = {};
  std::optional<int> port = {};
  bool is_control = false;
};

struct DraftNode {
  Token at;
  Op op;
  Attrs attrs = {};
  std::vector<std::string> absent_attrs = {};
  std::vector<Reference> inputs = {};
  std::optional<DTypes> outputs = {};
  std::optional<std::string> name = {};
  std::string device = {};
  std::string extra_fields = {};
  Node* built = nullptr;  // From the start, for a parameter.
};

struct Draft {
  Token at;
  Function* function = nullptr;  // Null for the main graph.
  bool declares_results = false;
  std::deque<DraftNode> nodes;
  absl::flat_hash_map<std::string, Reference> names;
  std::vector<Reference> outputs;
  std::vector<Reference> pinned;
};

// Adds the nodes to their graph, in the draft's order. Functions whose results it needs must have
// declared them, or have been built. `lexer` locates errors.
absl::Status BuildGraph(Draft& draft, Module& module, const Lexer& lexer);

// `given`, with the attributes that need not be written. An operand that a NextIteration gives
// counts as of unknown type, so that types never depend on each other in a cycle.
absl::StatusOr<Attrs> CompleteAttrs(Op op, absl::Span<const DType> operands, const Attrs& given);

}  // namespace graphrw::text
