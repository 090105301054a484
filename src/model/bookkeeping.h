// What a graph does besides computing its outputs: initializing, saving, training, summarizing.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/module.h"

namespace graphrw {

// Finds the nodes that give tables, variables and iterators their first contents.
class Initializers {
 public:
  explicit Initializers(const Module& module);

  // Empty unless `node` is such a thing.
  std::vector<Node*> Of(const Node& node) const;

 private:
  // By the name under which the runtime keeps the state, since several handles may share it.
  absl::flat_hash_map<std::string, std::vector<Node*>> writers_;
  std::vector<uint8_t> origins_;
};

}  // namespace graphrw
