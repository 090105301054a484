// Puts the body of a function in the place of the node that is known to run it.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "ir/device.h"
#include "ir/traversal.h"
#include "rules/body_copier.h"
#include "rules/built_in.h"
#include "rules/call_edit.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/inlining_rules.cc";

bool MayNotLoad(const Node& node, const Node& call, const Function& function,
                const Target& target) {
  const Value* needed = OperandNeededToLoad(node, target);
  if (needed == nullptr) return false;
  const int first_argument = call.operand_count() - static_cast<int>(function.parameters.size());
  for (int i = 0; i < std::ssize(function.parameters); ++i) {
    if (needed == ParameterOf(function, i)) needed = call.operand(first_argument + i);
  }
  return needed->constant() == nullptr;
}

// Null where it can be inlined.
const char* WhyNotInline(const Node& call, const Function& function, Rewriter& rewriter) {
  if (const char* reason = rewriter.calls().WhyNotTakeOver(function)) return reason;
  if (call.attrs().Find("_tpu_replicate") != nullptr) return "it runs on a TPU";
  if (IsRecognizable(function) && rewriter.target().keeps_recognizable_functions) {
    return "a converter or a session may replace its function by a faster form";
  }
  const AttrValue* device = function.attrs.Find("api_preferred_device");
  if (device != nullptr && device->as_string() != "CPU") {
    return "a session swaps its function for one that runs on the CPU";
  }
  for (const Node* node : function.body.AllNodes()) {
    // Copies of a loop would share its frame, and the call's outputs would wait on dead branches.
    if (node->op().role() == Op::kControlFlow) return "its function has Switch or Merge nodes";
    if (node->op().role() == Op::kInput && !node->Is("_Arg")) return "its function has an input";
    if (node->attr("use_node_name_sharing").as_bool()) return "a node's name in it names a table";
    if (MayNotLoad(*node, call, function, rewriter.target()))
      return "an op in it might not load outside a function";
  }
  return nullptr;
}

// The node that stands in for the call waits for all its results and effects, as the call's users
// did. The other rules then drop it wherever that waiting means nothing.
Outcome Inline(Node& call, const Function& function, int first_argument, Rewriter& rewriter) {
  if (const char* reason = WhyNotInline(call, function, rewriter)) return Outcome::Declined(reason);
  CallGraph& calls = rewriter.calls();
  const Node& sink = *function.body.sink();
  auto is_wanted = [&](int port) { return call.is_pinned() || call.output(port)->use_count() > 0; };

  std::vector<Node*> nodes = function.body.SortedNodes();
  std::vector<bool> is_awaited(function.body.id_bound());
  for (int port = 0; port < call.output_count(); ++port) {
    if (is_wanted(port)) is_awaited[sink.operand(port)->producer()->id()] = true;
  }
  std::erase_if(nodes, [](const Node* node) { return node->Is("_Arg"); });
  std::vector<bool> needs_edge(function.body.id_bound());
  for (const Node* node : std::vector(nodes.rbegin(), nodes.rend())) {
    if (!is_awaited[node->id()] && !calls.HasEffects(*node)) continue;
    needs_edge[node->id()] = !is_awaited[node->id()] || calls.HasInnerEffects(*node);
    node->ForEachPredecessor([&](const Node* from) { is_awaited[from->id()] = true; });
  }

  BodyCopier copier(rewriter, call, function, first_argument);
  Nodes copies;
  Nodes effects;
  for (const Node* node : nodes) {
    if (is_awaited[node->id()] || needs_edge[node->id()]) copies.push_back(copier.Copy(*node));
    if (needs_edge[node->id()]) effects.push_back(copies.back());
  }
  // The copies are asked, and not the function's own nodes, because they have this call's shapes.
  auto needs_xla = [&](const Node* copy) {
    return !rewriter.target().RunsUncompiled(rewriter.module(), *copy);
  };
  if ((CompilesCallees(call) || MustBeCompiled(function)) && !rewriter.is_compiled() &&
      absl::c_any_of(copies, needs_xla)) {
    return Outcome::Declined("its function may need XLA");
  }

  Values results;
  DTypes dtypes;
  bool is_gated = !effects.empty();
  for (int port = 0; port < call.output_count(); ++port) {
    if (!is_wanted(port)) continue;
    results.push_back(copier.ValueOf(*sink.operand(port)));
    dtypes.push_back(function.results[port].dtype);
    is_gated = is_gated || copier.IsGated(*sink.operand(port)->producer());
  }
  Node* end = rewriter.BuildPassThrough(results, dtypes);
  rewriter.graph().SetDevice(end, DeviceOutsideCall(*end, call.device()));
  if (!is_gated) copier.Gate(end);
  for (Node* effect : effects) rewriter.graph().AddControl(end, effect);
  Values values(call.output_count());
  for (int port = 0, next = 0; port < call.output_count(); ++port) {
    if (is_wanted(port)) values[port] = end->output(next++);
  }

  std::vector<Function*> callees = calls.CalleesOf(call);
  auto count_references = [&] {
    for (const Node* copy : copies) {
      calls.AddReferences(*copy);
      if (first_argument == 0) calls.RelaxDevicesUnder(*copy);
    }
    calls.DropReferences(std::move(callees));
  };
  return rewriter.Commit({.matched = {&call},
                          .old_values = call.outputs(),
                          .new_values = values,
                          .successor = end,
                          .rewire = count_references});
}

Outcome InlineCall(Node& call, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(call, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  return Inline(call, *site->functions[0], 0, rewriter);
}

// As If's kernel reads its condition.
std::optional<bool> Truth(const Tensor& condition) {
  if (condition.rank() > 0) return condition.size() > 0;
  if (condition.dtype() == DType::kString) return !condition.string_at(0).empty();
  const std::optional<double> value = condition.SplatValue();
  return value ? std::optional(*value != 0) : std::nullopt;
}

Outcome TakeKnownBranch(Node& branch, Rewriter& rewriter) {
  const Tensor* choice = SkipIdentities(*branch.operand(0)).constant();
  if (choice == nullptr) return Outcome::Declined("its condition is not a constant");
  const std::optional<CallSite> site = UnderstoodCallSite(branch, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  const Function* taken = site->functions.back();
  if (branch.op().FindAttr("branches") != nullptr) {
    if (choice->rank() > 0) return Outcome::Declined("its index is not a scalar");
    const int64_t index = choice->IntAt(0);
    if (index >= 0 && index < std::ssize(site->functions)) taken = site->functions[index];
  } else {
    const std::optional<bool> truth = Truth(*choice);
    if (!truth) return Outcome::Declined("its condition has a type that is neither true nor false");
    if (*truth) taken = site->functions.front();
  }
  return Inline(branch, *taken, 1, rewriter);
}

}  // namespace

std::vector<Rule> InliningRules() {
  const std::string branches = "function t(a: f32) { Exp(a) } function e(a: f32) { Neg(a) } ";
  const std::string seeded =
      "function f(a: f32) { Mul(a, RandomUniform([2]) {dtype = f32, seed = 1}) } ";
  const std::string compiled = "function f(a: f32) { attributes {_XlaMustCompile = true} ";
  const std::string blocked = "function f(a: f32, b: i32) { SpaceToBatchND(a, b, [[0,0]]) } ";
  return {
      {
          .name = "inline-call",
          .law = "A call computes what its function's body does, once all its inputs are there. "
                 "Its users wait for every effect in that body.",
          .location = kLocation,
          .roots = OpsNamed({"PartitionedCall", "StatefulPartitionedCall"}),
          .examples =
              {{.text = "function f(a: f32) { Exp(a) } PartitionedCall(f32[2]) {f = f}",
                .gives = "Identity(Exp(_))"},
               {.text = "function f(a: f32, b: f32) { Sub(a, b) } x = f32[2]; f(f(x, 1.0), x)",
                .gives = "Identity(Sub(Identity(Sub(_, const)), _))"},
               {compiled + "GatherV2(a, 5, 0) } f(f32[2])", false},
               {"function f(a: f32) { attributes {api_preferred_device = \"GPU\"} Exp(a) } "
                "f(f32[2])",
                false},
               {.text = compiled + "Mul(a, const f32[2,1]) } f(f32[2,1,2])",
                .gives = "Identity(Mul(_, const))"},
               {compiled + "Mul(a, const f32[2,1]) } f(f32[2,1,2,1,2,1])", false},
               {compiled + "Mul(a, const f32[2,1]) } f(f32[*])", false},
               {compiled + "Conv3D(a, const f32[1,1,1,2,4]) {strides = [1,1,1,1,1], padding = "
                           "\"SAME\"} } f(f32[1,2,2,2,4])",
                false},
               {"function f(a: f32) -> (b: f32) { f(a) } f(f32[2])", false},
               {seeded + "f(f(f32[2]))", false},
               {.text = blocked + "f(f32[1,4,1], [2])",
                .gives = "Identity(SpaceToBatchND(_, const, const))"},
               {"function f(a: f32, b: i32) { SplitV(a, [1,-1], b) {num_split = 2} } f(f32[3], "
                "i32[])",
                false},
               {blocked + "f(f32[1,4,1], i32[*])", false},
               {"function f(a: f32, p: bool) { s = Switch(a, p); Merge(s, Neg(s:1)) } "
                "f(f32[2], bool[])",
                false}},
          .apply = InlineCall,
      },
      {
          .name = "take-known-branch",
          .law = "An If or a Case on a constant is a call of one of its functions. If takes any "
                 "non-empty vector as true, and Case takes its last branch for an index out of "
                 "range.",
          .location = kLocation,
          .roots = OpsNamed({"If", "StatelessIf", "Case", "StatelessCase"}),
          .examples = {{.text = branches + "If(false, f32[2]) {then_branch = t, else_branch = e}",
                        .gives = "Identity(Neg(_))"},
                       {.text = branches +
                                "StatelessIf([false], f32[2]) {then_branch = t, else_branch = e}",
                        .gives = "Identity(Exp(_))"},
                       {.text = branches + "Case(-1, f32[2]) {branches = [t, e]}",
                        .gives = "Identity(Neg(_))"},
                       {branches + "If(bool[], f32[2]) {then_branch = t, else_branch = e}", false}},
          .apply = TakeKnownBranch,
      },
  };
}

}  // namespace graphrw
