#include "passes/congruence.h"

#include <utility>
#include <vector>

namespace graphrw {
namespace {

constexpr int kMostPairsCompared = 32;

const Value* SkipPlainIdentities(const Value* value) {
  auto is_plain = [](const Node& node) {
    return node.Is("Identity") && node.is_pure() && node.control_count() == 0;
  };
  while (is_plain(*value->producer())) value = value->producer()->operand(0);
  return value;
}

}  // namespace

bool AreCongruent(const Value& a, const Value& b, const Value& x, const Value& y) {
  std::vector<std::pair<const Value*, const Value*>> pending = {{&a, &b}};
  for (int compared = 0; !pending.empty(); ++compared) {
    const Value* left = SkipPlainIdentities(pending.back().first);
    const Value* right = SkipPlainIdentities(pending.back().second);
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
