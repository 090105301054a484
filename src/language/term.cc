#include "rewrite/term.h"

#include <array>

namespace graphrw {
namespace {

// Longer integer tensors are data, which no rule reads as a list.
constexpr int64_t kLongestList = 4096;

}  // namespace

absl::string_view Term::Describe(Kind kind) {
  constexpr std::array<absl::string_view, 11> kDescriptions = {
      "anything", "a value",  "a list of values", "a tensor",           "a condition", "an integer",
      "a number", "a string", "a type",           "a list of integers", "a shape"};
  return kDescriptions[kind];
}

bool Term::Converts(Kind from, Kind to) {
  if (from == to || from == kAny || to == kAny) return true;
  if (from == kValue || from == kTensor) {
    return to == kTensor || to == kInt || to == kReal || to == kInts || to == kShape;
  }
  return (from == kInt && to == kReal) || (from == kInts && to == kShape);
}

Term::Term(AttrValue data) {
  switch (data.kind()) {
    case AttrValue::kNone:
      break;
    case AttrValue::kBool:
      state_ = data.as_bool();
      break;
    case AttrValue::kInt:
      state_ = data.as_int();
      break;
    case AttrValue::kFloat:
      state_ = double{data.as_float()};
      break;
    default:
      state_ = std::move(data);
  }
}

const AttrValue* Term::DataOfKind(AttrValue::Kind kind) const {
  const AttrValue* data = std::get_if<AttrValue>(&state_);
  return data != nullptr && data->kind() == kind ? data : nullptr;
}

const Tensor* Term::ToTensor() const {
  if (const Value* value = ToValue()) return value->constant();
  const AttrValue* data = DataOfKind(AttrValue::kTensor);
  return data != nullptr ? data->as_tensor() : nullptr;
}

std::optional<bool> Term::ToBool() const {
  return Holds<bool>() ? std::optional(std::get<bool>(state_)) : std::nullopt;
}

std::optional<int64_t> Term::ToInt() const {
  if (Holds<int64_t>()) return std::get<int64_t>(state_);
  const Tensor* tensor = ToTensor();
  if (tensor == nullptr || tensor->size() != 1 || !IsInteger(tensor->dtype())) return std::nullopt;
  return tensor->IntAt(0);
}

std::optional<double> Term::ToReal() const {
  if (Holds<double>()) return std::get<double>(state_);
  if (Holds<int64_t>()) return static_cast<double>(std::get<int64_t>(state_));
  const Tensor* tensor = ToTensor();
  return tensor != nullptr ? tensor->SplatValue() : std::nullopt;
}

std::optional<absl::string_view> Term::ToText() const {
  const AttrValue* data = DataOfKind(AttrValue::kString);
  return data != nullptr ? std::optional(data->as_string()) : std::nullopt;
}

std::optional<DType> Term::ToType() const {
  const AttrValue* data = DataOfKind(AttrValue::kType);
  return data != nullptr ? std::optional(data->as_type()) : std::nullopt;
}

std::optional<Ints> Term::ToInts() const {
  if (const AttrValue* data = DataOfKind(AttrValue::kInts)) {
    return Ints(data->as_ints().begin(), data->as_ints().end());
  }
  const Tensor* tensor = ToTensor();
  if (tensor == nullptr || !IsInteger(tensor->dtype()) || tensor->size() > kLongestList) {
    return std::nullopt;
  }
  return tensor->ToInts();
}

std::optional<Shape> Term::ToShape() const {
  if (const Value* value = ToValue()) return value->shape();
  if (const AttrValue* data = DataOfKind(AttrValue::kShape)) return data->as_shape();
  if (const AttrValue* data = DataOfKind(AttrValue::kInts)) return Shape::Of(data->as_ints());
  const Tensor* tensor = ToTensor();
  return tensor != nullptr ? std::optional(Shape::Of(tensor->shape())) : std::nullopt;
}

std::optional<AttrValue> Term::ToAttr() const {
  if (Holds<bool>()) return std::get<bool>(state_);
  if (Holds<int64_t>()) return std::get<int64_t>(state_);
  if (Holds<double>()) return static_cast<float>(std::get<double>(state_));
  if (Holds<AttrValue>()) return std::get<AttrValue>(state_);
  return std::nullopt;
}

bool Term::SameAs(const Term& other) const {
  if (ToValue() != nullptr && other.ToValue() != nullptr)
    return AreSame(*ToValue(), *other.ToValue());
  if (is_number() || other.is_number()) {
    if (ToInt() && other.ToInt()) return ToInt() == other.ToInt();
    return ToReal() && ToReal() == other.ToReal();
  }
  if (DataOfKind(AttrValue::kShape) != nullptr || other.DataOfKind(AttrValue::kShape) != nullptr) {
    return ToShape().value_or(Shape()).SameAs(other.ToShape().value_or(Shape()));
  }
  if (DataOfKind(AttrValue::kInts) != nullptr || other.DataOfKind(AttrValue::kInts) != nullptr) {
    return ToInts() && ToInts() == other.ToInts();
  }
  if (ToTensor() != nullptr && other.ToTensor() != nullptr) return *ToTensor() == *other.ToTensor();
  return exists() && state_ == other.state_;
}

bool AreSame(const Value& a, const Value& b) {
  if (&a == &b) return true;
  return a.constant() != nullptr && b.constant() != nullptr && *a.constant() == *b.constant();
}

}  // namespace graphrw
