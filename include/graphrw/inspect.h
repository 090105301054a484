// Seeing inside a model, and making one fit to be shown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graphrw/model.h"
#include "graphrw/rules.h"

namespace graphrw {

// A node, by name. `function` is empty in the main graph.
struct Place {
  std::string function;
  std::string node;
};

struct Tally {
  std::string name;
  int64_t count = 0;
};

// What the main graph and the functions hold together.
struct Census {
  int64_t nodes = 0;
  // The nodes that do work: all but Const, Placeholder and NoOp.
  int64_t ops = 0;
  int64_t functions = 0;
  // The elements of the constants that are floating, quantized or 8-bit.
  int64_t parameters = 0;
  // About what all the constants add to a file.
  int64_t constant_bytes = 0;
  std::vector<Tally> nodes_by_op;  // The most frequent first.
};

struct TensorInfo {
  std::string name;
  DType dtype = DType::kUnknown;
  Shape shape;  // Dimensions with the same symbol are equal at run time.
};

// "f32[s1,224,224,3]".
std::string ToString(DType dtype, const Shape& shape);

// How a model would fare on a target without being optimized.
struct TargetFit {
  struct Problem {
    Place place;
    std::string op;
    std::string reason;
    bool is_lowered = false;  // The target has rules that remove this form.
  };
  // A cost is in multiply-adds or their equivalent. An unknown dimension counts as 1.
  struct Part {
    std::string name;
    double cost = 0;
  };

  std::string target;
  std::vector<Problem> unsupported;
  std::vector<Problem> variable_operands;  // Those that must be constant and are not.
  double cost = 0;
  std::vector<Part> cost_by_op;     // The costliest first.
  std::vector<Part> cost_by_scope;  // By the first part in which the nodes' names differ.
};

struct Inspection {
  struct Signature {
    std::string name;
    std::vector<TensorInfo> inputs;  // Named by their keys.
    std::vector<TensorInfo> outputs;
  };
  struct Weight {
    TensorInfo tensor;
    int64_t bytes = 0;
  };
  struct Leftover {
    std::string what;  // Such as "optimizer updates".
    int64_t count = 0;
    std::string example;  // A node's name.
  };

  std::string format;
  int64_t file_bytes = 0;
  int32_t producer = 0;  // The GraphDef version of the TensorFlow that wrote it, or 0.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Signature> signatures;
  Census census;
  // The nodes among those that the outputs do not need.
  int64_t unneeded_nodes = 0;
  // Of the convolutions and matrix products that the outputs need, or those of the first signature:
  // two for each multiply-add. An unknown dimension counts as 1, and so does a loop's trip count.
  double flops = 0;
  std::vector<Weight> largest_weights;
  std::vector<Leftover> training_leftovers;
  std::optional<TargetFit> target;
};

// Counts what the model holds. Shapes and costs are those of a pruned copy with its calls inlined.
// With `rules`, it also holds the model against their target.
absl::StatusOr<Inspection> Inspect(const Model& model, const Rules* rules = nullptr);

// Gives each value what can be known of its shape, for Value::shape().
void InferShapes(Model& model);

struct Match {
  Place root;
  std::string op;
  // Each name in the pattern, with the values that it stands for.
  std::vector<std::pair<std::string, std::vector<TensorInfo>>> bindings;
};

// Where `pattern`, in the rule language and with any `if` conditions, occurs. Unlike a rule's
// pattern, it also matches nodes that have effects or other users.
absl::StatusOr<std::vector<Match>> FindMatches(const Model& model, const Rules& rules,
                                               absl::string_view pattern);

struct DotOptions {
  // Draws only the nodes that are at most `radius` edges away from this one.
  std::string around = {};
  int radius = 2;
};

// The graph and its functions in Graphviz's language.
absl::StatusOr<std::string> ToDot(const Model& model, const DotOptions& options = {});

struct Scrambling {
  int64_t replaced_tensors = 0;
  int64_t replaced_bytes = 0;
  int64_t kept_tensors = 0;
  int64_t kept_bytes = 0;
};

// Gives the weights random values, which follow from `seed`. kScrambleKeeps says what stays. It
// fails on a model with data that it cannot replace, such as an asset file.
absl::StatusOr<Scrambling> Scramble(Model& model, uint64_t seed = 0);

inline constexpr absl::string_view kScrambleKeeps =
    "Kept as they are:\n"
    "  - every node, with its name, op, edges and device\n"
    "  - attributes that are types, shapes, sizes, modes, names or single settings\n"
    "  - short lists of integers from which shapes, axes and trip counts are worked out\n"
    "  - constants that only hold 0, a power of two, or a number that a rule looks for\n"
    "Kept of each other constant or list:\n"
    "  - its type and shape, and whether it equals another\n"
    "  - floats: their size to a power of two, whether all have one sign, and the first\n"
    "    zero, infinity and NaN\n"
    "  - integers and quantization ranges: their bounds, to a power of two\n"
    "  - strings: which are equal, and which are empty\n"
    "Left out: debugging information, unknown fields, and the defaults of signatures.\n";

}  // namespace graphrw
