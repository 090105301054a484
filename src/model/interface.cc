#include "model/interface.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "ir/edits.h"
#include "ir/frames.h"
#include "ir/tensor_name.h"
#include "ir/traversal.h"
#include "model/bookkeeping.h"
#include "model/feeds.h"
#include "ops/traits.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

TensorName SplitName(absl::string_view name) {
  return ParseTensorName(absl::StripPrefix(name, "^"));
}

// Finds the few nodes that the options name in one pass, without indexing all the others.
class NamedNodes {
 public:
  NamedNodes(const Graph& graph, const InterfaceOptions& options) : graph_(graph) {
    auto want = [&](absl::string_view name) { nodes_[SplitName(name).node] = nullptr; };
    for (const auto* names : {&options.inputs, &options.outputs, &options.keep}) {
      absl::c_for_each(*names, want);
    }
    for (const auto& shape : options.shapes) want(shape.first);
    for (const auto& constant : options.constants) want(constant.first);
    if (nodes_.empty()) return;
    for (Node* node : graph.AllNodes()) {
      if (auto found = nodes_.find(node->name()); found != nodes_.end()) found->second = node;
    }
  }

  absl::StatusOr<Node*> FindNode(absl::string_view name, absl::string_view role) const {
    const absl::string_view node_name = SplitName(name).node;
    if (Node* node = nodes_.at(node_name)) return node;
    std::vector<absl::string_view> names;
    for (const Node* node : graph_.AllNodes()) names.push_back(node->name());
    return Invalid("no node is named ", Quoted(node_name), ", which is given as ", role,
                   DidYouMean(node_name, names));
  }

  absl::StatusOr<Value*> FindValue(absl::string_view name, absl::string_view role) const {
    ASSIGN_OR_RETURN(const Node* node, FindNode(name, role));
    const int port = SplitName(name).port;
    if (port >= 0 && port < node->output_count()) return node->output(port);
    return Invalid("node ", Quoted(node->name()), " has no output ", port, ", which is given as ",
                   role);
  }

 private:
  const Graph& graph_;
  absl::flat_hash_map<absl::string_view, Node*> nodes_;
};

class Selector {
 public:
  Selector(Module& module, const InterfaceOptions& options)
      : module_(module), graph_(module.graph), options_(options), named_(graph_, options) {}

  absl::StatusOr<Interface> Select() && {
    RETURN_IF_ERROR(ChooseOutputs());
    for (const std::string& name : options_.keep) {
      ASSIGN_OR_RETURN(declared_initializers_.emplace_back(),
                       named_.FindNode(name, "a node to keep"));
    }
    RETURN_IF_ERROR(GatherFeeds());
    RETURN_IF_ERROR(ApplyFeeds(module_, feeds_));
    graph_.sink()->ForEachPredecessor([](Node* node) { SetPinned(node, true); });
    Prune();
    graph_.AssignNames();
    return std::move(interface_);
  }

 private:
  // Puts them on the sink.
  absl::Status ChooseOutputs() {
    Node* sink = graph_.sink();
    if (options_.outputs.empty() && sink->operand_count() + sink->control_count() > 0) {
      for (const Value* value : sink->operands()) interface_.outputs.push_back(NameOf(*value));
      for (const Node* node : sink->controls()) interface_.outputs.emplace_back(node->name());
      return absl::OkStatus();
    }
    sink->ForEachPredecessor([](Node* node) { SetPinned(node, false); });
    DropControlInputs(sink);
    Values values;
    for (const std::string& name : options_.outputs) {
      ASSIGN_OR_RETURN(Node * node, named_.FindNode(name, "an output"));
      // How many outputs an unknown op has is only known from its readers.
      const bool may_have_more = !node->op().is_registered();
      const int port = SplitName(name).port;
      if (port >= node->output_count() && (port == 0 || may_have_more)) {
        graph_.AddControl(sink, node);
        interface_.outputs.emplace_back(port == 0 ? node->name() : name);
        continue;
      }
      ASSIGN_OR_RETURN(values.emplace_back(), named_.FindValue(name, "an output"));
      interface_.outputs.push_back(NameOf(*values.back()));
    }
    if (options_.outputs.empty()) {
      for (const Node* node : EvidentOutputs(module_)) {
        const bool has_one_result = IsFlow(*node, Flow::kMerge) || HasTrait(node->op(), kBatchNorm);
        for (int port = 0; port < (has_one_result ? 1 : node->output_count()); ++port) {
          values.push_back(node->output(port));
          interface_.outputs.push_back(NameOf(*values.back()));
        }
      }
      if (values.empty()) return Invalid("no node is evidently an output; name the outputs");
    }
    graph_.SetOperands(sink, values);
    return absl::OkStatus();
  }

  absl::Status GatherFeeds() {
    absl::flat_hash_map<const Value*, size_t> indices;
    auto feed_of = [&](Value* value) -> Feed& {
      const auto [entry, is_new] = indices.emplace(value, feeds_.size());
      if (is_new) feeds_.push_back({value});
      return feeds_[entry->second];
    };
    for (const std::string& name : options_.inputs) {
      ASSIGN_OR_RETURN(Value * value, named_.FindValue(name, "an input"));
      feed_of(value);
    }
    fed_count_ = feeds_.size();
    for (const auto& [name, text] : options_.constants) {
      ASSIGN_OR_RETURN(Value * value, named_.FindValue(name, "a value to set"));
      if (indices.contains(value)) return Invalid(Quoted(name), " is set twice, or set and fed");
      feed_of(value).constant = text;
    }
    for (const auto& [name, shape] : options_.shapes) {
      ASSIGN_OR_RETURN(Value * value, name.empty()
                                          ? OnlyInputThatFits(shape)
                                          : named_.FindValue(name, "an input with a shape"));
      if (!indices.contains(value) && value->producer()->op().role() != Op::kInput) {
        return Invalid(Quoted(name), " is given a shape, but it is not an input");
      }
      if (feed_of(value).shape) return Invalid(Quoted(name), " is given two shapes");
      feed_of(value).shape = shape;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> OnlyInputThatFits(const Shape& shape) const {
    std::vector<Value*> inputs;
    absl::flat_hash_set<const Value*> replaced;
    for (const Feed& feed : feeds_) {
      if (!feed.constant && !feed.shape) inputs.push_back(feed.value);
      replaced.insert(feed.value);
    }
    auto is_computed = [&](const Value& value) { return !replaced.contains(&value); };
    for (const Node* node : Ancestry({graph_.sink()}, is_computed)) {
      if (node->op().role() == Op::kInput) inputs.push_back(node->output());
    }
    // With one input, the mismatch itself is the better message.
    if (inputs.size() > 1) {
      std::erase_if(inputs, [&](const Value* input) {
        return !input->producer()->attr("shape").as_shape().CompatibleWith(shape);
      });
    }
    if (inputs.size() == 1) return inputs[0];
    if (inputs.empty()) return Invalid("the shape ", shape.ToString(), " fits no input");
    return Invalid("the shape ", shape.ToString(), " fits both ", Quoted(NameOf(*inputs[0])),
                   " and ", Quoted(NameOf(*inputs[1])), "; say which is meant, as NAME=SHAPE");
  }

  // Marks `start` and all that it depends on, and lists them in `live_`.
  void Mark(Node* start) {
    auto reach = [&](Node* node) {
      if (!is_live_[node->id()]) live_.push_back(node);
      is_live_[node->id()] = true;
    };
    size_t next = live_.size();
    for (reach(start); next < live_.size(); ++next) live_[next]->ForEachPredecessor(reach);
  }

  void Keep(Node* node) {
    SetPinned(node, true);
    graph_.AddControl(graph_.sink(), node);
    interface_.initializers.emplace_back(node->name());
  }

  void KeepInitializers() {
    const Initializers initializers(module_);
    std::vector<Node*> kept;
    absl::flat_hash_set<const Node*> is_kept;
    // An initializer may read another variable, which then joins `live_`.
    for (size_t i = 0; i < live_.size(); ++i) {  // NOLINT(modernize-loop-convert)
      if (live_[i]->operand_count() > 0) continue;
      for (Node* node : initializers.Of(*live_[i])) {
        if (is_kept.insert(node).second) kept.push_back(node);
        Mark(node);
      }
    }
    const size_t first_group = kept.size();
    for (size_t i = 0; i < kept.size(); ++i) {
      for (const Use& use : kept[i]->control_successors()) {
        Node* group = use.user();
        if (group->Is("NoOp") && is_kept.insert(group).second) kept.push_back(group);
      }
    }
    for (Node* group : absl::MakeSpan(kept).subspan(first_group)) {
      for (int i = group->control_count() - 1; i >= 0 && !is_live_[group->id()]; --i) {
        if (!is_kept.contains(group->control(i))) Graph::RemoveControl(group, i);
      }
    }
    absl::c_sort(kept, [](const Node* a, const Node* b) { return a->id() < b->id(); });
    for (Node* node : kept) {
      Mark(node);
      Keep(node);
    }
  }

  void Prune() {
    is_live_.resize(graph_.id_bound());
    live_.reserve(graph_.id_bound());
    // What only the default of a fed placeholder needs is kept, but nobody has to feed it.
    const absl::Span<const Feed> fed = absl::MakeSpan(feeds_).first(fed_count_);
    for (const Feed& feed : fed) {
      is_live_[feed.value->producer()->id()] = true;
      SetPinned(feed.value->producer(), true);
      interface_.inputs.push_back(NameOf(*feed.value));
    }
    Mark(graph_.sink());
    std::vector<const Node*> inputs;
    absl::c_copy_if(live_, std::back_inserter(inputs),
                    [](const Node* node) { return node->op().role() == Op::kInput; });
    absl::c_sort(inputs, [](const Node* a, const Node* b) { return a->id() < b->id(); });
    for (const Node* node : inputs) interface_.inputs.emplace_back(node->name());
    for (const Feed& feed : fed) {
      feed.value->producer()->ForEachPredecessor([&](Node* node) { Mark(node); });
    }
    const std::vector<Node*> nodes = graph_.AllNodes();
    for (Node* node : nodes) {
      if (node->is_pinned() && options_.outputs.empty()) Mark(node);
    }
    for (Node* node : declared_initializers_) {
      Mark(node);
      Keep(node);
    }
    if (declared_initializers_.empty()) KeepInitializers();

    std::vector<Node*> dead;
    for (Node* node : nodes) {
      if (!is_live_[node->id()]) dead.push_back(node);
      if (!is_live_[node->id()] && node->is_constant() && node->is_unused() &&
          options_.outputs.empty()) {
        interface_.unread_constants.emplace_back(node->name());
      }
      if (node->op().role() == Op::kInput) SetPinned(node, is_live_[node->id()]);
    }
    graph_.EraseAll(dead);
  }

  Module& module_;
  Graph& graph_;
  const InterfaceOptions& options_;
  const NamedNodes named_;
  std::vector<Node*> declared_initializers_;
  std::vector<Feed> feeds_;
  size_t fed_count_ = 0;  // The first so many feeds are the inputs that were asked for.
  std::vector<bool> is_live_;
  std::vector<Node*> live_;
  Interface interface_;
};

}  // namespace

std::string NodeNameFor(absl::string_view key) {
  std::string name(key);
  for (char& c : name) {
    if (!absl::ascii_isalnum(c) && !absl::StrContains("_./->", c)) c = '_';
  }
  const bool starts_well = !name.empty() && (absl::ascii_isalnum(name[0]) || name[0] == '.');
  return starts_well ? name : "key" + name;
}

absl::Status GiveInterfaceName(Graph& graph, Node* node, const std::string& name) {
  for (Node* other : graph.AllNodes()) {
    if (other == node || other->name() != name || other->naming() != Naming::kExact) continue;
    if (other->is_pinned())
      return Invalid("the model already has an input or an output named ", Quoted(name));
    Graph::ShareName(other, *other, Naming::kPreferred);
  }
  graph.SetName(node, name);
  SetPinned(node, true);
  return absl::OkStatus();
}

absl::StatusOr<Interface> SelectInterface(Module& module, const InterfaceOptions& options) {
  return Selector(module, options).Select();
}

}  // namespace graphrw
