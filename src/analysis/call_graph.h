// What is known of each function from the functions that it calls and the nodes that call it.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ir/module.h"

namespace graphrw {

// It stays safe to ask while nodes are erased, though it may then overstate effects and sharing.
// Whoever copies a node that names a function tells it so.
class CallGraph {
 public:
  explicit CallGraph(Module& module);

  // Does running the node do more than compute its outputs? A call, a branch or a loop does not
  // unless something in its functions does.
  bool HasEffects(const Node& node) const;
  // Is it such a node with effects? A session that inlines or lowers it runs those only for the
  // sake of a control successor, so reading its outputs does not stand in for a control edge.
  bool HasInnerEffects(const Node& node) const;
  bool HasEffects(const Function& function) const { return FactsOf(function).has_effects; }

  // Would anyone notice if the node did not run? Reading state or drawing a number goes unnoticed.
  bool IsObservable(const Node& node) const;

  // Does XLA compile the function, by itself or as a part of one that calls it?
  bool IsCompiled(const Function& function) const { return FactsOf(function).is_compiled; }
  // Is it recognizable (see calls.h), or a part of a function that is?
  bool IsPartOfRecognizable(const Function& function) const {
    return FactsOf(function).is_part_of_recognizable;
  }

  // The functions that there were at the start, each after those it calls unless it may recurse.
  const std::vector<Function*>& callees_first() const { return callees_first_; }

  // Is it recursive, or does it lead to a function that is?
  bool MayRecurse(const Function& function) const { return FactsOf(function).may_recurse; }
  bool IsShared(const Function& function) const { return FactsOf(function).references > 1; }
  // Null where one of its callers may have its body to itself, to inline or to change; else why
  // not.
  const char* WhyNotTakeOver(const Function& function) const;

  // The functions that a node names, once for each time.
  std::vector<Function*> CalleesOf(const Node& node) const;
  void AddReferences(const Node& node);
  // A function that nothing names any longer is emptied, so that what it called is free to change.
  void DropReferences(std::vector<Function*> functions);
  // For a branch or a loop that is taken out of a call. A session lowers it into the graph that
  // holds it, where the devices that its functions wish for would become demands (see device.h).
  void RelaxDevicesUnder(const Node& node);
  // A copy under a new name, for one of its callers.
  Function* Split(Function& function);

 private:
  struct Facts {
    int64_t references = 0;
    int64_t expanded_bytes = 0;  // With a copy of each function for each node that names it.
    bool has_effects = true;
    bool may_recurse = true;
    bool holds_state = false;
    bool is_compiled = false;
    bool is_part_of_recognizable = false;
    bool has_relaxed_devices = false;
    int copies = 0;
  };

  Facts FactsOf(const Function& function) const;
  // Sets `fact` for `functions` and all that they call, and calls `visit` on each that lacked it.
  void Spread(
      bool Facts::*fact, std::vector<Function*> functions,
      absl::FunctionRef<void(Function&)> visit = [](Function&) {});
  void FindSpecialFunctions();
  // Returns the bytes of the graph itself.
  int64_t Summarize(const Graph& graph, Facts& facts) const;

  Module* module_;
  absl::flat_hash_map<const Function*, Facts> facts_;
  std::vector<Function*> callees_first_;
  bool has_room_for_copies_ = true;
};

// The functions that a runtime may call or differentiate by in the place of each function, and
// those that an opaque one names.
absl::flat_hash_map<const Function*, std::vector<Function*>> ImplicitCallees(const Module& module);

// Erases the functions that the main graph does not reach, and their gradients.
void RemoveUnusedFunctions(Module& module);

}  // namespace graphrw
