// A dataflow graph in SSA form.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/ir/node.h"

namespace graphrw {

class Arena;

// Owns its nodes and makes every change to them. An edit costs O(1) for each edge that it moves.
// These edits keep the use lists right and nothing else: a rule makes its changes through an Edit.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // The nodes that are not erased, oldest first, without the sink.
  std::vector<Node*> AllNodes() const;
  // The same, each after its predecessors and otherwise in the same order. Edges out of a
  // NextIteration, which close TensorFlow 1's loops, do not count; nor does one edge of any other
  // cycle, which the verifier refuses.
  std::vector<Node*> SortedNodes() const;
  size_t node_count() const { return node_count_; }
  // For tables indexed by Node::id().
  size_t id_bound() const { return nodes_.size(); }
  Node* node(uint32_t id) const { return nodes_[id]; }

  // A node that is never written. Its operands are the graph's results, and its control inputs
  // must run whenever the graph does; so a result counts as a use like any other.
  Node* sink() const { return nodes_[0]; }

  // A node of a registered op, with the attributes and outputs that follow from its operands.
  absl::StatusOr<Node*> Add(Op op, absl::Span<Value* const> operands, const Attrs& attrs = {});
  Value* AddConstant(Tensor tensor);
  // A node without edges, exactly as described.
  Node* AddBare(Op op, Attrs attrs, absl::Span<const DType> outputs);
  // A copy of a node of any graph, without edges or shapes; its name is only preferred.
  Node* AddCopyOf(const Node& original);
  // `node` must be unused.
  void Erase(Node* node);
  // No node outside `nodes` may use them; they may use each other, in cycles too.
  void EraseAll(absl::Span<Node* const> nodes);

  void SetOperands(Node* node, absl::Span<Value* const> operands);
  static void SetOperand(Node* node, int index, Value* value);
  static void ReplaceAllUses(Value* old_value, Value* new_value);
  // Does nothing where the edge exists.
  void AddControl(Node* node, Node* predecessor);
  // The last control input takes the place of the removed one.
  static void RemoveControl(Node* node, int index);

  // The new attributes must give the same outputs.
  static void SetAttrs(Node* node, Attrs attrs);
  // The new op must take the same operands and give the same outputs.
  static void SetOp(Node* node, Op op, Attrs attrs);

  void SetName(Node* node, absl::string_view name, Naming naming = Naming::kExact);
  void SetDevice(Node* node, absl::string_view device);
  void SetExtraFields(Node* node, absl::string_view fields);
  // As SetName and SetDevice from another node of this graph, without copying the text.
  static void ShareName(Node* node, const Node& source, Naming naming);
  static void ShareDevice(Node* node, const Node& source) { node->device_ = source.device_; }

  // Gives each node whose name is not exact one of its own. The result depends only on the graph.
  // A node then takes the place, in SortedNodes, of an erased one that had its name. So what is
  // taken apart and built again is written as it was.
  void AssignNames();

  // A dimension that is equal to no other so far.
  Dim NewSymbol() { return Dim::Symbol(++symbol_count_); }

 private:
  static void DropEdges(Node* node);

  const std::unique_ptr<Arena> arena_;
  std::vector<Node*> nodes_;     // By id, the sink and erased nodes included.
  std::vector<bool> is_erased_;  // As the nodes say, but read without touching them.
  // By id, that of the node which AssignNames last found to have the name.
  std::vector<uint32_t> namesakes_;
  size_t node_count_ = 0;
  uint32_t symbol_count_ = 0;
};

}  // namespace graphrw
