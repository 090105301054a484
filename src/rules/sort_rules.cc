// Sorts of which only the first elements are read.
#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "engine/rewriter.h"
#include "engine/waits.h"
#include "ops/inference.h"
#include "rewrite/term.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// How far along the last axis `use` reads, if it is a slice that would read the same of a prefix.
std::optional<int64_t> PrefixRead(const Use& use) {
  const Node& slice = *use.user();
  const std::optional<SliceBox> box =
      use.index() == 0 && slice.is_pure() ? BoxOf(slice) : std::nullopt;
  if (!box || box->size.empty() || box->size.back() < 0) return std::nullopt;
  // A bound that counts from the end would move.
  for (int bounds : {1, 2}) {
    const std::optional<Ints> given = Term(slice.operand(bounds)).ToInts();
    const bool is_size = slice.Is("Slice") && bounds == 2;
    if (!given || (!is_size && absl::c_any_of(*given, [](int64_t i) { return i < 0; })))
      return std::nullopt;
  }
  return box->begin.back() + box->size.back();
}

Outcome ShortenSort(Node& root, Rewriter& rewriter) {
  if (!root.is_pure() || !root.attr("sorted").as_bool() || root.is_pinned())
    return Outcome::Declined("it is unsorted, or an output");
  const std::optional<int64_t> k = Term(root.operand(1)).ToInt();
  if (!k) return Outcome::Declined("its k is not constant");
  int64_t needed = 0;
  for (const Value* output : root.outputs()) {
    for (const Use& use : output->uses()) needed = std::max(needed, PrefixRead(use).value_or(*k));
  }
  if (needed >= *k) return Outcome::Declined("a user reads up to its last element");

  Value* count = rewriter.BuildConstant(Tensor::OfInts(root.operand(1)->dtype(), {}, {needed}));
  const absl::StatusOr<Node*> shorter =
      rewriter.Build(root.op(), {root.operand(0), count}, root.op().OwnAttrs(root.attrs()));
  if (!shorter.ok()) return Outcome::Declined("the result cannot be built");
  Waits waits(rewriter);
  waits.AddRead(*root.operand(1));
  waits.ImposeOn(count->producer());
  waits.AddEdgesOf(root);
  waits.ImposeOn(*shorter);
  return rewriter.Commit({.matched = {&root},
                          .old_values = root.outputs(),
                          .new_values = (*shorter)->outputs(),
                          .successor = *shorter,
                          .changes_shapes = true});
}

}  // namespace

std::vector<Rule> SortRules() {
  return {{
      .name = "shorten-sort",
      .law = "The first elements of a sorted TopKV2 are those of one with a smaller k. Neither "
             "gives NaN a place in the order.",
      .location = "src/rules/sort_rules.cc",
      .roots = {Op::Named("TopKV2")},
      .examples =
          {{.text = "t = TopKV2(i32[?,8], 8); a = Slice(t, [0,1], [-1,2]); b = StridedSlice(t:1, "
                    "[0,0], [0,2], [1,1]) {ellipsis_mask = 1}; output a, b",
            .gives = "Slice(TopKV2(_, const), const, const), StridedSlice(TopKV2(_, const)@1, "
                     "const, const, const)"},
           {"t = TopKV2(i32[8], 8); a = Slice(t, [0], [2]); b = Neg(t:1); output a, b", false},
           {"Slice(TopKV2(i32[8], 8), [2], [-1])", false},
           {"StridedSlice(TopKV2(i32[8], 8), [0], [-6], [1])", false},
           {"Slice(TopKV2(i32[8], 8) {sorted = false}, [0], [2])", false},
           {"Slice(TopKV2(i32[8], i32[]), [0], [2])", false}},
      .apply = ShortenSort,
  }};
}

}  // namespace graphrw
