#include "ops/definition.h"

#include <array>
#include <atomic>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace graphrw {
namespace ops {
namespace {

constexpr OpDefinition kUndefined = {};

const OpDefinition* Search(absl::string_view name) {
  for (OpFamily family :
       {UnaryOps(), BinaryOps(), ShapeOps(), SlicingOps(), JoiningOps(), LayoutOps(), IndexingOps(),
        ReductionOps(), MatrixOps(), ConvolutionOps(), NormalizationOps(), ImageOps(),
        QuantizationOps(), EightBitOps(), AudioOps(), FlowOps()}) {
    for (const OpDefinition& definition : family) {
      if (definition.name == name) return &definition;
    }
  }
  return &kUndefined;
}

}  // namespace

const OpDefinition* FindDefinition(Op op) {
  // By Op::index(). It starts as zeros, so only the pages in use cost anything.
  static std::array<std::atomic<const OpDefinition*>, 1 << 16> cache;
  if (!op.is_registered()) return nullptr;
  const bool has_slot = op.index() < cache.size();
  const OpDefinition* found =
      has_slot ? cache[op.index()].load(std::memory_order_acquire) : nullptr;
  if (found == nullptr) {
    found = Search(op.name());
    if (has_slot) cache[op.index()].store(found, std::memory_order_release);
  }
  return found == &kUndefined ? nullptr : found;
}

const ArgSignature* InputAt(Op op, int index, int count) {
  auto is_single = [](const ArgSignature& arg) { return !arg.is_list(); };
  const int64_t spare = count - absl::c_count_if(op.inputs(), is_single);
  if (spare < 0) return nullptr;
  absl::string_view list_count;
  auto is_counted = [&](const ArgSignature& arg) {
    return arg.is_list() && arg.count_attr == list_count;
  };
  int64_t lists = 0;
  for (const ArgSignature& arg : op.inputs()) {
    if (arg.is_list() && lists == 0) {
      list_count = arg.count_attr;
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

bool DeterminesShape(Op op, absl::string_view input_name) {
  const ops::OpDefinition* definition = ops::FindDefinition(op);
  if (definition == nullptr || definition->shape_inputs.empty()) return false;
  const auto names = absl::StrSplit(definition->shape_inputs, ' ', absl::SkipEmpty());
  return absl::c_linear_search(names, input_name);
}

}  // namespace graphrw
