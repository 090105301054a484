#include "model/freeze_restore.h"

#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "ir/calls.h"
#include "ir/device.h"
#include "ir/traversal.h"
#include "model/bookkeeping.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// Calls within calls can multiply a restore function's nodes beyond any bound.
constexpr size_t kSpareRestoreNodes = 100'000;

// Copies the body of `function` to beside `call`, and gives the copy's results to the call's users.
// A restore's writes are independent, so their control edges are left out.
std::vector<Node*> CopyBody(Graph& graph, const Node& call, const Function& function) {
  std::vector<Value*> arguments(function.body.id_bound());
  for (int i = 0; i < call.operand_count(); ++i) {
    arguments[function.parameters[i].node->id()] = call.operand(i);
  }
  std::vector<Node*> copy_of(function.body.id_bound());
  std::vector<Node*> originals = function.body.AllNodes();
  std::erase_if(originals, [&](const Node* node) { return arguments[node->id()] != nullptr; });
  for (const Node* node : originals) {
    copy_of[node->id()] = graph.AddCopyOf(*node);
    graph.SetDevice(copy_of[node->id()], DeviceOutsideCall(*node, call.device()));
  }
  auto translate = [&](const Value* value) {
    const uint32_t id = value->producer()->id();
    return arguments[id] != nullptr ? arguments[id] : copy_of[id]->output(value->port());
  };
  std::vector<Node*> copies;
  for (const Node* node : originals) {
    Values operands = node->operands();
    absl::c_transform(operands, operands.begin(), translate);
    graph.SetOperands(copies.emplace_back(copy_of[node->id()]), operands);
  }
  for (int port = 0; port < call.output_count(); ++port) {
    Graph::ReplaceAllUses(call.output(port), translate(function.body.sink()->operand(port)));
  }
  return copies;
}

// The strings that are operand `index` of a RestoreV2, one for each of its outputs; or null.
const Tensor* StringsOf(const Node& restore, int index) {
  const Tensor* strings = restore.operand(index)->constant();
  return strings != nullptr && strings->size() == restore.output_count() ? strings : nullptr;
}

absl::Status ReadOutput(Graph& graph, Value* output, const CheckpointReader& read) {
  const Node& restore = *output->producer();
  const Tensor* keys = StringsOf(restore, 1);
  const Tensor* slices = StringsOf(restore, 2);
  if (keys == nullptr || slices == nullptr) {
    return Unsupported("node ", Quoted(restore.name()), " computes the names that it restores");
  }
  const std::string& key = keys->string_at(output->port());
  ASSIGN_OR_RETURN(Tensor tensor, read(key, slices->string_at(output->port())));
  if (tensor.dtype() != output->dtype()) {
    return Invalid("the checkpoint's ", Quoted(key), " is ", DTypeName(tensor.dtype()),
                   ", but the graph expects ", DTypeName(output->dtype()));
  }
  Graph::ReplaceAllUses(output, graph.AddConstant(std::move(tensor)));
  return absl::OkStatus();
}

// A dense hash table is restored from a matrix of keys. TensorFlow's kernel takes that, but its
// shape function insists on a vector, so the graph loads only while the shape is unknown.
absl::Status HideShapeOfKeys(Graph& graph, Node& writer) {
  const Tensor* keys = writer.Is("LookupTableImportV2")
                           ? SourceOf(*writer.operand(1)).output()->constant()
                           : nullptr;
  if (keys == nullptr || keys->rank() == 1) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Node* hidden, graph.Add(Op::Named("PlaceholderWithDefault"),
                                                 {writer.operand(1)}, {{"shape", Shape()}}));
  Graph::SetOperand(&writer, 1, hidden->output());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Node*>> FindRestoringWriters(Module& module, Node* restore,
                                                        const std::vector<bool>& in_use) {
  size_t limit = kSpareRestoreNodes;
  for (const Graph* graph : module.Graphs()) limit += 2 * graph->node_count();
  std::vector<Node*> nodes = Ancestry({restore});
  std::erase_if(nodes, [&](const Node* node) { return in_use[node->id()]; });
  absl::flat_hash_set<const Node*> unvisited;
  std::vector<Node*> reached;
  for (size_t next = 0; next < nodes.size(); ++next) {
    Node* node = nodes[next];
    const std::optional<CallSite> site = FindCallSite(module, *node);
    if (site && site->kind == CallSite::kCall) {
      absl::c_copy(CopyBody(module.graph, *node, *site->functions[0]), std::back_inserter(nodes));
      if (nodes.size() > limit) return Invalid("its restore function calls itself, or too much");
    } else if (node->Is("Restore") || node->Is("RestoreSlice")) {
      return Unsupported(kVersion1Checkpoint);
    } else if (node->Is("RestoreV2") || !node->op().is_registered() ||
               node->op().role() == Op::kCall || node->Is("StatefulPartitionedCall")) {
      reached.push_back(node);  // What cannot be seen into may read the checkpoint too.
    } else {
      unvisited.insert(node);
    }
  }
  for (size_t next = 0; next < reached.size(); ++next) {  // NOLINT(modernize-loop-convert)
    for (const Value* output : reached[next]->outputs()) {
      for (const Use& use : output->uses()) {
        if (unvisited.erase(use.user()) > 0) reached.push_back(use.user());
      }
    }
  }
  std::erase_if(reached, [](const Node* node) {
    return node->is_pure() || absl::c_none_of(node->operands(), MayBeHandle);
  });
  absl::c_sort(reached, [](const Node* a, const Node* b) { return a->id() < b->id(); });
  return reached;
}

absl::Status ReadRestoredValues(Graph& graph, const std::vector<Node*>& writers,
                                const CheckpointReader& read) {
  auto is_restored = [](const Value& value) { return value.producer()->Is("RestoreV2"); };
  for (Node* node : Ancestry(writers, [&](const Value& value) { return !is_restored(value); })) {
    for (int i = 0; i < node->operand_count(); ++i) {
      if (is_restored(*node->operand(i)))
        RETURN_IF_ERROR(ReadOutput(graph, node->operand(i), read));
    }
  }
  for (const Node* node : Ancestry(writers)) {
    if (node->op().role() == Op::kInput || node->Is("RestoreV2")) {
      return Unsupported("part of its state is restored by a custom op, which needs ",
                         Quoted(node->name()));
    }
  }
  for (Node* writer : writers) RETURN_IF_ERROR(HideShapeOfKeys(graph, *writer));
  return absl::OkStatus();
}

}  // namespace graphrw
