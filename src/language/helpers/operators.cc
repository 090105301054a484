// Operators, and helpers on lists of integers.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "absl/algorithm/container.h"
#include "language/helpers/families.h"

namespace graphrw {
namespace {

using MaybeInt = std::optional<int64_t>;
using MaybeInts = std::optional<Ints>;

constexpr int64_t kLongestList = 4096;

// Nothing where it overflows or divides by zero. Division rounds down.
MaybeInt Calculate(char op, int64_t a, int64_t b) {
  int64_t result = 0;
  if (op == '+') return __builtin_add_overflow(a, b, &result) ? MaybeInt() : result;
  if (op == '-') return __builtin_sub_overflow(a, b, &result) ? MaybeInt() : result;
  if (op == '*') return __builtin_mul_overflow(a, b, &result) ? MaybeInt() : result;
  if (b == 0 || a == std::numeric_limits<int64_t>::min()) return std::nullopt;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return op == '/' ? a / b - (rounded_up ? 1 : 0) : a % b + (rounded_up ? b : 0);
}

double Calculate(char op, double a, double b) {
  return op == '+'   ? a + b
         : op == '-' ? a - b
         : op == '*' ? a * b
         : op == '/' ? a / b
                     : a - b * std::floor(a / b);
}

bool IsList(const Term& term) { return term.ToTensor() == nullptr && term.ToInts().has_value(); }

// On numbers, or item by item where one side is a list.
template <char kOp>
Term Arithmetic(const Term& a, const Term& b) {
  if (IsList(a) || IsList(b)) {
    const size_t length = (IsList(a) ? a : b).ToInts()->size();
    auto items = [&](const Term& term) {
      return term.is_number() && term.ToInt() ? Ints(length, *term.ToInt()) : term.ToInts();
    };
    MaybeInts left = items(a);
    const MaybeInts right = items(b);
    if (!left || !right || left->size() != right->size()) return {};
    for (size_t i = 0; i < length; ++i) {
      const MaybeInt item = Calculate(kOp, (*left)[i], (*right)[i]);
      if (!item) return {};
      (*left)[i] = *item;
    }
    return AttrValue(*std::move(left));
  }
  if (a.ToInt() && b.ToInt())
    return helper_internal::ToTerm(Calculate(kOp, *a.ToInt(), *b.ToInt()));
  return a.ToReal() && b.ToReal() ? Term(Calculate(kOp, *a.ToReal(), *b.ToReal())) : Term();
}

template <typename Order>
bool Compare(double a, double b) {
  return Order()(a, b);
}

Term Item(const Term& list, int64_t index) {
  const MaybeInts ints = list.ToInts();
  const int64_t length = ints                         ? std::ssize(*ints)
                         : list.ToValues() != nullptr ? std::ssize(*list.ToValues())
                                                      : 0;
  if (index < 0) index += length;
  if (index < 0 || index >= length) return {};
  return ints ? Term((*ints)[index]) : Term((*list.ToValues())[index]);
}

MaybeInt Count(const Term& list) {
  if (const Values* values = list.ToValues()) return std::ssize(*values);
  const MaybeInts ints = list.ToInts();
  return ints ? MaybeInt(std::ssize(*ints)) : std::nullopt;
}

template <bool kFirst>
Values HalfOf(const Values& list) {
  const auto* middle = list.begin() + list.size() / 2;
  return kFirst ? Values(list.begin(), middle) : Values(middle, list.end());
}

MaybeInts Repeat(int64_t item, int64_t count) {
  return count >= 0 && count <= kLongestList ? MaybeInts(Ints(count, item)) : std::nullopt;
}

MaybeInts Range(int64_t count) {
  MaybeInts items = Repeat(0, count);
  if (items) absl::c_iota(*items, 0);
  return items;
}

MaybeInts Pick(const Ints& items, const Ints& indices) {
  Ints picked;
  for (int64_t index : indices) {
    if (index < 0 || index >= std::ssize(items)) return std::nullopt;
    picked.push_back(items[index]);
  }
  return picked;
}

MaybeInts Insert(Ints items, int64_t index, int64_t item) {
  if (index < 0 || index > std::ssize(items)) return std::nullopt;
  items.insert(items.begin() + index, item);
  return items;
}

MaybeInts Inverse(const Ints& order) {
  Ints inverse(order.size(), -1);
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    if (order[i] < 0 || order[i] >= std::ssize(order) || inverse[order[i]] >= 0)
      return std::nullopt;
    inverse[order[i]] = i;
  }
  return inverse;
}

MaybeInts OrderWithout(const Ints& order, const Ints& removed) {
  if (!Inverse(order)) return std::nullopt;
  Ints rest;
  for (int64_t axis : order) {
    if (absl::c_linear_search(removed, axis)) continue;
    rest.push_back(axis - absl::c_count_if(removed, [&](int64_t other) { return other < axis; }));
  }
  return rest;
}

}  // namespace

std::vector<Helper> OperatorHelpers() {
  return {
      MakeHelper("+", Arithmetic<'+'>),
      MakeHelper("-", Arithmetic<'-'>),
      MakeHelper("*", Arithmetic<'*'>),
      MakeHelper("/", Arithmetic<'/'>),
      MakeHelper("%", Arithmetic<'%'>),
      MakeHelper("<", Compare<std::less<>>),
      MakeHelper("<=", Compare<std::less_equal<>>),
      MakeHelper(">", Compare<std::greater<>>),
      MakeHelper(">=", Compare<std::greater_equal<>>),
      MakeHelper(
          "==", +[](const Term& a, const Term& b) { return a.SameAs(b); }),
      MakeHelper(
          "!=", +[](const Term& a, const Term& b) { return !a.SameAs(b); }),
      MakeHelper(
          "not", +[](bool a) { return !a; }),
      MakeHelper("[]", Item),
      MakeHelper(
          "ints(c): the elements of an integer constant, as a list",
          +[](const Ints& c) { return c; }),
      MakeHelper("count(list): how many items it has", Count),
      MakeHelper("first_half(xs): the first half of a list of values, rounded down", HalfOf<true>),
      MakeHelper("second_half(xs): the rest of them", HalfOf<false>),
      MakeHelper(
          "least(list): its smallest item",
          +[](const Ints& list) { return list.empty() ? MaybeInt() : *absl::c_min_element(list); }),
      MakeHelper(
          "greatest(list): its largest item",
          +[](const Ints& list) { return list.empty() ? MaybeInt() : *absl::c_max_element(list); }),
      MakeHelper(
          "product(list): that of its items, unless one is negative",
          +[](const Ints& list) { return ElementCount(list); }),
      MakeHelper("repeat(item, n): a list of n such items", Repeat),
      MakeHelper("range(n): the list from 0 up to n - 1", Range),
      MakeHelper("pick(list, indices): its items at those indices", Pick),
      MakeHelper("insert(list, index, item): the list with one more item", Insert),
      MakeHelper("inverse(order): the permutation that undoes one", Inverse),
      MakeHelper(
          "order_without(order, axes): the permutation that is left when those axes are removed",
          OrderWithout),
  };
}

}  // namespace graphrw
