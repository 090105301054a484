// Numbers for what a graph computes, however that is divided among functions.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "analysis/call_graph.h"
#include "graphrw/ir/module.h"

namespace graphrw {

// Two values get the same number only if they are computed from the same inputs by the same ops,
// after the same effects. Calls and Identity nodes make no difference.
class ValueNumbering {
 public:
  struct Number {
    int value = 0;
    int effects = 0;  // The number of the set of effects that have run before it.

    bool operator==(const Number&) const = default;
  };

  struct Computation {
    // In the order of their first use. Those at one place in two computations correspond.
    std::vector<Node*> inputs;
    std::vector<Number> outputs;
  };

  explicit ValueNumbering(Module& module);

  // `inputs` are placeholders, and each of `outputs` stands for its first value. There is no result
  // for a graph with TensorFlow 1's control flow, or for one that takes too long to expand.
  std::optional<Computation> Of(const std::vector<Node*>& inputs,
                                const std::vector<Node*>& outputs);

 private:
  using Numbers = std::vector<Number>;  // Of a node's outputs, and last of the node's having run.

  struct Key {
    Op op;
    Attrs attrs;
    std::vector<int64_t> parts;

    bool operator==(const Key&) const = default;
    template <typename Hasher>
    friend Hasher AbslHashValue(Hasher hasher, const Key& key) {
      for (const Attr& attr : key.attrs.all())
        hasher = Hasher::combine(std::move(hasher), attr.value.Hash());
      return Hasher::combine(std::move(hasher), key.op, key.parts);
    }
  };

  int Intern(Key key, int output_count = 1);
  int InternSet(std::vector<int> effects);
  int Union(int a, int b);
  // An input has a negative number until it is first used.
  int Use(int value);
  Numbers Visit(const Node& node, absl::Span<const Numbers> known, int effects);
  Numbers Expand(const Function& function, const Numbers& arguments, int effects);
  Key KeyOf(const Node& node);
  int NumberOf(const FunctionRef& reference);

  const Module& module_;
  const CallGraph calls_;
  const std::vector<Node*> sorted_;
  int64_t effort_left_;
  int depth_ = 0;
  int next_number_ = 1;
  absl::flat_hash_map<Key, int> numbers_;
  std::vector<std::vector<int>> sets_ = {{}};
  absl::flat_hash_map<std::vector<int>, int> set_numbers_ = {{{}, 0}};
  absl::flat_hash_map<std::string, int> functions_;
  // The rest is for one computation.
  bool has_failed_ = false;
  std::vector<Node*> inputs_;
  std::vector<int> input_numbers_;
  std::vector<Node*> used_inputs_;
  absl::flat_hash_map<int, int> runs_;  // How often each effect has occurred.
};

}  // namespace graphrw
