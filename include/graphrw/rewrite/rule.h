// A named rewrite, written in the rule language or in C++.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graphrw/ir/op.h"
#include "graphrw/rewrite/outcome.h"

namespace graphrw {

class Node;
class Rewriter;
struct RuleBody;

// A small graph in the text form of ir/text_form.h, on which a rule must fire, or must not.
struct Example {
  std::string text;
  bool fires = true;
  // A pattern for each output of the rewritten graph, with commas between; or empty.
  std::string gives = {};
};

struct Rule {
  enum Stage {
    kAlways,
    kRecognize,  // It makes a composite, so it stops before lowering starts.
    kLower,      // It belongs to a target, and starts when nothing is left to simplify.
  };

  std::string name;
  std::string law;       // Why it holds, in a sentence or two.
  std::string location;  // "file:line", or the source file of a C++ rule.
  Stage stage = kAlways;
  bool is_opt_in = false;
  // May it spread a NaN or an infinity further? Only a rule that the user asks for may.
  bool assumes_finite = false;
  // The ops at which it is tried; empty for every op. It is tried at calls of a function by name
  // if this holds PartitionedCall.
  std::vector<Op> roots = {};
  std::vector<Example> examples = {};

  // A rule has one of these two.
  std::shared_ptr<const RuleBody> body = nullptr;
  std::function<Outcome(Node& root, Rewriter& rewriter)> apply = nullptr;
};

}  // namespace graphrw
