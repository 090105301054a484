#include "analysis/loops.h"

#include <utility>
#include <vector>

#include "ir/notes.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

constexpr int kMostPairsCompared = 32;

bool IsPlain(const Node& node) { return node.is_pure() && node.control_count() == 0; }

}  // namespace

bool AreCongruent(const Value& a, const Value& b, const Value& x, const Value& y) {
  std::vector<std::pair<const Value*, const Value*>> pending = {{&a, &b}};
  for (int compared = 0; !pending.empty(); ++compared) {
    const Value* left = &SkipIdentities(*pending.back().first, IsPlain);
    const Value* right = &SkipIdentities(*pending.back().second, IsPlain);
    pending.pop_back();
    if (left == right || (left == &x && right == &y) || (left == &y && right == &x)) continue;
    const Node& p = *left->producer();
    const Node& q = *right->producer();
    const bool follows_from_edges = p.is_pure() || p.Is("Switch") || p.Is("NextIteration");
    if (compared > kMostPairsCompared || !follows_from_edges || p.op() != q.op() ||
        left->port() != right->port() || p.operand_count() != q.operand_count() ||
        p.controls() != q.controls() ||
        WithoutPlaceNotes(p.attrs()) != WithoutPlaceNotes(q.attrs())) {
      return false;
    }
    for (int i = 0; i < p.operand_count(); ++i) pending.emplace_back(p.operand(i), q.operand(i));
  }
  return true;
}

bool IsInvariant(const Node& loop, const CallSite& site, int variable) {
  const Function& body = *site.functions[CallSite::kBody];
  const Value& next = SkipIdentities(*ResultOf(body, variable));
  const Tensor* first = loop.operand(variable)->constant();
  if (loop.operand(variable)->is_reference()) return false;
  return &next == ParameterOf(body, variable) ||
         (first != nullptr && next.constant() != nullptr && *first == *next.constant());
}

}  // namespace graphrw
