#include "engine/waits.h"

namespace graphrw {

Guard LiveGuardOf(Value& value, const Guards& guards) {
  const Guard guard = guards.Of(value);
  return guard.exists() && guard.node->is_erased() ? Guard{value.producer()} : guard;
}

Node* EdgeSourceOf(const Guard& guard, Rewriter& rewriter) {
  if (guard.branch == nullptr) return guard.node;
  for (const Use& use : guard.branch->uses()) {
    Node* user = use.user();
    const bool is_bare = user->Is("Identity") && user->control_count() == 0;
    if (is_bare && user != &rewriter.root() && !rewriter.IsBuilt(*user)) return user;
  }
  return rewriter.BuildPassThrough({guard.branch});
}

Guard Waits::AddRead(Value& value) {
  const Guard guard = LiveGuardOf(value, rewriter_.guards());
  if (guard.exists()) Add(guard);
  return guard;
}

Guard Waits::AddEdge(Node& control) {
  const Guard guard = rewriter_.guards().OfEdge(control);
  if (guard.exists()) Add(guard);
  return guard;
}

void Waits::AddEdgesOf(const Node& node) {
  for (Node* control : node.controls()) AddEdge(*control);
}

const Nodes& Waits::Sources() {
  for (const Guard& guard : guards().subspan(sources_.size()))
    sources_.push_back(EdgeSourceOf(guard, rewriter_));
  return sources_;
}

void Waits::ImposeOn(Node* node) {
  for (Node* source : Sources()) rewriter_.graph().AddControl(node, source);
}

Node* Waits::Gate() {
  if (Sources().size() <= 1) return empty() ? nullptr : sources_[0];
  if (gate_ == nullptr) ImposeOn(gate_ = rewriter_.BuildPassThrough({}));
  return gate_;
}

}  // namespace graphrw
