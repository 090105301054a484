#include "eval/handles.h"

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "ops/movement.h"
#include "support/status.h"

namespace graphrw::eval {
namespace {

constexpr int64_t kMaxListLength = 1 << 20;

// One op, whose operands have been checked against its Handler's `kinds`.
struct Call {
  const Tensor& tensor(int index) const { return std::get<Tensor>(operands[index]); }
  const TensorList& list() const { return *std::get<ListHandle>(operands[0]); }
  std::optional<Tensor>& variable() const { return *std::get<VariableHandle>(operands[0]); }

  // The list, to change. It is copied only if another value shares it.
  ListHandle TakeList() const {
    ListHandle list = std::move(std::get<ListHandle>(operands[0]));
    return list.use_count() == 1 ? list : std::make_shared<TensorList>(*list);
  }
  // An integer scalar from 0 to below `end`.
  absl::StatusOr<int64_t> Index(int index, int64_t end) const {
    const Tensor& given = tensor(index);
    if (given.size() != 1 || !IsInteger(given.dtype())) return Invalid("an index is not a scalar");
    const int64_t value = given.IntAt(0);
    if (value < 0 || value >= end) return Invalid("index ", value, " is not in [0, ", end, ")");
    return value;
  }
  // A scalar stands for an unknown rank.
  Shape ElementShape(int index) const {
    const Tensor& given = tensor(index);
    const bool is_list = given.rank() == 1 && given.size() <= kMaxRank && IsInteger(given.dtype());
    return is_list ? Shape::Of(given.ToInts()) : Shape();
  }
  absl::StatusOr<Tensors> Run(absl::string_view op, absl::Span<const Tensor> tensors,
                              const Attrs& attrs = {}) const {
    return Compute(Op::Named(op), attrs, tensors, limits);
  }

  const Node& node;
  Data& operands;
  const ComputeOptions& limits;
};

absl::Status CheckItem(const Shape& element_shape, const Tensor& item) {
  if (element_shape.CompatibleWith(Shape::Of(item.shape()))) return absl::OkStatus();
  return Invalid("an item does not have the shape ", element_shape.ToString());
}

// What an item that was never set reads as. `hint` may tell more of its shape than the list does.
absl::StatusOr<Tensor> Blank(const Call& call, const Shape& hint) {
  std::vector<Shape> hints = {call.list().element_shape, hint};
  const auto set =
      absl::c_find_if(call.list().items, [](const auto& item) { return item.has_value(); });
  if (set != call.list().items.end()) hints.push_back(Shape::Of(set->value_or(Tensor()).shape()));
  std::optional<Ints> extents;
  for (const Shape& known : hints) {
    if (!known.has_rank()) continue;
    if (!extents) extents = known.extents();
    if (!known.CompatibleWith(Shape::Of(*extents)))
      return Invalid("the element shapes do not agree");
    absl::c_transform(*extents, known.extents(), extents->begin(),
                      [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  const DType dtype = call.node.output()->dtype();
  if (!extents || !ElementCount(*extents)) return Invalid("the shape of the items is not known");
  if (ElementSize(dtype) == 0 && dtype != DType::kString)
    return Unsupported("its items are handles");
  return ops::Zeros(dtype, *extents);
}

absl::StatusOr<Data> Empty(const Call& call) {
  return Data{std::make_shared<TensorList>(TensorList{call.ElementShape(0), {}})};
}

absl::StatusOr<Data> Reserve(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t length, call.Index(1, kMaxListLength));
  TensorList list = {call.ElementShape(0), std::vector<std::optional<Tensor>>(length)};
  return Data{std::make_shared<TensorList>(std::move(list))};
}

absl::StatusOr<Data> FromTensor(const Call& call) {
  const Tensor& whole = call.tensor(0);
  if (whole.rank() == 0) return Invalid("its operand is a scalar");
  ASSIGN_OR_RETURN(const Tensors items, call.Run("Unpack", {whole}, {{"num", whole.shape()[0]}}));
  auto list =
      std::make_shared<TensorList>(TensorList{call.ElementShape(1), {items.begin(), items.end()}});
  if (!items.empty()) RETURN_IF_ERROR(CheckItem(list->element_shape, items[0]));
  return Data{std::move(list)};
}

absl::StatusOr<Data> Length(const Call& call) {
  return Data{Tensor::Scalar(static_cast<int32_t>(call.list().items.size()))};
}

absl::StatusOr<Data> GetItem(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t index, call.Index(1, std::ssize(call.list().items)));
  if (const std::optional<Tensor>& item = call.list().items[index]) return Data{*item};
  ASSIGN_OR_RETURN(Tensor blank, Blank(call, call.ElementShape(2)));
  return Data{std::move(blank)};
}

absl::StatusOr<Data> SetItem(const Call& call) {
  ListHandle list = call.TakeList();
  const bool grows = call.node.attr("resize_if_index_out_of_bounds").as_bool();
  ASSIGN_OR_RETURN(const int64_t index,
                   call.Index(1, grows ? kMaxListLength : std::ssize(list->items)));
  RETURN_IF_ERROR(CheckItem(list->element_shape, call.tensor(2)));
  if (index >= std::ssize(list->items)) list->items.resize(index + 1);
  list->items[index] = call.tensor(2);
  return Data{std::move(list)};
}

absl::StatusOr<Data> PushBack(const Call& call) {
  ListHandle list = call.TakeList();
  RETURN_IF_ERROR(CheckItem(list->element_shape, call.tensor(1)));
  list->items.emplace_back(call.tensor(1));
  return Data{std::move(list)};
}

absl::StatusOr<Tensor> Stacked(const Call& call, const Shape& hint) {
  ASSIGN_OR_RETURN(const Tensor blank, Blank(call, hint));
  std::vector<Tensor> items;
  for (const std::optional<Tensor>& item : call.list().items) items.push_back(item.value_or(blank));
  if (items.empty()) {
    Ints extents = blank.shape();
    extents.insert(extents.begin(), 0);
    return ops::Zeros(blank.dtype(), extents);
  }
  ASSIGN_OR_RETURN(Tensors packed, call.Run("Pack", items));
  return std::move(packed[0]);
}

absl::StatusOr<Data> Stack(const Call& call) {
  const int64_t length = call.node.attr("num_elements").as_int();
  if (length != -1 && length != std::ssize(call.list().items))
    return Invalid("the list has another length");
  ASSIGN_OR_RETURN(Tensor stacked, Stacked(call, call.ElementShape(1)));
  return Data{std::move(stacked)};
}

absl::StatusOr<Data> Gather(const Call& call) {
  const bool is_array = call.node.Is("TensorArrayGatherV3");
  const Shape hint = is_array ? call.node.attr("element_shape").as_shape() : call.ElementShape(2);
  ASSIGN_OR_RETURN(const Tensor stacked, Stacked(call, hint));
  ASSIGN_OR_RETURN(Tensors gathered, call.Run("Gather", {stacked, call.tensor(1)}));
  return Data{std::move(gathered[0])};
}

// A TensorArray of TensorFlow 1 is a list that is changed in place. A float, the flow, orders the
// ops on it.

Tensor Flow() { return Tensor::Scalar(0.0F); }

absl::StatusOr<Data> NewArray(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t length, call.Index(0, kMaxListLength));
  TensorList list = {call.node.attr("element_shape").as_shape(),
                     std::vector<std::optional<Tensor>>(length),
                     call.node.attr("dynamic_size").as_bool()};
  return Data{std::make_shared<TensorList>(std::move(list)), Flow()};
}

absl::Status WriteOnce(TensorList& array, int64_t index, const Tensor& item) {
  if (index < 0 || index >= (array.grows ? kMaxListLength : std::ssize(array.items))) {
    return Invalid("index ", index, " is outside the array");
  }
  RETURN_IF_ERROR(CheckItem(array.element_shape, item));
  if (index >= std::ssize(array.items)) array.items.resize(index + 1);
  if (std::exchange(array.items[index], item)) return Invalid("item ", index, " is written twice");
  return absl::OkStatus();
}

absl::StatusOr<Data> WriteArray(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t index, call.Index(1, kMaxListLength));
  RETURN_IF_ERROR(WriteOnce(*std::get<ListHandle>(call.operands[0]), index, call.tensor(2)));
  return Data{Flow()};
}

absl::StatusOr<Data> ScatterArray(const Call& call) {
  const Tensor& indices = call.tensor(1);
  if (!IsInteger(indices.dtype())) return Invalid("its indices are not integers");
  ASSIGN_OR_RETURN(const Tensors items,
                   call.Run("Unpack", {call.tensor(2)}, {{"num", indices.size()}}));
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    RETURN_IF_ERROR(WriteOnce(*std::get<ListHandle>(call.operands[0]), indices.IntAt(i), items[i]));
  }
  return Data{Flow()};
}

// Variables

absl::StatusOr<Data> Read(const Call& call) {
  if (const std::optional<Tensor>& value = call.variable()) return Data{*value};
  return Unsupported("its variable has no value; freeze the model first");
}

absl::StatusOr<Data> Assign(const Call& call) {
  call.variable() = call.tensor(1);
  return Data();
}

absl::StatusOr<Data> Update(const Call& call) {
  ASSIGN_OR_RETURN(const Data old, Read(call));
  const absl::string_view op = call.node.Is("AssignAddVariableOp") ? "AddV2" : "Sub";
  ASSIGN_OR_RETURN(Tensors updated, call.Run(op, {std::get<Tensor>(old[0]), call.tensor(1)}));
  call.variable() = std::move(updated[0]);
  return Data();
}

struct Handler {
  absl::string_view op;
  absl::string_view kinds;  // For each operand: a tensor, a list or a variable.
  absl::StatusOr<Data> (*run)(const Call&);
};

constexpr auto kHandlers = std::to_array<Handler>({
    {"EmptyTensorList", "tt", Empty},
    {"TensorListReserve", "tt", Reserve},
    {"TensorListFromTensor", "tt", FromTensor},
    {"TensorListLength", "l", Length},
    {"TensorListGetItem", "ltt", GetItem},
    {"TensorListSetItem", "ltt", SetItem},
    {"TensorListPushBack", "lt", PushBack},
    {"TensorListStack", "lt", Stack},
    {"TensorListGather", "ltt", Gather},
    {"TensorArrayV3", "t", NewArray},
    {"TensorArraySizeV3", "lt", Length},
    {"TensorArrayReadV3", "ltt", GetItem},
    {"TensorArrayWriteV3", "lttt", WriteArray},
    {"TensorArrayGatherV3", "ltt", Gather},
    {"TensorArrayScatterV3", "lttt", ScatterArray},
    {"ReadVariableOp", "v", Read},
    {"AssignVariableOp", "vt", Assign},
    {"AssignAddVariableOp", "vt", Update},
    {"AssignSubVariableOp", "vt", Update},
});

}  // namespace

std::optional<absl::StatusOr<Data>> HandleOps::Run(const Node& node, Data& operands) {
  if (node.Is("VarHandleOp")) {
    const absl::string_view shared_name = node.attr("shared_name").as_string();
    VariableHandle& handle =
        variables_[std::string(shared_name.empty() ? node.name() : shared_name)];
    if (handle == nullptr) handle = std::make_shared<std::optional<Tensor>>();
    return Data{handle};
  }
  const auto* handler =
      absl::c_find_if(kHandlers, [&](const Handler& known) { return node.Is(known.op); });
  if (handler == kHandlers.end()) return std::nullopt;
  constexpr absl::string_view kKinds = "dtlv";  // In the order of Datum.
  auto has_kind = [&](const Datum& operand, char kind) { return kKinds[operand.index()] == kind; };
  if (!absl::c_equal(operands, handler->kinds, has_kind)) {
    return Unsupported("it cannot be run on operands of these kinds");
  }
  return handler->run({node, operands, limits_});
}

}  // namespace graphrw::eval
