#include "engine/twins.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"
#include "ir/notes.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

// Looking through this many users costs less than one miss in a large hash table.
constexpr int kFewUsers = 8;

// Has `b` each attribute of `a`, if only by default?
bool HasAttrsOf(const Node& a, const Node& b) {
  return absl::c_all_of(a.attrs().all(), [&](const Attr& attr) {
    return IsPlaceNote(attr.name) || attr.value == b.attr(attr.name);
  });
}

bool HaveSameEdges(const Node& a, const Node& b) {
  auto same_value = [](const Use& x, const Use& y) { return x.value() == y.value(); };
  const bool same_operands = absl::c_equal(a.operand_uses(), b.operand_uses(), same_value) ||
                             (Commutes(a) && b.operand_count() == 2 &&
                              a.operand(0) == b.operand(1) && a.operand(1) == b.operand(0));
  if (!same_operands || a.control_count() != b.control_count()) return false;
  Nodes of_a = a.controls();
  Nodes of_b = b.controls();
  absl::c_sort(of_a);
  absl::c_sort(of_b);
  return of_a == of_b;
}

bool AreTwins(const Node& a, const Node& b) {
  return &a != &b && a.op() == b.op() && !b.is_erased() && HaveSameEdges(a, b) &&
         a.device() == b.device() &&
         (a.attrs().identity() == b.attrs().identity() || (HasAttrsOf(a, b) && HasAttrsOf(b, a)));
}

size_t HashOf(const Node& node) {
  size_t hash = absl::HashOf(node.op(), node.device());
  const bool commutes = Commutes(node);
  for (const Use& use : node.operand_uses())
    hash += absl::HashOf(use.value(), commutes ? 0 : use.index());
  for (const Use& use : node.control_uses()) hash += absl::HashOf(use.value());
  if (node.output_count() == 1 && node.output()->constant() != nullptr)
    return hash + node.output()->constant()->Hash();
  for (const AttrSignature& attr : node.op().attrs())
    hash = absl::HashOf(hash, node.attr(attr.name).Hash());
  return hash;
}

}  // namespace

Node* Twins::Find(Node& node, const Worklist& worklist) {
  auto is_twin = [&](const Node& other) {
    return !worklist.IsWaiting(other) && AreTwins(node, other);
  };
  for (const Use& operand : node.operand_uses()) {
    if (operand.value()->use_count() == 1) return nullptr;
  }
  for (const Use& operand : node.operand_uses()) {
    if (operand.value()->use_count() > kFewUsers) continue;
    const UseList uses = operand.value()->uses();
    const auto found = absl::c_find_if(uses, [&](const Use& use) { return is_twin(*use.user()); });
    return found != uses.end() ? found->user() : nullptr;
  }
  // A constant changes only by gaining control inputs, so a later twin will find its entry.
  const bool is_fixed = node.operand_count() == 0 && node.control_count() == 0;
  if (node.id() >= is_entered_.size()) is_entered_.resize(2 * size_t{node.id()} + 1);
  if (is_fixed && is_entered_[node.id()]) return nullptr;
  is_entered_[node.id()] = is_fixed;
  Node*& entry = by_hash_[HashOf(node)];
  if (entry != nullptr && (is_fixed ? AreTwins(node, *entry) : is_twin(*entry))) return entry;
  entry = &node;
  return nullptr;
}

}  // namespace graphrw
