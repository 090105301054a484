#include "ops/inference.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <vector>

#include "absl/algorithm/container.h"
#include "ops/definition.h"

namespace graphrw {
namespace {

using ops::kMaxContents;
using ops::OpDefinition;
using ops::ShapeContext;

// Arithmetic on sizes is taken not to wrap around, unless it scales one by more than this.
constexpr int64_t kMaxSymbolFactor = 1 << 24;

// How many elements its contents have, if it may have any.
std::optional<int64_t> ContentsSize(const Value& value) {
  const DType dtype = value.dtype();
  if (dtype != DType::kI32 && dtype != DType::kI64 && dtype != DType::kBool) return std::nullopt;
  if (value.is_reference() || !value.shape().is_static()) return std::nullopt;
  const Dim count = value.shape().element_count();
  if (!count.is_static() || count.factor() > kMaxContents) return std::nullopt;
  return count.factor();
}

bool FitsIn(DType dtype, const Dim& element) {
  const int64_t factor = element.factor();
  if (!element.is_static()) return factor >= -kMaxSymbolFactor && factor <= kMaxSymbolFactor;
  return dtype != DType::kI32 || factor == static_cast<int32_t>(factor);
}

// What `found` says, and what only `old` says. With a `graph`, all else becomes a new symbol.
Shape Refined(const Shape& old, const Shape& found, Graph* graph) {
  const Shape& base = found.has_rank() ? found : old;
  Dims dims;
  for (int axis = 0; axis < base.rank(); ++axis) {
    const Dim& dim = base.dims()[axis];
    if (dim.is_static()) continue;
    Dim better = old.rank() == base.rank() ? old.dims()[axis] : Dim();
    if (dim.is_known() && !better.is_static()) continue;
    if (!better.is_known() && graph != nullptr) better = graph->NewSymbol();
    if (dims.empty()) dims = ops::DimsOf(base);
    dims[axis] = better;
  }
  return dims.empty() ? base : Shape(dims);
}

// The operand as a tensor, where all of it is known.
std::optional<Tensor> KnownTensor(const Value& value) {
  if (value.constant() != nullptr) return *value.constant();
  if (!value.contents().is_static()) return std::nullopt;
  return Tensor::OfInts(value.dtype(), value.shape().extents(),
                        ops::StaticValues(value.contents().dims()).value_or(Ints()));
}

// The contents of every output, from the kernel. Where it only moves elements, it moves their
// indices in a pool, so that they need not be known.
std::vector<Dims> ContentsFromKernel(const Node& node, const OpDefinition& definition) {
  const bool moves = definition.Has(ops::kMovesElements);
  Dims pool = {0};
  absl::InlinedVector<Tensor, 4> operands;
  for (int i = 0; i < node.operand_count(); ++i) {
    const Value& operand = *node.operand(i);
    if (moves && ops::IsDataOperand(node.op(), i, node.operand_count())) {
      const std::optional<Dims> contents = ContentsOf(operand);
      if (!contents || !operand.shape().is_static()) return {};
      Ints indices(contents->size());
      absl::c_iota(indices, pool.size());
      pool.insert(pool.end(), contents->begin(), contents->end());
      operands.push_back(Tensor::OfInts(DType::kI32, operand.shape().extents(), indices));
    } else {
      std::optional<Tensor> known = ContentsSize(operand) ? KnownTensor(operand) : std::nullopt;
      if (!known) return {};
      operands.push_back(*std::move(known));
    }
  }
  const absl::StatusOr<Tensors> results =
      Compute(node.op(), node.attrs(), operands, {.max_bytes = 1 << 12, .max_work = 1 << 12});
  if (!results.ok()) return {};
  std::vector<Dims> contents(results->size());
  for (size_t port = 0; port < contents.size(); ++port) {
    const Tensor& result = (*results)[port];
    if (result.size() > kMaxContents || IsFloating(result.dtype())) continue;
    for (int64_t element : result.ToInts()) {
      contents[port].push_back(moves ? pool[element] : Dim(element));
    }
  }
  return contents;
}

bool InferContents(Node& node, const OpDefinition& definition, ShapeContext& context) {
  std::optional<std::vector<Dims>> computed;
  bool changed = false;
  for (int port = 0; port < node.output_count(); ++port) {
    Value& output = *node.output(port);
    const std::optional<int64_t> size = ContentsSize(output);
    if (!size || output.contents().is_static()) continue;
    if (!computed && definition.kernel != nullptr) computed = ContentsFromKernel(node, definition);
    std::optional<Dims> contents;
    if (computed && port < std::ssize(*computed)) {
      contents = std::move((*computed)[port]);
    } else if (definition.contents != nullptr) {
      contents = definition.contents(context, port);
    }
    if (!contents || std::ssize(*contents) != *size) continue;
    absl::c_replace_if(
        *contents, [&](const Dim& element) { return !FitsIn(output.dtype(), element); }, Dim());
    if (*size > 0 && absl::c_none_of(*contents, std::mem_fn(&Dim::is_known))) continue;
    Shape refined = Refined(output.contents(), Shape(*contents), nullptr);
    changed |= !(refined == output.contents());
    output.set_contents(std::move(refined));
  }
  return changed;
}

bool SetShape(Graph& graph, Value& value, const Shape& found) {
  Shape refined = Refined(value.shape(), found, &graph);
  if (refined == value.shape()) return false;
  value.set_shape(std::move(refined));
  return true;
}

Dim BroadcastDims(const Dim& a, const Dim& b) {
  if (a.Is(1)) return b;
  if (b.Is(1) || a.SameAs(b)) return a;
  // One that cannot be 1 is the result. Any other may be stretched.
  auto is_never_one = [](const Dim& dim) { return dim.is_known() && dim.factor() != 1; };
  if (b.is_static()) return b;
  return is_never_one(a) ? a : is_never_one(b) ? b : Dim();
}

}  // namespace

bool InferShapes(Graph& graph, Node& node) {
  if (node.output_count() == 0) return false;
  if (const Tensor* constant = node.output()->constant()) {
    return !node.output()->shape().is_static() &&
           SetShape(graph, *node.output(), Shape::Of(constant->shape()));
  }
  const bool is_trusted = node.is_understood() || node.op().role() == Op::kInput;
  const OpDefinition* definition = is_trusted ? ops::FindDefinition(node.op()) : nullptr;
  ShapeContext context(node);
  if (definition != nullptr) context.SetOutput(0, definition->shape(context));
  const bool succeeded = definition != nullptr && context.failure() == nullptr;
  const Shape unknown;
  bool changed = false;
  for (int port = 0; port < node.output_count(); ++port) {
    Value& output = *node.output(port);
    // What a reference holds can change, shape and all, before it is read.
    const bool found = succeeded && port < std::ssize(context.outputs()) && !output.is_reference();
    changed |= SetShape(graph, output, found ? context.outputs()[port] : unknown);
  }
  if (succeeded && node.op().role() == Op::kPure) {
    changed |= InferContents(node, *definition, context);
  }
  return changed;
}

void InferShapes(Graph& graph) {
  for (Node* node : graph.SortedNodes()) InferShapes(graph, *node);
}

std::optional<Dims> ContentsOf(const Value& value) {
  if (const Tensor* constant = value.constant()) {
    const bool is_integral = IsSignedInteger(value.dtype()) || value.dtype() == DType::kBool;
    if (!is_integral || constant->size() > kMaxRank) return std::nullopt;
    const Ints values = constant->ToInts();
    return Dims(values.begin(), values.end());
  }
  if (value.contents().has_rank()) return ops::DimsOf(value.contents());
  const std::optional<int64_t> size = ContentsSize(value);
  return size ? std::optional(Dims(*size)) : std::nullopt;
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const Shape& longer = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  Dims dims;
  for (int i = 0, axis = longer.rank() - shorter.rank(); i < shorter.rank(); ++i, ++axis) {
    const Dim dim = BroadcastDims(longer.dims()[axis], shorter.dims()[i]);
    if (dim == longer.dims()[axis]) continue;
    if (dims.empty()) dims = ops::DimsOf(longer);
    dims[axis] = dim;
  }
  return dims.empty() ? longer : Shape(dims);
}

bool BroadcastsInto(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() > std::max(b.rank(), 0)) return false;
  for (int axis = -a.rank(); axis < 0; ++axis) {
    if (!a.dim(axis).Is(1) && !a.dim(axis).SameAs(b.dim(axis))) return false;
  }
  return true;
}

}  // namespace graphrw
