#include "model/freeze.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/handle_classes.h"
#include "ir/edits.h"
#include "ir/notes.h"
#include "ir/traversal.h"
#include "model/anonymous_state.h"
#include "model/bookkeeping.h"
#include "model/freeze_restore.h"
#include "model/freeze_variables.h"
#include "model/idle_counters.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// The state that some nodes of the main graph can reach, in the functions that they call too.
struct Reach {
  absl::flat_hash_set<const Node*> nodes;
  absl::flat_hash_set<std::string> states;  // By StateName.
  bool has_unknown_op = false;
  bool has_hidden_state = false;  // An opaque function may find any state by its name.

  void Add(const Module& module, std::vector<Node*> pending) {
    nodes.insert(pending.begin(), pending.end());
    absl::flat_hash_set<const Function*> seen;
    std::vector<const Function*> functions;
    auto reach = [&](absl::string_view name) {
      const Function* function = module.FindFunction(name);
      if (function != nullptr && seen.insert(function).second) functions.push_back(function);
    };
    for (size_t next = 0;; pending = functions[next++]->body.AllNodes()) {
      for (const Node* node : pending) {
        if (std::string name = StateName(*node); !name.empty()) states.insert(std::move(name));
        has_unknown_op = has_unknown_op || !node->op().is_registered();
        module.ForEachFunctionName(*node, reach);
      }
      if (next == functions.size()) break;
      const Function& function = *functions[next];
      has_unknown_op = has_unknown_op || function.is_opaque();
      has_hidden_state = has_hidden_state || HidesState(function);
      absl::c_for_each(function.opaque_references, reach);
    }
  }

  bool Includes(const Value* handle) const {
    const Node& source = SourceOf(*handle);
    return MayBeHandle(handle) &&
           (has_hidden_state || nodes.contains(&source) || states.contains(StateName(source)));
  }
};

absl::Status CheckRestoredShape(const Node& writer) {
  const Tensor* value = AssignedConstant(writer);
  if (value == nullptr) return absl::OkStatus();
  const Node& variable = SourceOf(*writer.operand(0));
  const Shape declared = variable.attr("shape").as_shape();
  const Shape restored = Shape::Of(value->shape());
  // In old graphs an empty shape may mean that it is unknown.
  if (declared.rank() <= 0 || declared.CompatibleWith(restored) ||
      (writer.Is("Assign") && !writer.attr("validate_shape").as_bool())) {
    return absl::OkStatus();
  }
  return Invalid("variable ", Quoted(variable.name()), " has the shape ", declared.ToString(),
                 ", but the checkpoint gives it ", restored.ToString());
}

// What `groups` run and `callers` do not.
std::vector<Node*> StartUpNodes(const std::vector<Node*>& groups,
                                const std::vector<Node*>& callers) {
  const std::vector<Node*> called = Ancestry(callers);
  const absl::flat_hash_set<const Node*> is_called(called.begin(), called.end());
  std::vector<Node*> nodes = Ancestry(groups);
  std::erase_if(nodes, [&](const Node* node) { return is_called.contains(node); });
  return nodes;
}

bool HasEffects(Node* group) {
  auto has_effect = [](const Node* node) { return !node->is_pure() && !node->Is("NoOp"); };
  return absl::c_any_of(Ancestry({group}), has_effect);
}

// Makes the group `start` run `restore`, before any of its members that use the restored state.
// Those are replaced by copies, since a caller who shares one must not restore the state again.
void RunAfter(Graph& graph, Node* restore, Node* start) {
  absl::flat_hash_set<std::string> restored;
  for (const Node* node : Ancestry({restore})) restored.insert(StateName(*node));
  restored.erase("");
  std::vector<Node*> users = Ancestry({start});
  absl::flat_hash_set<const Node*> unvisited(users.begin() + 1, users.end());
  std::erase_if(users, [&](const Node* node) { return !restored.contains(StateName(*node)); });
  const size_t handle_count = users.size();
  absl::flat_hash_map<Node*, Node*> copies;
  for (size_t next = 0; next < users.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    users[next]->ForEachSuccessor([&](Node* user) {
      if (unvisited.erase(user) > 0) copies[users.emplace_back(user)] = graph.AddCopyOf(*user);
    });
  }
  auto latest = [&](Node* node) { return copies.contains(node) ? copies.at(node) : node; };
  for (Node* user : absl::MakeSpan(users).subspan(handle_count)) {
    Values operands = user->operands();
    for (Value*& operand : operands) {
      if (restored.contains(StateName(*operand->producer())))
        graph.AddControl(latest(user), restore);
      operand = latest(operand->producer())->output(operand->port());
    }
    graph.SetOperands(latest(user), operands);
    for (Node* control : user->controls()) graph.AddControl(latest(user), latest(control));
  }
  const Nodes members = start->controls();
  DropControlInputs(start);
  for (Node* member : members) graph.AddControl(start, latest(member));
  graph.AddControl(start, restore);
}

class Freezer {
 public:
  Freezer(Module& module, const ModelUse& use) : module_(module), graph_(module.graph), use_(use) {}

  absl::StatusOr<Node*> Run() {
    const absl::flat_hash_set<const Value*> fed(use_.fed.begin(), use_.fed.end());
    std::vector<Node*> loading = use_.initializers;
    if (use_.restore != nullptr) loading.push_back(use_.restore);
    NameAnonymousState(module_, Ancestry(loading));
    live_.Add(module_, Ancestry(use_.fetched, [&](const Value& value) {
                return !fed.contains(&value) || value.producer()->op().role() == Op::kInput;
              }));
    const std::vector<Node*> initializers = NeededInitializers();
    ASSIGN_OR_RETURN(const std::vector<Node*> writers, NeededWriters());

    // Nodes are about to be replaced, and only edges follow that.
    std::vector<Node*> interface = use_.fetched;
    absl::c_copy(use_.kept, std::back_inserter(interface));
    for (const Value* value : use_.fed) interface.push_back(value->producer());
    Node* anchor = Group("", interface);
    Node* restore = Group("restore", writers);
    Node* start = Group("initialize", initializers);
    KeepOnly({anchor, restore, start});

    for (Node* node : anchor->controls()) SetPinned(node, true);
    FreezeVariables(module_, StartUpNodes({restore, start}, {anchor}));
    for (Node* node : anchor->controls()) SetPinned(node, false);
    if (restore->control_count() > 0) RunAfter(graph_, restore, start);
    const bool has_state = HasEffects(start);
    KeepOnly({anchor, has_state ? start : anchor});
    graph_.Erase(anchor);
    DropStaleColocation(graph_.AllNodes());
    return has_state ? start : nullptr;
  }

 private:
  bool IsNeeded(Node* initializer) const {
    const std::vector<Node*> nodes = Ancestry({initializer});
    Reach reach;
    reach.Add(module_, nodes);
    auto is_live_state = [&](const std::string& name) { return live_.states.contains(name); };
    auto gives_live_handle = [&](const Node* node) {
      return live_.nodes.contains(node) && absl::c_any_of(node->outputs(), MayBeHandle);
    };
    return reach.has_unknown_op || (live_.has_hidden_state && !reach.states.empty()) ||
           absl::c_any_of(reach.states, is_live_state) || absl::c_any_of(nodes, gives_live_handle);
  }

  // Adds them to what is live. One initializer may read what another fills.
  std::vector<Node*> NeededInitializers() {
    std::vector<Node*> needed;
    std::vector<Node*> others = use_.initializers;
    while (true) {
      const auto found =
          absl::c_stable_partition(others, [&](Node* one) { return !IsNeeded(one); });
      if (found == others.end()) return needed;
      live_.Add(module_, Ancestry({found, others.end()}));
      needed.insert(needed.end(), found, others.end());
      others.erase(found, others.end());
    }
  }

  absl::StatusOr<std::vector<Node*>> NeededWriters() {
    if (use_.restore == nullptr) return std::vector<Node*>();
    std::vector<bool> in_use(graph_.id_bound());
    for (const Node* node : live_.nodes) in_use[node->id()] = true;
    ASSIGN_OR_RETURN(std::vector<Node*> writers,
                     FindRestoringWriters(module_, use_.restore, in_use));
    std::erase_if(writers, [&](const Node* writer) {
      return absl::c_none_of(writer->operands(), [&](Value* v) { return live_.Includes(v); });
    });
    RETURN_IF_ERROR(ReadRestoredValues(graph_, writers, use_.read_checkpoint));
    for (const Node* writer : writers) RETURN_IF_ERROR(CheckRestoredShape(*writer));
    return writers;
  }

  Node* Group(absl::string_view name, const std::vector<Node*>& members) {
    Node* group = graph_.AddBare(Op::Named("NoOp"), {}, {});
    graph_.SetName(group, name, Naming::kPreferred);
    for (Node* member : members) graph_.AddControl(group, member);
    return group;
  }

  void KeepOnly(const std::vector<Node*>& roots) {
    graphrw::KeepOnly(graph_, roots);
    RemoveUnusedFunctions(module_);
  }

  Module& module_;
  Graph& graph_;
  const ModelUse& use_;
  Reach live_;  // By callers, or by the initializers that they need.
};

}  // namespace

absl::StatusOr<Node*> Freeze(Module& module, const ModelUse& use) {
  return Freezer(module, use).Run();
}

bool FreezeAgain(Module& module, absl::string_view initializer_name) {
  Node* initializer = nullptr;
  std::vector<Node*> callers;
  module.graph.sink()->ForEachPredecessor([&](Node* node) {
    (node->name() == initializer_name ? initializer : callers.emplace_back()) = node;
  });
  if (initializer == nullptr) return false;
  module.graph.AssignNames();  // State that has no shared name is known by that of its node.
  const bool has_frozen = FreezeVariables(module, StartUpNodes({initializer}, callers));
  if (!DropIdleCounters(module) && !has_frozen) return false;
  if (!HasEffects(initializer)) {
    DropControlSuccessors(initializer);
    module.graph.Erase(initializer);
  }
  return true;
}

}  // namespace graphrw
