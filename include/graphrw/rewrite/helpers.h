// The C++ functions that rules call.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/rewrite/term.h"

namespace graphrw {

struct Helper {
  std::string name;
  std::string doc;  // Such as "rank(x): how many axes x has".
  std::vector<Term::Kind> parameters;
  Term::Kind result = Term::kAny;
  std::function<Term(absl::Span<const Term>)> call;
};

// By topic. The operators, such as `+`, are among them, and have no `doc` beyond their name.
const std::vector<Helper>& BuiltInHelpers();

namespace helper_internal {

// How a C++ type is read from a term: `Read` gives a pointer or an optional.
template <typename T>
struct Type;
#define GRAPHRW_HELPER_TYPE(T, kind, read)              \
  template <>                                           \
  struct Type<T> {                                      \
    static constexpr Term::Kind kKind = Term::kind;     \
    static auto Read(const Term& term) { return read; } \
  }
GRAPHRW_HELPER_TYPE(Term, kAny, &term);
GRAPHRW_HELPER_TYPE(Value, kValue, term.ToValue());
GRAPHRW_HELPER_TYPE(Node, kValue, term.ToValue() != nullptr ? term.ToValue()->producer() : nullptr);
GRAPHRW_HELPER_TYPE(Values, kValues, term.ToValues());
GRAPHRW_HELPER_TYPE(Tensor, kTensor, term.ToTensor());
GRAPHRW_HELPER_TYPE(bool, kBool, term.ToBool());
GRAPHRW_HELPER_TYPE(int64_t, kInt, term.ToInt());
GRAPHRW_HELPER_TYPE(double, kReal, term.ToReal());
GRAPHRW_HELPER_TYPE(absl::string_view, kString, term.ToText());
GRAPHRW_HELPER_TYPE(DType, kType, term.ToType());
GRAPHRW_HELPER_TYPE(Ints, kInts, term.ToInts());
GRAPHRW_HELPER_TYPE(Shape, kShape, term.ToShape());
#undef GRAPHRW_HELPER_TYPE
template <>
struct Type<Value*> : Type<Value> {};
template <>
struct Type<std::string> : Type<absl::string_view> {};
template <typename T>
struct Type<std::optional<T>> : Type<T> {};

template <typename T>
Term ToTerm(T result) {
  if constexpr (std::is_convertible_v<T, Term>) {
    return result;
  } else {
    return AttrValue(std::move(result));
  }
}
template <typename T>
Term ToTerm(std::optional<T> result) {
  return result ? ToTerm(*std::move(result)) : Term();
}

template <typename Result, typename... Parameters, size_t... kIndices>
Term Call(Result (*function)(Parameters...), [[maybe_unused]] absl::Span<const Term> terms,
          std::index_sequence<kIndices...> /*indices*/) {
  const std::tuple arguments{Type<std::remove_cvref_t<Parameters>>::Read(terms[kIndices])...};
  if (!(std::get<kIndices>(arguments) && ...)) return {};
  return ToTerm(function(*std::get<kIndices>(arguments)...));
}

}  // namespace helper_internal

// A helper that has the types of `function`, whose name is what precedes "(" in `doc`.
//
// A parameter is a Value, a Node (the producer of a value), Values, a Tensor, bool, int64_t,
// double, absl::string_view, DType, Ints, Shape or Term. The result is such data, a Value*, or an
// optional one. Where an argument cannot be read as its parameter, the helper has no answer.
template <typename Result, typename... Parameters>
Helper MakeHelper(absl::string_view doc, Result (*function)(Parameters...)) {
  using helper_internal::Type;
  return {.name = std::string(doc.substr(0, doc.find('('))),
          .doc = std::string(doc),
          .parameters = {Type<std::remove_cvref_t<Parameters>>::kKind...},
          .result = Type<Result>::kKind,
          .call = [function](absl::Span<const Term> terms) {
            return helper_internal::Call(function, terms, std::index_sequence_for<Parameters...>());
          }};
}

}  // namespace graphrw
