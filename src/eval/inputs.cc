#include "eval/inputs.h"

#include <algorithm>
#include <random>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"
#include "eval/request.h"
#include "eval/schedule.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "ops/compute.h"
#include "ops/definition.h"
#include "ops/numeric.h"
#include "ops/traits.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr int64_t kMaxInputElements = 1 << 27;
constexpr int64_t kSmallIntegers = 10;
constexpr int64_t kByteValues = 256;

// Are the elements of its result those of its operand `index`?
bool PassesOn(const Node& node, int index) {
  const ops::OpDefinition* definition = ops::FindDefinition(node.op());
  const bool moves = definition != nullptr && definition->Has(ops::kMovesElements);
  return node.Is("Cast") || (moves && ops::IsDataOperand(node.op(), index, node.operand_count()));
}

const Tensor* ConstantBehind(const Value* value) { return SkipIdentities(*value).constant(); }

// How many rows a node can pick from by its operand `index`, if that is known.
std::optional<int64_t> RowsPickedBy(const Node& node, int index) {
  auto scalar = [&](int operand) -> std::optional<int64_t> {
    const Tensor* tensor = ConstantBehind(node.operand(operand));
    if (tensor == nullptr || tensor->size() != 1 || !IsInteger(tensor->dtype()))
      return std::nullopt;
    return tensor->IntAt(0);
  };
  if (node.Is("OneHot") && index == 0) return scalar(1);
  if (index == 1 && node.Is("ResourceGather")) return 2;
  if (index != 1 || !(node.Is("Gather") || node.Is("GatherV2"))) return std::nullopt;
  const Tensor* table = ConstantBehind(node.operand(0));
  const std::optional<int64_t> axis = node.Is("Gather") ? 0 : scalar(2);
  if (table == nullptr || !axis) return 2;
  return Shape::Of(table->shape()).dim(*axis).factor();
}

// Visits each use of the elements of `input`, wherever they have been moved or cast.
void ForEachRead(const Value& input, absl::FunctionRef<void(const Use&)> visit) {
  std::vector<const Value*> pending = {&input};
  absl::flat_hash_set<const Node*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      visit(use);
      const Node& user = *use.user();
      if (!PassesOn(user, use.index()) || !seen.insert(&user).second) continue;
      for (const Value* output : user.outputs()) pending.push_back(output);
    }
  }
}

// The integers of `input` should be from 0 to below this.
int64_t IntegerBound(const Value& input) {
  std::optional<int64_t> rows;
  bool is_mask = false;
  ForEachRead(input, [&](const Use& use) {
    is_mask |= !IsInteger(use.value()->dtype());
    if (const std::optional<int64_t> picked = RowsPickedBy(*use.user(), use.index()))
      rows = std::min(rows.value_or(*picked), *picked);
  });
  if (rows) return std::clamp<int64_t>(*rows, 1, ElementSize(input.dtype()) < 4 ? 127 : INT32_MAX);
  return input.dtype() == DType::kU8 ? kByteValues : is_mask ? 2 : kSmallIntegers;
}

// Is the first arithmetic on `input` what centres or scales bytes, such as a division by 255?
bool HoldsPixels(const Value& input) {
  constexpr double kLeast = 50;
  bool holds_pixels = false;
  ForEachRead(input, [&](const Use& use) {
    const Node& user = *use.user();
    const Tensor* other =
        user.operand_count() == 2 ? ConstantBehind(user.operand(1 - use.index())) : nullptr;
    if (other == nullptr || !IsFloating(other->dtype())) return;
    const bool is_shift =
        user.Is("Sub") || user.Is("Add") || user.Is("AddV2") || user.Is("BiasAdd");
    if (!user.Is("Mul") && !user.Is("RealDiv") && !is_shift) return;
    const double size = user.Is("Mul") ? 1 / MaxMagnitude(*other) : MaxMagnitude(*other);
    holds_pixels |= size >= kLeast && size <= kByteValues;
  });
  return holds_pixels;
}

// The words of the model's vocabularies, without which every lookup would give its default.
std::vector<absl::string_view> KnownWords(const Module& module,
                                          absl::Span<const Setup::Asset> assets) {
  std::vector<absl::string_view> words;
  for (const Setup::Asset& asset : assets)
    absl::c_copy(absl::StrSplit(asset.contents, absl::ByAnyChar("\r\n"), absl::SkipEmpty()),
                 std::back_inserter(words));
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      const Tensor* texts = node->is_constant() ? node->output()->constant() : nullptr;
      if (texts == nullptr || texts->dtype() != DType::kString || texts->size() < 2) continue;
      for (int64_t i = 0; i < texts->stored_size(); ++i) words.emplace_back(texts->string_at(i));
    }
  }
  return words;
}

// Three of four of `texts` become known words.
Tensor WithWords(const Tensor& texts, const std::vector<absl::string_view>& words,
                 std::mt19937& random) {
  if (words.empty()) return texts;
  std::vector<std::string> mixed;
  mixed.reserve(texts.size());
  for (int64_t i = 0; i < texts.size(); ++i)
    mixed.emplace_back(i % 4 == 2 ? texts.string_at(i) : words[random() % words.size()]);
  return Tensor::Strings(texts.shape(), std::move(mixed));
}

}  // namespace

absl::StatusOr<Tensor> RandomTensor(DType dtype, const Ints& shape, double low, double high,
                                    std::mt19937& random) {
  const int64_t size = ElementCount(shape).value_or(INT64_MAX);
  if (size > kMaxInputElements) return absl::ResourceExhaustedError("it is too large to be seeded");
  // The standard's distributions differ between libraries.
  auto draw = [&] { return low + (high - low) * std::ldexp(static_cast<double>(random()), -32); };
  if (dtype == DType::kString) {
    std::vector<std::string> strings(size);
    for (std::string& text : strings) text = absl::StrCat(std::floor(draw()));
    return Tensor::Strings(shape, std::move(strings));
  }
  if (ops::WideType(dtype) == DType::kUnknown) {
    return Unsupported("there are no seeded values of type ", DTypeName(dtype));
  }
  Tensor wide = Tensor::Uninitialized(ops::WideType(dtype), shape);
  ops::VisitWide(dtype, [&]<typename T>(T) {
    for (T& element : wide.mutable_values<T>()) {
      element = dtype == DType::kBool ? T(random() % 2)
                : IsFloating(dtype)   ? T(draw())
                                      : T(static_cast<int64_t>(std::floor(draw())));
    }
  });
  return ops::Narrowed(wide, dtype);
}

absl::StatusOr<Tensor> SeededFor(const Value& value, DType dtype, const Ints& shape,
                                 const InputOptions& options, std::mt19937& random) {
  if (!IsFloating(dtype) && !IsComplex(dtype))
    return RandomTensor(dtype, shape, 0, static_cast<double>(IntegerBound(value)), random);
  const double high = options.positive && HoldsPixels(value) ? kByteValues - 1 : options.scale;
  ASSIGN_OR_RETURN(const Tensor real,
                   RandomTensor(IsComplex(dtype) ? DType::kF32 : dtype, shape,
                                options.positive ? 0 : -options.scale, high, random));
  ASSIGN_OR_RETURN(Tensors seeded, Compute(Op::Named("Cast"), {{"DstT", dtype}}, {real}));
  return std::move(seeded[0]);
}

absl::StatusOr<NamedTensors> MakeInputs(const Module& module, absl::Span<const std::string> outputs,
                                        const NamedTensors& given, const InputOptions& options) {
  ASSIGN_OR_RETURN(const eval::Request request, eval::ResolveRequest(module.graph, given, outputs));
  ASSIGN_OR_RETURN(const eval::Schedule schedule, eval::MakeSchedule(module.graph, request));
  std::map<std::string, const Node*> placeholders;
  for (const eval::Schedule::Step& step : schedule.frames[0].steps) {
    if (step.node != nullptr && step.node->op().role() == Op::kInput &&
        step.node->operand_count() == 0) {
      placeholders.emplace(step.node->name(), step.node);
    }
  }
  for (const Setup::Asset& asset : options.assets)
    placeholders.erase(std::string(ParseTensorName(asset.tensor).node));

  // Seeded inputs take the sizes of those that were given.
  PreferredSizes sizes = options.sizes;
  ShapeFitter fitter(module);
  auto tensor = given.begin();
  for (const Value* value : request.fed) {
    const Shape declared = value->producer()->attr("shape").as_shape();
    const Ints& shape = (tensor++)->second.shape();
    fitter.Fix(*value, shape);
    for (int axis = 0; axis < declared.rank() && axis < std::ssize(shape); ++axis) {
      if (!declared.dim(axis).is_static())
        (axis == 0 ? sizes.batch_size : sizes.other_size) = shape[axis];
    }
  }
  NamedTensors inputs = given;
  std::mt19937 random(options.seed);
  for (const auto& [name, node] : placeholders) {
    const Value& value = *node->output();
    const Ints shape = fitter.Fit(value, node->attr("shape").as_shape(), sizes);
    const absl::StatusOr<Tensor> seeded = SeededFor(value, value.dtype(), shape, options, random);
    RETURN_IF_ERROR(At("input " + Quoted(name), seeded.status()));
    inputs[name] = value.dtype() == DType::kString
                       ? WithWords(*seeded, KnownWords(module, options.assets), random)
                       : *seeded;
  }
  return inputs;
}

}  // namespace graphrw
