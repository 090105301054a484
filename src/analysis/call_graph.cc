#include "analysis/call_graph.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/calls.h"
#include "ir/clone.h"
#include "ir/device.h"
#include "ir/edits.h"
#include "ops/purposes.h"

namespace graphrw {
namespace {

// Copies of shared functions may add this much to a file, and a 64th of its size.
constexpr int64_t kRoomForCopies = 256 << 10;
constexpr int64_t kHugeSize = int64_t{1} << 50;

// About what it takes in a file.
int64_t BytesOf(const Node& node) {
  const Tensor* constant = node.output_count() == 1 ? node.output()->constant() : nullptr;
  const int64_t names = 1 + node.operand_count() + node.control_count();
  return 40 + names * std::ssize(node.name()) + 16 * std::ssize(node.attrs().all()) +
         (constant != nullptr ? constant->stored_bytes() : 0);
}

// Would two copies of the node behave differently from one that runs twice?
bool HoldsState(const Node& node) {
  if (node.op().role() != Op::kStateful) return false;
  const bool is_seeded = node.attr("seed").as_int() != 0 || node.attr("seed2").as_int() != 0;
  return is_seeded || (node.op().FindAttr("shared_name") != nullptr &&
                       node.attr("shared_name").as_string().empty());
}

}  // namespace

absl::flat_hash_map<const Function*, std::vector<Function*>> ImplicitCallees(const Module& module) {
  absl::flat_hash_map<const Function*, std::vector<Function*>> callees;
  auto add = [&](const Function* from, Function* to) {
    if (from != nullptr && to != nullptr) callees[from].push_back(to);
  };
  for (const Module::Gradient& gradient : module.gradients) {
    if (gradient.is_registered) continue;
    add(module.FindFunction(gradient.function), module.FindFunction(gradient.gradient));
  }
  // TensorFlow's sessions swap a function for another of the same interface that suits the device.
  absl::flat_hash_map<absl::string_view, std::vector<Function*>> by_interface;
  for (const auto& function : module.functions()) {
    for (const std::string& name : function->opaque_references) {
      add(function.get(), module.FindFunction(name));
    }
    if (const AttrValue* interface = function->attrs.Find("api_implements")) {
      by_interface[interface->as_string()].push_back(function.get());
    }
  }
  for (const auto& [interface, functions] : by_interface) {
    for (size_t i = 0; i < functions.size() && functions.size() > 1; ++i) {
      add(functions[i], functions[(i + 1) % functions.size()]);
    }
  }
  return callees;
}

CallGraph::CallGraph(Module& module) : module_(&module) {
  if (module.functions().empty()) return;
  for (const auto& function : module.functions()) facts_[function.get()] = {};
  for (const Node* node : module.graph.AllNodes()) AddReferences(*node);
  for (const auto& [function, callees] : ImplicitCallees(module)) {
    // Nothing is known of such a call, so its callee counts as shared.
    for (const Function* callee : callees)
      facts_[callee].references += function->is_opaque() ? 2 : 1;
  }

  // Each function is summarized after its callees, which leaves out those that may recurse.
  absl::flat_hash_map<const Function*, std::vector<Function*>> callers;
  absl::flat_hash_map<const Function*, int> waiting;
  std::vector<Function*> ready;
  for (const auto& function : module.functions()) {
    int& count = waiting[function.get()];
    for (const Node* node : function->body.AllNodes()) {
      for (const Function* callee : CalleesOf(*node)) {
        ++facts_[callee].references;
        callers[callee].push_back(function.get());
        ++count;
      }
    }
    if (count == 0) ready.push_back(function.get());
  }
  int64_t bytes = 0;
  while (!ready.empty()) {
    const Function* function = callees_first_.emplace_back(ready.back());
    ready.pop_back();
    Facts& facts = facts_[function];
    facts.may_recurse = false;
    facts.has_effects = function->is_opaque();
    bytes += Summarize(function->body, facts);
    for (Function* caller : callers[function]) {
      if (--waiting[caller] == 0) ready.push_back(caller);
    }
  }
  for (const auto& function : module.functions()) {
    if (MayRecurse(*function)) callees_first_.push_back(function.get());
  }
  FindSpecialFunctions();

  // Copying does not change the expanded size, so optimizing the output decides alike.
  Facts main;
  bytes += Summarize(module.graph, main);
  has_room_for_copies_ = main.expanded_bytes <= bytes + bytes / 64 + kRoomForCopies;
}

void CallGraph::Spread(bool Facts::*fact, std::vector<Function*> functions,
                       absl::FunctionRef<void(Function&)> visit) {
  while (!functions.empty()) {
    Function& function = *functions.back();
    functions.pop_back();
    if (std::exchange(facts_[&function].*fact, true)) continue;
    visit(function);
    for (const Node* node : function.body.AllNodes()) {
      absl::c_copy(CalleesOf(*node), std::back_inserter(functions));
    }
  }
}

void CallGraph::FindSpecialFunctions() {
  for (const auto& function : module_->functions()) {
    if (MustBeCompiled(*function)) Spread(&Facts::is_compiled, {function.get()});
    if (IsRecognizable(*function)) Spread(&Facts::is_part_of_recognizable, {function.get()});
  }
  for (const Graph* graph : module_->Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      if (node->op().role() == Op::kPure || !CompilesCallees(*node)) continue;
      Spread(&Facts::is_compiled, CalleesOf(*node));
    }
  }
}

void CallGraph::RelaxDevicesUnder(const Node& node) {
  const std::optional<CallSite> site = FindCallSite(*module_, node);
  if (!site || site->kind == CallSite::kCall) return;
  Spread(&Facts::has_relaxed_devices, CalleesOf(node), [](Function& function) {
    for (Node* inner : function.body.AllNodes()) {
      function.body.SetDevice(inner, DeviceOutsideCall(*inner, ""));
    }
  });
}

int64_t CallGraph::Summarize(const Graph& graph, Facts& facts) const {
  int64_t bytes = 0;
  for (const Node* node : graph.AllNodes()) {
    bytes += BytesOf(*node);
    facts.has_effects = facts.has_effects || (!node->Is("_Arg") && HasEffects(*node));
    facts.holds_state = facts.holds_state || HoldsState(*node);
    for (const Function* callee : CalleesOf(*node)) {
      const Facts inner = FactsOf(*callee);
      facts.holds_state = facts.holds_state || inner.holds_state;
      facts.expanded_bytes = std::min(facts.expanded_bytes + inner.expanded_bytes, kHugeSize);
    }
  }
  facts.expanded_bytes += bytes;
  return bytes;
}

CallGraph::Facts CallGraph::FactsOf(const Function& function) const {
  const auto found = facts_.find(&function);
  return found != facts_.end() ? found->second : Facts();
}

bool CallGraph::HasEffects(const Node& node) const {
  if (node.is_pure()) return false;
  const std::optional<CallSite> site = FindCallSite(*module_, node);
  auto reads_reference = [](const Use& use) { return use.value()->is_reference(); };
  return !site || (node.op().is_registered() && !node.is_understood()) ||
         absl::c_any_of(node.operand_uses(), reads_reference) ||
         absl::c_any_of(site->functions, [&](const Function* f) { return HasEffects(*f); });
}

bool CallGraph::HasInnerEffects(const Node& node) const {
  return HasEffects(node) && FindCallSite(*module_, node).has_value();
}

bool CallGraph::IsObservable(const Node& node) const {
  const Op::Role role = node.op().role();
  if (role == Op::kPure || role == Op::kInput || role == Op::kControlFlow) return false;
  return node.operand_count() > 0 && HasEffects(node) && !node.Is("ReadVariableOp") &&
         !node.Is("ResourceGather") && !IsRandom(node.op());
}

const char* CallGraph::WhyNotTakeOver(const Function& function) const {
  const Facts facts = FactsOf(function);
  if (facts.may_recurse) return "its function is recursive";
  if (facts.references <= 1) return nullptr;
  if (facts.holds_state) return "its function's callers share a random generator or other state";
  return has_room_for_copies_ ? nullptr
                              : "copies of shared functions would make the file too large";
}

std::vector<Function*> CallGraph::CalleesOf(const Node& node) const {
  std::vector<Function*> callees;
  module_->ForEachFunctionName(node, [&](absl::string_view name) {
    if (Function* callee = module_->FindFunction(name)) callees.push_back(callee);
  });
  return callees;
}

void CallGraph::AddReferences(const Node& node) {
  for (const Function* callee : CalleesOf(node)) ++facts_[callee].references;
}

void CallGraph::DropReferences(std::vector<Function*> functions) {
  while (!functions.empty()) {
    Function& function = *functions.back();
    functions.pop_back();
    if (--facts_[&function].references > 0) continue;
    const std::vector<Node*> nodes = function.body.AllNodes();
    for (const Node* node : nodes) absl::c_copy(CalleesOf(*node), std::back_inserter(functions));
    Node* sink = function.body.sink();
    function.body.SetOperands(sink, {});
    DropControlInputs(sink);
    function.body.EraseAll(nodes);
    function.parameters.clear();
    function.results.clear();
  }
}

Function* CallGraph::Split(Function& function) {
  Function* copy = nullptr;
  while (copy == nullptr) {
    copy = module_->AddFunction(absl::StrCat(function.name, "_", ++facts_[&function].copies));
  }
  CloneFunction(function, *copy);

  --facts_[&function].references;
  Facts facts = FactsOf(function);
  facts.references = 1;
  facts.copies = 0;
  facts_[copy] = facts;
  for (const Node* node : copy->body.AllNodes()) AddReferences(*node);
  return copy;
}

void RemoveUnusedFunctions(Module& module) {
  if (module.functions().empty()) return;
  auto implicit_callees = ImplicitCallees(module);
  absl::flat_hash_set<const Function*> used;
  std::vector<const Function*> pending;
  auto reach = [&](const Function* function) {
    if (function != nullptr && used.insert(function).second) pending.push_back(function);
  };
  auto reach_from = [&](const Graph& graph) {
    for (const Node* node : graph.AllNodes()) {
      module.ForEachFunctionName(*node,
                                 [&](absl::string_view name) { reach(module.FindFunction(name)); });
    }
  };
  reach_from(module.graph);
  while (!pending.empty()) {
    const Function* function = pending.back();
    pending.pop_back();
    reach_from(function->body);
    absl::c_for_each(implicit_callees[function], reach);
  }
  auto is_unused = [&](const Function& function) { return !used.contains(&function); };
  std::erase_if(module.gradients, [&](const Module::Gradient& gradient) {
    const Function* function = module.FindFunction(gradient.function);
    return function != nullptr && is_unused(*function);
  });
  module.EraseFunctionsIf(is_unused);
}

}  // namespace graphrw
