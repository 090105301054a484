// What an expression of the rule language evaluates to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/string_view.h"
#include "graphrw/ir/attr.h"
#include "graphrw/ir/node.h"

namespace graphrw {

// A value of the graph, a list of them, a piece of data, or nothing: the answer of a helper that
// has none, which fails the condition that asked.
class Term {
 public:
  // What the parser knows of an expression. kAny may be anything.
  enum Kind { kAny, kValue, kValues, kTensor, kBool, kInt, kReal, kString, kType, kInts, kShape };

  // "a value", "an integer", ...
  static absl::string_view Describe(Kind kind);
  // Could a term of kind `from` be read as a `to`? A value can be read as data if it is constant.
  static bool Converts(Kind from, Kind to);

  Term() = default;
  // NOLINTBEGIN(google-explicit-constructor): helpers return plain C++ values.
  Term(Value* value) : state_(value) {}
  Term(Values values) : state_(std::move(values)) {}
  Term(bool value) : state_(value) {}
  Term(int64_t value) : state_(value) {}
  Term(double value) : state_(value) {}
  Term(AttrValue data);
  // NOLINTEND(google-explicit-constructor)

  // Assignments without a temporary, for the matcher's inner loop.
  void Set(Value* value) { state_.emplace<Value*>(value); }
  void Clear() { state_.emplace<std::monostate>(); }

  bool exists() const { return state_.index() != 0; }
  bool is_number() const { return Holds<int64_t>() || Holds<double>(); }

  // Each gives nothing, or null, where the term cannot be read that way.
  Value* ToValue() const { return Holds<Value*>() ? std::get<Value*>(state_) : nullptr; }
  const Values* ToValues() const { return std::get_if<Values>(&state_); }
  const Tensor* ToTensor() const;
  std::optional<bool> ToBool() const;
  std::optional<int64_t> ToInt() const;
  std::optional<double> ToReal() const;
  std::optional<absl::string_view> ToText() const;
  std::optional<DType> ToType() const;
  // The elements of an integer tensor in order, whatever its rank.
  std::optional<Ints> ToInts() const;
  std::optional<Shape> ToShape() const;
  // Any data, as an attribute holds it.
  std::optional<AttrValue> ToAttr() const;

  // Are the two provably equal? Numbers compare by value, and constants by their elements.
  bool SameAs(const Term& other) const;

 private:
  template <typename T>
  bool Holds() const {
    return std::holds_alternative<T>(state_);
  }
  const AttrValue* DataOfKind(AttrValue::Kind kind) const;

  std::variant<std::monostate, Value*, Values, bool, int64_t, double, AttrValue> state_;
};

// The same value, or constants with the same elements.
bool AreSame(const Value& a, const Value& b);

}  // namespace graphrw
