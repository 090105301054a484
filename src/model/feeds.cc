#include "model/feeds.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "analysis/shape_refinement.h"
#include "ir/edits.h"
#include "ir/frames.h"
#include "ir/tensor_name.h"
#include "ir/text/parser.h"
#include "ir/text_form.h"
#include "model/interface.h"
#include "ops/inference.h"
#include "support/lexer.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

bool IsInput(const Value& value) { return value.producer()->op().role() == Op::kInput; }

// The output of an unknown op has the type that its readers expect.
DType TypeOf(const Value& value) {
  if (value.dtype() != DType::kUnknown) return value.dtype();
  for (const Use& use : value.uses()) {
    const absl::StatusOr<DTypes> types = use.user()->op().InputTypes(use.user()->attrs());
    if (types.ok() && use.index() < std::ssize(*types)) return Dereferenced((*types)[use.index()]);
  }
  return DType::kUnknown;
}

// Numbers and lists as the text form spells them, from how Python, NumPy and people do: ".5", "5.",
// "+1", "True", "(1, 2)", "[1 2]" and "1,2".
std::string AsNestedList(absl::string_view typed) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(typed));
  std::string text;
  for (size_t i = 0; i < lower.size(); ++i) {
    const char c = lower[i];
    const char before = text.empty() ? '[' : text.back();
    const char after = i + 1 < lower.size() ? lower[i + 1] : ']';
    if (c == ' ') {
      if (!absl::StrContains("[,", before) && !absl::StrContains(" ,])", after)) text += ',';
    } else if (c == '.') {
      if (!absl::ascii_isdigit(before)) text += '0';
      if (absl::ascii_isdigit(after)) text += '.';
    } else if (c != '+' || before == 'e') {
      text += c == '(' ? '[' : c == ')' ? ']' : c;
    }
  }
  const bool is_bare_list = !absl::StartsWith(text, "[") && absl::StrContains(text, ',');
  return is_bare_list ? absl::StrCat("[", text, "]") : text;
}

absl::StatusOr<Tensor> ParseConstant(absl::string_view typed, DType dtype, const Shape& declared) {
  const bool is_bracketed = absl::StartsWith(typed, "[") || absl::StartsWith(typed, "\"");
  Tensor tensor = Tensor::Strings({}, {std::string(typed)});
  if (dtype != DType::kString || is_bracketed) {
    const std::string text = dtype == DType::kString ? std::string(typed) : AsNestedList(typed);
    Lexer lexer("", text);
    absl::StatusOr<Tensor> parsed = ParseNestedList(lexer, dtype);
    if (!parsed.ok() || !lexer.AtEnd()) {
      return Invalid(Quoted(typed), " is not a value of its type, ", DTypeName(dtype));
    }
    tensor = *std::move(parsed);
  }
  if (tensor.rank() == 0 && declared.is_static() && ElementCount(declared.extents())) {
    return tensor.Reshaped(declared.extents());
  }
  const Shape shape = Shape::Of(tensor.shape());
  if (shape.CompatibleWith(declared)) return tensor;
  return Invalid("its shape is ", declared.ToString(), ", not ", shape.ToString());
}

// All that either shape says.
absl::StatusOr<Shape> Narrow(const Shape& declared, const Shape& given) {
  if (!given.CompatibleWith(declared)) {
    return Invalid("it declares the shape ", declared.ToString(), ", which ", given.ToString(),
                   " does not fit");
  }
  if (!given.has_rank()) return declared;
  Ints extents = given.extents();
  for (int axis = 0; axis < declared.rank(); ++axis) {
    if (extents[axis] < 0) extents[axis] = declared.extents()[axis];
  }
  return Shape::Of(extents);
}

// TensorFlow refuses a graph whose recorded shapes contradict those that it infers.
void DropRecordedShapes(const Graph& graph, std::vector<Node*> pending) {
  std::vector<bool> seen(pending.empty() ? 0 : graph.id_bound());
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (node->attrs().Find("_output_shapes") != nullptr) {
      Graph::SetAttrs(node, node->attrs().Without("_output_shapes"));
    }
    node->ForEachSuccessor([&](Node* next) {
      if (!seen[next->id()]) pending.push_back(next);
      seen[next->id()] = true;
    });
  }
}

class Feeder {
 public:
  Feeder(Module& module, std::vector<Feed>& feeds) : graph_(module.graph), feeds_(feeds) {}

  absl::Status Apply() {
    auto needs_shapes = [](const Feed& feed) {
      return !IsInput(*feed.value) || (feed.shape && feed.value->producer()->operand_count() > 0);
    };
    const bool infers = absl::c_any_of(feeds_, needs_shapes);
    if (infers) {
      InferShapes(graph_);
      depths_ = LoopDepths(graph_);
    }
    for (const Feed& feed : feeds_) {
      if (feed.value->port() > 0 && !feed.constant) split_.insert(feed.value->producer());
    }
    std::vector<Node*> changed;
    std::vector<std::pair<Node*, Node*>> replaced;
    for (Feed& feed : feeds_) {
      Value* old = feed.value;
      const std::string place = absl::StrCat("cannot ", feed.constant ? "set " : "feed ");
      RETURN_IF_ERROR(At(place + Quoted(NameOf(*old)), Apply(feed)));
      if (feed.value != old || feed.shape) changed.push_back(feed.value->producer());
      if (feed.value != old) replaced.emplace_back(old->producer(), feed.value->producer());
    }
    for (const auto& [old, replacement] : replaced) RETURN_IF_ERROR(Retire(old, replacement));
    if (infers) ForgetShapes(graph_);  // They were inferred from values that are now fed.
    DropRecordedShapes(graph_, std::move(changed));
    return absl::OkStatus();
  }

 private:
  absl::Status Apply(Feed& feed) {
    Value* old = feed.value;
    Node* node = old->producer();
    const DType dtype = TypeOf(*old);
    if (dtype == DType::kUnknown) return Invalid("its type is not known");
    if (!IsInput(*old) && depths_[node->id()] > 0) return Invalid("it lies inside a loop");
    Shape shape = old->shape().has_rank() ? Shape::Of(old->shape().extents()) : Shape();
    if (IsInput(*old)) {
      ASSIGN_OR_RETURN(shape, Narrow(node->attr("shape").as_shape(), feed.shape.value_or(Shape())));
    } else if (feed.shape) {
      shape = *feed.shape;
    }

    if (feed.constant) {
      ASSIGN_OR_RETURN(Tensor tensor, ParseConstant(*feed.constant, dtype, shape));
      feed.value = graph_.AddConstant(std::move(tensor));
    } else if (IsInput(*old) && (!feed.shape || node->operand_count() == 0 ||
                                 node->operand(0)->shape().CompatibleWith(shape))) {
      if (feed.shape) Graph::SetAttrs(node, node->attrs().With("shape", shape));
      return absl::OkStatus();
    } else {
      const Attrs attrs = {{"dtype", dtype}, {"shape", shape}};
      feed.value = graph_.AddBare(Op::Named("Placeholder"), attrs, {dtype})->output();
    }
    Node* replacement = feed.value->producer();
    Graph::ShareDevice(replacement, *node);
    if (split_.contains(node) && !feed.constant) {
      graph_.SetName(replacement, absl::StrCat(node->name(), ":", old->port()));
    } else {
      const bool takes_name = old->port() == 0 && !split_.contains(node);
      Graph::ShareName(replacement, *node, takes_name ? Naming::kExact : Naming::kDerived);
    }
    if (feed.constant && replacement->naming() != Naming::kExact && IsFetched(*old)) {
      return Invalid("it is also an output");
    }
    Graph::ReplaceAllUses(old, feed.value);
    return absl::OkStatus();
  }

  bool IsFetched(const Value& value) const {
    return absl::c_any_of(value.uses(),
                          [&](const Use& use) { return use.user() == graph_.sink(); });
  }

  // Takes the name from a node that has given it to `replacement`, and, unless other outputs of it
  // are still read, its control successors.
  absl::Status Retire(Node* node, Node* replacement) {
    if (replacement->naming() != Naming::kExact || node->naming() != Naming::kExact) {
      return absl::OkStatus();
    }
    bool is_read = false;
    for (const Value* output : node->outputs()) {
      if (IsFetched(*output)) {
        return Invalid("cannot fetch ", Quoted(NameOf(*output)), " and feed another of its ports");
      }
      is_read = is_read || output->use_count() > 0;
    }
    Graph::ShareName(node, *node, Naming::kDerived);
    SetPinned(node, false);
    if (!is_read) MoveControlSuccessors(graph_, node, replacement);
    return absl::OkStatus();
  }

  Graph& graph_;
  std::vector<Feed>& feeds_;
  std::vector<int> depths_;
  absl::flat_hash_set<const Node*> split_;  // The nodes of which a later port is fed.
};

}  // namespace

absl::Status ApplyFeeds(Module& module, std::vector<Feed>& feeds) {
  return Feeder(module, feeds).Apply();
}

void ExposeFedPorts(Graph& graph) {
  std::map<std::string, Values> ports_by_node;
  for (Node* node : graph.AllNodes()) {
    if (!node->is_pinned() || !node->Is("Placeholder")) continue;
    const auto [fed, port] = ParseTensorName(node->name());
    if (fed == node->name() || port >= kMaxOutputs) continue;
    const std::string name(fed);
    Values& ports = ports_by_node[name];
    ports.resize(std::max<size_t>(ports.size(), port + 1));
    ports[port] = node->output();
    graph.SetName(node, absl::StrCat(name, "/port_", port), Naming::kPreferred);
  }
  for (const auto& [name, ports] : ports_by_node) {
    Values operands = ports;
    // Nothing reads a port that is not fed, so any value will do for it.
    absl::c_replace(operands, static_cast<Value*>(nullptr), ports.back());
    DTypes dtypes;
    for (const Value* operand : operands) dtypes.push_back(operand->dtype());
    Node* node =
        graph.AddBare(Op::Named("IdentityN"), {{"T", AttrValue::TypeList(dtypes)}}, dtypes);
    for (int port = 0; port < std::ssize(ports); ++port) {
      if (ports[port] == nullptr) continue;
      node->output(port)->set_shape(ports[port]->shape());
      Graph::ReplaceAllUses(ports[port], node->output(port));
    }
    graph.SetOperands(node, operands);
    graph.SetName(node, name);
    SetPinned(node, true);
  }
}

}  // namespace graphrw
