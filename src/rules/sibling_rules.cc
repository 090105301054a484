// Layers that read one value, such as attention's three projections, run as one wider layer.
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/costs.h"
#include "engine/rewriter.h"
#include "ops/traits.h"
#include "rewrite/term.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// A larger shift could cancel most of the bias that it joins.
constexpr double kLargestShift = 256;
// A search that fails is made again from each user, so it must be short unless it is sure to pay.
constexpr int kMostUsersSearched = 32;
constexpr size_t kMostLayersMerged = 4096;

// May it be rebuilt elsewhere without carrying anything along?
bool IsPlain(const Node& node, const Node& root) {
  return node.is_pure() && !node.is_pinned() && node.control_count() == 0 &&
         node.control_successors().empty() && node.device() == root.device();
}

const Tensor* FreeConstant(const Value& value) {
  return value.producer()->control_count() == 0 ? value.constant() : nullptr;
}

// The plain node that alone reads `value`, as operand 0 beside constants; or null.
Node* NextInChain(const Value& value, const Node& root) {
  if (value.use_count() != 1) return nullptr;
  Node* user = value.uses().begin()->user();
  for (int i = 1; i < user->operand_count(); ++i) {
    if (FreeConstant(*user->operand(i)) == nullptr) return nullptr;
  }
  return user->operand(0) == &value && IsPlain(*user, root) ? user : nullptr;
}

bool HaveSameSettings(const Node& a, const Node& b) {
  return a.op() == b.op() && absl::c_all_of(a.op().attrs(), [&](const AttrSignature& attr) {
           return a.attr(attr.name) == b.attr(attr.name);
         });
}

// A layer, its bias if any, and its activation if any.
struct Chain {
  Node* layer = nullptr;
  Node* bias = nullptr;
  Node* activation = nullptr;

  Node& last() const {
    return *(activation != nullptr ? activation : bias != nullptr ? bias : layer);
  }
  const Tensor& weights() const { return *layer->operand(1)->constant(); }
};

std::optional<Chain> ReadChain(Node& layer, const Node& root) {
  if (!HaveSameSettings(layer, root) || !IsPlain(layer, root) ||
      layer.operand(0) != root.operand(0))
    return std::nullopt;
  const Tensor* weights = FreeConstant(*layer.operand(1));
  if (weights == nullptr || layer.operand(1)->use_count() != 1 ||
      !layer.output()->shape().has_rank())
    return std::nullopt;
  if (weights->rank() < 2 || weights->size() == 0 || weights->stored_size() != weights->size())
    return std::nullopt;
  Chain chain = {&layer};
  Node* next = NextInChain(*layer.output(), root);
  if (next != nullptr && next->Is("BiasAdd") && next->attr("data_format").as_string() == "NHWC" &&
      next->operand(1)->constant()->shape() == Ints{weights->shape().back()}) {
    chain.bias = std::exchange(next, NextInChain(*next->output(), root));
  }
  if (next != nullptr && HasTrait(next->op(), kUnaryElementwise)) chain.activation = next;
  return chain;
}

bool AreAlike(const Chain& a, const Chain& b) {
  auto window = [](const Chain& chain) {
    return absl::MakeConstSpan(chain.weights().shape()).first(chain.weights().rank() - 1);
  };
  if (window(a) != window(b) || (a.bias == nullptr) != (b.bias == nullptr)) return false;
  return a.activation == nullptr || b.activation == nullptr
             ? a.activation == b.activation
             : HaveSameSettings(*a.activation, *b.activation);
}

// How each of `parts` is cut into heads: by one Reshape of its last axis, then one Transpose.
struct Heads {
  Ints shape;
  Ints order;
  Nodes nodes;  // The Reshape and the Transpose of each part in turn.
};

std::optional<Heads> ReadHeads(absl::Span<Value* const> parts, const Node& root) {
  Heads heads;
  for (const Value* part : parts) {
    Node* reshape = NextInChain(*part, root);
    Node* transpose = reshape != nullptr && reshape->Is("Reshape")
                          ? NextInChain(*reshape->output(), root)
                          : nullptr;
    if (transpose == nullptr || !transpose->Is("Transpose") ||
        !part->shape().SameAs(parts[0]->shape()))
      return std::nullopt;
    const Ints shape = Term(reshape->operand(1)).ToInts().value_or(Ints());
    const Ints order = Term(transpose->operand(1)).ToInts().value_or(Ints());
    if (!heads.nodes.empty() && (shape != heads.shape || order != heads.order)) return std::nullopt;
    heads.shape = shape;
    heads.order = order;
    heads.nodes.insert(heads.nodes.end(), {reshape, transpose});
  }
  const size_t rank = heads.shape.size();
  if (rank < 2 || heads.order.size() != rank || absl::c_linear_search(heads.shape, 0))
    return std::nullopt;
  const std::optional<int64_t> width = ElementCount({heads.shape[rank - 2], heads.shape[rank - 1]});
  return width && parts[0]->shape().dim(-1).Is(*width) ? std::optional(std::move(heads))
                                                       : std::nullopt;
}

Outcome MergeSiblings(Node& root, Rewriter& rewriter) {
  const bool is_channels_last = root.Is("MatMul") ? !root.attr("transpose_b").as_bool()
                                                  : root.attr("data_format").as_string() == "NHWC";
  const std::optional<Chain> first =
      is_channels_last && !rewriter.IsInLoop(root) ? ReadChain(root, root) : std::nullopt;
  if (!first)
    return Outcome::Declined("it has no constant weights of its own, with the outputs last");
  Value* input = root.operand(0);
  if (root.Is("Conv2D") &&
      !input->shape().dim(-1).Is(first->weights().shape()[first->weights().rank() - 2])) {
    return Outcome::Declined("it may be grouped");
  }
  std::vector<Chain> chains;
  int searched = 0;
  for (const Use& use : input->uses()) {
    if (searched == kMostUsersSearched || chains.size() == kMostLayersMerged) break;
    const std::optional<Chain> chain =
        use.index() == 0 ? ReadChain(*use.user(), root) : std::nullopt;
    const bool is_alike = chain && AreAlike(*first, *chain);
    if (is_alike) chains.push_back(*chain);
    if (!is_alike ||
        2 * EstimateSize(chain->last().output()->shape()) > rewriter.target().launch_cost)
      ++searched;
  }
  // Two convolutions can run side by side, which measures as fast as one and a split.
  if (chains.size() < (root.Is("Conv2D") ? 3 : 2))
    return Outcome::Declined("too few layers like it read its input");
  absl::c_sort(chains,
               [](const Chain& a, const Chain& b) { return a.layer->id() < b.layer->id(); });

  Nodes matched = {&root};
  Values tails;
  Ints widths;
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;

  for (const Chain& chain : chains) {
    for (Node* node : {chain.layer, chain.bias, chain.activation}) {
      if (node != nullptr && node != &root) matched.push_back(node);
    }
    tails.push_back(chain.last().output());
    widths.push_back(chain.weights().shape().back());
    weights.push_back(chain.weights());
    if (chain.bias != nullptr) biases.push_back(*chain.bias->operand(1)->constant());
  }
  Builder build(rewriter);
  Value* merged = build.Like(root, {input, build.Joined(std::move(weights), -1)});
  if (first->bias != nullptr)
    merged = build.Like(*first->bias, {merged, build.Joined(std::move(biases), -1)});
  if (first->activation != nullptr) merged = build.Like(*first->activation, {merged});
  Value* split = build.Op(
      "SplitV", {merged, build.Vector(widths), build.Scalar(root.output()->shape().rank() - 1)},
      {{"num_split", std::ssize(widths)}});
  if (split == nullptr) return Outcome::Declined("the result cannot be built");
  // Splitting the output copies it, unless the parts are cut into heads, which copies them anyway.
  const Target& target = rewriter.target();
  const double saving = target.launch_cost * static_cast<double>(chains.size() - 1);
  if (saving <= 0 ||
      (target.Cost(rewriter.module(), *split->producer()) > saving && !ReadHeads(tails, root))) {
    return Outcome::Declined("splitting the merged output would cost more than merging saves");
  }
  return rewriter.Commit({matched, tails, split->producer()->outputs()});
}

Outcome UnpackHeads(Node& root, Rewriter& rewriter) {
  Value* whole = root.operand(root.Is("Split") ? 1 : 0);
  const std::optional<int64_t> axis = Term(root.operand(root.Is("Split") ? 0 : 2)).ToInt();
  if (!IsPlain(root, root) || rewriter.IsInLoop(root) || root.output_count() < 2 ||
      (axis != -1 && axis != whole->shape().rank() - 1)) {
    return Outcome::Declined("it does not split the last axis");
  }
  const std::optional<Heads> heads = ReadHeads(root.outputs(), root);
  if (!heads) return Outcome::Declined("its parts are not all reshaped and transposed alike");

  // The new axis, which counts the parts, goes first, where unpacking it copies nothing.
  const int64_t place = std::ssize(heads->shape) - 2;
  Ints shape = heads->shape;
  shape.insert(shape.begin() + place, root.output_count());
  Ints order = {place};
  for (int64_t old : heads->order) order.push_back(old < place ? old : old + 1);
  Builder build(rewriter);
  Value* stacked = build.Op(
      "Transpose", {build.Op("Reshape", {whole, build.Vector(shape)}), build.Vector(order)});
  Value* unpacked = build.Op("Unpack", {stacked}, {{"num", root.output_count()}});
  if (unpacked == nullptr) return Outcome::Declined("the result cannot be built");
  Nodes matched = {&root};
  matched.insert(matched.end(), heads->nodes.begin(), heads->nodes.end());
  Values tails;
  for (size_t i = 1; i < heads->nodes.size(); i += 2) tails.push_back(heads->nodes[i]->output());
  return rewriter.Commit({matched, tails, unpacked->producer()->outputs()});
}

Outcome ShiftThroughSplit(Node& root, Rewriter& rewriter) {
  const int side = root.operand(0)->constant() != nullptr ? 1 : 0;
  Value& part = *root.operand(side);
  Node& split = *part.producer();
  const Tensor* shift = FreeConstant(*root.operand(1 - side));
  if (!split.Is("Split") || part.use_count() != 1 || shift == nullptr || shift->rank() > 0) {
    return Outcome::Declined("it does not add a scalar to a part that only it reads");
  }
  Node& biased = *split.operand(1)->producer();
  const std::optional<int64_t> axis = Term(split.operand(0)).ToInt();
  const bool is_plain = IsPlain(root, root) && IsPlain(split, root) && IsPlain(biased, root) &&
                        !rewriter.IsInLoop(root);
  const Tensor* bias = is_plain && biased.Is("BiasAdd") && biased.output()->use_count() == 1
                           ? FreeConstant(*biased.operand(1))
                           : nullptr;
  if (bias == nullptr || bias->size() % split.output_count() != 0 ||
      biased.attr("data_format").as_string() != "NHWC" ||
      (axis != -1 && axis != biased.output()->shape().rank() - 1)) {
    return Outcome::Declined("the split does not cut up a constant bias");
  }
  // As for any bias: a large shift might cancel it.
  const bool is_wide = bias->dtype() == DType::kF32 || bias->dtype() == DType::kF64;
  if (!is_wide || !(std::abs(shift->RealAt(0)) <= kLargestShift) ||
      !biased.operand(0)->producer()->Is("MatMul")) {
    return Outcome::Declined("regrouping the sum could cost more than rounding");
  }

  Builder build(rewriter);
  const Ints width = {bias->size() / split.output_count()};
  std::vector<Tensor> shifts(split.output_count(), Tensor::Splat(bias->dtype(), width, 0));
  shifts[part.port()] = shift->Reshaped(width);
  Value* sum = build.Op("AddV2", {biased.operand(1), build.Joined(std::move(shifts), 0)});
  Value* shifted =
      build.Like(split, {split.operand(0), build.Like(biased, {biased.operand(0), sum})});
  if (shifted == nullptr) return Outcome::Declined("the result cannot be built");
  Values old_values = split.outputs();
  old_values[part.port()] = root.output();
  return rewriter.Commit({{&root, &split, &biased}, old_values, shifted->producer()->outputs()});
}

}  // namespace

std::vector<Rule> SiblingRules() {
  constexpr const char* kLocation = "src/rules/sibling_rules.cc";
  return {
      {
          .name = "merge-sibling-layers",
          .law = "Layers that read one value alike are slices of one layer with their weights side "
                 "by side, which starts once.",
          .location = kLocation,
          .stage = Rule::kLower,
          .roots = {Op::Named("MatMul"), Op::Named("Conv2D")},
          .examples =
              {{.text = "x = f32[?,3]; Mul(BiasAdd(MatMul(x, const f32[3,2]), const f32[2]), "
                        "BiasAdd(MatMul(x, const f32[3,2]), const f32[2]))",
                .gives = "Mul(SplitV(BiasAdd(MatMul(_, const), const), const, const), SplitV@1)"},
               {.text =
                    "x = f32[?,2,2,3]; a = Conv2D(x, const f32[1,1,3,2]) {strides = [1,1,1,1], "
                    "padding "
                    "= \"SAME\"};"
                    "b = Conv2D(x, const f32[1,1,3,4]) {strides = [1,1,1,1], padding = \"SAME\"};"
                    "c = Conv2D(x, const f32[1,1,3,1]) {strides = [1,1,1,1], padding = \"SAME\"};"
                    "ConcatV2(Relu(a), x, Relu(b), Relu(c), 3)",
                .gives = "ConcatV2(SplitV(Relu(Conv2D(_, const)), const, const), _, SplitV@1, "
                         "SplitV@2, const)"},
               {"x = f32[?,3]; Mul(Relu(MatMul(x, const f32[3,2])), Tanh(MatMul(x, const "
                "f32[3,2])))",
                false},
               {"x = f32[?,3]; Mul(MatMul(x, const f32[3,2]), MatMul(x, f32[3,2]))", false},
               {"x = f32[?,3]; Mul(MatMul(x, const f32[3,3]), MatMul(x, const f32[3,3]) "
                "{transpose_b = true})",
                false},
               {"x = f32[100000,3]; Mul(MatMul(x, const f32[3,2]), MatMul(x, const f32[3,2]))",
                false},
               {"x = f32[?,2,2,4]; Mul(Conv2D(x, const f32[1,1,2,2]) {strides = [1,1,1,1], padding "
                "= \"SAME\"}, Conv2D(x, const f32[1,1,2,2]) {strides = [1,1,1,1], padding = "
                "\"SAME\"})",
                false}},
          .apply = MergeSiblings,
      },
      {
          .name = "unpack-heads",
          .law = "Parts that are each cut into heads and transposed alike can be cut and "
                 "transposed together.",
          .location = kLocation,
          .stage = Rule::kLower,
          .roots = {Op::Named("Split"), Op::Named("SplitV")},
          .examples = {{.text = "s = Split(1, f32[?,12]) {num_split = 2}; Sub(Transpose(Reshape(s, "
                                "[-1,2,3]), [1,0,2]), Transpose(Reshape(s:1, [-1,2,3]), [1,0,2]))",
                        .gives = "Sub(Unpack(Transpose(Reshape(_, const), const)), Unpack@1)"},
                       {"s = Split(0, f32[4,6]) {num_split = 2}; Sub(Transpose(Reshape(s, "
                        "[-1,2,3]), [1,0,2]), Transpose(Reshape(s:1, [-1,2,3]), [1,0,2]))",
                        false},
                       {"s = Split(1, f32[2,8]) {num_split = 2}; Sub(Transpose(Reshape(s, "
                        "[2,2,2]), [1,0,2]), Transpose(Reshape(s:1, [2,2,2]), [2,0,1]))",
                        false},
                       {"s = Split(1, f32[2,8]) {num_split = 2}; Sub(Transpose(Reshape(s, "
                        "[4,1,2]), [1,0,2]), Transpose(Reshape(s:1, [4,1,2]), [1,0,2]))",
                        false}},
          .apply = UnpackHeads,
      },
      {
          .name = "shift-through-split",
          .law = "A shift of one part of a layer's output, such as an LSTM's forget bias, joins "
                 "that part of its bias.",
          .location = kLocation,
          .roots = {Op::Named("Add"), Op::Named("AddV2")},
          .examples = {{.text =
                            "s = Split(1, BiasAdd(MatMul(f32[?,3], const f32[3,4]), const f32[4])) "
                            "{num_split = 2}; Mul(s, AddV2(s:1, 1.0))",
                        .gives =
                            "Mul(Split(const, BiasAdd(MatMul, AddV2(const, const))), Split@1)"},
                       {"s = Split(1, BiasAdd(MatMul(f32[?,3], const f32[3,4]), const f32[4])) "
                        "{num_split = 2}; Mul(s:1, AddV2(s:1, 1.0))",
                        false},
                       {"s = Split(0, BiasAdd(MatMul(f32[2,3], const f32[3,4]), const f32[4])) "
                        "{num_split = 2}; Mul(s, AddV2(s:1, 1.0))",
                        false},
                       {"s = Split(1, BiasAdd(MatMul(f32[?,3], const f32[3,4]), const f32[4])) "
                        "{num_split = 2}; Mul(s, AddV2(s:1, 1e8))",
                        false}},
          .apply = ShiftThroughSplit,
      },
  };
}

}  // namespace graphrw
