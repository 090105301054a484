// Chooses what a model is fed and what is fetched from it, and prunes the rest.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace graphrw {

// A name is that of a node, or `node:port`.
struct InterfaceOptions {
  // The graph is cut at each. A fed node becomes a Placeholder of its name; for a later port, see
  // ExposeFedPorts.
  std::vector<std::string> inputs = {};
  // Empty for the evident ones. A node without outputs, such as a NoOp, is run.
  std::vector<std::string> outputs = {};
  // Shapes for inputs, which must agree with those that they declare.
  std::vector<std::pair<std::string, Shape>> shapes = {};
  // Values that become constants, such as {"is_training", "false"} or {"size", "[224,224]"}.
  std::vector<std::pair<std::string, std::string>> constants = {};
  // The initializers, where the model declares them as a SavedModel does. Else they are found.
  std::vector<std::string> keep = {};
};

struct Interface {
  // Those that were asked for, then the other placeholders that the outputs need.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The initializers of live tables and variables, and the nodes that group them.
  std::vector<std::string> initializers;
  // The constants that nothing read, and that went because they were not evidently outputs.
  std::vector<std::string> unread_constants;
};

// A key may be any text, but TensorFlow refuses a node's name unless it has this form.
std::string NodeNameFor(absl::string_view key);

// Pins `node` under `name`. Another node with that name gives it up, unless it is pinned too.
absl::Status GiveInterfaceName(Graph& graph, Node* node, const std::string& name);

// The nodes that a user would fetch: those that nothing reads, apart from savers, initializers,
// summaries, training ops and stray constants. In the graph's order.
std::vector<Node*> EvidentOutputs(const Module& module);

// Pins the interface of the main graph, puts on its sink all that must be computed, and erases the
// nodes that this does not need. Every name must be exact. Where `options` names no outputs and
// the sink has some, as after parsing a text with `output`, those are the outputs.
absl::StatusOr<Interface> SelectInterface(Module& module, const InterfaceOptions& options = {});

// A fed `node:1` is a Placeholder of that very name while the graph is optimized, and no file may
// hold such a name. This puts it behind an IdentityN called `node`, where it is fed as before.
// Optimize calls it.
void ExposeFedPorts(Graph& graph);

}  // namespace graphrw
