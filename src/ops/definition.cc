#include "ops/definition.h"

#include <array>
#include <atomic>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace graphrw {
namespace ops {
namespace {

constexpr OpDefinition kUndefined = {};

const std::map<absl::string_view, const OpDefinition*>& AllDefinitions() {
  static const auto& all = *[] {
    auto* by_name = new std::map<absl::string_view, const OpDefinition*>;
    for (OpFamily family :
         {UnaryOps(),         BinaryOps(),   ShapeOps(),        SlicingOps(),  JoiningOps(),
          LayoutOps(),        IndexingOps(), ReductionOps(),    MatrixOps(),   ConvolutionOps(),
          NormalizationOps(), ImageOps(),    QuantizationOps(), EightBitOps(), AudioOps(),
          FlowOps(),          ComplexOps(),  DetectionOps(),    DiagonalOps(), GradientOps(),
          RecurrentOps(),     SegmentOps(),  SparseOps(),       StringOps()}) {
      for (const OpDefinition& definition : family) by_name->emplace(definition.name, &definition);
    }
    return by_name;
  }();
  return all;
}

}  // namespace

const OpDefinition* FindDefinition(Op op) {
  // By Op::index(). It starts as zeros, so only the pages in use cost anything.
  static std::array<std::atomic<const OpDefinition*>, 1 << 16> cache;
  if (!op.is_registered() || op.declaration() != nullptr) return op.declaration();
  const bool has_slot = op.index() < cache.size();
  const OpDefinition* found =
      has_slot ? cache[op.index()].load(std::memory_order_acquire) : nullptr;
  if (found == nullptr) {
    const auto entry = AllDefinitions().find(op.name());
    found = entry != AllDefinitions().end() ? entry->second : &kUndefined;
    if (has_slot) cache[op.index()].store(found, std::memory_order_release);
  }
  return found == &kUndefined ? nullptr : found;
}

const ArgSignature* InputAt(Op op, int index, int count) {
  auto is_single = [](const ArgSignature& arg) { return !arg.is_list(); };
  const int64_t spare = count - absl::c_count_if(op.inputs(), is_single);
  if (spare < 0) return nullptr;
  const ArgSignature* first_list = nullptr;
  auto is_counted = [&](const ArgSignature& arg) {
    return arg.is_list() && arg.count_attr == first_list->count_attr &&
           arg.type_list_attr == first_list->type_list_attr;
  };
  int64_t lists = 0;
  for (const ArgSignature& arg : op.inputs()) {
    if (arg.is_list() && lists == 0) {
      first_list = &arg;
      lists = absl::c_count_if(op.inputs(), is_counted);
      if (spare % lists != 0) return nullptr;
    }
    index -= !arg.is_list() ? 1 : is_counted(arg) ? spare / lists : 0;
    if (index < 0) return &arg;
  }
  return nullptr;
}

bool IsDataOperand(Op op, int index, int count) {
  const ArgSignature* arg = InputAt(op, index, count);
  return arg != nullptr && arg->type_attr == op.outputs()[0].type_attr;
}

Shape SameShape(ShapeContext& c) { return c.shape(0); }

Shape ScalarShape(ShapeContext& /*c*/) { return Shape::Scalar(); }

Shape UnknownShape(ShapeContext& /*c*/) { return {}; }

Shape ShapeFromOperand(ShapeContext& c) {
  const std::optional<Dims> dims = c.Vector(0);
  return dims ? Shape(*dims) : Shape();
}

absl::Status Forward(KernelContext& c) { return c.Return(c.operand(0).Reshaped(c.extents())); }

}  // namespace ops

bool HasTrait(Op op, Trait trait) {
  const ops::OpDefinition* definition = ops::FindDefinition(op);
  return definition != nullptr && definition->Has(trait);
}

std::vector<Op> OpsWith(Trait trait) {
  std::vector<Op> found;
  for (const auto& [name, definition] : ops::AllDefinitions()) {
    if (definition->Has(trait)) found.push_back(Op::Named(name));
  }
  return found;
}

bool DeterminesShape(Op op, absl::string_view input_name) {
  const ops::OpDefinition* definition = ops::FindDefinition(op);
  if (definition == nullptr || definition->shape_inputs.empty()) return false;
  const auto names = absl::StrSplit(definition->shape_inputs, ' ', absl::SkipEmpty());
  return absl::c_linear_search(names, input_name);
}

Values MovedOperands(const Node& node) {
  const ops::OpDefinition* definition = node.is_pure() ? ops::FindDefinition(node.op()) : nullptr;
  if (definition != nullptr && definition->Has(kChooses)) return {node.operand(0)};
  Values moved;
  if (definition == nullptr || !definition->Has(ops::kMovesElements)) return moved;
  for (int i = 0; i < node.operand_count(); ++i) {
    if (ops::IsDataOperand(node.op(), i, node.operand_count())) moved.push_back(node.operand(i));
  }
  return moved;
}

bool Commutes(const Node& node) {
  return node.operand_count() == 2 && HasTrait(node.op(), kCommutative) &&
         node.operand(0)->dtype() != DType::kString;
}

}  // namespace graphrw
