// Concatenations and packs, with the slices and transposes around them.
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "engine/rewriter.h"
#include "ops/inference.h"
#include "rewrite/term.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// Flattening a long chain of concatenations would take quadratic time.
constexpr int kMostFlattened = 128;

struct Concat {
  Values parts;
  int64_t axis = 0;  // From the front, where the rank is known.
};

std::optional<Concat> ReadConcat(const Node& node) {
  if (!node.Is("ConcatV2") || !node.is_pure()) return std::nullopt;
  Values parts = node.operands();
  const std::optional<int64_t> axis = Term(parts.back()).ToInt();
  parts.pop_back();
  const int rank = node.output()->shape().rank();
  if (!axis || (rank >= 0 && (*axis < -rank || *axis >= rank))) return std::nullopt;
  return Concat{std::move(parts), *axis < 0 && rank > 0 ? *axis + rank : *axis};
}

Value* BuildConcat(Builder& build, Concat concat) {
  if (concat.parts.size() == 1) return concat.parts[0];
  concat.parts.push_back(build.Scalar(concat.axis));
  return build.Op("ConcatV2", concat.parts);
}

bool HasOneUse(const Value& value) {
  const Node& node = *value.producer();
  return value.use_count() == 1 && node.control_successors().empty() && !node.is_pinned();
}

constexpr Outcome kNoAxis = Outcome::Declined("its axis is not constant");

Outcome FlattenConcat(Node& root, Rewriter& rewriter) {
  const std::optional<Concat> concat = ReadConcat(root);
  if (!concat) return kNoAxis;
  Nodes matched = {&root};
  Concat flat = {{}, concat->axis};
  for (Value* part : concat->parts) {
    const bool may_join =
        HasOneUse(*part) &&
        root.operand_count() + part->producer()->operand_count() <= kMostFlattened;
    const std::optional<Concat> inner = may_join ? ReadConcat(*part->producer()) : std::nullopt;
    if (inner && inner->axis == concat->axis) {
      matched.push_back(part->producer());
      flat.parts.insert(flat.parts.end(), inner->parts.begin(), inner->parts.end());
    } else if (!part->shape().dim(concat->axis).Is(0)) {
      flat.parts.push_back(part);
    }
  }
  if (flat.parts.empty() || (flat.parts == concat->parts && flat.parts.size() > 1)) {
    return Outcome::Declined("no operand is empty or a concatenation along its axis");
  }
  Builder build(rewriter);
  return rewriter.Replace(matched, BuildConcat(build, std::move(flat)));
}

// A box of `source`. A size of -1 runs to the end.
struct Box {
  Value* source = nullptr;
  Ints begin;
  Ints size;
};

std::optional<Box> ReadBox(const Value& value) {
  const Node& node = *value.producer();
  std::optional<SliceBox> box = node.is_pure() && HasOneUse(value) ? BoxOf(node) : std::nullopt;
  if (!box || value.shape().extents() != box->size) return std::nullopt;
  return Box{node.operand(0), std::move(box->begin), std::move(box->size)};
}

// Grows `box` by `next` if that lies just after it along `axis`.
bool Extend(Box& box, const Box& next, int64_t axis) {
  if (next.source != box.source || axis < 0 || axis >= std::ssize(box.size)) return false;
  if (box.size[axis] < 0 || next.size[axis] < 0) return false;
  Box expected = box;
  expected.begin[axis] += box.size[axis];
  expected.size[axis] = next.size[axis];
  if (next.begin != expected.begin || next.size != expected.size) return false;
  box.size[axis] += next.size[axis];
  return true;
}

// Do `parts` start with every output of one node, in order?
bool StartsWithOutputs(absl::Span<Value* const> parts) {
  const Node& node = *parts[0]->producer();
  if (parts[0]->port() != 0 || !node.is_pure() || node.output_count() > std::ssize(parts))
    return false;
  return absl::c_equal(node.outputs(), parts.first(node.output_count()));
}

// What a Split or SplitV along `axis` cuts up; null for any other node.
Value* SplitInput(const Node& node, int64_t axis) {
  if (!node.Is("Split") && !node.Is("SplitV")) return nullptr;
  Value* input = node.operand(node.Is("Split") ? 1 : 0);
  const std::optional<int64_t> along = Term(node.operand(node.Is("Split") ? 0 : 2)).ToInt();
  const int rank = input->shape().rank();
  return along == axis || (rank > 0 && along == axis - rank) ? input : nullptr;
}

Outcome JoinSlices(Node& root, Rewriter& rewriter) {
  const std::optional<Concat> concat = ReadConcat(root);
  if (!concat) return kNoAxis;
  Nodes matched = {&root};
  Concat joined = {{}, concat->axis};
  Builder build(rewriter);
  for (absl::Span<Value* const> parts = concat->parts; !parts.empty();) {
    Value* whole = parts[0];
    size_t count = 1;
    if (Value* input = SplitInput(*whole->producer(), concat->axis);
        input != nullptr && StartsWithOutputs(parts)) {
      count = whole->producer()->output_count();
      whole = input;
    } else if (std::optional<Box> box = ReadBox(*whole)) {
      for (; count < parts.size(); ++count) {
        const std::optional<Box> next = ReadBox(*parts[count]);
        if (!next || !Extend(*box, *next, concat->axis)) break;
      }
      if (count > 1)
        whole = build.Op("Slice", {box->source, build.Vector(box->begin), build.Vector(box->size)});
    }
    for (size_t i = 0; i < count && whole != parts[0]; ++i) {
      if (matched.back() != parts[i]->producer()) matched.push_back(parts[i]->producer());
    }
    joined.parts.push_back(whole);
    parts.remove_prefix(count);
  }
  if (matched.size() == 1)
    return Outcome::Declined("no neighbouring operands are neighbouring slices");
  return rewriter.Replace(matched, BuildConcat(build, std::move(joined)));
}

Outcome SinkTransposes(Node& root, Rewriter& rewriter) {
  const std::optional<Concat> concat = ReadConcat(root);
  if (!concat) return kNoAxis;
  const Node& first = *concat->parts[0]->producer();
  const std::optional<Ints> order =
      first.Is("Transpose") ? Term(first.operand(1)).ToInts() : std::nullopt;
  auto is_alike = [&](Value* part) {
    const Node& node = *part->producer();
    return node.Is("Transpose") && node.is_pure() && Term(node.operand(1)).ToInts() == order;
  };
  if (!order || concat->axis < 0 || concat->axis >= std::ssize(*order) ||
      !absl::c_all_of(concat->parts, is_alike)) {
    return Outcome::Declined("its operands are not all transposed alike");
  }
  if (absl::c_none_of(concat->parts, [](Value* part) { return HasOneUse(*part); })) {
    return Outcome::Declined("each transpose has another user");
  }
  Nodes matched = {&root};
  Concat inner = {{}, (*order)[concat->axis]};
  for (Value* part : concat->parts) {
    matched.push_back(part->producer());
    inner.parts.push_back(part->producer()->operand(0));
  }
  Builder build(rewriter);
  return rewriter.Replace(
      matched, build.Op("Transpose", {BuildConcat(build, std::move(inner)), first.operand(1)}));
}

Outcome CancelPack(Node& root, Rewriter& rewriter) {
  Node& inner = *root.operand(0)->producer();
  const bool packs = root.Is("Pack");
  if (!root.is_pure() || !inner.is_pure() || !inner.Is(packs ? "Unpack" : "Pack")) {
    return Outcome::Declined("its operand does not come from the opposite op");
  }
  const int64_t rank = (packs ? root : inner).output()->shape().rank();
  const int64_t gap = std::abs(root.attr("axis").as_int() % (kMaxRank + 1) -
                               inner.attr("axis").as_int() % (kMaxRank + 1));
  if (gap != 0 && gap != rank) return Outcome::Declined("their axes differ");
  if (packs && root.operands() != inner.outputs())
    return Outcome::Declined("it packs other values");
  return rewriter.Replace({&root, &inner}, inner.operands());
}

Outcome PickFromPack(Node& root, Rewriter& rewriter) {
  Node& pack = *root.operand(0)->producer();
  if (!root.is_pure() || !pack.is_pure() || !pack.Is("Pack") || pack.attr("axis").as_int() != 0) {
    return Outcome::Declined("it does not slice a Pack along axis 0");
  }
  const std::optional<int64_t> index = Term(root.operand(1)).ToInt();
  const bool picks_one =
      index && Term(root.operand(3)).ToInt() == 1 && root.attr("shrink_axis_mask").as_int() == 1 &&
      (root.attr("ellipsis_mask").as_int() | root.attr("new_axis_mask").as_int() |
       root.attr("begin_mask").as_int()) == 0;
  const int count = pack.operand_count();
  if (!picks_one || *index < -count || *index >= count)
    return Outcome::Declined("it does not take one whole operand");
  return rewriter.Replace({&root, &pack}, pack.operand(static_cast<int>((*index + count) % count)));
}

}  // namespace

std::vector<Rule> ConcatRules() {
  constexpr const char* kLocation = "src/rules/concat_rules.cc";
  const Op concat = Op::Named("ConcatV2");
  return {
      {
          .name = "flatten-concat",
          .law = "Concatenations along one axis make one, to which an empty operand adds nothing.",
          .location = kLocation,
          .roots = {concat},
          .examples = {{.text = "ConcatV2(f32[2,2], ConcatV2(f32[2,1], f32[2,3], -1), 1)",
                        .gives = "ConcatV2(_, _, _, const)"},
                       {.text = "Exp(ConcatV2(f32[0,3], f32[?,3], 0))", .gives = "Exp(_)"},
                       {"ConcatV2(f32[4,2], ConcatV2(f32[2,2], f32[2,2], 0), 1)", false},
                       {"a = ConcatV2(f32[2], f32[2], 0); b = ConcatV2(a, f32[2], 0); output a, b",
                        false},
                       {"ConcatV2(f32[2], ConcatV2(f32[2], f32[2], 0), i32[])", false}},
          .apply = FlattenConcat,
      },
      {
          .name = "join-slices",
          .law = "Neighbouring slices of one value, joined in order along the axis that parts "
                 "them, are one slice.",
          .location = kLocation,
          .roots = {concat},
          .examples =
              {{.text = "x = f32[?,6]; ConcatV2(f32[?,1], Slice(x, [0,1], [-1,2]), StridedSlice(x, "
                        "[0,-3], "
                        "[0,5], [1,1]) {begin_mask = 1, end_mask = 1}, 1)",
                .gives = "ConcatV2(_, Slice(_, const, const), const)"},
               {.text = "s = Split(-1, f32[2,4]) {num_split = 2}; Exp(ConcatV2(s, s:1, 1))",
                .gives = "Exp(_)"},
               {"x = f32[4]; ConcatV2(Slice(x, [2], [2]), Slice(x, [0], [2]), 0)", false},
               {"x = f32[4,2]; ConcatV2(Slice(x, [0,0], [2,2]), Slice(x, [2,0], [2,2]), 1)", false},
               {"x = f32[4,2]; ConcatV2(Slice(x, [0,0], [2,1]), Slice(x, [2,1], [2,1]), 0)", false},
               {"x = f32[8]; ConcatV2(StridedSlice(x, [0], [4], [2]), Slice(x, [2], [2]), 0)",
                false},
               {"ConcatV2(Slice(f32[4], [0], [2]), Slice(f32[4], [2], [2]), 0)", false},
               {"s = Split(0, f32[4,4]) {num_split = 2}; ConcatV2(s, s:1, 1)", false},
               {"s = Split(0, f32[4,4]) {num_split = 2}; ConcatV2(s:1, s, 0)", false}},
          .apply = JoinSlices,
      },
      {
          .name = "sink-transpose-through-concat",
          .law = "A concatenation follows its axis through a transpose that all of its operands "
                 "share.",
          .location = kLocation,
          .roots = {concat},
          .examples =
              {{.text =
                    "ConcatV2(Transpose(f32[2,3,4], [2,0,1]), Transpose(f32[2,3,1], [2,0,1]), 0)",
                .gives = "Transpose(ConcatV2(_, _, const), const)"},
               {"ConcatV2(Transpose(f32[2,2,2], [2,0,1]), Transpose(f32[2,2,2], [1,0,2]), 0)",
                false},
               {"a = Transpose(f32[2,3], [1,0]); b = ConcatV2(a, a, 0); output a, b", false}},
          .apply = SinkTransposes,
      },
      {
          .name = "cancel-pack",
          .law = "Pack and Unpack along one axis undo each other.",
          .location = kLocation,
          .roots = {Op::Named("Pack"), Op::Named("Unpack")},
          .examples =
              {{.text = "u = Unpack(f32[?,2]) {num = 2, axis = 1}; Exp(Pack(u, u:1) {axis = -1})",
                .gives = "Exp(_)"},
               {.text = "u = Unpack(Pack(f32[3], f32[3])) {num = 2}; Sub(u:1, u)",
                .gives = "Sub(_, _)"},
               {"u = Unpack(f32[2,2]) {num = 2}; Exp(Pack(u:1, u))", false},
               {"u = Unpack(Pack(f32[2], f32[2])) {num = 2, axis = 1}; Sub(u:1, u)", false}},
          .apply = CancelPack,
      },
      {
          .name = "pick-from-pack",
          .law = "An index into packed values is one of them.",
          .location = kLocation,
          .roots = {Op::Named("StridedSlice")},
          .examples = {{.text = "Exp(StridedSlice(Pack(f32[3], f32[3]), [-1], [0], [1]) "
                                "{shrink_axis_mask = 1})",
                        .gives = "Exp(_)"},
                       {"Exp(StridedSlice(Pack(f32[3], f32[3]), [0], [1], [1]))", false},
                       {"Exp(StridedSlice(Pack(f32[2], f32[2]) {axis = 1}, [0], [1], [1]) "
                        "{shrink_axis_mask = 1})",
                        false}},
          .apply = PickFromPack,
      },
  };
}

}  // namespace graphrw
