#include "ir/graph.h"

#include <bit>
#include <memory>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "support/arena.h"
#include "support/status.h"

namespace graphrw {
namespace {

Op ConstOp() {
  static const Op op = Op::Named("Const");
  return op;
}

// What a node is called if nothing else has that name.
std::string WantedName(const Node& node) {
  if (node.naming() == Naming::kPreferred && !node.name().empty()) return std::string(node.name());
  // TensorFlow keeps names that start with `_` for itself.
  const absl::string_view op = absl::StripPrefix(node.op().name(), "_");
  return absl::StrCat(node.name(), node.name().empty() ? "" : "/", op);
}

}  // namespace

Graph::Graph() : arena_(std::make_unique<Arena>()) {
  AddBare(Op::Named("_Sink"), {}, {})->is_pinned_ = true;
  node_count_ = 0;
}

Graph::~Graph() {
  for (Node* node : nodes_) {
    std::destroy_n(node->outputs_, node->output_count_);
    std::destroy_at(node);
  }
}

std::vector<Node*> Graph::AllNodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(node_count_);
  for (size_t id = 1; id < nodes_.size(); ++id) {
    if (!is_erased_[id]) nodes.push_back(nodes_[id]);
  }
  return nodes;
}

std::vector<Node*> Graph::SortedNodes() const {
  std::vector<Node*> sorted;
  sorted.reserve(node_count_);
  std::vector<bool> seen = is_erased_;
  std::vector<std::pair<Node*, int>> path;  // Each with the number of edges followed from it.
  for (size_t id = 1; id < nodes_.size(); ++id) {
    const size_t start = id < namesakes_.size() ? namesakes_[id] : id;
    if (seen[start]) continue;
    seen[start] = true;
    path.emplace_back(nodes_[start], 0);
    while (!path.empty()) {
      Node* node = path.back().first;
      const int edge = path.back().second++;
      if (edge == node->operand_count() + node->control_count()) {
        sorted.push_back(node);
        path.pop_back();
        continue;
      }
      Node* next = edge < node->operand_count() ? node->operand(edge)->producer()
                                                : node->control(edge - node->operand_count());
      if (seen[next->id()] || next->closes_loop()) continue;
      seen[next->id()] = true;
      path.emplace_back(next, 0);
    }
  }
  return sorted;
}

absl::StatusOr<Node*> Graph::Add(Op op, absl::Span<Value* const> operands, const Attrs& attrs) {
  DTypes operand_types;
  for (const Value* operand : operands) operand_types.push_back(operand->dtype());
  ASSIGN_OR_RETURN(Attrs complete, op.AttrsFor(operand_types, attrs));
  ASSIGN_OR_RETURN(const DTypes outputs, op.OutputTypes(complete));
  Node* node = AddBare(op, std::move(complete), outputs);
  SetOperands(node, operands);
  return node;
}

Value* Graph::AddConstant(Tensor tensor) {
  const DType dtype = tensor.dtype();
  std::vector<Attr> attrs;
  attrs.reserve(2);
  attrs.push_back({"dtype", dtype});
  attrs.push_back({"value", std::move(tensor)});
  Value* value = AddBare(ConstOp(), Attrs(std::move(attrs)), {dtype})->output();
  value->set_shape(Shape::Of(value->constant()->shape()));
  return value;
}

Node* Graph::AddBare(Op op, Attrs attrs, absl::Span<const DType> outputs) {
  Node* node = arena_->New<Node>(op);
  node->id_ = nodes_.size();
  node->output_count_ = static_cast<int32_t>(outputs.size());
  node->outputs_ = arena_->NewArray<Value>(outputs.size());
  for (int port = 0; port < node->output_count_; ++port) {
    Value& value = node->outputs_[port];
    value.producer_ = node;
    value.port_ = port;
    value.dtype_ = outputs[port];
  }
  SetAttrs(node, std::move(attrs));
  nodes_.push_back(node);
  is_erased_.push_back(false);
  ++node_count_;
  return node;
}

Node* Graph::AddCopyOf(const Node& original) {
  DTypes outputs;
  for (const Value* value : original.outputs()) outputs.push_back(value->dtype_);
  Node* node = AddBare(original.op(), original.attrs(), outputs);
  SetName(node, original.name(), std::max(original.naming(), Naming::kPreferred));
  SetDevice(node, original.device());
  SetExtraFields(node, original.extra_fields());
  return node;
}

void Graph::DropEdges(Node* node) {
  for (; node->operand_count_ > 0; --node->operand_count_) {
    node->operands_[node->operand_count_ - 1].Unlink();
  }
  while (node->control_count_ > 0) RemoveControl(node, node->control_count_ - 1);
}

void Graph::Erase(Node* node) {
  DropEdges(node);
  SetAttrs(node, {});
  for (int port = 0; port < node->output_count_; ++port) {
    node->output(port)->set_shape({});
    node->output(port)->set_contents({});
  }
  node->is_erased_ = true;
  is_erased_[node->id()] = true;
  --node_count_;
}

void Graph::EraseAll(absl::Span<Node* const> nodes) {
  for (Node* node : nodes) Erase(node);
}

void Graph::SetOperands(Node* node, absl::Span<Value* const> operands) {
  for (int i = 0; i < node->operand_count_; ++i) node->operands_[i].Unlink();
  if (std::ssize(operands) > node->operand_count_) {
    node->operands_ = arena_->NewArray<Use>(operands.size());
  }
  node->operand_count_ = static_cast<int32_t>(operands.size());
  for (int i = 0; i < node->operand_count_; ++i) {
    node->operands_[i].user_ = node;
    node->operands_[i].Link(operands[i]);
  }
}

void Graph::SetOperand(Node* node, int index, Value* value) {
  node->operands_[index].Unlink();
  node->operands_[index].Link(value);
}

void Graph::ReplaceAllUses(Value* old_value, Value* new_value) {
  if (old_value == new_value) return;
  while (Use* use = old_value->first_use_) {
    use->Unlink();
    use->Link(new_value);
  }
}

void Graph::AddControl(Node* node, Node* predecessor) {
  if (predecessor->token_ == nullptr) {
    predecessor->token_ = arena_->New<Value>();
    predecessor->token_->producer_ = predecessor;
    predecessor->token_->port_ = Value::kControlPort;
  }
  Value* token = predecessor->token_;
  // Either end may have very many edges, so search the one with fewer.
  auto joins_them = [&](const Use& use) { return use.value() == token && use.user() == node; };
  const bool exists = token->use_count() < node->control_count()
                          ? absl::c_any_of(token->uses(), joins_them)
                          : absl::c_any_of(node->control_uses(), joins_them);
  if (exists) return;

  const auto count = static_cast<uint32_t>(node->control_count_++);
  if (count == 0 || std::has_single_bit(count)) {
    Use* old = std::exchange(node->controls_, arena_->NewArray<Use>(std::bit_ceil(count + 1)));
    for (uint32_t i = 0; i < count; ++i) {
      old[i].Unlink();
      node->controls_[i].user_ = node;
      node->controls_[i].Link(old[i].value());
    }
  }
  node->controls_[count].user_ = node;
  node->controls_[count].Link(token);
}

void Graph::RemoveControl(Node* node, int index) {
  Use& last = node->controls_[--node->control_count_];
  last.Unlink();
  if (index == node->control_count_) return;
  node->controls_[index].Unlink();
  node->controls_[index].Link(last.value());
}

void Graph::SetOp(Node* node, Op op, Attrs attrs) {
  node->op_ = op;
  SetAttrs(node, std::move(attrs));
}

void Graph::SetAttrs(Node* node, Attrs attrs) {
  node->attrs_ = std::move(attrs);
  const Op op = node->op();
  node->is_understood_ =
      op.is_registered() && absl::c_all_of(node->attrs().all(), [&](auto& attr) {
        // A node that took the place of a member of a compiled cluster would break it in two.
        if (absl::StartsWith(attr.name, "_")) {
          return attr.name != "_xla_compile_id" && attr.name != "_tpu_replicate";
        }
        return op.FindAttr(attr.name) != nullptr && attr.value.kind() != AttrValue::kOpaque;
      });
  node->constant_ = op == ConstOp() ? node->attr("value").as_tensor() : nullptr;
}

void Graph::SetName(Node* node, absl::string_view name, Naming naming) {
  node->name_ = arena_->Copy(name);
  node->naming_ = naming;
}

void Graph::SetDevice(Node* node, absl::string_view device) {
  node->device_ = arena_->Copy(device);
}

void Graph::SetExtraFields(Node* node, absl::string_view fields) {
  node->extra_fields_ = arena_->Copy(fields);
}

void Graph::ShareName(Node* node, const Node& source, Naming naming) {
  node->name_ = source.name_;
  node->naming_ = naming;
}

void Graph::AssignNames() {
  std::vector<Node*> nodes = AllNodes();
  auto is_exact = [](const Node* node) { return node->naming() == Naming::kExact; };
  if (nodes.size() + 1 == nodes_.size() && absl::c_all_of(nodes, is_exact)) return;
  struct Holder {
    Node* node;
    int last_suffix = 0;  // That was tried on its name.
  };
  absl::flat_hash_map<absl::string_view, Holder> taken(nodes.size());
  for (Node* node : nodes) {
    if (is_exact(node)) taken.emplace(node->name(), Holder{node});
  }
  for (Node* node : nodes) {
    if (is_exact(node)) continue;
    const std::string wanted = WantedName(*node);
    SetName(node, wanted);
    while (!taken.emplace(node->name(), Holder{node}).second) {
      SetName(node, absl::StrCat(wanted, "_", ++taken.find(wanted)->second.last_suffix));
    }
  }
  namesakes_.resize(nodes_.size());
  absl::c_iota(namesakes_, 0);
  for (size_t id = 1; id < nodes_.size(); ++id) {
    if (!is_erased_[id] || !is_exact(nodes_[id])) continue;
    const auto found = taken.find(nodes_[id]->name());
    if (found != taken.end()) namesakes_[id] = found->second.node->id();
  }
}

}  // namespace graphrw
