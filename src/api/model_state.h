// What lies behind a Model.
#pragma once

#include <optional>
#include <string>

#include "eval/evaluator.h"
#include "formats/model_file.h"
#include "graphrw/model.h"
#include "graphrw/rules.h"
#include "graphrw/verify.h"
#include "model/interface.h"
#include "support/status.h"

namespace graphrw {

struct Model::State {
  // `status`, with the model's path before its message.
  absl::Status Blame(const absl::Status& status) const {
    return path.empty() ? status : At(path, status);
  }
  template <typename T>
  absl::StatusOr<T> Blame(absl::StatusOr<T> result) const {
    if (!result.ok()) return Blame(result.status());
    return result;
  }
  // The last part of its path. A page that is passed around should not tell the rest.
  std::string Title() const;

  std::string path;  // Empty unless it was loaded from one.
  ModelOptions options;
  StoredModel stored;
  WriteOptions write_options = {};  // What the target that it was optimized for needs.

  std::vector<std::string> notes = {};  // What optimizing found that the user should know.
  bool is_pruned = false;
  bool is_optimized = false;
  bool is_onnx = false;
  // Before pruning, it is filled when it is first asked for.
  mutable std::optional<Interface> interface = {};
  // Has the user had the chance to edit the module?
  bool may_be_edited = false;
};

// How the library's own code gets behind the public classes.
struct Internals {
  using ModelState = Model::State;

  static ModelState& Of(Model& model) { return *model.state_; }
  static const ModelState& Of(const Model& model) { return *model.state_; }
  static const RuleSet& Of(const Rules& rules) { return *rules.set_; }
};

// Unlike Model::module, this does not count as an edit by the user.
inline Module& ModuleOf(Model& model) { return *Internals::Of(model).stored.module; }

// What the loader of a pruned model does before its first call. It points into the model's files.
Setup SetupOf(const Model& model);

// Compares two pruned models on the outputs of the first. An error is one that CouldNotCompare
// knows.
absl::StatusOr<Comparison> ComparePruned(const Model& expected, const Model& actual,
                                         const Trial& trial);

// A pruned copy of the model, in which the ops that `rules` declare, if any, are known.
absl::StatusOr<Model> PrunedCopy(const Model& model, const Rules* rules = nullptr);

}  // namespace graphrw
