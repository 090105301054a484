#include "ir/attr.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"

namespace graphrw {

struct Attrs::Set {
  std::vector<Attr> attrs;
  absl::string_view encoded;
  std::shared_ptr<const void> owner;
};

Attrs::Attrs(std::initializer_list<Attr> attrs) : Attrs(std::vector<Attr>(attrs)) {}

Attrs::Attrs(std::vector<Attr> attrs, absl::string_view encoded,
             std::shared_ptr<const void> owner) {
  if (attrs.empty()) return;
  auto not_before = [](const Attr& a, const Attr& b) { return a.name >= b.name; };
  if (absl::c_adjacent_find(attrs, not_before) != attrs.end()) {
    absl::c_reverse(attrs);  // So that the later of two comes first, and stays.
    absl::c_stable_sort(attrs, [](const Attr& a, const Attr& b) { return a.name < b.name; });
    attrs.erase(std::unique(attrs.begin(), attrs.end(), not_before), attrs.end());
  }
  set_ = std::make_shared<const Set>(Set{std::move(attrs), encoded, std::move(owner)});
}

absl::Span<const Attr> Attrs::all() const {
  return set_ != nullptr ? absl::MakeConstSpan(set_->attrs) : absl::Span<const Attr>();
}

const AttrValue* Attrs::Find(absl::string_view name) const {
  for (const Attr& attr : all()) {
    if (attr.name == name) return &attr.value;
  }
  return nullptr;
}

absl::string_view Attrs::encoded() const { return set_ != nullptr ? set_->encoded : ""; }

Attrs Attrs::With(absl::string_view name, AttrValue value) const {
  if (const AttrValue* old = Find(name); old != nullptr && *old == value) return *this;
  std::vector<Attr> attrs(all().begin(), all().end());
  attrs.push_back({std::string(name), std::move(value)});
  return Attrs(std::move(attrs));
}

Attrs Attrs::Without(absl::string_view name) const {
  if (Find(name) == nullptr) return *this;
  std::vector<Attr> attrs(all().begin(), all().end());
  std::erase_if(attrs, [&](const Attr& attr) { return attr.name == name; });
  return Attrs(std::move(attrs));
}

bool Attrs::operator==(const Attrs& other) const {
  return set_ == other.set_ || all() == other.all();
}

AttrValue::AttrValue() = default;
AttrValue::AttrValue(int64_t value) : value_(value) {}
AttrValue::AttrValue(float value) : value_(value) {}
AttrValue::AttrValue(bool value) : value_(value) {}
AttrValue::AttrValue(std::string value) : value_(std::move(value)) {}
AttrValue::AttrValue(DType value) : value_(value) {}
AttrValue::AttrValue(Shape value) : value_(std::move(value)) {}
AttrValue::AttrValue(Tensor value) : value_(std::move(value)) {}
AttrValue::AttrValue(FunctionRef value) : value_(std::move(value)) {}
AttrValue::AttrValue(Ints value) : value_(std::move(value)) {}
AttrValue::AttrValue(OpaqueAttr value) : value_(std::move(value)) {}
AttrValue::AttrValue(const AttrValue& other) = default;
AttrValue::AttrValue(AttrValue&& other) noexcept = default;
AttrValue& AttrValue::operator=(const AttrValue& other) = default;
AttrValue& AttrValue::operator=(AttrValue&& other) noexcept = default;
AttrValue::~AttrValue() = default;

AttrValue AttrValue::List(std::vector<AttrValue> items) {
  if (absl::c_all_of(items, [](const AttrValue& item) { return item.kind() == kInt; })) {
    Ints ints;
    for (const AttrValue& item : items) ints.push_back(item.as_int());
    return ints;
  }
  AttrValue list;
  list.value_ = std::move(items);
  return list;
}

AttrValue AttrValue::TypeList(absl::Span<const DType> dtypes) {
  return List(std::vector<AttrValue>(dtypes.begin(), dtypes.end()));
}

absl::string_view AttrValue::as_string() const {
  return kind() == kString ? std::get<kString>(value_) : absl::string_view();
}

absl::Span<const int64_t> AttrValue::as_ints() const {
  return kind() == kInts ? std::get<kInts>(value_) : absl::Span<const int64_t>();
}

absl::Span<const AttrValue> AttrValue::as_list() const {
  return kind() == kList ? std::get<kList>(value_) : absl::Span<const AttrValue>();
}

absl::string_view AttrValue::as_opaque() const {
  return kind() == kOpaque ? std::get<kOpaque>(value_).encoded : absl::string_view();
}

bool AttrValue::operator==(const AttrValue& other) const {
  if (kind() != kFloat || other.kind() != kFloat) return value_ == other.value_;
  return std::bit_cast<uint32_t>(as_float()) == std::bit_cast<uint32_t>(other.as_float());
}

size_t AttrValue::Hash() const {
  if (const Tensor* tensor = as_tensor()) return tensor->Hash();
  if (const FunctionRef* function = as_function()) return absl::HashOf(function->name);
  return absl::HashOf(kind(), as_int(), std::bit_cast<uint32_t>(as_float()), as_bool(), as_type(),
                      as_string(), as_ints());
}

}  // namespace graphrw
