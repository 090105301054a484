#include "passes/congruence.h"

#include <utility>
#include <vector>

namespace graphrw {
namespace {

constexpr int kMostPairsCompared = 32;

}  // namespace

bool AreCongruent(const Value& a, const Value& b, const Value& x, const Value& y) {
  std::vector<std::pair<const Value*, const Value*>> pending = {{&a, &b}};
  for (int compared = 0; !pending.empty(); ++compared) {
    const auto [left, right] = pending.back();
    pending.pop_back();
    if (left == right || (left == &x && right == &y) || (left == &y && right == &x)) continue;
    const Node& p = *left->producer();
    const Node& q = *right->producer();
    const bool follows_from_edges = p.is_pure() || p.Is("Switch") || p.Is("NextIteration");
    if (compared > kMostPairsCompared || !follows_from_edges || p.op() != q.op() ||
        left->port() != right->port() || p.operand_count() != q.operand_count() ||
        p.controls() != q.controls() ||
        p.attrs().Without("_class").Without("_output_shapes") !=
            q.attrs().Without("_class").Without("_output_shapes")) {
      return false;
    }
    for (int i = 0; i < p.operand_count(); ++i) pending.emplace_back(p.operand(i), q.operand(i));
  }
  return true;
}

}  // namespace graphrw
