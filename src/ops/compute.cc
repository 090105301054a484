#include "ops/compute.h"

#include <numeric>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/cpu.h"
#include "ops/definition.h"
#include "ops/movement.h"
#include "support/status.h"

namespace graphrw {
namespace {

using ops::KernelContext;
using ops::OpDefinition;

// About a second of work.
constexpr int64_t kMostWork = int64_t{1} << 32;
// A vector this short takes about as much room as the nodes that would decode it.
constexpr int64_t kLongestSetting = 256;

// Unlike Op::AttrsFor, this allocates nothing.
absl::Status CheckSignature(Op op, absl::Span<const Tensor> operands) {
  const int count = static_cast<int>(operands.size());
  if (count == 0) return Invalid("it has no operands");
  absl::InlinedVector<const ArgSignature*, 4> args;
  for (int i = 0; i < count; ++i) {
    const ArgSignature* arg = args.emplace_back(ops::InputAt(op, i, count));
    if (arg == nullptr) return Invalid("it does not take ", count, " operands");
    DType wanted = arg->dtype;
    for (int earlier = 0; earlier < i && wanted == DType::kUnknown; ++earlier) {
      if (!arg->type_attr.empty() && args[earlier]->type_attr == arg->type_attr) {
        wanted = operands[earlier].dtype();
      }
    }
    const DType dtype = operands[i].dtype();
    const bool is_bad_size = !IsSignedInteger(dtype) &&
                             arg->type_attr != op.outputs()[0].type_attr &&
                             DeterminesShape(op, arg->name);
    if (is_bad_size || (wanted != DType::kUnknown && dtype != wanted)) {
      return Invalid("its operand '", arg->name, "' has the wrong type");
    }
    if (!operands[i].is_plain() && dtype != DType::kString) {
      return Unsupported("there is no kernel for ", DTypeName(dtype));
    }
  }
  return absl::OkStatus();
}

absl::Status FindOutputShapes(const OpDefinition& definition, KernelContext& c) {
  c.SetOutput(0, definition.shape(c));
  if (c.failure() != nullptr) return Invalid(c.failure());
  if (definition.Has(ops::kDataDependent)) return absl::OkStatus();
  for (const Shape& shape : c.outputs()) {
    if (!shape.is_static()) return Unsupported("there is no kernel for operands like these");
    if (!ElementCount(shape.extents())) return Invalid("its result has too many elements");
  }
  return absl::OkStatus();
}

// May the kernel expand its operands and allocate its outputs?
absl::Status CheckMemory(const KernelContext& c, DType dtype) {
  for (const Tensor& operand : c.operands()) {
    if (operand.stored_size() < operand.size()) {
      RETURN_IF_ERROR(c.CheckFits(operand.dtype(), operand.shape()));
    }
  }
  for (const Shape& shape : c.outputs()) {
    if (shape.is_static()) RETURN_IF_ERROR(c.CheckFits(dtype, shape.extents()));
  }
  return absl::OkStatus();
}

// Moves strings by moving their indices in a pool.
absl::StatusOr<Tensors> MoveStrings(const KernelContext& c) {
  RETURN_IF_ERROR(CheckMemory(c, DType::kString));
  std::vector<absl::string_view> pool = {""};
  std::vector<Tensor> operands(c.operands().begin(), c.operands().end());
  for (Tensor& operand : operands) {
    if (operand.dtype() != DType::kString) continue;
    Tensor indices = Tensor::Uninitialized(DType::kI64, operand.shape());
    std::iota(indices.mutable_values<int64_t>().begin(), indices.mutable_values<int64_t>().end(),
              std::ssize(pool));
    for (int64_t i = 0; i < operand.size(); ++i) pool.emplace_back(operand.string_at(i));
    operand = std::move(indices);
  }
  ASSIGN_OR_RETURN(Tensors results, Compute(c.op(), c.attrs(), operands, c.options()));
  for (Tensor& result : results) {
    int64_t bytes = 0;
    for (int64_t index : result.values<int64_t>()) bytes += std::ssize(pool[index]);
    RETURN_IF_ERROR(c.CheckFits(DType::kU8, {bytes}));
    std::vector<std::string> strings;
    for (int64_t index : result.values<int64_t>()) strings.emplace_back(pool[index]);
    result = Tensor::Strings(result.shape(), std::move(strings));
  }
  return results;
}

// The type of the elements that it moves or computes on.
DType DataType(const OpDefinition& definition, const KernelContext& c) {
  for (int i = 0; definition.Has(ops::kMovesElements) && i < c.operand_count(); ++i) {
    if (ops::IsDataOperand(c.op(), i, c.operand_count())) return c.dtype(i);
  }
  return c.dtype(0);
}

}  // namespace

bool HasKernel(Op op) {
  const OpDefinition* definition = ops::FindDefinition(op);
  return definition != nullptr && definition->kernel != nullptr;
}

absl::StatusOr<Tensors> Compute(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                                const ComputeOptions& options) {
  if (!HasKernel(op)) return Unsupported("there is no kernel for this op");
  const OpDefinition& definition = *ops::FindDefinition(op);
  if (definition.Has(ops::kApproximate) && !options.may_approximate)
    return Unsupported("there is no exact kernel for this op");
  RETURN_IF_ERROR(CheckSignature(op, operands));
  KernelContext c(op, attrs, operands, options);
  const ops::FlushSubnormals flush;
  RETURN_IF_ERROR(FindOutputShapes(definition, c));
  const DType dtype = DataType(definition, c);
  if (definition.Has(ops::kMovesElements) && dtype == DType::kString) return MoveStrings(c);
  if (definition.Has(ops::kRearranges) &&
      (operands[0].stored_size() == 1 || c.outputs()[0].element_count().Is(0))) {
    return Tensors{operands[0].Reshaped(c.extents())};
  }
  if (!definition.Has(ops::kLazy)) RETURN_IF_ERROR(CheckMemory(c, dtype));
  const ops::Kernel for_complex = ops::ComplexKernelFor(c);
  RETURN_IF_ERROR((for_complex != nullptr ? for_complex : definition.kernel)(c));
  return c.TakeResults();
}

absl::StatusOr<Tensors> Fold(Op op, const Attrs& attrs, absl::Span<const Tensor> operands,
                             int64_t room) {
  return Compute(op, attrs, operands,
                 {.max_bytes = room, .max_work = kMostWork, .may_defer = true});
}

bool DecodesWeights(Op op, const Attrs& attrs, absl::Span<const Tensor> operands) {
  if (HasTrait(op, kFakeQuantizes) ||
      (op.declaration() != nullptr && op.declaration()->Has(ops::kUnfolded)))
    return true;
  if (operands.empty() || (operands[0].rank() < 2 && operands[0].size() <= kLongestSetting))
    return false;
  if (op.name() != "Cast") return op.name() == "Dequantize";
  if (operands[0].stored_size() <= kLongestSetting) return false;
  const DType to = op.GetAttr(attrs, "DstT").as_type();
  return IsFloating(to) && IsReal(operands[0].dtype()) && ElementSize(operands[0].dtype()) <= 2 &&
         ElementSize(operands[0].dtype()) < ElementSize(to);
}

}  // namespace graphrw
