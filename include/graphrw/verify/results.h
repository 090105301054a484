// What comparing two models, or testing a rule, finds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphrw/ir/tensor.h"

namespace graphrw {

// By "node" or "node:1".
using NamedTensors = std::map<std::string, Tensor>;

inline constexpr double kDefaultTolerance = 1e-4;

struct Difference {
  // The largest error, as a share of the largest magnitude that was expected. Infinity where the
  // types, the shapes, a NaN or an infinity, or any element that is not a float differ.
  double error = 0;
  // Empty where they agree; else like "element [0,3] is 0.52, not 0.5".
  std::string problem = {};
};

struct Comparison {
  struct Output {
    std::string name;
    Difference difference;  // The worst of all runs.
  };

  // A node that graphrw cannot run, or a variable without a value. What went into it was compared,
  // and both models were given the same seeded values for what comes out.
  struct Cut {
    std::string node;
    std::string op;
  };

  bool same() const;

  std::vector<Output> outputs;
  // What differs besides the outputs: the operands of a cut, a variable after the last run, or a
  // node that the target does not run. Each is a sentence without its full stop.
  std::vector<std::string> problems;
  std::vector<Cut> cuts;
  // The variables and tables that were compared after each run.
  std::vector<std::string> state;
  // The inputs of each run that was compared, like "x = f32[1,224,224,3]". There is at least one.
  std::vector<std::string> runs;
  // Those on which an output differs; empty where none does.
  NamedTensors failing_inputs;
};

struct RuleCheck {
  bool passed() const { return problem.empty(); }

  int graphs = 0;    // Examples and variations that were tried,
  int firings = 0;   // those on which the rule fired,
  int compared = 0;  // and those of them whose two sides were run and compared.
  // One line, like "output 'y' differs: element [0] is 0, not nan".
  std::string problem;
  // Several lines: the graph before and after, and the inputs. Empty where there is none.
  std::string counterexample;
};

}  // namespace graphrw
