// Copies nodes out of a function, into the graph of a node that runs it.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/waits.h"

namespace graphrw {

// A session infers shapes in the main graph alone, and there it refuses a few ops unless it knows
// enough of one operand. Returns that operand, or null; such a node is copied only with a constant.
const Value* OperandNeededToLoad(const Node& node, const Target& target);

// A call starts once all of its inputs are there, and not at all in a branch that is not taken.
// Each copy that could raise an error or have an effect still waits for all that the call did.
class BodyCopier {
 public:
  BodyCopier(Rewriter& rewriter, const Node& call, const Function& function, int first_argument);

  // Its predecessors must be parameters, or have been copied.
  Node* Copy(const Node& inner);
  Value* ValueOf(const Value& inner) const;
  // Is the parameter, or the copy of this node, behind all that the call waited for?
  bool IsGated(const Node& inner) const { return images_[inner.id()].awaited == all_guards_; }
  // Has `node` wait for all that the call did.
  void Gate(Node* node);

 private:
  struct Image {
    Node* node = nullptr;       // Null for a parameter,
    Value* argument = nullptr;  // which stands for this.
    uint64_t awaited = 0;       // A bit for each of the call's guards that it is already behind.
  };

  uint64_t BitOf(const Guard& guard) const;

  Rewriter& rewriter_;
  const Node& call_;
  std::vector<Image> images_;  // By the id in the function's body.
  Waits waits_;
  uint64_t all_guards_ = 0;
};

}  // namespace graphrw
