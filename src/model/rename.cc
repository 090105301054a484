#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "formats/protobuf/wire.h"
#include "graphrw/saved_model.pb.h"
#include "ir/edits.h"
#include "ir/notes.h"
#include "ir/tensor_name.h"
#include "model/interface_edits.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

using NewNames = absl::flat_hash_map<std::string, std::string>;

std::string Plain(absl::string_view tensor) { return std::string(absl::StripSuffix(tensor, ":0")); }

// The nodes that are to have the new names. All give up their old ones first, so names may be
// swapped.
absl::StatusOr<std::vector<std::pair<Node*, std::string>>> ReleaseNames(Graph& graph,
                                                                        const NewNames& names) {
  std::vector<std::pair<Node*, std::string>> renamed;
  for (Node* node : graph.AllNodes()) {
    if (!node->is_pinned()) continue;
    if (const auto found = names.find(node->name());
        found != names.end() && node->output_count() <= 1) {
      renamed.emplace_back(node, found->second);
      Graph::ShareName(node, *node, Naming::kPreferred);
      continue;
    }
    // One output of several needs a node of its own.
    Values results = graph.sink()->operands();
    for (Value*& result : results) {
      const auto found = result->producer() == node ? names.find(NameOf(*result)) : names.end();
      if (found == names.end()) continue;
      ASSIGN_OR_RETURN(Node * identity, graph.Add(Op::Named("Identity"), {result}));
      renamed.emplace_back(identity, found->second);
      result = identity->output();
    }
    graph.SetOperands(graph.sink(), results);
  }
  return renamed;
}

absl::Status RenameKeys(const NewNames& names, Signature& signature,
                        absl::flat_hash_set<std::string>& used) {
  ASSIGN_OR_RETURN(auto fields, ParseMessage<saved::Signature>(signature.extra_fields));
  for (auto* bindings : {&signature.inputs, &signature.outputs}) {
    absl::flat_hash_set<std::string> keys;
    for (Signature::Binding& binding : *bindings) {
      const auto found =
          names.find(names.contains(binding.key) ? binding.key : Plain(binding.tensor));
      if (found != names.end() && !signature.is_endpoint && binding.whole == nullptr) {
        used.insert(found->first);
        binding.key = found->second;
      }
      if (!keys.insert(binding.key).second)
        return Invalid("the signature ", Quoted(signature.name), " already has a key ",
                       Quoted(binding.key));
    }
  }
  for (saved::Signature::Default& given : *fields.mutable_defaults()) {
    if (const auto found = names.find(given.key()); found != names.end())
      given.set_key(found->second);
  }
  signature.extra_fields = fields.SerializeAsString();
  return absl::OkStatus();
}

}  // namespace

absl::Status Rename(absl::Span<const std::pair<std::string, std::string>> pairs, StoredModel& model,
                    Interface& interface) {
  NewNames names;
  for (const auto& [old_name, name] : pairs) {
    if (!names.emplace(Plain(old_name), name).second)
      return Invalid(Quoted(old_name), " is renamed twice");
    if (name != NodeNameFor(name))
      return Invalid(Quoted(name), " is not a name that TensorFlow allows; try ",
                     Quoted(NodeNameFor(name)));
  }
  absl::flat_hash_set<std::string> used;
  for (Signature& signature : model.signatures) RETURN_IF_ERROR(RenameKeys(names, signature, used));

  NewNames tensors;
  std::vector<absl::string_view> known;
  for (const auto* list : {&interface.inputs, &interface.outputs}) {
    for (const std::string& tensor : *list) {
      known.emplace_back(tensor);
      if (const auto found = names.find(Plain(tensor)); found != names.end())
        tensors.insert(*found);
    }
  }
  for (const auto& [old_name, name] : pairs) {
    if (used.contains(Plain(old_name)) || tensors.contains(Plain(old_name))) continue;
    return Invalid("cannot rename ", Quoted(old_name), ", which is neither an input nor an output",
                   DidYouMean(old_name, known));
  }
  Graph& graph = model.module->graph;
  ASSIGN_OR_RETURN(const auto renamed, ReleaseNames(graph, tensors));
  for (const auto& [node, name] : renamed) RETURN_IF_ERROR(GiveInterfaceName(graph, node, name));
  graph.AssignNames();
  DropStaleColocation(graph.AllNodes());

  auto update = [&](std::string& tensor) {
    if (const auto found = tensors.find(Plain(tensor)); found != tensors.end())
      tensor = found->second;
  };
  absl::c_for_each(interface.inputs, update);
  absl::c_for_each(interface.outputs, update);
  for (Signature& signature : model.signatures) {
    for (Signature::Binding& input : signature.inputs) update(input.tensor);
    for (Signature::Binding& output : signature.outputs) update(output.tensor);
  }
  for (Asset& asset : model.assets) update(asset.tensor);
  return absl::OkStatus();
}

}  // namespace graphrw
