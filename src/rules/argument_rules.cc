// Simplifies what goes into and comes out of branches and loops.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "analysis/loops.h"
#include "ir/traversal.h"
#include "rules/built_in.h"
#include "rules/call_edit.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/argument_rules.cc";

// The uses of an output that may be given another value: a model's output keeps its name and port.
std::vector<const Use*> MovableUses(const Value& output, const Rewriter& rewriter) {
  std::vector<const Use*> uses;
  for (const Use& use : output.uses()) {
    if (use.user() != rewriter.module().graph.sink()) uses.push_back(&use);
  }
  return uses;
}

void MoveUses(const Value& output, Value* value, Rewriter& rewriter) {
  for (const Use* use : MovableUses(output, rewriter)) {
    rewriter.Revisit(use->user());
    Graph::SetOperand(use->user(), use->index(), value);
  }
}

// TensorFlow 2 starts the variables of every While with a counter and a limit on it. tf2onnx takes
// any first two variables for those, and gives the counter another type, so they must stay in
// their places and gain no other readers. Returns how many variables are reserved in this way.
int ReservedVariables(const Node& call, const CallSite& site, const Rewriter& rewriter) {
  if (site.kind != CallSite::kLoop || !rewriter.target().keeps_loop_variables ||
      call.operand_count() < 2) {
    return 0;
  }
  const Tensor* start = SkipIdentities(*call.operand(0)).constant();
  const bool has_both = start != nullptr && start->SplatValue() == 0.0 &&
                        IsInteger(call.operand(1)->dtype()) && IsInvariant(call, site, 1);
  return has_both ? 2 : 0;
}

// The operand that an output always equals, or null.
Value* PassedThrough(const Node& call, const CallSite& site, int port) {
  if (site.kind == CallSite::kLoop)
    return IsInvariant(call, site, port) ? call.operand(port) : nullptr;
  Value* common = nullptr;
  for (const Function* function : site.functions) {
    const Node* source = SkipIdentities(*ResultOf(*function, port)).producer();
    if (!source->Is("_Arg")) return nullptr;
    const auto parameter = absl::c_find_if(
        function->parameters, [&](const auto& candidate) { return candidate.node == source; });
    if (parameter == function->parameters.end()) return nullptr;
    Value* operand = call.operand(site.first_argument + (parameter - function->parameters.begin()));
    if ((common != nullptr && common != operand) || operand->is_reference()) return nullptr;
    common = operand;
  }
  return common;
}

Outcome ForwardUnchanged(Node& call, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(call, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  std::vector<std::pair<Value*, Value*>> moves;
  for (Value* output : call.outputs()) {
    // Reading a handle from the node is what orders its next use after the node's own.
    if (output->dtype() == DType::kResource || MovableUses(*output, rewriter).empty()) continue;
    Value* operand = PassedThrough(call, *site, output->port());
    if (operand == nullptr) continue;
    Node* copy = rewriter.BuildPassThrough({operand}, {output->dtype()});
    rewriter.graph().AddControl(copy, &call);
    moves.emplace_back(output, copy->output());
  }
  if (moves.empty()) return Outcome::Declined("no output that is read is always an operand");
  auto rewire = [&] {
    for (const auto& [output, value] : moves) MoveUses(*output, value, rewriter);
    rewriter.Revisit(&call);
  };
  return rewriter.Commit({.matched = {&call}, .rewire = rewire});
}

// Is the parameter used, other than to be handed to the next iteration?
bool IsRead(const CallSite& site, const Function& function, int index) {
  return absl::c_any_of(ParameterOf(function, index)->uses(), [&](const Use& use) {
    return site.kind != CallSite::kLoop || &function != site.functions[CallSite::kBody] ||
           use.user() != function.body.sink() || use.index() != index;
  });
}

Outcome PushConstantsIn(Node& call, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(call, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  std::vector<int> pushed;
  for (int index = 0; index < call.operand_count() - site->first_argument; ++index) {
    const Value& operand = *call.operand(site->first_argument + index);
    if (operand.constant() == nullptr) continue;
    const bool is_loop = site->kind == CallSite::kLoop;
    if (is_loop && !IsInvariant(call, *site, index)) continue;
    // tf2onnx makes an LSTM or a GRU of a loop only if it finds the weights among the variables.
    const bool is_weights = IsFloating(operand.dtype()) && operand.constant()->rank() > 0;
    if (is_weights && ReservedVariables(call, *site, rewriter) > 0) continue;
    const auto readers = absl::c_count_if(
        site->functions, [&](const Function* function) { return IsRead(*site, *function, index); });
    const bool is_moved = readers == 1 && operand.use_count() == 1 &&
                          !operand.producer()->is_pinned() && !(is_loop && call.is_pinned());
    if (is_moved || (readers > 0 && operand.constant()->stored_bytes() <= kSmallConstantBytes)) {
      pushed.push_back(index);
    }
  }
  if (pushed.empty()) {
    return Outcome::Declined("it reads no constant argument that is small or has no other user");
  }
  return CallEdit::Commit(rewriter, call, *site, [&](CallEdit& edit) {
    for (Function* function : edit.functions()) {
      for (int index : pushed) {
        const Value& operand = *call.operand(site->first_argument + index);
        Value* constant = function->body.AddConstant(*operand.constant());
        function->body.SetName(constant->producer(), operand.producer()->name(),
                               std::max(operand.producer()->naming(), Naming::kPreferred));
        Node* sink = function->body.sink();
        Value* parameter = ParameterOf(*function, index);
        const bool hands_on = site->kind == CallSite::kLoop &&
                              function == edit.functions()[CallSite::kBody] &&
                              sink->operand(index) == parameter;
        Graph::ReplaceAllUses(parameter, constant);
        if (hands_on) Graph::SetOperand(sink, index, parameter);
      }
    }
  });
}

// Finds which parameters and results of a branch or a loop matter.
class Liveness {
 public:
  Liveness(const Node& call, const CallSite& site, const Rewriter& rewriter)
      : arguments(call.operand_count() - site.first_argument),
        results(call.output_count()),
        site_(site) {
    for (const Function* function : site.functions) {
      is_live_.emplace_back(function->body.id_bound());
      for (int index = 0; index < std::ssize(function->parameters); ++index) {
        indices_[function->parameters[index].node] = index;
      }
    }
    for (int which = 0; which < std::ssize(site.functions); ++which) {
      const Graph& body = site.functions[which]->body;
      for (const Node* node : body.AllNodes()) {
        if (!node->Is("_Arg") && (node->is_pinned() || rewriter.calls().HasEffects(*node))) {
          Reach(which, node);
        }
      }
      for (const Node* control : body.sink()->controls()) Reach(which, control);
    }
    if (is_loop()) Reach(CallSite::kCondition, ResultOf(*site.functions[0], 0)->producer());
    // Dropping a result renumbers those after it, and a fetched one must keep its number.
    bool is_numbered = call.is_pinned() && absl::c_none_of(call.outputs(), [](const Value* output) {
                         return output->use_count() > 0;
                       });
    for (int port = call.output_count() - 1; port >= 0; --port) {
      const Value& output = *call.output(port);
      is_numbered = is_numbered || std::ssize(MovableUses(output, rewriter)) < output.use_count();
      if (is_numbered || output.use_count() > 0) ReachResult(port);
    }
    for (int index = 0; index < ReservedVariables(call, site, rewriter); ++index)
      ReachResult(index);
    Propagate();
    // TensorFlow does not lower a loop without variables.
    if (is_loop() && !results.empty() && !absl::c_linear_search(results, true)) ReachResult(0);
    Propagate();
  }

  std::vector<bool> arguments;
  std::vector<bool> results;

 private:
  bool is_loop() const { return site_.kind == CallSite::kLoop; }

  void Reach(int which, const Node* node) {
    if (!is_live_[which][node->id()]) pending_.emplace_back(which, node);
    is_live_[which][node->id()] = true;
  }

  void ReachResult(int index) {
    results[index] = true;
    if (is_loop()) arguments[index] = true;
    for (int which = is_loop() ? CallSite::kBody : 0; which < std::ssize(site_.functions);
         ++which) {
      Reach(which, ResultOf(*site_.functions[which], index)->producer());
    }
  }

  void Propagate() {
    while (!pending_.empty()) {
      const int which = pending_.back().first;
      const Node* node = pending_.back().second;
      pending_.pop_back();
      node->ForEachPredecessor([&](const Node* from) { Reach(which, from); });
      const auto parameter = indices_.find(node);
      if (parameter == indices_.end()) continue;
      arguments[parameter->second] = true;
      if (is_loop()) ReachResult(parameter->second);
    }
  }

  const CallSite& site_;
  absl::flat_hash_map<const Node*, int> indices_;  // Of the parameters.
  std::vector<std::vector<bool>> is_live_;         // By function, then by id.
  std::vector<std::pair<int, const Node*>> pending_;
};

Outcome DropUnusedArguments(Node& call, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(call, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  const Liveness live(call, *site, rewriter);
  if (!absl::c_linear_search(live.arguments, false) &&
      !absl::c_linear_search(live.results, false)) {
    return Outcome::Declined("all its arguments and results are needed");
  }
  return CallEdit::Commit(rewriter, call, *site, [&](CallEdit& edit) {
    for (int index = 0; index < std::ssize(live.arguments); ++index) {
      if (!live.arguments[index]) edit.DropArgument(index);
    }
    for (int index = 0; index < std::ssize(live.results); ++index) {
      if (!live.results[index]) edit.DropResult(index);
    }
  });
}

Outcome MergeEqualArguments(Node& call, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(call, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  const bool is_loop = site->kind == CallSite::kLoop;
  const Function& body = *site->functions.back();
  auto stay_equal = [&](int a, int b) {
    return !is_loop || AreCongruent(*ResultOf(body, a), *ResultOf(body, b), *ParameterOf(body, a),
                                    *ParameterOf(body, b));
  };
  absl::flat_hash_map<const Value*, std::vector<int>> kept_by_operand;
  std::vector<std::pair<int, int>> merges;  // The one that goes, and the one that stays.
  const int count = call.operand_count() - site->first_argument;
  for (int index = ReservedVariables(call, *site, rewriter); index < count; ++index) {
    auto is_read = [&](const Function* function) {
      return ParameterOf(*function, index)->use_count() > 0;
    };
    if (absl::c_none_of(site->functions, is_read)) continue;
    std::vector<int>& kept = kept_by_operand[call.operand(site->first_argument + index)];
    const auto equal = absl::c_find_if(kept, [&](int other) { return stay_equal(other, index); });
    if (equal != kept.end()) {
      merges.emplace_back(index, *equal);
    } else if (kept.size() < kMostVariablesCompared) {
      kept.push_back(index);
    }
  }
  if (merges.empty()) return Outcome::Declined("no two of its arguments are always equal");
  return CallEdit::Commit(rewriter, call, *site, [&](CallEdit& edit) {
    for (const auto& [going, staying] : merges) {
      for (const Function* function : edit.functions()) {
        Graph::ReplaceAllUses(ParameterOf(*function, going), ParameterOf(*function, staying));
      }
      if (is_loop) MoveUses(*call.output(going), call.output(staying), rewriter);
    }
  });
}

}  // namespace

std::vector<Rule> ArgumentRules() {
  const std::vector<Op> roots =
      OpsNamed({"While", "StatelessWhile", "If", "StatelessIf", "Case", "StatelessCase"});
  // A loop of three trips over the variables a and b.
  auto loop = [](absl::string_view next, absl::string_view first, absl::string_view output) {
    return absl::StrCat("function c(i: i32, a: f32, b: f32) { Less(i, 3) } ",
                        "function f(i: i32, a: f32, b: f32) { return AddV2(i, 1), ", next, " } ",
                        "x = f32[2]; w = While(0, ", first, ") {cond = c, body = f}; ", output);
  };
  auto branch = [](absl::string_view then, absl::string_view other, absl::string_view arguments) {
    return absl::StrCat("function t(a: f32, b: f32) { ", then, " } function e(a: f32, b: f32) { ",
                        other, " } x = f32[2]; Neg(If(bool[], ", arguments,
                        ") {then_branch = t, else_branch = e})");
  };
  return {
      {
          .name = "forward-unchanged-value",
          .law = "A loop variable that the body hands on unchanged is its initial value, and so is "
                 "an argument that every branch returns.",
          .location = kLocation,
          .roots = roots,
          .examples = {{.text = loop("Mul(a, b), Identity(b)", "x, f32[2]", "Sub(w:1, w:2)"),
                        .gives = "Sub(While(const, _, _)@1, Identity(_))"},
                       {.text = branch("a", "b", "x, x"), .gives = "Neg(Identity(_))"},
                       {loop("b, a", "x, f32[2]", "Sub(w:1, w:2)"), false},
                       {loop("Mul(a, b), 1.0", "x, 2.0", "Sub(w:1, w:2)"), false},
                       {loop("Mul(a, b), b", "x, x", "w:2"), false},
                       {branch("a", "b", "x, f32[2]"), false}},
          .apply = ForwardUnchanged,
      },
      {
          .name = "push-constants-in",
          .law = "A constant argument of a branch, or one that a loop never changes, is a constant "
                 "inside it.",
          .location = kLocation,
          .roots = roots,
          .examples = {{loop("Mul(a, b), b", "x, const f32[2]", "Neg(w:1)")},
                       {branch("Mul(a, b)", "a", "x, const f32[100,2]")},
                       {loop("Mul(a, b), Neg(b)", "x, const f32[2]", "Neg(w:1)"), false},
                       {branch("Mul(a, b)", "Sub(a, b)", "x, const f32[100,2]"), false}},
          .apply = PushConstantsIn,
      },
      {
          .name = "merge-equal-arguments",
          .law = "Two arguments with one value are one, as are two loop variables that start alike "
                 "and take the same step.",
          .location = kLocation,
          .roots = roots,
          .examples = {{.text = loop("Mul(a, 2.0), Mul(b, 2.0)", "x, x", "Mul(w:1, w:2)"),
                        .gives = "Mul(While(const, _, _)@1, While@1)"},
                       {branch("Mul(a, b)", "b", "x, x")},
                       {loop("Mul(a, 2.0), Mul(b, 3.0)", "x, x", "Mul(w:1, w:2)"), false},
                       {loop("Mul(a, 2.0), Mul(b, 2.0)", "x, f32[2]", "Mul(w:1, w:2)"), false}},
          .apply = MergeEqualArguments,
      },
      {
          .name = "drop-unused-arguments",
          .law = "An argument, a result or a loop variable can go if no output, no effect and no "
                 "loop condition depends on it.",
          .location = kLocation,
          .roots = roots,
          .examples = {{.text = loop("Exp(a), Neg(b)", "x, x", "Neg(w:2)"),
                        .gives = "Neg(While(const, _)@1)"},
                       {.text = branch("Exp(a)", "a", "x, f32[2]"), .gives = "Neg(If(_, _))"},
                       {loop("Exp(a), Mul(a, b)", "x, x", "Neg(w:2)"), false},
                       {loop("CheckNumerics(a) {message = \"\"}, Neg(b)", "x, x", "Neg(w:2)"),
                        false},
                       {loop("Exp(a), Neg(b)", "x, x", "w:2"), false}},
          .apply = DropUnusedArguments,
      },
  };
}

}  // namespace graphrw
