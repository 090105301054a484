// What a runtime can run, and at what cost. docs/targets.md describes the files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/module.h"
#include "language/syntax.h"

namespace graphrw {

// The nodes that are asked about must have their shapes inferred.
struct Target {
  // The forms in which an op runs, and those which the target's rules lower to such forms.
  struct Forms {
    bool is_listed = false;  // Does it run only in these forms, even if it is public?
    std::vector<const Clause*> runs = {};
    std::vector<const Clause*> lowers = {};
  };

  bool Supports(const Module& module, const Node& node) const;
  // Nothing where it is supported; else a reason like "`y.dilations == [1, 1, 1, 1]` does not
  // hold".
  std::optional<std::string> WhyUnsupported(const Module& module, const Node& node) const;
  // May simplification make this node, since the target's rules will remove it?
  bool Lowers(const Module& module, const Node& node) const;
  // Is this node, from a function that XLA must compile, known to compute the same without XLA?
  bool RunsUncompiled(const Module& module, const Node& node) const;
  // Is there a form in which the op runs?
  bool Lists(Op op) const;
  // The operands that have to be constant on this target and are not, by index.
  std::vector<int> VariableOperands(const Module& module, const Node& node) const;
  // Estimated, in multiply-adds or their equivalent. An unknown dimension counts as 1.
  double Cost(const Module& module, const Node& node) const;
  // What this f32 node would cost in a narrower type, as a share of its cost now. Nothing where the
  // target does not run it so.
  std::optional<double> NarrowCost(DType dtype, const Module& module, const Node& node) const;

  std::string name;
  std::string description;
  // Does every public op run, unless `forms` lists it?
  bool runs_public_ops = false;
  // May the result hold what the input held and the target does not list? Else that is an error.
  bool keeps_unsupported = false;
  // Must each operand that determines a shape be constant?
  bool needs_constant_shapes = false;
  // Must attributes be written even where they have their default value?
  bool needs_default_attrs = false;
  // Must every element of a constant be written, in `tensor_content`?
  bool needs_dense_constants = false;
  // Must a transposed convolution whose batch is not known compute its sizes as Keras 2 did?
  bool needs_keras_deconvolutions = false;
  // Do the general rules go on while the target's own lower? Otherwise those apply only to nodes
  // that the target refuses, and what they make is left as it is.
  bool simplifies_lowered = true;
  // Is it a TensorFlow session? That infers shapes as it loads a graph, refuses some that would
  // run, and then optimizes the graph again.
  bool runs_in_session = false;
  // What starting one more layer costs, in the units of Cost.
  double launch_cost = 0;
  // What reading an element and writing it in another type costs, in those units.
  double conversion_cost = 0;
  // Must a range of 8-bit values start at zero, or else have zero in its middle?
  bool needs_symmetric_ranges = false;
  // Can it run a function that XLA must compile? Else such a function has to be inlined.
  bool runs_xla = false;
  // Do functions with `_implements` or `api_implements` stay as they are, for a consumer to find?
  bool keeps_recognizable_functions = false;
  // Does a While keep the variables that converters look for? Those are its weights, and the
  // counter and the limit that TensorFlow puts first.
  bool keeps_loop_variables = false;
  // Is the result an ONNX model, which can be saved only as such or in the text form?
  bool writes_onnx = false;
  // Are assertions, prints and summaries removed first?
  bool drops_checks = false;
  // Must the branches and loops of TensorFlow 1 become If and While?
  bool needs_functional_control_flow = false;
  // Must a lookup in a table that never changes become a search among constants?
  bool needs_constant_tables = false;
  absl::flat_hash_map<Op, Forms> forms;
  std::vector<const Clause*> uncompiled;
  absl::flat_hash_map<DType, std::vector<const Clause*>> narrow_forms;
};

}  // namespace graphrw
