#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "analysis/handle_classes.h"
#include "ir/edits.h"
#include "ir/notes.h"
#include "ir/traversal.h"
#include "model/interface_edits.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// The op that gives the value which `node` writes to its variable; or null.
const char* UpdateOf(const Node& node) {
  const absl::string_view op = absl::StripSuffix(node.op().name(), "VariableOp");
  return op == "Assign"      ? "Identity"
         : op == "AssignAdd" ? "AddV2"
         : op == "AssignSub" ? "Sub"
                             : nullptr;
}

bool TakesHandle(const Node& node, int index) {
  const DTypes taken = node.op().InputTypes(node.attrs()).value_or(DTypes());
  return node.operand(index)->dtype() == DType::kResource || index >= std::ssize(taken) ||
         IsReference(taken[index]);
}

class StateExposer {
 public:
  StateExposer(StoredModel& model, Interface& interface)
      : model_(model), interface_(interface), graph_(model.module->graph) {}

  absl::Status Run() {
    std::vector<Node*> outputs;
    graph_.sink()->ForEachPredecessor([&](Node* node) {
      if (!absl::c_linear_search(interface_.initializers, node->name())) outputs.push_back(node);
    });
    for (const Node* node : Ancestry(outputs)) called_.insert(node);
    const std::vector<Node*> nodes = graph_.SortedNodes();
    for (const Node* node : nodes) {
      for (int i = 0; called_.contains(node) && i < node->operand_count(); ++i) {
        const Node& source = SourceOf(*node->operand(i));
        const bool may_write =
            !node->Is("Identity") && ReaderOfValue(*node).empty() && TakesHandle(*node, i);
        if (IsVariable(source) && may_write) RETURN_IF_ERROR(AddInput(source));
      }
    }
    // Any order that keeps to the edges is one in which TensorFlow might run the nodes.
    for (Node* node : nodes) RETURN_IF_ERROR(Visit(node));
    for (const auto& [state_name, state] : states_) RETURN_IF_ERROR(AddOutput(state));
    DropIdleInitializers();
    return absl::OkStatus();
  }

 private:
  struct State {
    std::string name;
    Node* input;
    Value* current;
  };

  absl::Status AddInput(const Node& variable) {
    if (states_.contains(StateName(variable))) return absl::OkStatus();
    const absl::string_view shared = variable.attr("shared_name").as_string();
    const std::string name =
        NodeNameFor(shared.empty() || shared == kAnonymousName ? variable.name() : shared);
    const DType dtype = variable.attr("dtype").as_type();
    Node* input = graph_.AddBare(Op::Named("Placeholder"),
                                 {{"dtype", dtype}, {"shape", variable.attr("shape")}}, {dtype});
    states_[StateName(variable)] = {name, input, input->output()};
    interface_.inputs.push_back(name);
    if (!model_.signatures.empty()) model_.signatures[0].inputs.push_back({name, name});
    return absl::OkStatus();
  }

  absl::Status AddOutput(const State& state) {
    ASSIGN_OR_RETURN(Node * output, graph_.Add(Op::Named("Identity"), {state.current}));
    const std::string name = state.name + "_next";
    RETURN_IF_ERROR(GiveInterfaceName(graph_, state.input, state.name));
    RETURN_IF_ERROR(GiveInterfaceName(graph_, output, name));
    Values results = graph_.sink()->operands();
    results.push_back(output->output());
    graph_.SetOperands(graph_.sink(), results);
    interface_.outputs.push_back(name);
    if (!model_.signatures.empty()) model_.signatures[0].outputs.push_back({name, name});
    return absl::OkStatus();
  }

  absl::Status Visit(Node* node) {
    if (IsVariable(*node) && states_.contains(StateName(*node))) {
      handles_[node->output()] = &states_[StateName(*node)];
      DropControlSuccessors(node);
    }
    bool is_conditional = node->op().role() == Op::kControlFlow;
    node->ForEachPredecessor(
        [&](const Node* from) { is_conditional |= conditional_.contains(from); });
    if (is_conditional) conditional_.insert(node);
    for (int i = node->operand_count() - 1; i >= 0; --i) {
      const auto handle = handles_.find(node->operand(i));
      if (handle == handles_.end()) continue;
      State& state = *handle->second;
      if (!TakesHandle(*node, i)) {
        Graph::SetOperand(node, i, state.current);
      } else if (node->Is("Identity")) {
        handles_[node->output()] = &state;
        DropControlSuccessors(node);
      } else if (i == 0 && !is_conditional &&
                 (node->Is("ReadVariableOp") || UpdateOf(*node) != nullptr)) {
        return Access(node, state);
      } else {
        return Unsupported("cannot expose the variable ", Quoted(state.name), ", since ",
                           Quoted(node->name()), ", op ", Quoted(node->op().name()),
                           ", does not just read or assign it once in each call");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Access(Node* node, State& state) {
    const char* update = UpdateOf(*node);
    Values operands = {state.current};
    if (update != nullptr && absl::string_view(update) == "Identity") operands.clear();
    if (update != nullptr) operands.push_back(node->operand(1));
    // The caller gives the first value now.
    const bool initializes = update != nullptr && !called_.contains(node);
    if (initializes) operands = {state.current};
    ASSIGN_OR_RETURN(
        Node * value,
        graph_.Add(Op::Named(update != nullptr && !initializes ? update : "Identity"), operands));
    if (update != nullptr && !initializes) state.current = value->output();
    Substitute(graph_, node, value);
    return absl::OkStatus();
  }

  void DropIdleInitializers() {
    auto is_idle = [](const Node* node) {
      return node->is_pure() || node->Is("NoOp") || node->Is("Placeholder");
    };
    Node* sink = graph_.sink();
    for (int i = sink->control_count() - 1; i >= 0; --i) {
      Node* node = sink->control(i);
      if (!absl::c_linear_search(interface_.initializers, node->name()) ||
          !absl::c_all_of(Ancestry({node}), is_idle))
        continue;
      std::erase(interface_.initializers, node->name());
      std::erase(model_.initializers, node->name());
      SetPinned(node, false);
      Graph::RemoveControl(sink, i);
    }
    std::vector<Node*> kept = {sink};
    absl::c_copy_if(graph_.AllNodes(), std::back_inserter(kept),
                    [](const Node* node) { return node->is_pinned(); });
    KeepOnly(graph_, kept);
    graph_.AssignNames();
  }

  StoredModel& model_;
  Interface& interface_;
  Graph& graph_;
  absl::flat_hash_set<const Node*> called_;  // What the outputs need.
  absl::flat_hash_set<const Node*>
      conditional_;                      // What follows a branch or a loop of TensorFlow 1.
  std::map<std::string, State> states_;  // By StateName.
  absl::flat_hash_map<const Value*, State*> handles_;
};

}  // namespace

absl::Status ExposeState(StoredModel& model, Interface& interface) {
  return StateExposer(model, interface).Run();
}

}  // namespace graphrw
