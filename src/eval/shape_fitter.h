// Chooses shapes for values that a model leaves open, such as a placeholder without one.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/module.h"

namespace graphrw {

// What an unknown part of a shape becomes, if its uses accept that.
struct PreferredSizes {
  int64_t batch_size = 1;
  int64_t other_size = 32;
  int unknown_rank = 0;
};

// It tries shapes on a copy of the module, and asks each op's own shape function whether they fit.
// So no op needs a rule for reasoning backward.
class ShapeFitter {
 public:
  explicit ShapeFitter(const Module& module);

  // From now on `value` has this shape.
  void Fix(const Value& value, const Ints& shape);
  // Completes `declared` so that no use of `value` fails, or as few as can be, and fixes it.
  Ints Fit(const Value& value, const Shape& declared, const PreferredSizes& preferred);
  // Is no use of `value` known to fail on this shape?
  bool Accepts(const Value& value, const Ints& shape);

 private:
  void Prepare();
  // How many nodes pass their checks before one fails; kFits if none does.
  int64_t Reach(const Value& value, const Ints& shape);
  bool Propagate(Graph& graph, int depth, bool notes_failures);
  bool PropagateThrough(Node& call, int depth, bool notes_failures);
  // Gives `axes` of `shape` the size that reaches furthest, and returns how far that is.
  int64_t ChooseSize(const Value& value, Ints& shape, const Ints& axes, int64_t preferred);

  const Module& original_;
  std::unique_ptr<Module> copy_;
  absl::flat_hash_map<const Node*, const Node*> originals_;
  absl::flat_hash_map<const Graph*, std::vector<Node*>> sorted_;
  absl::flat_hash_map<const Value*, Shape> fixed_;
  // Nodes that fail whatever is chosen, as those in a branch that is never taken may.
  absl::flat_hash_set<const Node*> hopeless_;
  Ints sizes_;  // To try, the most likely first.
  int64_t passed_ = 0;
  int64_t visits_ = 0;
};

}  // namespace graphrw
