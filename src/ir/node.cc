#include "ir/node.h"

#include "absl/algorithm/container.h"

namespace graphrw {

int Use::index() const {
  const bool is_control = value_->port() == Value::kControlPort;
  return static_cast<int>(this - (is_control ? user_->controls_ : user_->operands_));
}

void Use::Link(Value* value) {
  value_ = value;
  next_ = std::exchange(value->first_use_, this);
  if (next_ != nullptr) next_->link_to_this_ = &next_;
  link_to_this_ = &value->first_use_;
  ++value->use_count_;
  ++value->producer_->use_count_;
}

void Use::Unlink() {
  *link_to_this_ = next_;
  if (next_ != nullptr) next_->link_to_this_ = link_to_this_;
  --value_->use_count_;
  --value_->producer_->use_count_;
}

Values Node::operands() const {
  Values values;
  for (const Use& use : operand_uses()) values.push_back(use.value());
  return values;
}

Nodes Node::controls() const {
  Nodes nodes;
  for (const Use& use : control_uses()) nodes.push_back(use.value()->producer());
  return nodes;
}

Values Node::outputs() const {
  Values values;
  for (int port = 0; port < output_count_; ++port) values.push_back(output(port));
  return values;
}

bool Node::is_pure() const {
  auto reads_reference = [](const Use& use) { return use.value()->is_reference(); };
  return is_understood_ && op_.role() == Op::kPure &&
         absl::c_none_of(operand_uses(), reads_reference);
}

}  // namespace graphrw
