#include "rules/call_edit.h"

#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/waits.h"
#include "ir/edits.h"
#include "ir/notes.h"
#include "ir/traversal.h"
#include "ops/inference.h"

namespace graphrw {
namespace {

template <typename Items>
void EraseWhere(Items& items, const std::vector<bool>& goes) {
  Items kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i >= goes.size() || !goes[i]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
}

// Is one of its nodes or results named with this prefix?
bool UsesPrefix(const Function& function, absl::string_view prefix) {
  auto has_prefix = [&](absl::string_view name) { return absl::StartsWith(name, prefix); };
  return absl::c_any_of(function.body.AllNodes(),
                        [&](Node* node) { return has_prefix(node->name()); }) ||
         absl::c_any_of(function.results, [&](auto& result) { return has_prefix(result.name); });
}

}  // namespace

std::optional<CallSite> UnderstoodCallSite(const Node& node, const Rewriter& rewriter) {
  if (node.op().is_registered() && !node.is_understood()) return std::nullopt;
  return FindCallSite(rewriter.module(), node);
}

Outcome CallEdit::Commit(Rewriter& rewriter, Node& call, const CallSite& site,
                         absl::FunctionRef<void(CallEdit&)> describe) {
  for (const Function* function : site.functions) {
    if (const char* reason = rewriter.calls().WhyNotTakeOver(*function))
      return Outcome::Declined(reason);
  }
  auto rewire = [&] {
    CallEdit edit(rewriter, call, site);
    describe(edit);
    edit.Finish();
  };
  return rewriter.Commit({.matched = {&call}, .rewire = rewire});
}

CallEdit::CallEdit(Rewriter& rewriter, Node& call, CallSite site)
    : rewriter_(rewriter),
      call_(call),
      site_(std::move(site)),
      drops_argument_(call.operand_count() - site_.first_argument),
      drops_result_(call.output_count()) {
  for (Function*& function : site_.functions) {
    if (!rewriter.calls().IsShared(*function)) continue;
    function = rewriter.calls().Split(*function);
    InferShapes(function->body);
    rewriter.AllowEffortFor(function->body.node_count());
  }
}

int CallEdit::AddInvariant(Value* value) {
  auto is_taken = [&](const Function* function) { return UsesPrefix(*function, prefix_); };
  for (int number = 1; added_.empty(); ++number) {
    prefix_ = absl::StrCat("invariant", number, "_");
    if (absl::c_none_of(site_.functions, is_taken)) break;
  }
  const std::string name = absl::StrCat(prefix_, added_.size());
  for (Function* function : site_.functions) {
    Value* parameter = function->AddParameter(name, value->dtype());
    if (value->shape().has_rank()) parameter->set_shape(Shape::Of(value->shape().extents()));
  }
  site_.functions[CallSite::kBody]->results.push_back({name + "_out", value->dtype(), ""});
  added_.push_back(value);
  return call_.operand_count() + static_cast<int>(added_.size()) - 1;
}

void CallEdit::FinishFunction(Function& function, bool has_results) const {
  Graph& body = function.body;
  // These describe the old signature, or promise that another function has the same.
  function.attrs = function.attrs.Without("_input_shapes").Without("api_implements");
  if (has_results) {
    Values results = body.sink()->operands();
    for (int i = 0; i < std::ssize(added_); ++i) {
      results.push_back(ParameterOf(function, call_.operand_count() + i));
    }
    EraseWhere(results, drops_result_);
    body.SetOperands(body.sink(), results);
    EraseWhere(function.results, drops_result_);
  }
  for (size_t i = 0; i < drops_argument_.size(); ++i) {
    Node* parameter = function.parameters[i].node;
    if (!drops_argument_[i]) continue;
    SetPinned(parameter, false);
    DropControlSuccessors(parameter);
  }
  EraseWhere(function.parameters, drops_argument_);
  std::vector<Node*> nodes = body.SortedNodes();
  absl::c_reverse(nodes);
  for (Node* node : nodes) {
    const bool is_idle = node->Is("_Arg") || !rewriter_.calls().HasEffects(*node);
    if (!is_idle || node->is_pinned() || !node->is_unused()) continue;
    std::vector<Function*> callees = rewriter_.calls().CalleesOf(*node);
    body.Erase(node);
    rewriter_.calls().DropReferences(std::move(callees));
  }
  InferShapes(body);
}

Attrs CallEdit::NewAttrs(const DTypes& arguments, const DTypes& results) const {
  Attrs attrs = WithoutSignatureNotes(call_.attrs());
  const absl::Span<const AttrValue> old_shapes = call_.attr("output_shapes").as_list();
  if (!old_shapes.empty()) {
    std::vector<AttrValue> shapes(old_shapes.begin(), old_shapes.end());
    EraseWhere(shapes, drops_result_);
    for (const Value* value : added_) {
      shapes.emplace_back(value->shape().has_rank() ? Shape::Of(value->shape().extents())
                                                    : Shape());
    }
    attrs = attrs.With("output_shapes", AttrValue::List(std::move(shapes)));
  }
  std::vector<AttrValue> functions;
  for (const Function* function : site_.functions)
    functions.emplace_back(FunctionRef{function->name});
  if (site_.kind == CallSite::kLoop) {
    return attrs.With("T", AttrValue::TypeList(results))
        .With("cond", functions[CallSite::kCondition])
        .With("body", functions[CallSite::kBody]);
  }
  attrs =
      attrs.With("Tin", AttrValue::TypeList(arguments)).With("Tout", AttrValue::TypeList(results));
  if (attrs.Find("branches") != nullptr) return attrs.With("branches", AttrValue::List(functions));
  return attrs.With("then_branch", functions[0]).With("else_branch", functions[1]);
}

void CallEdit::Finish() {
  const int first = site_.first_argument;
  Values operands;
  Waits waits(rewriter_);
  waits.AddEdgesOf(call_);
  for (int i = 0; i < call_.operand_count(); ++i) {
    Value* operand = call_.operand(i);
    if (i < first || !drops_argument_[i - first]) {
      operands.push_back(operand);
    } else {
      waits.AddRead(*operand);
    }
  }
  operands.insert(operands.end(), added_.begin(), added_.end());
  for (int i = 0; i < std::ssize(site_.functions); ++i) {
    FinishFunction(*site_.functions[i], site_.kind != CallSite::kLoop || i == CallSite::kBody);
  }

  const Function& last = *site_.functions.back();
  DTypes arguments;
  DTypes results;
  for (const auto& parameter : last.parameters)
    arguments.push_back(parameter.node->output()->dtype());
  for (const Function::Result& result : last.results) results.push_back(result.dtype);
  Graph& graph = rewriter_.graph();
  Node* node = graph.AddBare(call_.op(), NewAttrs(arguments, results), results);
  Graph::ShareDevice(node, call_);
  graph.SetOperands(node, operands);
  waits.ImposeOn(node);
  Values values(call_.output_count());
  for (int old_port = 0, port = 0; old_port < call_.output_count(); ++old_port) {
    if (drops_result_[old_port]) continue;
    values[old_port] = node->output(port++);
    values[old_port]->set_shape(call_.output(old_port)->shape());
  }
  rewriter_.Adopt(node);
  rewriter_.Supplant(call_, values, *node);
}

}  // namespace graphrw
