// Tensor lists, and the tensor arrays of TensorFlow 1.

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "eval/handles.h"
#include "ops/movement.h"
#include "support/status.h"

namespace graphrw::eval {
namespace {

constexpr int64_t kMaxListLength = 1 << 20;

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

absl::StatusOr<Data> Resize(const Call& call) {
  ListHandle list = call.TakeList();
  ASSIGN_OR_RETURN(const int64_t length, call.Index(1, kMaxListLength));
  list->items.resize(length);
  return Data{std::move(list)};
}

absl::StatusOr<Data> Concatenate(const Call& call) {
  std::vector<Tensor> parts;
  Ints lengths;
  for (const std::optional<Tensor>& item : call.list().items) {
    if (!item || item->rank() == 0) return Unsupported("an item is a scalar, or was never set");
    parts.push_back(*item);
    lengths.push_back(item->shape()[0]);
  }
  if (parts.empty()) return Unsupported("the list is empty");
  parts.push_back(Tensor::Scalar(0));
  ASSIGN_OR_RETURN(Tensors joined,
                   parts.size() > 2 ? call.Run("ConcatV2", parts) : Tensors{parts[0]});
  return Data{std::move(joined[0]), Tensor::OfInts(DType::kI64, {std::ssize(lengths)}, lengths)};
}

absl::StatusOr<Data> ScatterInto(const Call& call, ListHandle list, int rows) {
  const Tensor& indices = call.tensor(rows + 1);
  if (!IsInteger(indices.dtype())) return Invalid("its indices are not integers");
  ASSIGN_OR_RETURN(const Tensors items,
                   call.Run("Unpack", {call.tensor(rows)}, {{"num", indices.size()}}));
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const int64_t index = indices.IntAt(i);
    if (index < 0 || index >= kMaxListLength)
      return Invalid("index ", index, " is outside the list");
    list->items.resize(std::max<size_t>(list->items.size(), index + 1));
    list->items[index] = items[i];
  }
  return Data{std::move(list)};
}

absl::StatusOr<Data> ScatterList(const Call& call) { return ScatterInto(call, call.TakeList(), 1); }

absl::StatusOr<Data> ScatterNewList(const Call& call) {
  auto list = std::make_shared<TensorList>(TensorList{call.ElementShape(2), {}});
  list->items.resize(call.Index(3, kMaxListLength).value_or(0));
  return ScatterInto(call, std::move(list), 0);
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
    {"TensorListResize", "lt", Resize},
    {"TensorListConcatV2", "ltt", Concatenate},
    {"TensorListScatterV2", "tttt", ScatterNewList},
    {"TensorListScatterIntoExistingList", "ltt", ScatterList},
});

}  // namespace

absl::Span<const Handler> ListHandlers() { return kHandlers; }

}  // namespace graphrw::eval
