#include "verify/seeded_outputs.h"

#include "absl/strings/match.h"
#include "ops/definition.h"
#include "ops/indices.h"
#include "ops/purposes.h"

namespace graphrw {
namespace {

// It stays below 1 in any type, also in a sum with 1, as dropout makes.
constexpr double kLargestUniform = 0.98;

// The type that the users of an unknown op's output expect.
DType TypeOf(const Value& value, const std::vector<Tensor>& operands) {
  if (value.dtype() != DType::kUnknown) return value.dtype();
  for (const Use& use : value.uses()) {
    const absl::StatusOr<DTypes> types = use.user()->op().InputTypes(use.user()->attrs());
    if (types.ok() && use.index() < std::ssize(*types)) return Dereferenced((*types)[use.index()]);
  }
  return operands.empty() ? DType::kF32 : operands[0].dtype();
}

// Which of the op's outputs `port` belongs to, and its place in that list.
std::pair<absl::string_view, int64_t> OutputAt(const Node& node, int64_t port) {
  for (const ArgSignature& output : node.op().outputs()) {
    const int64_t count = node.op().CountOf(output, node.attrs());
    if (port < count) return {output.name, port};
    port -= count;
  }
  return {"", port};
}

// What the op, its attributes or the exporter's notes say of an output's shape.
Shape DeclaredShape(const Node& node, int port, const std::vector<Tensor>& operands) {
  const ops::OpDefinition* definition =
      node.is_understood() ? ops::FindDefinition(node.op()) : nullptr;
  if (definition != nullptr && std::ssize(operands) == node.operand_count()) {
    ops::ShapeContext context(node.op(), node.attrs(), operands);
    context.SetOutput(0, definition->shape(context));
    if (context.failure() == nullptr && port < std::ssize(context.outputs()) &&
        context.outputs()[port].has_rank())
      return context.outputs()[port];
  }
  const auto [name, index] = OutputAt(node, port);
  if (const auto shapes = node.attr("dense_shapes").as_list();
      name == "dense_values" && index < std::ssize(shapes) && !operands.empty()) {
    Ints extents = operands[0].shape();
    for (const int64_t extent : shapes[index].as_shape().extents()) extents.push_back(extent);
    return Shape::Of(extents);
  }
  for (const char* attr : {"output_shapes", "_output_shapes"}) {
    if (const auto shapes = node.attr(attr).as_list(); port < std::ssize(shapes))
      return shapes[port].as_shape();
  }
  if (name == "image" && IsDecoder(node.op()))
    return Shape::Of(
        {48, 64, node.attr("channels").as_int() > 0 ? node.attr("channels").as_int() : 3});
  return {};
}

// A parser's sparse and ragged outputs must agree with each other, so each example gets one entry.
// This gives those of them that are not values.
std::optional<Tensor> PartitionFor(absl::string_view output, DType dtype, int64_t examples) {
  Ints numbers;
  for (int64_t row = 0; row < examples && output == "sparse_indices"; ++row)
    numbers.insert(numbers.end(), {row, 0});
  if (output == "sparse_indices") return Tensor::OfInts(dtype, {examples, 2}, numbers);
  if (output == "sparse_shapes") return ops::Vector(dtype, {examples, 1});
  if (output != "ragged_row_splits") return std::nullopt;
  for (int64_t row = 0; row <= examples; ++row) numbers.push_back(row);
  return ops::Vector(dtype, numbers);
}

absl::StatusOr<Tensor> Drawn(const Node& node, DType dtype, const Ints& shape,
                             const std::vector<Tensor>& operands, std::mt19937& random) {
  if (IsFloating(dtype))
    return RandomTensor(dtype, shape,
                        absl::StrContains(node.op().name(), "Normal") ? -kLargestUniform : 0,
                        kLargestUniform, random);
  auto bound = [&](size_t back, double otherwise) {
    const bool has_bounds = absl::StrContains(node.op().name(), "UniformInt") &&
                            operands.size() > 2 && operands.end()[-back].size() == 1;
    return has_bounds ? operands.end()[-back].RealAt(0) : otherwise;
  };
  return RandomTensor(dtype, shape, bound(2, 0), bound(1, 2), random);
}

}  // namespace

absl::StatusOr<eval::Data> SeededOutputs(const Node& node, const eval::Data& operands,
                                         int64_t first_id, const InputOptions& options,
                                         ShapeFitter& fitter, std::mt19937& random) {
  std::vector<Tensor> tensors;
  for (const eval::Datum& operand : operands) {
    if (const Tensor* tensor = std::get_if<Tensor>(&operand)) tensors.push_back(*tensor);
  }
  const bool parses = absl::StartsWith(node.op().name(), "ParseExample") && !tensors.empty();
  eval::Data outputs;
  for (const Value* value : node.outputs()) {
    const DType dtype = TypeOf(*value, tensors);
    if (dtype == DType::kResource || dtype == DType::kVariant || value->is_reference()) {
      outputs.emplace_back(eval::Opaque{first_id + value->port()});
      continue;
    }
    const absl::string_view name = OutputAt(node, value->port()).first;
    Shape shape = DeclaredShape(node, value->port(), tensors);
    if (parses && name != "dense_values") {
      shape = Shape::Of({tensors[0].size()});
      if (std::optional<Tensor> partition = PartitionFor(name, dtype, tensors[0].size())) {
        outputs.emplace_back(*std::move(partition));
        continue;
      }
    }
    // An op that is not known most often keeps the shape of its first operand, or at least its
    // batch.
    PreferredSizes sizes = options.sizes;
    if (!tensors.empty() && tensors[0].rank() > 0 && !node.op().is_registered())
      sizes.batch_size = tensors[0].shape()[0];
    if (!shape.has_rank() && !tensors.empty() && fitter.Accepts(*value, tensors[0].shape()))
      shape = Shape::Of(tensors[0].shape());
    const Ints extents = fitter.Fit(*value, shape, sizes);
    ASSIGN_OR_RETURN(outputs.emplace_back(),
                     IsRandom(node.op()) || absl::StartsWith(node.op().name(), "StatelessRandom")
                         ? Drawn(node, dtype, extents, tensors, random)
                         : SeededFor(*value, dtype, extents, options, random));
  }
  return outputs;
}

}  // namespace graphrw
