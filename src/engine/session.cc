#include "engine/session.h"

#include <algorithm>
#include <bit>

namespace graphrw {

GrowthBudget::GrowthBudget(const Module& module) {
  int64_t weights = 0;
  for (const Graph* graph : module.Graphs()) {
    for (uint32_t id = 0; id < graph->id_bound(); ++id) weights += ConstantBytes(*graph->node(id));
  }
  // A power of two, so that optimizing the output, which has about these weights, decides alike.
  each_ = std::max<int64_t>(64 << 10, static_cast<int64_t>(std::bit_floor<uint64_t>(weights / 64)));
  left_ = weights / 12 + (768 << 10);
}

Session::Session(Module& module, const Target& target)
    : module(module), target(target), growth(module), calls(module) {
  effort_left = 100'000;
  for (const Graph* graph : module.Graphs())
    effort_left += kEffortPerNode * static_cast<int64_t>(graph->node_count());
}

}  // namespace graphrw
