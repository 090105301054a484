// Lowerings that walk a list of operands, of outputs or of axes, for a target that enables them.

#include "ops/inference.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// Past either end of any axis.
constexpr int64_t kFar = int64_t{1} << 40;

std::optional<int64_t> AxisIn(const Value& axis, int rank) {
  const Tensor* constant = axis.constant();
  if (constant == nullptr || constant->size() != 1 || constant->IntAt(0) < -rank ||
      constant->IntAt(0) >= rank)
    return std::nullopt;
  return (constant->IntAt(0) + rank) % rank;
}

Value* Wide(Builder& build, Value* indices) {
  return build.Op("Cast", {indices}, {{"DstT", DType::kI64}});
}

Value* WideVector(Rewriter& rewriter, const Ints& values) {
  return rewriter.BuildConstant(Tensor::OfInts(DType::kI64, {std::ssize(values)}, values));
}

// A slice for each output of a Split or a SplitV.
Values Pieces(const Node& split, Rewriter& rewriter) {
  Builder build(rewriter);
  const bool is_even = split.Is("Split");
  Value* whole = split.operand(is_even ? 1 : 0);
  const std::optional<int64_t> axis =
      AxisIn(*split.operand(is_even ? 0 : 2), whole->shape().rank());
  if (!axis) return {};
  Value* length = build.Op("GatherV2", {Wide(build, build.Op("Shape", {whole})),
                                        build.Vector({*axis}), build.Scalar(0)});
  Value* count = WideVector(rewriter, {split.output_count()});
  Value* sizes = is_even ? build.Op("Tile", {build.Op("Div", {length, count}), count})
                         : Wide(build, split.operand(1));
  // One size may be -1, for all that the others leave.
  Value* left =
      build.Op("Sub", {length, build.Op("AddV2", {build.Op("Sum", {sizes, build.Scalar(0)}),
                                                  WideVector(rewriter, {1})})});
  if (!is_even)
    sizes =
        build.Op("SelectV2", {build.Op("Less", {sizes, WideVector(rewriter, {0})}), left, sizes});
  Ints along(*axis + 1);
  along.back() = 1;
  Ints elsewhere(*axis + 1, kFar);
  elsewhere.back() = 0;
  Value* begin = WideVector(rewriter, Ints(*axis + 1));
  Values pieces;
  for (int port = 0; port < split.output_count(); ++port) {
    Value* size = build.Op("GatherV2", {sizes, build.Scalar(port), build.Scalar(0)});
    Value* end = build.Op("AddV2", {begin, build.Op("Mul", {size, WideVector(rewriter, along)})});
    pieces.push_back(build.Op(
        "StridedSlice", {whole, begin, build.Op("AddV2", {end, WideVector(rewriter, elsewhere)}),
                         WideVector(rewriter, Ints(*axis + 1, 1))}));
    begin = end;
  }
  return pieces;
}

Outcome SpellOutList(Node& node, Rewriter& rewriter) {
  if (!node.is_pure()) return Outcome::Declined("it has an unknown attribute");
  Builder build(rewriter);
  const int64_t axis = node.attr("axis").as_int();
  Values results;
  if (node.Is("Pack")) {
    Values parts;
    for (Value* operand : node.operands())
      parts.push_back(build.Op("ExpandDims", {operand, build.Scalar(axis)}));
    parts.push_back(build.Scalar(axis));
    results = {parts.size() == 2 ? parts[0] : build.Op("ConcatV2", parts)};
  } else if (node.Is("AddN")) {
    results = {node.operand(0)};
    for (int i = 1; i < node.operand_count(); ++i)
      results[0] = build.Op("AddV2", {results[0], node.operand(i)});
  } else if (node.Is("ShapeN")) {
    for (Value* operand : node.operands())
      results.push_back(build.Op("Shape", {operand}, {{"out_type", node.attr("out_type")}}));
  } else if (node.Is("Unpack")) {
    for (int port = 0; port < node.output_count(); ++port)
      results.push_back(
          build.Op("GatherV2", {node.operand(0), build.Scalar(port), build.Scalar(axis)}));
  } else {
    results = Pieces(node, rewriter);
  }
  if (results.empty() || absl::c_linear_search(results, nullptr))
    return Outcome::Declined("its axis or its operand's rank is not known");
  return rewriter.Replace({&node}, results);
}

// What a StridedSlice does to each axis of its input, and to the axes of its result.
struct Unmasked {
  // An axis takes the item at `places` of `begin` and of `end` if its factor is 1, and adds its
  // shift.
  Ints places;
  std::array<Ints, 2> factors;
  std::array<Ints, 2> shifts;
  Ints steps;
  Ints shrunk;
  Ints added;
};

std::optional<Unmasked> ReadMasks(const Node& slice, const Ints& steps) {
  auto has = [&](const char* mask, int64_t place) {
    return (slice.attr(mask).as_int() >> place & 1) != 0;
  };
  int64_t named = 0;
  for (int64_t place = 0; place < std::ssize(steps); ++place)
    named += has("ellipsis_mask", place) || has("new_axis_mask", place) ? 0 : 1;
  Unmasked parts;
  auto add_axis = [&](int64_t place, int64_t step, bool has_begin, bool has_end) {
    parts.places.push_back(place);
    parts.steps.push_back(step);
    parts.factors[0].push_back(has_begin ? 1 : 0);
    parts.factors[1].push_back(has_end ? 1 : 0);
    parts.shifts[0].push_back(has_begin || step > 0 ? 0 : -1);
    parts.shifts[1].push_back(has_end ? 0 : step > 0 ? kFar : -kFar);
  };
  for (int64_t place = 0; place < std::ssize(steps); ++place) {
    if (has("ellipsis_mask", place)) {
      if (slice.operand(0)->shape().rank() < named) return std::nullopt;
      for (int64_t i = named; i < slice.operand(0)->shape().rank(); ++i)
        add_axis(0, 1, false, false);
    } else if (has("new_axis_mask", place)) {
      parts.added.push_back(std::ssize(parts.places) - std::ssize(parts.shrunk) +
                            std::ssize(parts.added));
    } else if (has("shrink_axis_mask", place)) {
      // The axis is kept whole, and its one element is gathered afterwards.
      if (steps[place] != 1 || has("begin_mask", place)) return std::nullopt;
      parts.shrunk.push_back(std::ssize(parts.places));
      add_axis(place, 1, false, false);
    } else {
      if (steps[place] == 0) return std::nullopt;
      add_axis(place, steps[place], !has("begin_mask", place), !has("end_mask", place));
    }
  }
  return parts;
}

Outcome Unmask(Node& slice, Rewriter& rewriter) {
  constexpr int64_t kBitsOfAMask = 32;
  const Tensor* steps = slice.operand(3)->constant();
  if (!slice.is_pure() || steps == nullptr || steps->size() > kBitsOfAMask)
    return Outcome::Declined("its steps are not constant");
  auto is_mask = [](const Attr& attr) {
    return attr.name.ends_with("_mask") && attr.value.as_int() != 0;
  };
  if (steps->dtype() == DType::kI64 && absl::c_none_of(slice.attrs().all(), is_mask))
    return Outcome::Declined("it has no mask");
  const std::optional<Unmasked> parts = ReadMasks(slice, steps->ToInts());
  if (!parts)
    return Outcome::Declined("its masks need a rank that is not known, or contradict its steps");
  Builder build(rewriter);
  auto bounds = [&](int side) {
    Value* given = build.Op("GatherV2", {Wide(build, slice.operand(1 + side)),
                                         build.Vector(parts->places), build.Scalar(0)});
    if (!absl::c_linear_search(parts->factors[side], 1))
      return WideVector(rewriter, parts->shifts[side]);
    return build.Op("AddV2", {build.Op("Mul", {given, WideVector(rewriter, parts->factors[side])}),
                              WideVector(rewriter, parts->shifts[side])});
  };
  auto has_bound = [](const Ints& factors) { return absl::c_linear_search(factors, 1); };
  Value* result = slice.operand(0);
  if (absl::c_any_of(parts->factors, has_bound) ||
      absl::c_count(parts->steps, 1) < std::ssize(parts->steps))
    result = build.Op("StridedSlice",
                      {result, bounds(0), bounds(1), WideVector(rewriter, parts->steps)});
  for (auto axis = parts->shrunk.rbegin(); axis != parts->shrunk.rend(); ++axis) {
    Value* index = build.Op(
        "GatherV2", {slice.operand(1), build.Scalar(parts->places[*axis]), build.Scalar(0)});
    // A negative index counts from the end.
    const Tensor* begin = slice.operand(1)->constant();
    if (begin == nullptr || begin->size() != steps->size() ||
        begin->IntAt(parts->places[*axis]) < 0) {
      Value* sizes = build.Op("Shape", {slice.operand(0)}, {{"out_type", DType::kI64}});
      index = build.Op("FloorMod",
                       {Wide(build, index),
                        build.Op("GatherV2", {sizes, build.Scalar(*axis), build.Scalar(0)})});
    }
    result = build.Op("GatherV2", {result, index, build.Scalar(*axis)});
  }
  for (const int64_t axis : parts->added)
    result = build.Op("ExpandDims", {result, build.Scalar(axis)});
  return rewriter.Replace({&slice}, result);
}

// The order of a transpose that has been lowered, if `value` is one.
absl::Span<const int64_t> LoweredOrder(const Value& value) {
  return value.producer()->attr("perm").as_ints();
}

Outcome JoinChannelsFirst(Node& node, Rewriter& rewriter) {
  const bool joins = node.Is("ConcatV2");
  Values operands = node.operands();
  operands.resize(joins ? operands.size() - 1 : 1);
  auto* first = absl::c_find_if(operands, [](const Value* operand) {
    return LoweredOrder(*operand).size() >= 4 && LoweredOrder(*operand).back() == 1 &&
           operand->shape().has_rank();
  });
  auto has_that_rank = [&](const Value* operand) {
    return operand->shape().rank() == std::ssize(LoweredOrder(**first));
  };
  if (!node.is_pure() || first == operands.end() || !absl::c_all_of(operands, has_that_rank))
    return Outcome::Declined("no operand was computed with its channels first");
  const Ints order(LoweredOrder(**first).begin(), LoweredOrder(**first).end());
  Ints inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  Builder build(rewriter);
  for (Value*& operand : operands)
    operand = build.Op("Transpose", {operand, build.Vector(inverse)});
  if (joins) {
    const std::optional<int64_t> axis =
        AxisIn(*node.operand(node.operand_count() - 1), static_cast<int>(order.size()));
    operands.push_back(axis ? build.Scalar(order[*axis]) : nullptr);
  } else {
    auto is_mask = [](const Attr& attr) {
      return attr.name.ends_with("_mask") && attr.value.as_int() != 0;
    };
    if (absl::c_any_of(node.attrs().all(), is_mask)) return Outcome::Declined("it has a mask");
    // The axes that a slice does not name are kept whole.
    for (int i = 1; i < node.operand_count(); ++i) {
      const Dim count = node.operand(i)->shape().dim(0);
      if (!count.is_static() || count.factor() > std::ssize(order))
        return Outcome::Declined("the number of its bounds is not known");
      Value* rest =
          WideVector(rewriter, Ints(order.size() - count.factor(), i == 2 ? kFar : i / 3));
      Value* bounds = build.Op("ConcatV2", {Wide(build, node.operand(i)), rest, build.Scalar(0)});
      operands.push_back(build.Op("GatherV2", {bounds, build.Vector(inverse), build.Scalar(0)}));
    }
  }
  return rewriter.Replace(
      {&node}, build.Op("Transpose", {build.Op(node.op().name(), operands), build.Vector(order)}));
}

}  // namespace

std::vector<Rule> ListLowerings() {
  std::vector<Rule> rules = {
      {.name = "spell-out-lists",
       .law = "An op on a list of operands, or with a list of outputs, is one plain op for each of "
              "them.",
       .location = "src/rules/list_lowerings.cc",
       .roots = OpsNamed({"Pack", "Unpack", "AddN", "ShapeN", "Split", "SplitV"}),
       .examples = {{.text = "Pack(f32[2], AddN(f32[2], f32[2], f32[2])) {axis = -1}",
                     .gives = "ConcatV2(ExpandDims, ExpandDims(AddV2, const), const)"},
                    {.text = "u = Unpack(f32[?,2]) {num = 2, axis = 1}; Sub(u, u:1)",
                     .gives = "Sub(GatherV2, GatherV2)"},
                    {.text = "s = Split(1, f32[?,4]) {num_split = 2}; Sub(s, s:1)",
                     .gives = "Sub(StridedSlice, StridedSlice)"},
                    {.text = "Neg(SplitV(f32[2,?], [1,-1], -1) {num_split = 2}:1)",
                     .gives = "Neg(StridedSlice)"},
                    {"Split(i32[], f32[4,4]) {num_split = 2}", false}},
       .apply = SpellOutList},
      {.name = "unmask-strided-slice",
       .law = "A strided slice with masks is one without, followed by a gather for each axis that "
              "it drops and a reshape for each that it adds.",
       .location = "src/rules/list_lowerings.cc",
       .roots = OpsNamed({"StridedSlice"}),
       .examples = {{.text =
                         "StridedSlice(f32[?,3,4], [0,-1,0,1], [0,0,0,0], [-1,1,1,2]) {begin_mask "
                         "= 1, end_mask = 9, shrink_axis_mask = 2, new_axis_mask = 4}",
                     .gives = "ExpandDims(GatherV2(StridedSlice, ...), const)"},
                    {.text = "StridedSlice(f32[?,3,4], [0,1], [0,3], [1,1]) {ellipsis_mask = 1}",
                     .gives = "StridedSlice {ellipsis_mask = 0}"},
                    {"StridedSlice(f32[4], [0], [3], i32[1])", false}},
       .apply = Unmask},
      {.name = "join-channels-first",
       .law = "Images that were computed with their channels first are joined and sliced in that "
              "layout too.",
       .location = "src/rules/list_lowerings.cc",
       .roots = OpsNamed({"ConcatV2", "StridedSlice"}),
       .examples =
           {{.text = "ConcatV2(OnnxTranspose(f32[?,3,2,4]) {perm = [0,2,3,1]}, f32[?,2,4,1], -1)",
             .gives = "Transpose(ConcatV2(Transpose, Transpose, 1), const)"},
            {.text = "StridedSlice(OnnxTranspose(f32[2,3,2,4]) {perm = [0,2,3,1]}, [0,1], [2,2], "
                     "[1,1])",
             .gives = "Transpose(StridedSlice, const)"},
            {"ConcatV2(f32[?,2,4,3], f32[?,2,4,1], -1)", false}},
       .apply = JoinChannelsFirst},
  };
  for (Rule& rule : rules) {
    rule.stage = Rule::kLower;
    rule.is_opt_in = true;
  }
  return rules;
}

}  // namespace graphrw
