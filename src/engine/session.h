// What all the rewrites of one optimization share, whichever graph they are in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "analysis/call_graph.h"
#include "engine/observer.h"
#include "engine/target.h"
#include "ir/module.h"
#include "rewrite/rule.h"

namespace graphrw {

// What a node adds to a file if it is a constant; else 0.
inline int64_t ConstantBytes(const Node& node) {
  return node.is_constant() ? node.output()->constant()->stored_bytes() : 0;
}

// Keeps folding from growing a file by more than a tenth plus 1 MiB.
class GrowthBudget {
 public:
  explicit GrowthBudget(const Module& module);

  // How many bytes of constants the next rewrite may add.
  int64_t allowance() const { return std::max(kBytesOfANode, std::min(each_, left_)); }
  void Spend(int64_t bytes) { left_ -= bytes; }

 private:
  // What goes with the root in any case.
  static constexpr int64_t kBytesOfANode = 64;

  int64_t each_ = 0;
  int64_t left_ = 0;
};

struct Session {
  static constexpr int64_t kEffortPerNode = 24;

  Session(Module& module, const Target& target);

  bool is_halted() const { return rewrite_count >= most_rewrites; }
  // Must the function stay exactly as it is, and stay a function?
  bool Preserves(const Function& function) const {
    return function.is_opaque() ||
           (target.keeps_recognizable_functions && calls.IsPartOfRecognizable(function));
  }

  Module& module;
  const Target& target;
  Observer* observer = nullptr;
  bool is_lowering = false;
  GrowthBudget growth;
  CallGraph calls;
  // May a rewrite of a node that the target refuses make other such nodes, on the way to being rid
  // of both?
  bool takes_detours = false;
  // Does some value have a shape that only erased nodes implied?
  bool has_stale_shapes = false;
  int64_t rewrite_count = 0;
  int64_t most_rewrites = std::numeric_limits<int64_t>::max();
  // Of nodes and edges to build. It is linear in the model, so rules that run out of it are in a
  // cycle.
  int64_t effort_left = 0;
  absl::flat_hash_map<const Rule*, int64_t> firings;
};

}  // namespace graphrw
