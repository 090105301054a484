#include "ir/op.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "support/status.h"

namespace graphrw {
namespace {

const AttrValue* FindIn(absl::Span<const Attr> attrs, absl::string_view name) {
  for (const Attr& attr : attrs) {
    if (attr.name == name) return &attr.value;
  }
  return nullptr;
}

// The attributes that an op's operands imply.
class ImpliedAttrs {
 public:
  // Returns false where `values` do not fit `arg` or the arguments before it.
  bool Add(const ArgSignature& arg, absl::Span<const DType> values) {
    if (!arg.type_list_attr.empty()) return Set(arg.type_list_attr, AttrValue::TypeList(values));
    if (!arg.count_attr.empty() && !Set(arg.count_attr, std::ssize(values))) return false;
    return absl::c_all_of(values, [&](DType dtype) {
      if (dtype == DType::kUnknown) return true;
      return arg.type_attr.empty() ? dtype == arg.dtype : Set(arg.type_attr, dtype);
    });
  }

  Attrs Over(const Attrs& given) && {
    auto is_given = [&](const Attr& attr) {
      const AttrValue* value = given.Find(attr.name);
      return value != nullptr && *value == attr.value;
    };
    if (absl::c_all_of(attrs_, is_given)) return given;
    attrs_.insert(attrs_.begin(), given.all().begin(), given.all().end());
    return Attrs(std::move(attrs_));
  }

 private:
  bool Set(absl::string_view name, AttrValue value) {
    if (const AttrValue* earlier = FindIn(attrs_, name)) return *earlier == value;
    attrs_.push_back({std::string(name), std::move(value)});
    return true;
  }

  std::vector<Attr> attrs_;
};

}  // namespace

bool AttrSignature::Accepts(const AttrValue& value) const {
  if (!is_list) return value.kind() == kind;
  if (value.kind() == AttrValue::kInts) return kind == AttrValue::kInt || value.as_ints().empty();
  auto is_item = [&](const AttrValue& item) { return item.kind() == kind; };
  return value.kind() == AttrValue::kList && absl::c_all_of(value.as_list(), is_item);
}

const AttrSignature* Op::FindAttr(absl::string_view name) const {
  for (const AttrSignature& attr : attrs()) {
    if (attr.name == name) return &attr;
  }
  return nullptr;
}

const AttrValue& Op::GetAttr(const Attrs& attrs, absl::string_view name) const {
  static const AttrValue& none = *new AttrValue;
  if (const AttrValue* value = attrs.Find(name)) return *value;
  const AttrSignature* attr = FindAttr(name);
  return attr != nullptr ? attr->default_value : none;
}

Attrs Op::OwnAttrs(const Attrs& attrs) const {
  auto is_foreign = [&](const Attr& attr) { return FindAttr(attr.name) == nullptr; };
  if (absl::c_none_of(attrs.all(), is_foreign)) return attrs;
  std::vector<Attr> own(attrs.all().begin(), attrs.all().end());
  std::erase_if(own, is_foreign);
  return Attrs(std::move(own));
}

int64_t Op::CountOf(const ArgSignature& arg, const Attrs& attrs) const {
  if (!arg.count_attr.empty()) return GetAttr(attrs, arg.count_attr).as_int();
  return arg.is_list() ? std::ssize(GetAttr(attrs, arg.type_list_attr).as_list()) : 1;
}

absl::StatusOr<DTypes> Op::InputTypes(const Attrs& attrs) const { return TypesOf(inputs(), attrs); }

absl::StatusOr<DTypes> Op::OutputTypes(const Attrs& attrs) const {
  return TypesOf(outputs(), attrs);
}

absl::StatusOr<DTypes> Op::TypesOf(absl::Span<const ArgSignature> args, const Attrs& attrs) const {
  DTypes dtypes;
  for (const ArgSignature& arg : args) {
    for (absl::string_view attr : {arg.type_attr, arg.type_list_attr, arg.count_attr}) {
      if (!attr.empty() && !FindAttr(attr)->Accepts(GetAttr(attrs, attr))) {
        return Invalid(name(), " needs a valid attribute '", attr, "'");
      }
    }
    const int64_t count = CountOf(arg, attrs);
    if (count < 0 || count > kMaxOutputs) {
      return Invalid(name(), " cannot have ", count, " values as its '", arg.name, "'");
    }
    const auto listed = arg.type_list_attr.empty() ? absl::Span<const AttrValue>()
                                                   : GetAttr(attrs, arg.type_list_attr).as_list();
    const DType common =
        arg.type_attr.empty() ? arg.dtype : GetAttr(attrs, arg.type_attr).as_type();
    for (int64_t i = 0; i < count; ++i) {
      const DType dtype = listed.empty() ? common : listed[i].as_type();
      dtypes.push_back(arg.is_reference ? ReferenceTo(dtype) : dtype);
    }
  }
  return dtypes;
}

absl::StatusOr<Attrs> Op::AttrsFor(absl::Span<const DType> operands, const Attrs& attrs) const {
  // A list has the length that its attribute gives, if any; the first list only where all those
  // lengths add up. The other lists share evenly the operands that are left.
  int64_t stated = 0;
  for (const ArgSignature& arg : inputs())
    stated += std::clamp<int64_t>(CountOf(arg, attrs), 0, kMaxOutputs);
  const bool adds_up = stated == std::ssize(operands);
  int64_t open_lists = 0;
  int64_t spare = std::ssize(operands);
  Ints lengths;
  for (const ArgSignature& arg : inputs()) {
    const absl::string_view length_attr =
        arg.count_attr.empty() ? arg.type_list_attr : arg.count_attr;
    const bool open = arg.is_list() && ((open_lists == 0 && !adds_up) ||
                                        GetAttr(attrs, length_attr).kind() == AttrValue::kNone);
    lengths.push_back(open ? -1 : std::clamp<int64_t>(CountOf(arg, attrs), 0, kMaxOutputs));
    open_lists += open ? 1 : 0;
    spare -= open ? 0 : lengths.back();
  }
  auto wrong_count = [&, count = operands.size()] {
    return Invalid(name(), " does not take ", count, count == 1 ? " operand" : " operands");
  };
  ImpliedAttrs implied;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const ArgSignature& arg = inputs()[i];
    const int64_t length = lengths[i] < 0 ? spare / open_lists : lengths[i];
    if (length < 0 || length > std::ssize(operands)) return wrong_count();
    if (!implied.Add(arg, operands.first(length))) {
      return Invalid("operand '", arg.name, "' of ", name(), " has the wrong type");
    }
    operands.remove_prefix(length);
  }
  if (!operands.empty()) return wrong_count();
  return std::move(implied).Over(attrs);
}

}  // namespace graphrw
