// Carries symbolic shapes from one graph into another, and back.
#pragma once

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "ir/graph.h"

namespace graphrw {

template <typename Mapping>
Shape MapDims(const Shape& shape, Mapping map) {
  if (!shape.has_rank()) return {};
  Dims dims;
  for (const Dim& dim : shape.dims()) dims.push_back(dim.is_static() ? dim : map(dim));
  return Shape(dims);
}

// Symbols belong to one graph, so a function has its own for each of its caller's.
class SymbolTranslation {
 public:
  explicit SymbolTranslation(Graph& inner) : inner_(inner) {}

  Shape In(const Shape& outer) {
    return MapDims(outer, [&](const Dim& dim) {
      if (!dim.is_known() || dim.factor() < 0) return Dim();
      const auto found = absl::c_find_if(pairs_, [&](auto& pair) { return pair.first == dim; });
      if (found != pairs_.end()) return found->second;
      if (pairs_.size() == kMostSymbols) return Dim();
      return pairs_.emplace_back(dim, inner_.NewSymbol()).second;
    });
  }

  Shape Out(const Shape& inner) const {
    return MapDims(inner, [&](const Dim& dim) {
      const auto found = absl::c_find_if(pairs_, [&](auto& pair) { return pair.second == dim; });
      return found != pairs_.end() ? found->first : Dim();
    });
  }

 private:
  static constexpr size_t kMostSymbols = 64;

  Graph& inner_;
  std::vector<std::pair<Dim, Dim>> pairs_;
};

}  // namespace graphrw
