// The functions that `tf.saved_model.load` offers: signatures, `serve`, `__call__` and the like.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "formats/model_file.h"
#include "graphrw/saved_model.pb.h"

namespace graphrw {

// The function for one kind of arguments, which one of the model's signatures computes.
struct Trace {
  std::string signature;
  // The keys of that signature, in the order of the tensors in the arguments and the results.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  saved::Trace structure;
};

struct Endpoint {
  std::vector<std::string> path;  // The attributes that lead to it from the loaded object.
  saved::Object object;           // It gives the function's parameters.
  std::vector<Trace> traces;
};

struct PythonInterface {
  std::vector<Endpoint> endpoints;
  // What Python's callers lose, such as `__call__(training=True)`.
  std::vector<std::string> left_out;
};

// Fills `model.python`. With `keeps_all`, the graph also gains a call of each endpoint, and the
// model a signature for that call. An endpoint is left out if it trains, or if it writes a variable
// that no signature writes, since that variable could then not be frozen.
absl::Status FindEndpoints(StoredModel& model, StartUp& start_up, bool keeps_all);

}  // namespace graphrw
