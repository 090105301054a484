// Sorts of which only the first elements are read.
#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "ops/inference.h"
#include "passes/dataflow_rules.h"
#include "rewrite/rewriter.h"
#include "rewrite/term.h"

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
  // Its outputs have another shape, which Replace would refuse.
  if (const Outcome outcome = rewriter.BeginEdit({&root}); !outcome.applied()) return outcome;
  for (Node* control : root.operand(1)->producer()->controls())
    rewriter.graph().AddControl(count->producer(), control);
  for (Node* control : root.controls()) rewriter.graph().AddControl(*shorter, control);
  rewriter.Redirect(root, **shorter);
  return Outcome::Applied();
}

}  // namespace

std::vector<Rule> SortRules() {
  return {{
      .name = "shorten-sort",
      .law = "The first elements of a sorted TopKV2 are those of one with a smaller k. Neither "
             "gives NaN a place in the order.",
      .location = "src/passes/sort_rules.cc",
      .roots = {Op::Named("TopKV2")},
      .examples = {{"t = TopKV2(i32[?,8], 8); a = Slice(t, [0,1], [-1,2]); b = StridedSlice(t:1, "
                    "[0,0], [0,2], [1,1]) {ellipsis_mask = 1}; output a, b"},
                   {"t = TopKV2(i32[8], 8); a = Slice(t, [0], [2]); b = Neg(t:1); output a, b",
                    false},
                   {"Slice(TopKV2(i32[8], 8), [2], [-1])", false},
                   {"StridedSlice(TopKV2(i32[8], 8), [0], [-6], [1])", false},
                   {"Slice(TopKV2(i32[8], 8) {sorted = false}, [0], [2])", false},
                   {"Slice(TopKV2(i32[8], i32[]), [0], [2])", false}},
      .apply = ShortenSort,
  }};
}

}  // namespace graphrw
