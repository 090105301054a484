// Finding a node that computes the same as another.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "engine/worklist.h"
#include "ir/node.h"

namespace graphrw {

class Twins {
 public:
  // A node that is not waiting in `worklist`, with the op, attributes, edges and device of `node`;
  // or null. Of two twins, the later to be asked about finds the earlier.
  Node* Find(Node& node, const Worklist& worklist);

 private:
  // Only constants, and nodes whose operands all have many users. An entry may be out of date.
  absl::flat_hash_map<size_t, Node*> by_hash_;
  std::vector<bool> is_entered_;  // By id.
};

}  // namespace graphrw
