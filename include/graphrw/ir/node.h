// Nodes, the values that they produce, and the uses that join them. Only a Graph changes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/ir/attr.h"
#include "graphrw/ir/op.h"
#include "graphrw/ir/shape.h"

namespace graphrw {

class Node;
class Value;

using Values = absl::InlinedVector<Value*, 4>;
using Nodes = absl::InlinedVector<Node*, 4>;

// An edge: one operand or control input of a node, and a link in the use list of its value.
class Use {
 public:
  Value* value() const { return value_; }
  Node* user() const { return user_; }
  // Which of the user's operands, or of its control inputs, this is.
  int index() const;

 private:
  friend class Graph;
  friend class UseList;

  void Link(Value* value);
  void Unlink();

  Value* value_ = nullptr;
  Node* user_ = nullptr;
  Use* next_ = nullptr;
  Use** link_to_this_ = nullptr;
};

// The uses of a value. An edit invalidates only the iterators at the uses that it moves.
class UseList {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = Use;
    using difference_type = std::ptrdiff_t;
    using pointer = const Use*;
    using reference = const Use&;

    explicit Iterator(const Use* use = nullptr) : use_(use) {}
    const Use& operator*() const { return *use_; }
    const Use* operator->() const { return use_; }
    Iterator& operator++() { return *this = Iterator(use_->next_); }
    bool operator==(const Iterator&) const = default;

   private:
    const Use* use_;
  };

  explicit UseList(const Use* first) : first_(first) {}
  Iterator begin() const { return Iterator(first_); }
  static Iterator end() { return Iterator(); }
  bool empty() const { return first_ == nullptr; }

 private:
  const Use* first_;
};

// One output of a node, with what is known of it.
class Value {
 public:
  // The port of the token that a node's control successors use.
  static constexpr int kControlPort = -1;

  Node* producer() const { return producer_; }
  int port() const { return port_; }

  UseList uses() const { return UseList(first_use_); }
  int use_count() const { return use_count_; }

  // Of its elements, even where it is a reference. kUnknown for the output of an unknown op.
  DType dtype() const { return Dereferenced(dtype_); }
  // Does it alias a TensorFlow 1 variable, so that what it holds depends on when it is read?
  bool is_reference() const { return IsReference(dtype_); }
  // Non-null where a Const produces it.
  const Tensor* constant() const;

  // These two are shape inference's to set (see ops/inference.h).
  const Shape& shape() const { return shape_; }
  void set_shape(Shape shape) { shape_ = std::move(shape); }
  // The elements, in order, of a small integer tensor that is computed from shapes: known where
  // it `has_rank()`. Not set on constants.
  const Shape& contents() const { return contents_; }
  void set_contents(Shape contents) { contents_ = std::move(contents); }

 private:
  friend class Graph;
  friend class Use;

  Node* producer_ = nullptr;
  Use* first_use_ = nullptr;
  int32_t use_count_ = 0;
  int32_t port_ = 0;
  DType dtype_ = DType::kUnknown;
  Shape shape_;
  Shape contents_;
};

// How a node came by its name. Graph::AssignNames makes every name kExact.
enum class Naming : uint8_t {
  kExact,      // It is this node's alone.
  kPreferred,  // It gets a suffix if it is taken.
  kDerived,    // It is that of a node which this one helps to replace; the op is appended.
};

class Node {
 public:
  explicit Node(Op op) : op_(op) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Dense, below Graph::id_bound(), and never given to another node of the graph.
  uint32_t id() const { return id_; }
  Op op() const { return op_; }
  bool Is(absl::string_view op_name) const { return op_.name() == op_name; }

  absl::string_view name() const { return name_; }
  Naming naming() const { return naming_; }
  absl::string_view device() const { return device_; }
  // Fields of its NodeDef that have no other form here, encoded.
  absl::string_view extra_fields() const { return extra_fields_; }

  const Attrs& attrs() const { return attrs_; }
  // The attribute, else its default, else a value of kind kNone.
  const AttrValue& attr(absl::string_view name) const { return op_.GetAttr(attrs_, name); }

  int operand_count() const { return operand_count_; }
  Value* operand(int index) const { return operands_[index].value(); }
  Values operands() const;
  absl::Span<const Use> operand_uses() const { return {operands_, size_t(operand_count_)}; }

  // The nodes that run before this one without giving it a value, each once.
  int control_count() const { return control_count_; }
  Node* control(int index) const { return controls_[index].value()->producer(); }
  Nodes controls() const;
  absl::Span<const Use> control_uses() const { return {controls_, size_t(control_count_)}; }

  int output_count() const { return output_count_; }
  Value* output(int port = 0) const { return &outputs_[port]; }
  Values outputs() const;
  // The edges to the nodes that have this one as a control input.
  UseList control_successors() const {
    return token_ != nullptr ? token_->uses() : UseList(nullptr);
  }
  bool is_constant() const { return constant_ != nullptr; }
  // Has it neither a reader nor a control successor?
  bool is_unused() const { return use_count_ == 0; }

  // Calls `visit(Node*)` for the node at the other end of each edge into this one, or out of it.
  template <typename Visitor>
  void ForEachPredecessor(Visitor visit) const {
    for (const Use& use : operand_uses()) visit(use.value()->producer());
    for (const Use& use : control_uses()) visit(use.value()->producer());
  }
  template <typename Visitor>
  void ForEachSuccessor(Visitor visit) const {
    for (int port = 0; port < output_count_; ++port) {
      for (const Use& use : outputs_[port].uses()) visit(use.user());
    }
    for (const Use& use : control_successors()) visit(use.user());
  }

  // Is its op registered, with no attribute that the op lacks or that is opaque? Those that start
  // with `_` are notes for a runtime, but another from a later TensorFlow could mean anything.
  bool is_understood() const { return is_understood_; }
  // Is it understood, of a pure op, and not reading a variable through a reference? Only such a
  // node may be folded, merged or matched.
  bool is_pure() const;

  // Is it a NextIteration, whose edges lead back to the top of a TensorFlow 1 loop?
  bool closes_loop() const { return op_.flow() == Flow::kNextIteration; }
  // Is it part of the interface: fed, fetched or run by name, or a parameter of a function? Such
  // a node stays even where it is unused, and whatever replaces it has its name and its ports.
  bool is_pinned() const { return is_pinned_; }
  // An erased node has no edges or attributes, but pointers to it stay valid.
  bool is_erased() const { return is_erased_; }

 private:
  friend class Graph;
  friend class Use;
  friend class Value;
  friend struct Pins;

  Op op_;
  Use* operands_ = nullptr;
  Value* outputs_ = nullptr;
  Use* controls_ = nullptr;  // With room up to the next power of two.
  Value* token_ = nullptr;   // Made for the first control successor.
  const Tensor* constant_ = nullptr;
  uint32_t id_ = 0;
  int32_t operand_count_ = 0;
  int32_t output_count_ = 0;
  int32_t control_count_ = 0;
  int32_t use_count_ = 0;  // Of all its outputs, and of its token.
  Naming naming_ = Naming::kDerived;
  bool is_understood_ = false;
  bool is_pinned_ = false;
  bool is_erased_ = false;
  Attrs attrs_;
  absl::string_view name_;
  absl::string_view device_;
  absl::string_view extra_fields_;
};

inline const Tensor* Value::constant() const { return port_ == 0 ? producer_->constant_ : nullptr; }

}  // namespace graphrw
