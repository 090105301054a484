// Turns NodeDefs into nodes, and the names of their inputs into edges.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "formats/graphdef/custom_ops.h"
#include "formats/graphdef/function_signature.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/limits.h"
#include "ir/graph.h"

namespace graphrw {

// What the graphs of one file share.
class ImportContext {
 public:
  // What follows from a NodeDef's op and attributes.
  struct NodeKind {
    Op op;
    Attrs attrs;
    std::optional<DTypes> outputs;  // Nothing where the op is unknown.
  };

  ImportContext(Owner owner, const Module& module)
      : owner_(std::move(owner)),
        producer_(module.versions.producer),
        custom_ops_(module.custom_ops.get()) {}

  Op Described(Op op) const { return CustomOps::Described(custom_ops_, op); }

  const Owner& owner() const { return owner_; }

  void Declare(FunctionSignature signature);
  // Null unless `op` names a function whose signature is concrete.
  const FunctionSignature* CalleeOf(Op op) const;

  // `attr_fields` are a NodeDef's, and live as long as `owner`. The result lasts until the next
  // call.
  absl::StatusOr<const NodeKind*> KindOf(absl::string_view op, absl::string_view attr_fields,
                                         const Owner& owner);
  // Accounts for one more node.
  absl::Status CountOutputs(int64_t count);

 private:
  absl::StatusOr<NodeKind> DecodeKind(Op op, absl::string_view attr_fields, const Owner& owner);

  Owner owner_;
  int32_t producer_;
  const CustomOps* custom_ops_;
  int64_t outputs_left_ = kOutputAllowance;
  absl::flat_hash_map<absl::string_view, FunctionSignature> signatures_;
  // Most nodes are like a recent one, whose attributes they can share.
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, NodeKind> recent_kinds_;
  std::optional<NodeKind> large_kind_;
};

// Fills one graph. It fails as Unimplemented where the graph is a body that has no form here.
class NodeImporter {
 public:
  // A main graph names a value `node:port`; a function's body, `node:output:index`.
  enum Dialect : uint8_t { kMainGraph, kFunctionBody };

  // The nodes that `graph` already has are a function's parameters.
  NodeImporter(ImportContext& context, Graph& graph, Dialect dialect)
      : context_(context), graph_(graph), dialect_(dialect) {}

  // `also_read` is as for ImportGraphDef.
  absl::Status Import(absl::Span<const absl::string_view> node_defs,
                      absl::Span<const std::string> also_read = {});

  // Null where there is none.
  Node* Find(absl::string_view name) const;
  // Appends the values that `input` names. Returns false where its node does not exist.
  absl::StatusOr<bool> Resolve(absl::string_view input, Values& values) const;

 private:
  struct NodeDef;
  struct ByName {
    using is_transparent = void;
    static absl::string_view Name(absl::string_view name) { return name; }
    static absl::string_view Name(const Node* node) { return node->name(); }
    size_t operator()(const auto& key) const { return absl::HashOf(Name(key)); }
    bool operator()(const auto& a, const auto& b) const { return Name(a) == Name(b); }
  };

  using DefVisitor = absl::FunctionRef<absl::Status(size_t index, const NodeDef&)>;

  static absl::Status Split(absl::string_view message, NodeDef& def);
  // An error names the node.
  absl::Status ForEachDef(absl::Span<const absl::string_view> messages, DefVisitor visit);
  // A graph that lacks nodes is the likelier cause of a node's fault, so the error says that too.
  absl::Status BlameMissingInput(const NodeDef& failed, const absl::Status& status) const;
  absl::StatusOr<Node*> AddNode(const NodeDef& def);
  int OutputsReadFrom(absl::string_view name);
  // Returns the first input whose node does not exist, in which case it adds no edges.
  absl::StatusOr<std::optional<absl::string_view>> Connect(Node* node, const NodeDef& def);
  absl::Status ResolveOutputName(const Node& node, absl::string_view output, Values& values) const;

  ImportContext& context_;
  Graph& graph_;
  Dialect dialect_;
  absl::Span<const absl::string_view> node_defs_;
  absl::Span<const std::string> also_read_;
  absl::flat_hash_set<Node*, ByName, ByName> nodes_;
  // For each node of which a port past the first is read, the last such port. Made on demand.
  std::optional<absl::flat_hash_map<absl::string_view, int>> last_ports_;
};

}  // namespace graphrw
