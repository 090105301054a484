// Optimizing a model, and asking why a rule did or did not fire.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphrw/inspect.h"
#include "graphrw/model.h"
#include "graphrw/precision.h"
#include "graphrw/rules.h"
#include "graphrw/verify.h"

namespace graphrw {

struct OptimizeOptions {
  // Compares the result with the original. A difference is an error that names the rewrite at
  // fault.
  std::optional<Trial> verify = {};
  // Where to write a self-contained HTML page on what was done.
  std::string html_path = {};
  // Puts that page in the Report, for a caller who writes it only once the model is saved.
  bool renders_html = false;
  // A caller who discards the model after a failure can spare the copy that this takes.
  bool restores_on_failure = true;
  // Nothing is narrowed unless this asks for it. `verify` then checks the rewrites at full
  // precision.
  PrecisionOptions precision = {};
};

struct Report {
  std::string target;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Census before;
  Census after;
  // How often each rule fired, the most frequent first.
  std::vector<Tally> firings;
  std::optional<Comparison> verification;
  std::optional<Narrowing> narrowing;
  // What the user should know of the result, in whole sentences. Model::Notes has them too.
  std::vector<std::string> notes;
  std::string html;  // Empty unless the options ask for the page.
};

// Prunes the model, simplifies it until no rule applies, and lowers it to the target. Its inputs
// and outputs keep their names, types and shapes, and the outputs keep their values, up to the
// rounding of floats. The same model and rules give the same result. A failure leaves the model as
// it was.
absl::StatusOr<Report> Optimize(Model& model, const Rules& rules,
                                const OptimizeOptions& options = {});

// At least one of the two is given.
struct Question {
  std::string rule = {};
  std::string node = {};
};

struct Explanation {
  struct Firing {
    std::string rule;
    Place root;
    std::vector<std::string> matched;  // The other nodes that it replaced.
  };
  struct Miss {
    std::string rule;
    Place root;
    std::string reason;      // Such as "conv1 has a second user: add_3".
    std::string later_rule;  // The rule that took the node afterwards, if any.
  };

  std::vector<Firing> firings;  // In order.
  std::vector<Miss> misses;     // The nearest first.
};

// Optimizes a copy of the model, and tells what the rule did, or what was done to the node.
absl::StatusOr<Explanation> Explain(const Model& model, const Rules& rules,
                                    const Question& question);

}  // namespace graphrw
