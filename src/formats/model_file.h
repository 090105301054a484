// Models as they are stored: GraphDefs, text graphs, SavedModels and checkpoints.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/checkpoint/bundle.h"
#include "formats/files/file.h"
#include "formats/limits.h"
#include "graphrw/io/format.h"
#include "ir/module.h"

namespace graphrw {

// "binary GraphDef", "SavedModel", ...
absl::string_view FormatName(Format format);

namespace saved {
class ObjectGraph;
}
struct PythonInterface;

// One way to call a SavedModel.
struct Signature {
  // A sparse or other composite tensor, each of whose parts has a binding.
  struct Composite {
    std::string key;
    std::string type_spec;  // Encoded; empty for a sparse tensor.
    DType dtype = DType::kUnknown;
    Shape shape;
  };
  struct Binding {
    std::string key;
    std::string tensor;  // "node" or "node:1".
    // As declared; where the type is unknown, the graph's type and shape are written.
    DType dtype = DType::kUnknown;
    Shape shape = {};
    std::shared_ptr<const Composite> whole = nullptr;
  };

  std::string name;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  std::string method = "tensorflow/serving/predict";
  std::string extra_fields = {};  // Of its SignatureDef, encoded.
  // Is it a function that only Python's loader offers, such as `serve`? It has no SignatureDef.
  bool is_endpoint = false;
};

// A file of a SavedModel, such as a vocabulary, whose path the loader feeds to the initializers.
struct Asset {
  std::string tensor;     // Empty where nothing reads it.
  std::string file_name;  // Within the folder `assets`.
  bool is_missing = false;
};

// What TensorFlow's loader does with a SavedModel or a checkpoint before the first call.
struct StartUp {
  // A variable, and its place in the checkpoint.
  struct Variable {
    std::string tensor;
    std::string key;
    std::string slice;
  };

  CheckpointReader read_checkpoint;
  std::string restore_op;
  // Where there is no restore op, a loader restores these.
  std::vector<Variable> variables;
  // Those that only an endpoint reads, of which the restore op knows nothing.
  std::vector<Variable> added_variables;
  std::shared_ptr<const saved::ObjectGraph> objects;  // Null unless TensorFlow 2 saved it.
  std::shared_ptr<const CustomOps> custom_ops;
  // What a SavedModel's loader runs after restoring.
  std::vector<std::string> main_ops;
  // What fills the tables and the local variables. Python's loader runs these where there is no
  // main op, and so does the user of a checkpoint.
  std::vector<std::string> local_initializers;
};

struct Warmup;

struct StoredModel {
  // Every tensor that the file declares to be fed: the signatures' inputs, then the assets.
  std::vector<std::string> DeclaredInputs() const;
  // Every tensor that it declares to be fetched, then the initializers. Empty for a plain graph.
  std::vector<std::string> DeclaredOutputs() const;
  // The signatures without the inputs that are gone, and with the shapes that the others now have.
  std::vector<Signature> CurrentSignatures() const;
  // The warm-up requests that suit those. Every name must be exact.
  Warmup CurrentWarmup() const;
  // The paths of `sources`.
  std::vector<std::string> SourcePaths() const;

  // Does it come with a checkpoint, which TensorFlow's loader restores?
  bool has_loader() const { return format == Format::kSavedModel || format == Format::kCheckpoint; }
  // The node that freezing left for the loader to run, if any.
  std::string frozen_initializer() const {
    return has_loader() && !initializers.empty() ? initializers[0] : "";
  }

  // A copy shares the module, until it is given a clone.
  std::shared_ptr<Module> module;
  std::optional<StartUp> start_up;  // Freezing takes its place.
  Format format = Format::kBinaryGraph;
  int64_t size_on_disk = 0;
  // The file or the folder that is the model, and that may be replaced by it. A checkpoint has
  // none.
  std::string location;

  // The main one comes first, and its nodes are named by its keys. To write a plain graph as a
  // SavedModel, add one.
  std::vector<Signature> signatures;
  std::vector<Signature> signatures_as_read;
  // How Python calls those. It is null unless TensorFlow 2 saved the model.
  std::shared_ptr<const PythonInterface> python;
  // These two are filled just before a SavedModel is written: what goes into `variables/`, by key,
  // and the encoded fields of the MetaGraphDef that tell a loader how to restore it.
  std::map<std::string, Tensor> checkpoint;
  std::string loader_fields;
  // Nodes that a loader runs once, before any call: they fill tables and written variables.
  std::vector<std::string> initializers;
  // Did the input list them in a collection, where tf.Transform and sessions' users look for them?
  bool lists_initializers = false;
  std::vector<Asset> assets;
  std::vector<std::string> tags = {"serve"};

  // What lies under `assets` and `assets.extra`, by its path within the SavedModel. A folder is
  // null.
  std::vector<std::pair<std::string, std::shared_ptr<const MappedFile>>> side_files;
  // Every file that was read. Tensors are views of them, so nothing is written once one of them has
  // changed.
  std::vector<std::shared_ptr<const MappedFile>> sources;
};

struct ReadOptions {
  // The one signature of a SavedModel to keep. By default all are kept, or with
  // `main_signature_only`, which suits every use but writing a folder, `serving_default` or else
  // the only one.
  std::string signature = {};
  bool main_signature_only = false;
  // Which graph of a SavedModel to read. By default its only one, or else the one tagged `serve`.
  std::vector<std::string> tags = {};
  // The checkpoint that has the values of the variables, if not the model's own.
  std::string checkpoint = {};
  // What the caller will feed and fetch, if not what the file declares. Reading a SavedModel or a
  // checkpoint drops what these do not need, and freezes each variable that the rest never writes.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  // Further nodes that must not be dropped, such as those that will be given values or shapes.
  std::vector<std::string> kept = {};
};

// Reads a model as it is stored, of the options heeding only the tags, the checkpoint and the
// names. The format follows from the content. The module has passed the verifier. An error names
// `path`.
absl::StatusOr<StoredModel> ReadModel(const std::string& path, const ReadOptions& options = {});
// A graph in any of its three formats.
absl::StatusOr<StoredModel> ParseModel(std::string bytes);

struct WriteOptions {
  // Write each tensor as all of its bytes, even a splat. OpenCV reads no other form rightly.
  bool expand_tensors = false;
  // No larger text could be read back.
  int64_t most_text_bytes = kMaxMessageBytes;
  // A larger ONNX model keeps its weights in a second file.
  int64_t most_onnx_bytes = kMaxMessageBytes;
  // By default it follows from the path.
  std::optional<Format> format = {};
};

// A SavedModel for a folder, or for a new path without an extension; text for `.pbtxt` and `.grw`;
// else a binary GraphDef.
Format OutputFormat(const std::string& path);

// Fails where writing `path` would mislead, or would destroy a file of the model without taking the
// place of the whole.
absl::Status CheckOutputPath(const StoredModel& model, const std::string& path,
                             const WriteOptions& options = {});

// Writes all of the model, or changes nothing. Returns the bytes written.
// Every node's name must be exact (Graph::AssignNames).
absl::StatusOr<int64_t> WriteModel(const StoredModel& model, const std::string& path,
                                   const WriteOptions& options = {});
// `format` is one of a graph's three.
absl::StatusOr<std::string> SerializeModel(const StoredModel& model, Format format,
                                           const WriteOptions& options = {});

}  // namespace graphrw
