#include "ir/verifier.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/calls.h"
#include "support/names.h"
#include "support/status.h"
#include "support/units.h"

namespace graphrw {
namespace {

// The output of an unknown op may be of any type.
bool TypesAgree(DType a, DType b) {
  return Dereferenced(a) == Dereferenced(b) || a == DType::kUnknown || b == DType::kUnknown;
}

absl::Status CheckAttrs(const Node& node) {
  for (const AttrSignature& signature : node.op().attrs()) {
    const AttrValue* value = node.attrs().Find(signature.name);
    if (value == nullptr) {
      // A parameter's index is its place in the function's list.
      if (signature.has_default || node.Is("_Arg")) continue;
      return Invalid(node.op().name(), " needs the attribute '", signature.name, "'");
    }
    // Early versions of TensorFlow wrote an empty list as no value at all.
    const bool is_empty_list = signature.is_list && value->kind() == AttrValue::kNone;
    if (!signature.Accepts(*value) && !is_empty_list && value->kind() != AttrValue::kOpaque) {
      return Invalid("its attribute '", signature.name, "' is of the wrong kind");
    }
  }
  const Tensor* value = node.Is("Const") ? node.attr("value").as_tensor() : nullptr;
  if (value != nullptr && value->dtype() != node.attr("dtype").as_type()) {
    return Invalid("its value is ", DTypeName(value->dtype()), ", but its dtype is ",
                   DTypeName(node.attr("dtype").as_type()));
  }
  return absl::OkStatus();
}

absl::Status CheckOperands(const Node& node, absl::Span<const DType> wanted,
                           absl::string_view taker, int first = 0) {
  if (node.operand_count() - first != std::ssize(wanted)) {
    return Invalid(taker, " takes ", Counted(wanted.size(), "operand"), ", not ",
                   node.operand_count() - first);
  }
  for (int i = first; i < node.operand_count(); ++i) {
    const Value& operand = *node.operand(i);
    if (TypesAgree(operand.dtype(), wanted[i - first])) continue;
    return Invalid("operand ", i, ", ", Quoted(operand.producer()->name()), ", is ",
                   DTypeName(operand.dtype()), ", but ", taker, " takes ",
                   DTypeName(wanted[i - first]));
  }
  return absl::OkStatus();
}

absl::Status CheckOutputs(const Node& node, absl::Span<const DType> given,
                          absl::string_view giver) {
  if (node.output_count() != std::ssize(given)) {
    return Invalid(giver, " gives ", Counted(given.size(), "result"), ", not ",
                   node.output_count());
  }
  for (int port = 0; port < node.output_count(); ++port) {
    if (TypesAgree(node.output(port)->dtype(), given[port])) continue;
    return Invalid("output ", port, " is ", DTypeName(node.output(port)->dtype()), ", but ", giver,
                   " gives ", DTypeName(given[port]));
  }
  return absl::OkStatus();
}

DTypes ResultTypes(const Function& function) {
  DTypes dtypes;
  for (const Function::Result& result : function.results) dtypes.push_back(result.dtype);
  return dtypes;
}

absl::Status CheckCall(const Node& node, const CallSite& site) {
  for (int i = 0; i < std::ssize(site.functions); ++i) {
    const Function& function = *site.functions[i];
    const std::string name = absl::StrCat("function ", Quoted(function.name));
    DTypes parameters;
    for (const auto& parameter : function.parameters) {
      parameters.push_back(parameter.node->output()->dtype());
    }
    RETURN_IF_ERROR(CheckOperands(node, parameters, name, site.first_argument));
    if (site.kind != CallSite::kLoop || i != CallSite::kCondition) {
      RETURN_IF_ERROR(CheckOutputs(node, ResultTypes(function), name));
    } else if (function.results.size() != 1) {
      return Invalid("its condition, ", name, ", must give one result");
    }
  }
  return absl::OkStatus();
}

// Is each edge into the node from a live node of `graph`, and each edge out of it in order?
absl::Status CheckUseLists(const Graph& graph, const Node& node) {
  auto is_live = [&](const Node* other) {
    return other->id() < graph.id_bound() && graph.node(other->id()) == other &&
           !other->is_erased();
  };
  bool sound = true;
  node.ForEachPredecessor([&](const Node* other) { sound = sound && is_live(other); });
  if (!sound) return Invalid("it reads a node that is erased, or of another graph");
  for (const Value* value : node.outputs()) {
    int count = 0;
    for (const Use& use : value->uses()) {
      ++count;
      sound = sound && use.value() == value && is_live(use.user()) &&
              use.index() < use.user()->operand_count();
    }
    sound = sound && count == value->use_count();
  }
  for (const Use& use : node.control_successors()) sound = sound && is_live(use.user());
  return sound ? absl::OkStatus() : Invalid("its list of uses is broken");
}

bool IsBackEdge(const Node& from, const Node& to) {
  return from.closes_loop() && to.op().flow() == Flow::kMerge;
}

// A node on a cycle that is not a loop of TensorFlow 1, or null.
const Node* FindCycle(const Graph& graph, absl::Span<Node* const> nodes) {
  std::vector<int> waiting(graph.id_bound());  // For predecessors that are not yet ordered.
  std::vector<const Node*> ready;
  for (const Node* node : nodes) {
    node->ForEachPredecessor(
        [&](const Node* from) { waiting[node->id()] += IsBackEdge(*from, *node) ? 0 : 1; });
    if (waiting[node->id()] == 0) ready.push_back(node);
  }
  while (!ready.empty()) {
    const Node* node = ready.back();
    ready.pop_back();
    node->ForEachSuccessor([&](const Node* to) {
      if (!IsBackEdge(*node, *to) && --waiting[to->id()] == 0) ready.push_back(to);
    });
  }
  auto is_stuck = [&](const Node* node) { return waiting[node->id()] > 0; };
  const auto* stuck = absl::c_find_if(nodes, is_stuck);
  if (stuck == nodes.end()) return nullptr;
  // It may only lie after the cycle, so walk back until a node repeats.
  std::vector<bool> seen(graph.id_bound());
  const Node* node = *stuck;
  while (!seen[node->id()]) {
    seen[node->id()] = true;
    const Node* to = node;
    to->ForEachPredecessor([&](const Node* from) {
      if (is_stuck(from) && !IsBackEdge(*from, *to)) node = from;
    });
  }
  return node;
}

class Verifier {
 public:
  Verifier(const Module& module, const VerifyOptions& options)
      : module_(module), options_(options) {}

  absl::Status CheckGraph(const Graph& graph) {
    const std::vector<Node*> nodes = graph.AllNodes();
    absl::flat_hash_set<absl::string_view> names(options_.check_names ? nodes.size() : 0);
    bool is_in_order = true;
    for (const Node* node : nodes) {
      if (options_.check_use_lists) RETURN_IF_ERROR(Blame(*node, CheckUseLists(graph, *node)));
      if (options_.check_names && node->naming() == Naming::kExact &&
          !names.insert(node->name()).second) {
        return Blame(*node, Invalid("another node has the same name"));
      }
      if (absl::Status status = CheckNode(*node); !status.ok()) return Blame(*node, status);
      node->ForEachPredecessor([&](const Node* from) {
        is_in_order = is_in_order && (from->id() < node->id() || IsBackEdge(*from, *node));
      });
    }
    culprit_ = graph.sink();
    RETURN_IF_ERROR(At("its results", CheckUseLists(graph, *graph.sink())));
    const Node* on_cycle = is_in_order ? nullptr : FindCycle(graph, nodes);
    if (on_cycle == nullptr) return absl::OkStatus();
    return Blame(*on_cycle, Invalid("it depends on itself, through a cycle that has no "
                                    "NextIteration leading into a Merge"));
  }

  absl::Status CheckFunction(const Function& function) {
    RETURN_IF_ERROR(CheckGraph(function.body));
    for (const Function::Parameter& parameter : function.parameters) {
      if (parameter.node->is_erased()) return Invalid("a parameter is erased");
    }
    return CheckOperands(*function.body.sink(), ResultTypes(function), "its list of results");
  }

  const Node* culprit() const { return culprit_; }

 private:
  // What follows from an op and its attributes, once they have passed.
  struct Types {
    const void* attrs = nullptr;
    std::optional<Op> op;
    DTypes inputs;
    DTypes outputs;
  };

  absl::Status Blame(const Node& node, const absl::Status& status) {
    if (status.ok()) return status;
    culprit_ = &node;
    return At(absl::StrCat("node ", Quoted(node.name())), status);
  }

  absl::Status CheckNode(const Node& node) {
    const Op op = node.op();
    if (op.is_registered()) {
      const void* attrs = node.attrs().identity();
      Types& types = cache_[absl::HashOf(attrs, op) % cache_.size()];
      if (types.attrs != attrs || types.op != op) {
        RETURN_IF_ERROR(CheckAttrs(node));
        ASSIGN_OR_RETURN(types.inputs, op.InputTypes(node.attrs()));
        ASSIGN_OR_RETURN(types.outputs, op.OutputTypes(node.attrs()));
        types.attrs = attrs;
        types.op = op;
      }
      RETURN_IF_ERROR(CheckOperands(node, types.inputs, op.name()));
      RETURN_IF_ERROR(CheckOutputs(node, types.outputs, op.name()));
    }
    const std::optional<CallSite> site = FindCallSite(module_, node);
    return site ? CheckCall(node, *site) : absl::OkStatus();
  }

  const Module& module_;
  const VerifyOptions& options_;
  // Of a fixed size, since every constant has attributes of its own.
  std::array<Types, 512> cache_;
  const Node* culprit_ = nullptr;
};

}  // namespace

absl::Status Verify(const Module& module, const VerifyOptions& options, const Node** culprit) {
  Verifier verifier(module, options);
  absl::Status status = verifier.CheckGraph(module.graph);
  for (const auto& function : module.functions()) {
    if (!status.ok() || function->is_opaque()) continue;
    status = verifier.CheckFunction(*function);
    status = At(absl::StrCat("function ", Quoted(function->name)), status);
  }
  if (culprit != nullptr) *culprit = status.ok() ? nullptr : verifier.culprit();
  return status;
}

absl::Status VerifyFunction(const Module& module, const Function& function, const Node** culprit) {
  const VerifyOptions options;
  Verifier verifier(module, options);
  absl::Status status = verifier.CheckFunction(function);
  *culprit = status.ok() ? nullptr : verifier.culprit();
  return status;
}

}  // namespace graphrw
