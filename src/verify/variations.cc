#include "verify/variations.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "ir/edits.h"
#include "ir/text_form.h"
#include "ops/compute.h"
#include "ops/movement.h"

namespace graphrw::verify {
namespace {

// Larger constants are weights, of which only the whole is changed.
constexpr int64_t kMaxEditedElements = 12;

constexpr auto kOtherWords = std::to_array<std::pair<absl::string_view, absl::string_view>>({
    {"SAME", "VALID"},
    {"NHWC", "NCHW"},
    {"NDHWC", "NCDHW"},
    {"REFLECT", "SYMMETRIC"},
});

// Shapes that broadcast with `shape`, or are empty where it is not. -1 is unknown.
std::vector<Ints> NearbyShapes(const Ints& shape, absl::Span<const int64_t> extents) {
  std::vector<Ints> shapes = {{}, Ints(shape.rbegin(), shape.rend())};
  for (const Ints& front : {Ints{1}, Ints{2}, Ints{1, 1, 1, 1, 1}}) {
    shapes.push_back(front);
    shapes.back().insert(shapes.back().end(), shape.begin(), shape.end());
  }
  for (size_t ones = 1; ones <= 3; ++ones) {
    shapes.push_back(shape);
    shapes.back().resize(shape.size() + ones, 1);
  }
  if (!shape.empty()) shapes.emplace_back(shape.begin() + 1, shape.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int64_t extent : extents) shapes.emplace_back(shape)[axis] = extent;
    shapes.emplace_back(shape)[axis] += shape[axis] >= 0 ? 1 : 0;
  }
  return shapes;
}

// The elements of `tensor`, repeated or cut short to fill `shape`.
Tensor Refilled(const Tensor& tensor, const Ints& shape) {
  std::vector<int64_t> indices(ops::Volume(shape));
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = static_cast<int64_t>(i) % tensor.size();
  return ops::TakenAlong(tensor.Reshaped({tensor.size()}), 0, indices).Reshaped(shape);
}

Tensor WithElement(const Tensor& tensor, int64_t index, double value) {
  const Tensor fill = Tensor::Splat(tensor.dtype(), {}, value);
  std::vector<int64_t> indices(tensor.size());
  absl::c_iota(indices, 0);
  indices[index] = -1;
  return ops::TakenAlong(tensor.Reshaped({tensor.size()}), 0, indices, &fill)
      .Reshaped(tensor.shape());
}

std::vector<Ints> NearbyLists(const Ints& list) {
  std::vector<Ints> lists = {Ints(list.rbegin(), list.rend())};
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] < -INT32_MAX / 2 || list[i] > INT32_MAX / 2) continue;
    for (int64_t value : {list[i] + 1, list[i] - 1, int64_t{0}, int64_t{-1}})
      lists.emplace_back(list)[i] = value;
    if (i == 0) continue;
    Ints& swapped = lists.emplace_back(list);
    std::swap(swapped[i - 1], swapped[i]);
    Ints& both = lists.emplace_back(list);  // Such as the strides for height and width.
    both[i - 1] = both[i] = list[i] + 1;
  }
  return lists;
}

std::vector<Tensor> NearbyConstants(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  std::vector<Tensor> tensors;
  if ((!IsReal(dtype) && dtype != DType::kBool) || tensor.size() == 0 ||
      tensor.size() > (1 << 14)) {
    return tensors;
  }
  for (const Ints& shape : NearbyShapes(tensor.shape(), {1}))
    tensors.push_back(Refilled(tensor, shape));
  if (tensor.rank() == 0) tensors.push_back(Refilled(tensor, {3}));
  for (double value : {0, 1}) tensors.push_back(Tensor::Splat(dtype, tensor.shape(), value));
  if (IsSignedInteger(dtype) && tensor.size() <= kMaxEditedElements) {
    for (const Ints& list : NearbyLists(tensor.ToInts()))
      tensors.push_back(Tensor::OfInts(dtype, tensor.shape(), list));
  }
  if (!IsFloating(dtype)) return tensors;
  for (double factor : {-1.0, 1.25, 8.0}) {
    const absl::StatusOr<Tensors> scaled =
        Compute(Op::Named("Mul"), {}, {tensor, Tensor::Splat(dtype, {}, factor)});
    if (scaled.ok()) tensors.push_back(scaled->front());
  }
  for (double value :
       {0.0, std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()}) {
    tensors.push_back(WithElement(tensor, tensor.size() - 1, value));
  }
  return tensors;
}

std::vector<AttrValue> NearbyValues(const AttrValue& value) {
  std::vector<AttrValue> values;
  switch (value.kind()) {
    case AttrValue::kBool:
      return {!value.as_bool()};
    case AttrValue::kFloat:
      return {-value.as_float(), value.as_float() + 0.5F, value.as_float() + 2, 0.0F};
    case AttrValue::kInt:
      for (const Ints& list : NearbyLists({value.as_int()})) values.emplace_back(list[0]);
      break;
    case AttrValue::kInts:
      for (Ints& list : NearbyLists(Ints(value.as_ints().begin(), value.as_ints().end()))) {
        values.emplace_back(std::move(list));
      }
      break;
    case AttrValue::kString:
      for (const auto& [one, other] : kOtherWords) {
        if (value.as_string() == one) values.emplace_back(std::string(other));
        if (value.as_string() == other) values.emplace_back(std::string(one));
      }
      break;
    case AttrValue::kTensor:
      for (Tensor& tensor : NearbyConstants(*value.as_tensor()))
        values.emplace_back(std::move(tensor));
      break;
    default:
      break;
  }
  return values;
}

// Makes each change in place, prints the module, and undoes the change.
class Varier {
 public:
  explicit Varier(Module& module)
      : module_(module), original_(PrintModule(module)), seen_{original_} {}

  std::vector<std::string> Run() && {
    for (Graph* graph : module_.Graphs()) {
      for (Node* node : graph->AllNodes()) {
        if (node->op().role() != Op::kInput) VaryAttrs(*node);
        SwapOperands(*graph, *node);
      }
    }
    VaryInputs();
    for (const Node* node : module_.graph.AllNodes()) {
      if (node->operand_count() > 0)
        absl::c_for_each(node->outputs(), [&](Value* value) { AddUser(*value); });
    }
    for (absl::string_view type : {"f64", "i32"})
      Keep(absl::StrReplaceAll(original_, {{"f32", type}}));
    return std::move(texts_);
  }

 private:
  using Edits = std::vector<std::pair<Node*, Attrs>>;

  void Keep(std::string text) {
    if (seen_.insert(text).second) texts_.push_back(std::move(text));
  }

  void Try(Edits edits) {
    auto swap_attrs = [&] {
      for (auto& [node, attrs] : edits) Graph::SetAttrs(node, std::exchange(attrs, node->attrs()));
    };
    swap_attrs();
    Keep(PrintModule(module_));
    swap_attrs();
  }

  void VaryAttrs(Node& node) {
    for (const AttrSignature& attr : node.op().attrs()) {
      auto counts = [&](const ArgSignature& arg) { return arg.count_attr == attr.name; };
      if (absl::c_any_of(node.op().inputs(), counts) || absl::c_any_of(node.op().outputs(), counts))
        continue;
      for (AttrValue& value : NearbyValues(node.attr(attr.name))) {
        Try({{&node, node.attrs().With(attr.name, std::move(value))}});
      }
    }
  }

  void SwapOperands(Graph& graph, Node& node) {
    const Values operands = node.operands();
    if (operands.size() < 2 || operands[0]->dtype() != operands[1]->dtype()) return;
    Values swapped = operands;
    std::swap(swapped[0], swapped[1]);
    graph.SetOperands(&node, swapped);
    Keep(PrintModule(module_));
    graph.SetOperands(&node, operands);
  }

  // Each input alone, and then all that have one shape together.
  void VaryInputs() {
    std::map<Ints, Nodes> by_shape;
    std::vector<std::pair<Ints, Nodes>> groups;
    for (Node* node : module_.graph.AllNodes()) {
      const Shape shape = node->attr("shape").as_shape();
      if (node->op().role() != Op::kInput || !shape.has_rank()) continue;
      by_shape[shape.extents()].push_back(node);
      groups.emplace_back(shape.extents(), Nodes{node});
    }
    groups.insert(groups.end(), by_shape.begin(), by_shape.end());
    for (const auto& [extents, nodes] : groups) {
      std::vector<Shape> shapes = {Shape(), Shape::OfRank(static_cast<int>(extents.size()))};
      for (const Ints& nearby : NearbyShapes(extents, {0, 1, -1}))
        shapes.push_back(Shape::Of(nearby));
      for (const Shape& shape : shapes) {
        Edits edits;
        for (Node* node : nodes) edits.emplace_back(node, node->attrs().With("shape", shape));
        Try(std::move(edits));
      }
    }
  }

  void AddUser(Value& value) {
    Graph& graph = module_.graph;
    const absl::StatusOr<Node*> user = graph.Add(Op::Named("Identity"), {&value});
    if (!user.ok()) return;
    graph.SetName(*user, "second_user");
    Values outputs = graph.sink()->operands();
    outputs.push_back((*user)->output());
    graph.SetOperands(graph.sink(), outputs);
    SetPinned(*user, true);
    Keep(PrintModule(module_));
    outputs.pop_back();
    graph.SetOperands(graph.sink(), outputs);
    graph.Erase(*user);
  }

  Module& module_;
  std::string original_;
  absl::flat_hash_set<std::string> seen_;
  std::vector<std::string> texts_;
};

}  // namespace

std::vector<std::string> VariationsOf(Module& example) { return Varier(example).Run(); }

}  // namespace graphrw::verify
