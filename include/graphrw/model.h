// Loading, building and saving models.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphrw/io/format.h"
#include "graphrw/ir/module.h"

namespace graphrw {

// Which part of a model is wanted. A name is that of a node, or `node:port`.
struct ModelOptions {
  bool ChoosesAPart() const {
    return !inputs.empty() || !outputs.empty() || !shapes.empty() || !constants.empty();
  }
  bool Edits() const {
    return clears_devices || strips_checks || exposes_state || !renames.empty();
  }

  // What will be fed. The graph is cut at each, even at a Const. Other placeholders stay inputs.
  std::vector<std::string> inputs = {};
  // What will be fetched or run. By default, what the file declares, or else the nodes that nothing
  // reads, apart from savers, initializers, summaries and training ops.
  std::vector<std::string> outputs = {};
  // Shapes for inputs, which must agree with those that they declare. An empty name stands for the
  // one input that the shape fits.
  std::vector<std::pair<std::string, Shape>> shapes = {};
  // Values that become constants, such as {"is_training", "false"} or {"size", "[224,224]"}.
  std::vector<std::pair<std::string, std::string>> constants = {};

  // The signature of a SavedModel. By default `serving_default`, or else its only one.
  std::string signature = {};
  // Where no signature is named, keep them all, and the other functions that Python can call. Only
  // a SavedModel can be saved with several.
  bool all_signatures = false;
  // Which graph of a SavedModel. By default its only one, or else the one tagged `serve`.
  std::vector<std::string> tags = {};
  // The prefix of a checkpoint that gives the variables their values, as in `freeze_graph`.
  std::string checkpoint = {};

  // The rest change the model on purpose, as Prune settles its inputs and outputs.
  // Removes every device and colocation.
  bool clears_devices = false;
  // Removes assertions, CheckNumerics, prints and summaries.
  bool strips_checks = false;
  // Turns each variable `v` that is written into an input `v` and an output `v_next`.
  bool exposes_state = false;
  // Old and new names of inputs and outputs. The other options use the old names.
  std::vector<std::pair<std::string, std::string>> renames = {};
};

// A graph, its functions and, for a SavedModel, its signatures and assets.
class Model {
 public:
  // Reads a GraphDef (binary or text), a graph in the text form, a SavedModel folder or the .meta
  // file of a checkpoint; the content tells which. Variables that nothing writes become constants.
  // Weights stay in the mapped file. The nodes that `options` names take effect in Prune.
  static absl::StatusOr<Model> Load(const std::string& path, const ModelOptions& options = {});
  // The same for the content of a graph's file.
  static absl::StatusOr<Model> FromBytes(std::string bytes, const ModelOptions& options = {});
  // The same for a module that was built in code. Nodes without a name are given one.
  static absl::StatusOr<Model> FromModule(std::unique_ptr<Module> module,
                                          const ModelOptions& options = {});

  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  // A copy that shares the weights, and nothing that can change.
  Model Clone() const;

  // To walk or edit. A call that fails leaves the model as it was, but perhaps in a new module.
  Module& module();
  const Module& module() const;

  // Settles the inputs and outputs, and erases what they do not need. The initializers of live
  // tables and variables stay. Whatever needs this calls it; a second call does nothing.
  absl::Status Prune();
  // Those that Prune has settled, or would. Both are empty where it would fail.
  const std::vector<std::string>& inputs() const;
  const std::vector<std::string>& outputs() const;

  // Writes a SavedModel to a folder or a path without an extension, a text GraphDef to `.pbtxt`,
  // the text form to `.grw`, ONNX to `.onnx`, and else a binary GraphDef. It writes all or changes
  // nothing, so `path` may be the one that was loaded. It overwrites no other of files(), and
  // refuses a model that is malformed or could not run for want of its variables' values. Returns
  // the bytes written. A `format`, if given, counts instead of the path's extension.
  absl::StatusOr<int64_t> Save(const std::string& path, std::optional<Format> format = {});
  // Fails where Save would refuse `path` for its name, or for what it would overwrite.
  absl::Status CheckSavePath(const std::string& path) const;
  // What the user should know of the model that Save has written to `path`, in whole sentences.
  std::vector<std::string> Notes(const std::string& path) const;
  // The format that Save gives this path.
  static Format FormatFor(const std::string& path);
  static bool SavesAsFolder(const std::string& path) {
    return FormatFor(path) == Format::kSavedModel;
  }
  // The content of a single file.
  absl::StatusOr<std::string> ToBytes(Format format = Format::kBinaryGraph);

  // The paths of all the files that it was loaded from.
  std::vector<std::string> files() const;
  // The bytes that it was loaded from.
  int64_t loaded_size() const;
  // Fails where a mapped file has been cut short or overwritten since it was loaded: what was read
  // from the model may then be wrong. Save makes this check itself.
  absl::Status CheckFilesUnchanged() const;
  // Reading what a mapped file no longer has raises SIGBUS. This installs a handler for it, which
  // ends the process with a message and status 1.
  static void ExitWhenAFileIsCutShort();

 private:
  friend struct Internals;
  struct State;

  explicit Model(State state);

  std::unique_ptr<State> state_;
};

}  // namespace graphrw
