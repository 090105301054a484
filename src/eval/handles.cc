#include "eval/handles.h"

#include "absl/algorithm/container.h"

namespace graphrw::eval {

ListHandle Call::TakeList() const {
  ListHandle list = std::move(std::get<ListHandle>(operands[0]));
  return list.use_count() == 1 ? list : std::make_shared<TensorList>(*list);
}

absl::StatusOr<int64_t> Call::Index(int index, int64_t end) const {
  const Tensor& given = tensor(index);
  if (given.size() != 1 || !IsInteger(given.dtype())) return Invalid("an index is not a scalar");
  const int64_t value = given.IntAt(0);
  if (value < 0 || value >= end) return Invalid("index ", value, " is not in [0, ", end, ")");
  return value;
}

Shape Call::ElementShape(int index) const {
  const Tensor& given = tensor(index);
  const bool is_list = given.rank() == 1 && given.size() <= kMaxRank && IsInteger(given.dtype());
  return is_list ? Shape::Of(given.ToInts()) : Shape();
}

std::string SharedName(const Node& node) {
  const absl::string_view shared_name = node.attr("shared_name").as_string();
  return std::string(shared_name.empty() ? node.name() : shared_name);
}

absl::StatusOr<Data> RunHandler(const Call& call) {
  static const auto& by_op = *[] {
    auto* handlers = new absl::flat_hash_map<absl::string_view, const Handler*>;
    for (const absl::Span<const Handler> family :
         {ListHandlers(), VariableHandlers(), TableHandlers()}) {
      for (const Handler& handler : family) handlers->emplace(handler.op, &handler);
    }
    return handlers;
  }();
  const auto found = by_op.find(call.node.op().name());
  if (found == by_op.end()) return Unsupported("graphrw cannot run this op");
  constexpr absl::string_view kKinds = "dtlvho";  // In the order of Datum.
  auto has_kind = [&](const Datum& operand, char kind) { return kKinds[operand.index()] == kind; };
  if (!absl::c_equal(call.operands, found->second->kinds, has_kind))
    return Unsupported("it cannot be run on operands of these kinds");
  return found->second->run(call);
}

}  // namespace graphrw::eval
