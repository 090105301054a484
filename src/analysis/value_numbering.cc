#include "analysis/value_numbering.h"

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ir/notes.h"
#include "ir/traversal.h"
#include "ops/purposes.h"

namespace graphrw {
namespace {

constexpr int kDeepestCall = 64;
constexpr int64_t kEffortPerNode = 32;
constexpr int64_t kSpareEffort = 1 << 20;

// The attributes of a function that tell how it is to be run.
Attrs Directives(const Function& function) {
  return function.attrs.Without("_input_shapes").Without("_construction_context");
}

int64_t IdentityOf(const Node& node) { return reinterpret_cast<intptr_t>(&node); }

}  // namespace

ValueNumbering::ValueNumbering(Module& module)
    : module_(module),
      calls_(module),
      sorted_(module.graph.SortedNodes()),
      effort_left_(kSpareEffort) {
  for (const Graph* graph : module.Graphs())
    effort_left_ += kEffortPerNode * static_cast<int64_t>(graph->node_count());
}

int ValueNumbering::Intern(Key key, int output_count) {
  const auto [entry, is_new] = numbers_.try_emplace(std::move(key), next_number_);
  if (is_new) next_number_ += std::max(output_count, 1);
  return entry->second;
}

int ValueNumbering::InternSet(std::vector<int> effects) {
  effort_left_ -= std::ssize(effects);
  const auto [entry, is_new] = set_numbers_.try_emplace(effects, sets_.size());
  if (is_new) sets_.push_back(std::move(effects));
  return entry->second;
}

int ValueNumbering::Union(int a, int b) {
  if (a == b || a == 0 || b == 0 || effort_left_ < 0) return std::max(a, b);
  std::vector<int> both;
  absl::c_set_union(sets_[a], sets_[b], std::back_inserter(both));
  return InternSet(std::move(both));
}

int ValueNumbering::Use(int value) {
  if (value >= 0) return value;
  int& number = input_numbers_[~value];
  if (number == 0) {
    Node* input = used_inputs_.emplace_back(inputs_[~value]);
    number = Intern({input->op(), WithoutPlaceNotes(input->attrs()), {std::ssize(used_inputs_)}});
  }
  return number;
}

int ValueNumbering::NumberOf(const FunctionRef& reference) {
  const auto [entry, is_new] = functions_.try_emplace(reference.name, next_number_++);
  const Function* function = module_.FindFunction(reference.name);
  if (!is_new || function == nullptr || function->is_opaque()) return entry->second;
  Numbers arguments;
  for (const Function::Parameter& parameter : function->parameters) {
    const auto dtype = static_cast<int64_t>(parameter.node->output()->dtype());
    arguments.push_back({Intern({parameter.node->op(), {}, {std::ssize(arguments), dtype}})});
  }
  auto outer_runs = std::exchange(runs_, {});
  const bool had_failed = std::exchange(has_failed_, false);
  Key key = {function->body.sink()->op(), Directives(*function), {}};
  for (const Number& result : Expand(*function, arguments, 0))
    key.parts.insert(key.parts.end(), {result.value, result.effects});
  runs_ = std::move(outer_runs);
  // A function that cannot be expanded is still the same as itself.
  if (!std::exchange(has_failed_, had_failed)) functions_[reference.name] = Intern(std::move(key));
  return functions_[reference.name];
}

ValueNumbering::Key ValueNumbering::KeyOf(const Node& node) {
  Key key = {node.op(), {}, {}};
  // These have a state of their own.
  if (IsRandom(node.op()) || (!node.is_pure() && node.operand_count() == 0))
    key.parts.push_back(IdentityOf(node));
  std::vector<Attr> attrs = {{"", std::string(node.device())}};
  for (const Attr& attr : node.attrs().all()) {
    if (IsPlaceNote(attr.name) || attr.name == "_read_only_resource_inputs") continue;
    const FunctionRef* function = attr.value.as_function();
    const bool is_numbered = function != nullptr && function->attrs.all().empty();
    attrs.push_back(is_numbered ? Attr{attr.name, NumberOf(*function)} : attr);
  }
  key.attrs = Attrs(std::move(attrs));
  return key;
}

ValueNumbering::Numbers ValueNumbering::Visit(const Node& node, absl::Span<const Numbers> known,
                                              int effects) {
  Numbers results(node.output_count() + 1);
  has_failed_ = has_failed_ || node.op().role() == Op::kControlFlow || --effort_left_ < 0;
  if (has_failed_) return results;
  Numbers operands;
  for (const Value* operand : node.operands()) {
    has_failed_ = has_failed_ || operand->is_reference();
    effects = Union(
        effects, operands.emplace_back(known[operand->producer()->id()][operand->port()]).effects);
  }
  for (const Node* control : node.controls())
    effects = Union(effects, known[control->id()].back().effects);

  const std::optional<CallSite> site = FindCallSite(module_, node);
  if (site && site->kind == CallSite::kCall && Directives(*site->functions[0]).all().empty() &&
      !CompilesCallees(node) && node.device().empty()) {
    return Expand(*site->functions[0], operands, effects);
  }
  if (node.Is("Identity") || node.Is("IdentityN") || node.Is("NoOp")) {
    for (int port = 0; port < node.output_count(); ++port)
      results[port].value = operands[port].value;
  } else {
    Key key = KeyOf(node);
    for (const Number& operand : operands) key.parts.push_back(Use(operand.value));
    const bool has_effects = calls_.HasEffects(node);
    if (has_effects) {
      key.parts.push_back(effects);
      key.parts.push_back(runs_[Intern(key)]++);
    }
    const int first = Intern(std::move(key), node.output_count());
    if (has_effects) effects = Union(effects, InternSet({first}));
    for (int port = 0; port < node.output_count(); ++port) results[port].value = first + port;
  }
  for (Number& result : results) result.effects = effects;
  return results;
}

// A call's results are there once all of its body has run.
ValueNumbering::Numbers ValueNumbering::Expand(const Function& function, const Numbers& arguments,
                                               int effects) {
  Numbers results(function.results.size() + 1);
  has_failed_ = has_failed_ || depth_ == kDeepestCall;
  if (has_failed_) return results;
  ++depth_;
  std::vector<Numbers> known(function.body.id_bound());
  for (size_t i = 0; i < arguments.size(); ++i)
    known[function.parameters[i].node->id()] = {arguments[i], arguments[i]};
  int all_effects = effects;
  for (const Node* node : function.body.SortedNodes()) {
    if (known[node->id()].empty()) known[node->id()] = Visit(*node, known, effects);
    all_effects = Union(all_effects, known[node->id()].back().effects);
  }
  --depth_;
  for (int port = 0; port < std::ssize(function.results); ++port) {
    const Value& result = *ResultOf(function, port);
    results[port].value = known[result.producer()->id()][result.port()].value;
  }
  for (Number& result : results) result.effects = all_effects;
  return results;
}

std::optional<ValueNumbering::Computation> ValueNumbering::Of(const std::vector<Node*>& inputs,
                                                              const std::vector<Node*>& outputs) {
  effort_left_ -= std::ssize(sorted_);
  if (effort_left_ < 0) return std::nullopt;
  has_failed_ = false;
  inputs_ = inputs;
  input_numbers_.assign(inputs.size(), 0);
  runs_.clear();
  std::vector<Numbers> known(module_.graph.id_bound());
  for (int i = 0; i < std::ssize(inputs); ++i) known[inputs[i]->id()] = {{~i}, {}};
  std::vector<bool> is_needed(known.size());
  for (const Node* node : Ancestry(outputs)) is_needed[node->id()] = true;
  for (const Node* node : sorted_) {
    if (!is_needed[node->id()] || !known[node->id()].empty()) continue;
    // Weights and handles are known by their nodes, which spares comparing the weights.
    const bool is_leaf =
        node->operand_count() + node->control_count() == 0 && node->output_count() == 1;
    known[node->id()] = is_leaf ? Numbers{{Intern({node->op(), {}, {IdentityOf(*node)}})}, {}}
                                : Visit(*node, known, 0);
  }
  Computation computation;
  for (const Node* node : outputs)
    computation.outputs.push_back({Use(known[node->id()][0].value), known[node->id()][0].effects});
  for (int i = 0; i < std::ssize(inputs); ++i) Use(~i);
  computation.inputs = std::exchange(used_inputs_, {});
  return has_failed_ || effort_left_ < 0 ? std::nullopt : std::optional(std::move(computation));
}

}  // namespace graphrw
