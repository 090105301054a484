// Simplifies the loops of TensorFlow 1.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/loops.h"
#include "engine/waits.h"
#include "ir/calls.h"
#include "ir/edits.h"
#include "ir/frames.h"
#include "ops/inference.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/frame_rules.cc";
constexpr const char* kOddLoop = "its loop is not built as TensorFlow builds one";

bool HaveSameSetting(const Node& a, const Node& b) {
  return a.controls() == b.controls() && a.device() == b.device() && !a.is_pinned() &&
         !b.is_pinned();
}

// Is it an integer that some node reads which would fold, were its operands constants of the loop?
bool FeedsConstantArithmetic(const Node& enter) {
  auto is_fixed = [](const Value* value) {
    const Node& producer = *value->producer();
    return producer.is_constant() ||
           (producer.Is("Enter") && producer.attr("is_constant").as_bool() &&
            producer.operand(0)->constant() != nullptr);
  };
  return IsInteger(enter.output()->dtype()) &&
         absl::c_any_of(enter.output()->uses(), [&](const Use& use) {
           return use.user()->is_pure() && absl::c_all_of(use.user()->operands(), is_fixed);
         });
}

template <bool kOnlyToFold>
Outcome MoveConstantsIntoFrame(Node& condition, Rewriter& rewriter) {
  const std::optional<Frame> frame = FrameOf(condition);
  if (!frame || frame->head == nullptr) return Outcome::Declined(kOddLoop);
  // The head of an outer loop is live wherever this loop is.
  const Nodes awaited = frame->head->operand(0)->producer()->operand(0)->producer()->controls();
  auto is_implied = [&](const Node* control) {
    return HeadsLoop(*control) || absl::c_linear_search(awaited, control);
  };
  std::vector<Node*> enters;
  absl::c_copy_if(frame->invariants, std::back_inserter(enters), [&](const Node* enter) {
    const Value& value = *enter->operand(0);
    if (value.constant() == nullptr || enter->control_count() > 0 || enter->is_pinned())
      return false;
    if (kOnlyToFold && !FeedsConstantArithmetic(*enter)) return false;
    const bool is_moved = value.use_count() == 1 && !value.producer()->is_pinned();
    return (is_moved || value.constant()->stored_bytes() <= kSmallConstantBytes) &&
           absl::c_all_of(value.producer()->controls(), is_implied);
  });
  if (enters.empty())
    return Outcome::Declined("no constant enters that is small or has no other user");
  auto rewire = [&] {
    for (Node* enter : enters) {
      Node* constant = rewriter.BuildConstant(*enter->operand(0)->constant())->producer();
      Graph::ShareDevice(constant, *enter);
      rewriter.graph().AddControl(constant, frame->head);
      rewriter.Supplant(*enter, constant->outputs(), *constant);
    }
  };
  return rewriter.Commit({.matched = {&condition}, .rewire = rewire});
}

// The one Exit of a variable, or null.
Node* ExitOf(const Frame::Variable& variable) {
  const Value& last = *variable.step->output(0);
  return last.use_count() == 1 ? last.uses().begin()->user() : nullptr;
}

bool AreEqual(const Frame::Variable& a, const Frame::Variable& b) {
  auto is_plain = [](const Frame::Variable& variable) {
    const Node* exit = ExitOf(variable);
    return variable.enter->Is("Enter") && !variable.enter->operand(0)->is_reference() &&
           (exit == nullptr ? variable.step->output(0)->use_count() == 0 : exit->Is("Exit"));
  };
  const bool has_two_exits = ExitOf(a) != nullptr && ExitOf(b) != nullptr;
  return is_plain(a) && is_plain(b) && HaveSameSetting(*a.enter, *b.enter) &&
         HaveSameSetting(*a.merge, *b.merge) && HaveSameSetting(*a.step, *b.step) &&
         (!has_two_exits || HaveSameSetting(*ExitOf(a), *ExitOf(b))) &&
         AreCongruent(*a.next->output(), *b.next->output(), *a.merge->output(), *b.merge->output());
}

Outcome MergeEqualInFrame(Node& condition, Rewriter& rewriter) {
  const std::optional<Frame> frame = FrameOf(condition);
  if (!frame) return Outcome::Declined(kOddLoop);
  std::vector<std::pair<Node*, Node*>> merges;  // The node that goes, and the one that stays.
  absl::flat_hash_map<const Value*, Node*> enters;
  for (Node* enter : frame->invariants) {
    Node* first = enters.emplace(enter->operand(0), enter).first->second;
    if (first != enter && HaveSameSetting(*first, *enter)) merges.emplace_back(enter, first);
  }
  absl::flat_hash_map<const Value*, std::vector<Frame::Variable>> kept_by_start;
  for (const Frame::Variable& variable : frame->variables) {
    if (!merges.empty()) break;
    std::vector<Frame::Variable>& kept = kept_by_start[variable.enter->operand(0)];
    const auto equal =
        absl::c_find_if(kept, [&](auto& other) { return AreEqual(other, variable); });
    if (equal == kept.end()) {
      if (kept.size() < kMostVariablesCompared) kept.push_back(variable);
      continue;
    }
    if (ExitOf(variable) != nullptr && ExitOf(*equal) != nullptr) {
      merges.emplace_back(ExitOf(variable), ExitOf(*equal));
    }
    merges.emplace_back(variable.step, equal->step);
    merges.emplace_back(variable.merge, equal->merge);
  }
  if (merges.empty())
    return Outcome::Declined("no two values that enter its loop are always equal");
  auto rewire = [&] {
    for (const auto& [going, staying] : merges) {
      if (!going->is_erased())
        rewriter.Supplant(*going, staying->outputs(), *staying, /*keeps_name=*/true);
    }
    rewriter.Revisit(&condition);
  };
  return rewriter.Commit({.matched = {&condition}, .rewire = rewire});
}

// The nodes that read, in some way, a value that is dead once the loop has ended. A session may
// inline a call or a branch, whose parts then do not all read it.
absl::flat_hash_set<const Node*> BodyOf(const Frame& frame, const Module& module) {
  absl::flat_hash_set<const Node*> body;
  std::vector<const Value*> pending;
  pending.reserve(frame.variables.size());
  for (const Frame::Variable& variable : frame.variables)
    pending.push_back(variable.step->output(1));
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      if (IsMerge(*use.user()) || FindCallSite(module, *use.user())) continue;
      if (!body.insert(use.user()).second) continue;
      absl::c_copy(use.user()->outputs(), std::back_inserter(pending));
    }
  }
  return body;
}

Outcome DropPivot(Node& condition, Rewriter& rewriter) {
  const std::optional<Frame> frame = FrameOf(condition);
  if (!frame || frame->head == nullptr) return Outcome::Declined(kOddLoop);
  const absl::flat_hash_set<const Node*> body = BodyOf(*frame, rewriter.module());
  auto is_in_body = [&](const Use& use) { return body.contains(use.user()); };
  auto may_run_again = [&](const Use& edge) {
    const Node& node = *edge.user();
    // Without the edge, a default session may split off a part that reads only the invariant.
    auto is_invariant = [](const Use& use) { return use.value()->producer()->Is("Enter"); };
    if (absl::c_any_of(node.operand_uses(), is_invariant)) return false;
    return is_in_body(edge) || (node.Is("Const") && node.control_successors().empty() &&
                                absl::c_all_of(node.output()->uses(), is_in_body));
  };
  for (const Frame::Variable& variable : frame->variables) {
    for (const Use& use : variable.step->output(1)->uses()) {
      Node* pivot = use.user();
      const UseList edges = pivot->control_successors();
      if (!pivot->Is("Identity") || pivot->control_count() > 0 || edges.empty() ||
          !absl::c_all_of(edges, may_run_again)) {
        continue;
      }
      auto rewire = [&] {
        Nodes constants;
        for (const Use& edge : edges) {
          if (edge.user()->is_constant()) constants.push_back(edge.user());
          rewriter.Revisit(edge.user());
        }
        DropControlSuccessors(pivot);
        for (Node* constant : constants) rewriter.graph().AddControl(constant, frame->head);
        rewriter.Revisit(pivot);
      };
      return rewriter.Commit({.matched = {&condition}, .rewire = rewire});
    }
  }
  return Outcome::Declined("it has no pivot, or the pivot is all that stops some node");
}

// Do `indices` count from 0 in steps of 1?
bool CountsUp(const Value& indices) {
  if (const Tensor* constant = indices.constant()) {
    int64_t count = 0;
    while (count < constant->size() && constant->IntAt(count) == count) ++count;
    return count == constant->size();
  }
  auto is = [](const Value* value, double number) {
    return value->constant() != nullptr && value->constant()->SplatValue() == number;
  };
  const Node& range = *indices.producer();
  return range.Is("Range") && is(range.operand(0), 0) && is(range.operand(2), 1);
}

bool IsOnlyReadAfter(const Node& array, const Node& scatter) {
  std::vector<const Value*> pending = {array.output(0)};
  while (!pending.empty()) {
    const Value* handle = pending.back();
    pending.pop_back();
    for (const Use& use : handle->uses()) {
      if (EntersInvariant(*use.user())) {
        pending.push_back(use.user()->output());
      } else if (use.user() != &scatter && !use.user()->Is("TensorArrayReadV3")) {
        return false;
      }
    }
  }
  return true;
}

Outcome ReadArrayFromTensor(Node& read, Rewriter& rewriter) {
  Nodes enters;  // Of the flow, from the inside out.
  const Node* array = read.operand(0)->producer();
  Node* scatter = read.operand(2)->producer();
  auto is_plain_enter = [](const Node* node) {
    return EntersInvariant(*node) && node->control_count() == 0;
  };
  for (; is_plain_enter(array) && is_plain_enter(scatter);
       scatter = scatter->operand(0)->producer()) {
    enters.push_back(scatter);
    array = array->operand(0)->producer();
  }
  if (!array->Is("TensorArrayV3") || !scatter->Is("TensorArrayScatterV3") ||
      scatter->operand(0) != array->output(0) || scatter->operand(3) != array->output(1) ||
      !read.is_understood() || !IsOnlyReadAfter(*array, *scatter)) {
    return Outcome::Declined("its array is not filled once, from one tensor");
  }
  Value* rows = scatter->operand(2);
  const std::optional<Dims> size = ContentsOf(*array->operand(0));
  if (!CountsUp(*scatter->operand(1)) || !size || size->size() != 1 ||
      !size->front().SameAs(rows->shape().dim(0)) || rows->is_reference() ||
      rows->dtype() != read.output()->dtype()) {
    return Outcome::Declined("its array is not known to hold just that tensor's rows, in order");
  }
  if (read.operand(1)->shape().rank() != 0) return Outcome::Declined("its index may be no scalar");

  // The rows wait for what the array did outside the loops, and then enter them as it did.
  Waits outside(rewriter);
  outside.AddEdgesOf(*array);
  outside.AddEdgesOf(*scatter);
  for (Value* value : {array->operand(0), scatter->operand(1)}) {
    if (rewriter.guards().Of(*value) != rewriter.guards().Of(*rows)) outside.AddRead(*value);
  }
  Value* entered = rewriter.BuildPassThrough({rows})->output();
  outside.ImposeOn(entered->producer());
  Builder build(rewriter);
  absl::c_reverse(enters);
  for (const Node* enter : enters) entered = build.Like(*enter, {entered});

  Value* axis = build.Scalar(0);
  rewriter.graph().AddControl(axis->producer(), EdgeSourceOf(*read.operand(1), rewriter));
  Value* row = build.Op("GatherV2", {entered, read.operand(1), axis});
  if (row == nullptr) return Outcome::Declined("the result cannot be built");
  Waits inside(rewriter);
  inside.AddEdgesOf(read);
  inside.ImposeOn(row->producer());
  return rewriter.Commit({.matched = {&read},
                          .old_values = read.outputs(),
                          .new_values = {row},
                          .successor = row->producer()});
}

}  // namespace

std::vector<Rule> FrameRules() {
  // Three trips. `i` and `a` are a counter and a vector inside the body.
  auto loop = [](absl::string_view more, absl::string_view next_a) {
    return absl::StrCat(
        "zero = 0; mi = Merge(Enter(zero) {frame_name = \"f\"}, ni); "
        "ma = Merge(Enter(f32[2]) {frame_name = \"f\"}, na); "
        "go = LoopCond(Less(mi, Const(^mi) {value = 3})); i = Identity(Switch(mi, go):1); "
        "sa = Switch(ma, go); a = sa:1; one = Const(^i) {value = 1}; "
        "ni = NextIteration(AddV2(i, one)); ",
        more, "; na = NextIteration(", next_a, "); Neg(Exit(sa))");
  };
  auto enter = [](absl::string_view value) {
    return absl::StrCat("Enter(", value, ") {frame_name = \"f\", is_constant = true}");
  };
  auto counter = [](absl::string_view step) {
    return absl::StrCat("mj = Merge(Enter(zero) {frame_name = \"f\"}, nj); j = Switch(mj, go):1; ",
                        "nj = NextIteration(", step, ")");
  };
  auto array = [](absl::string_view size, absl::string_view indices) {
    return absl::StrCat("t = TensorArrayV3(", size, ") {dtype = f32, element_shape = [2]}; ",
                        "flow = TensorArrayScatterV3(t, ", indices, ", f32[3,2], t:1); ");
  };
  const std::string read_in_loop = absl::StrCat("Mul(a, TensorArrayReadV3(", enter("t"), ", i, ",
                                                enter("flow"), ") {dtype = f32})");
  const std::string read = "Neg(TensorArrayReadV3(t, 1, flow) {dtype = f32})";
  const std::string scaled = "Mul(a, Cast(j) {DstT = f32})";
  return {
      {
          .name = "merge-equal-in-frame",
          .law = "A value enters a loop of TensorFlow 1 once, and two variables that start alike "
                 "and take the same step are one.",
          .location = kLocation,
          .roots = OpsNamed({"LoopCond"}),
          .examples = {{loop("x = f32[2]", "Sub(Mul(a, " + enter("x") + "), " + enter("x") + ")")},
                       {loop(counter("AddV2(j, one)"), scaled)},
                       {loop(counter("Sub(j, one)"), scaled), false}},
          .apply = MergeEqualInFrame,
      },
      {
          .name = "move-constants-into-frame",
          .law = "A constant that enters every iteration of a loop of TensorFlow 1 is a constant "
                 "inside it.",
          .location = kLocation,
          .roots = OpsNamed({"LoopCond"}),
          .examples = {{loop("", "Mul(a, " + enter("const f32[2]") + ")")},
                       {loop("", "Mul(a, " + enter("f32[2]") + ")"), false},
                       {loop("k = Const(^Assert(true, 1)) {value = 2.0}",
                             "Mul(a, " + enter("k") + ")"),
                        false}},
          .apply = MoveConstantsIntoFrame<false>,
      },
      {
          .name = "move-indices-into-frame",
          .law = "Constant integers move into a loop of TensorFlow 1 where an op on them can then "
                 "be folded. A default session may hang if it is left to fold that op itself.",
          .location = kLocation,
          .roots = OpsNamed({"LoopCond"}),
          .examples = {{loop("", "Mul(a, Cast(" + enter("[2, 3]") + ") {DstT = f32})")},
                       {loop("", "GatherV2(a, " + enter("[1, 0]") + ", 0)"), false},
                       {loop("", "Mul(a, Exp(" + enter("const f32[2]") + "))"), false}},
          .apply = MoveConstantsIntoFrame<true>,
      },
      {
          .name = "drop-loop-pivot",
          .law = "A constant need not wait for a loop's condition if all that reads it does.",
          .location = kLocation,
          .roots = OpsNamed({"LoopCond"}),
          .examples = {{loop("", "Exp(a)")},
                       {"function g(b: f32) { [1.0, 2.0] } " +
                            loop("", "PartitionedCall(a, ^i) {f = g}"),
                        false},
                       {loop("", "Const(^i) {value = [1.0, 2.0]}"), false}},
          .apply = DropPivot,
      },
      {
          .name = "read-array-from-tensor",
          .law = "An element of a TensorArray that only holds the rows of a tensor is that row.",
          .location = kLocation,
          .roots = OpsNamed({"TensorArrayReadV3"}),
          .examples = {{.text = array("3", "[0,1,2]") + read,
                        .gives = "Neg(GatherV2(Identity(_), const, const))"},
                       {loop(array("3", "Range(0, 3, 1)"), read_in_loop)},
                       {array("3", "[1,0,2]") + read, false},
                       {array("4", "[0,1,2]") + read, false},
                       {array("3", "[0,1,2]") + "output TensorArraySizeV3(t, flow), " + read,
                        false}},
          .apply = ReadArrayFromTensor,
      },
  };
}

}  // namespace graphrw
