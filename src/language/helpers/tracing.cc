// Helpers that follow a value back through the graph. Each gives up after a fixed number of steps.
#include <array>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "language/helpers/families.h"
#include "ops/compute.h"
#include "ops/definition.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

constexpr int kMostSteps = 64;
constexpr int kFewEdges = 8;

template <size_t kCount>
bool IsOneOf(const Node& node, const std::array<absl::string_view, kCount>& ops) {
  return node.is_pure() && absl::c_linear_search(ops, node.op().name());
}

// The operand whose shape the output of a pure node has, or null.
Value* OperandOfSameShape(const Node& node, const Shape& shape) {
  // Whoever looked behind it would need a shield of its own.
  if (node.Is("Shield")) return nullptr;
  if (!node.is_pure() || node.operand_count() > kFewEdges) return nullptr;
  for (Value* operand : node.operands()) {
    const bool is_same = HasTrait(node.op(), kUnaryElementwise) || operand->shape().SameAs(shape);
    if (is_same && operand->dtype() != DType::kUnknown) return operand;
  }
  return nullptr;
}

bool HasShapeQuery(const Value& value) {
  int seen = 0;
  for (const Use& use : value.uses()) {
    if (use.user()->Is("Shape")) return true;
    if (++seen == kFewEdges) break;
  }
  return false;
}

// On a chain that is too long to follow to its start, the queries gather at a few places. Were each
// to move all the way in stages, the time would be quadratic.
std::optional<Value*> ShapeSource(const Value& value) {
  constexpr int kLongestChain = 256;
  std::optional<Value*> queried;
  Value* source = OperandOfSameShape(*value.producer(), value.shape());
  for (int step = 0; step < kLongestChain && source != nullptr; ++step) {
    Value* earlier = OperandOfSameShape(*source->producer(), value.shape());
    if (earlier == nullptr) return source;
    if (HasShapeQuery(*source)) queried = source;
    source = earlier;
  }
  return queried;
}

bool IsModelInput(const Value& value) {
  const Node* node = value.producer();
  for (int step = 0; step < kMostSteps && (node->Is("Pad") || node->Is("Cast")); ++step)
    node = node->operand(0)->producer();
  return node->op().role() == Op::kInput;
}

bool FollowsImageOp(const Value& value) {
  std::vector<const Value*> seen = {&value};
  for (size_t i = 0; i < seen.size() && i < kMostSteps; ++i) {
    if (seen[i]->shape().rank() != 4) continue;
    const Node& node = *seen[i]->producer();
    if (node.attr("data_format").as_string() == "NHWC") return true;
    for (const Use& use : node.operand_uses().subspan(0, kMostSteps)) seen.push_back(use.value());
  }
  return false;
}

// A user without outputs, such as the graph's sink, has no value to give.
std::optional<Value*> OnlyUser(const Value& value) {
  const Node* user = value.use_count() == 1 ? value.uses().begin()->user() : nullptr;
  return user != nullptr && user->output_count() > 0 ? std::optional(user->output()) : std::nullopt;
}

std::optional<Value*> BehindMoves(const Value& x) {
  std::optional<Value*> source;
  const Node* node = x.producer();
  for (int steps = 0; steps < kMostSteps; ++steps, node = (*source)->producer()) {
    if (!HasTrait(node->op(), kPermutes)) break;
    source = node->operand(0);
  }
  return source;
}

bool IsMovedIntoLoop(const Value& x) {
  const Value* source = BehindMoves(x).value_or(nullptr);
  for (const Value* value = &x; source != nullptr && value != source;
       value = value->producer()->operand(0)) {
    if (value->producer()->Is("Enter")) return true;
  }
  return false;
}

bool MapsLaterOutput(const Value& x) {
  const Value* value = &x;
  for (int steps = 0; steps < kMostSteps; ++steps) {
    const Node& node = *value->producer();
    if (!HasTrait(node.op(), kUnaryElementwise)) break;
    value = node.operand(0);
  }
  return value != &x && value->port() > 0;
}

int64_t LayoutRun(const Value& value) {
  int64_t length = 0;
  for (const Node* node = value.producer(); length < kMostSteps;
       node = node->operand(0)->producer(), ++length) {
    if (!HasTrait(node->op(), kReshaping) && !node->Is("Transpose")) break;
  }
  return length;
}

bool MovesWholeRows(const Node& node) {
  if (node.operand_count() == 0 || node.output_count() == 0) return false;
  const Shape& input = node.operand(0)->shape();
  if (HasTrait(node.op(), kReshaping)) return input.dim(-1).SameAs(node.output()->shape().dim(-1));
  if (!node.Is("Transpose") && !node.Is("Roll")) return false;
  const Ints axes = Term(node.operand(node.operand_count() - 1)).ToInts().value_or(Ints{-1});
  if (node.Is("Transpose")) return !axes.empty() && axes.back() == std::ssize(axes) - 1;
  return input.has_rank() && absl::c_none_of(axes, [&](int64_t axis) {
           return axis == -1 || axis == input.rank() - 1;
         });
}

bool ReachesLayer(const Value& start) {
  constexpr auto kScaleOrShift =
      std::to_array<absl::string_view>({"Mul", "RealDiv", "Add", "AddV2", "Sub"});

  const Value* value = &start;
  for (int step = 0; step < kMostSteps && value->use_count() == 1; ++step) {
    const Node& user = *value->uses().begin()->user();
    const bool takes_constant = user.operand_count() == 2 && user.operand(1)->constant() != nullptr;
    if (takes_constant && user.is_pure() && HasTrait(user.op(), kMatrixProduct)) return true;
    if (!(takes_constant && IsOneOf(user, kScaleOrShift)) &&
        !(user.operand(0) == value && MovesWholeRows(user)))
      break;
    value = user.output();
  }
  return false;
}

bool AreAllComputed(const Values& values) {
  return absl::c_none_of(values, [](const Value* value) { return value->constant() != nullptr; });
}

std::optional<Tensor> ValueOf(const Value& value) {
  if (value.constant() != nullptr) return *value.constant();
  const Node& node = *value.producer();
  std::vector<Tensor> operands;
  for (const Value* operand : node.operands()) {
    if (operand->constant() == nullptr) return std::nullopt;
    operands.push_back(*operand->constant());
  }
  if (!node.is_pure()) return std::nullopt;
  // Decoding makes weights wider, but a splat that is spelled out could take any amount of memory.
  int64_t room = 1 << 20;
  for (const Tensor& operand : operands) room += int64_t{sizeof(double)} * operand.stored_bytes();
  absl::StatusOr<Tensors> outputs = Compute(node.op(), node.attrs(), operands, {.max_bytes = room});
  return outputs.ok() ? std::optional((*outputs)[value.port()]) : std::nullopt;
}

bool HaveSameGrid(const Node& a, const Node& b) {
  auto same_attr = [&](const AttrSignature& attr) {
    return a.attr(attr.name) == b.attr(attr.name);
  };
  if (a.op() != b.op() || !a.is_pure() || !absl::c_all_of(a.op().attrs(), same_attr)) return false;
  for (int i = 1; i < a.operand_count(); ++i) {
    if (!AreSame(*a.operand(i), *b.operand(i))) return false;
  }
  return true;
}

bool IsOnGridOf(const Value& value, const Node& quantizer) {
  std::vector<const Value*> pending = {&value};
  for (int step = 0; step < kMostSteps && !pending.empty(); ++step) {
    const Value& next = *pending.back();
    pending.pop_back();
    const bool is_zero = next.constant() != nullptr && next.constant()->SplatValue() == 0.0;
    if (is_zero || HaveSameGrid(*next.producer(), quantizer)) continue;
    if (next.producer()->operand_count() > kMostSteps) return false;
    const Values moved = MovedOperands(*next.producer());
    if (moved.empty()) return false;
    pending.insert(pending.end(), moved.begin(), moved.end());
  }
  return pending.empty();
}

// An integer: `offset`, plus element `index` of `base` if there is one.
struct Sum {
  int64_t offset = 0;
  const Value* base = nullptr;
  int64_t index = 0;
};
using Sums = std::vector<Sum>;

class SumTracer {
 public:
  // The elements of a small integer tensor; empty for any other value.
  Sums Trace(const Value& value) {
    const std::optional<int64_t> size = StaticValue(value.shape().element_count());
    if (!size || *size > kMostSteps || !value.shape().is_static() || !IsInteger(value.dtype()))
      return {};
    const Node& node = *value.producer();
    Sums sums;
    if (const Tensor* constant = value.constant()) {
      for (int64_t element : constant->ToInts()) sums.push_back({element});
    } else if (--steps_left_ > 0) {
      if (ops::FindDefinition(node.op()) != nullptr &&
          ops::FindDefinition(node.op())->Has(ops::kMovesElements))
        sums = TraceMove(node, value.port());
      if (IsOneOf(node, std::to_array<absl::string_view>({"Add", "AddV2"})))
        sums = TraceAdd(node, *size);
    }
    if (std::ssize(sums) == *size) return sums;
    sums.clear();
    for (int64_t i = 0; i < *size; ++i) sums.push_back({0, &value, i});
    return sums;
  }

 private:
  Sums TraceAdd(const Node& node, int64_t size) {
    const Sums a = Trace(*node.operand(0));
    const Sums b = Trace(*node.operand(1));
    auto broadcasts = [&](const Sums& sums) {
      return sums.size() == 1 || std::ssize(sums) == size;
    };
    Sums sums;
    for (int64_t i = 0; i < size && broadcasts(a) && broadcasts(b); ++i) {
      const Sum& x = a[i % a.size()];
      const Sum& y = b[i % b.size()];
      Sum& sum = sums.emplace_back(x.base != nullptr ? x : y);
      if ((x.base != nullptr && y.base != nullptr) ||
          __builtin_add_overflow(x.offset, y.offset, &sum.offset))
        return {};
    }
    return sums;
  }

  // Runs the op on the elements' numbers, to see where each goes.
  Sums TraceMove(const Node& node, int port) {
    Sums all = {Sum()};  // The op may fill in zeros.
    std::vector<Tensor> operands;
    for (const Value* operand : node.operands()) {
      if (!node.is_pure() ||
          !ops::IsDataOperand(node.op(), static_cast<int>(operands.size()), node.operand_count())) {
        if (operand->constant() == nullptr) return {};
        operands.push_back(*operand->constant());
        continue;
      }
      const Sums sums = Trace(*operand);
      if (!operand->shape().element_count().Is(std::ssize(sums))) return {};
      Ints numbers(sums.size());
      absl::c_iota(numbers, std::ssize(all));
      operands.push_back(Tensor::OfInts(DType::kI64, operand->shape().extents(), numbers));
      all.insert(all.end(), sums.begin(), sums.end());
    }
    const absl::StatusOr<Tensors> moved = Compute(node.op(), node.attrs().Without("T"), operands);
    Sums sums;
    for (int64_t number : moved.ok() ? (*moved)[port].ToInts() : Ints())
      sums.push_back(all[number]);
    return sums;
  }

  int steps_left_ = kMostSteps;
};

std::optional<Ints> Difference(const Value& a, const Value& b) {
  const Sums left = SumTracer().Trace(a);
  const Sums right = SumTracer().Trace(b);
  if (left.empty() || left.size() != right.size()) return std::nullopt;
  Ints difference(left.size());
  for (size_t i = 0; i < left.size(); ++i) {
    const bool cancels = left[i].base == right[i].base && left[i].index == right[i].index;
    if (!cancels || __builtin_sub_overflow(left[i].offset, right[i].offset, &difference[i]))
      return std::nullopt;
  }
  return difference;
}

}  // namespace

std::vector<Helper> TracingHelpers() {
  return {
      MakeHelper(
          "uses(x): how many operands read it",
          +[](const Value& x) { return int64_t{x.use_count()}; }),
      MakeHelper(
          "control_inputs(x): how many control inputs its node has",
          +[](const Node& x) { return int64_t{x.control_count()}; }),
      MakeHelper(
          "is_output(x): is it an output of the model?",
          +[](const Node& x) { return x.is_pinned(); }),
      MakeHelper("only_user(x): the first output of the one node that reads it", OnlyUser),
      MakeHelper(
          "maps_later_output(x): do unary ops make it of another output than a node's first?",
          MapsLaterOutput),
      MakeHelper("behind_moves(x): the value of which one or more ops that only move or check "
                 "elements make x",
                 BehindMoves),
      MakeHelper("is_moved_into_loop(x): is one of those ops the Enter of a TensorFlow 1 loop?",
                 IsMovedIntoLoop),
      MakeHelper("layout_run(x): how many reshapes and transposes in a row give x", LayoutRun),
      MakeHelper("moves_whole_rows(m): is it a reshape, transpose or roll that leaves the last "
                 "axis alone?",
                 MovesWholeRows),
      MakeHelper("reaches_layer(x): do only such ops, scales and shifts lead from x to a product "
                 "with constant weights?",
                 ReachesLayer),
      MakeHelper("all_computed(xs): is none of them a constant?", AreAllComputed),
      MakeHelper("follows_image_op(x): does it come, at rank 4 all the way, from an op with the "
                 "format NHWC?",
                 FollowsImageOp),
      MakeHelper(
          "shape_source(x): an earlier value that x is computed from, and that has its shape",
          ShapeSource),
      MakeHelper("is_model_input(x): is it an input, perhaps padded or cast?", IsModelInput),
      MakeHelper(
          "value_of(x): the constant that its node gives, even if folding would leave the node",
          ValueOf),
      MakeHelper("is_on_grid_of(x, q): was x quantized as q quantizes, and only moved since?",
                 IsOnGridOf),
      MakeHelper(
          "difference(a, b): a - b, if what is not constant in these small integer tensors cancels",
          Difference),
  };
}

}  // namespace graphrw
