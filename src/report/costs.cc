#include "report/costs.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/costs.h"
#include "ops/traits.h"
#include "report/census.h"
#include "report/labels.h"
#include "support/names.h"

namespace graphrw {
namespace {

using Costs = absl::flat_hash_map<absl::string_view, double>;

// Calls `visit` for each of `main_nodes` and each node of a function, with how often it is reached.
// A recursive function counts once for each call from outside its cycle.
void ForEachNodeRun(const Module& module, absl::Span<Node* const> main_nodes,
                    absl::FunctionRef<void(const Node&, double)> visit) {
  struct Callee {
    int unvisited_references = 0;
    double calls = 0;
    bool is_visited = false;
  };
  absl::flat_hash_map<absl::string_view, Callee> callees;
  for (const auto& function : module.functions()) callees[function->name] = {};
  auto for_each_callee = [&](const Node& node, auto act) {
    if (callees.empty()) return;
    module.ForEachFunctionName(node, [&](absl::string_view name) {
      if (auto it = callees.find(name); it != callees.end()) act(name, it->second);
    });
  };
  auto count_references = [&](absl::Span<Node* const> nodes) {
    for (const Node* node : nodes) {
      for_each_callee(*node, [](auto /*name*/, Callee& callee) { ++callee.unvisited_references; });
    }
  };
  count_references(main_nodes);
  for (const auto& function : module.functions()) count_references(function->body.AllNodes());

  std::vector<const Function*> ready;
  auto visit_all = [&](absl::Span<Node* const> nodes, double calls) {
    for (const Node* node : nodes) {
      visit(*node, calls);
      for_each_callee(*node, [&](absl::string_view name, Callee& callee) {
        callee.calls += calls;
        if (--callee.unvisited_references == 0) ready.push_back(module.FindFunction(name));
      });
    }
  };
  for (const auto& function : module.functions()) {
    if (callees[function->name].unvisited_references == 0) ready.push_back(function.get());
  }
  visit_all(main_nodes, 1);
  // Callers go first. The functions that this never makes ready are in or below a cycle.
  for (auto rest = module.functions().begin();
       !ready.empty() || rest != module.functions().end();) {
    if (ready.empty()) ready.push_back((rest++)->get());
    const Function* function = ready.back();
    ready.pop_back();
    Callee& callee = callees[function->name];
    if (!std::exchange(callee.is_visited, true)) {
      visit_all(function->body.AllNodes(), callee.calls);
    }
  }
}

std::vector<TargetFit::Part> Ranked(const Costs& costs) {
  std::vector<TargetFit::Part> parts;
  for (const auto& [name, cost] : costs) parts.push_back({std::string(name), cost});
  absl::c_sort(parts, [](const TargetFit::Part& a, const TargetFit::Part& b) {
    return std::tie(b.cost, a.name) < std::tie(a.cost, b.name);
  });
  return parts;
}

// Groups nodes by their names up to the end of the first scope that not all of them share. A node
// outside every scope, such as an output, has no say in what is shared.
Costs ByScope(absl::Span<const std::pair<absl::string_view, double>> nodes) {
  std::optional<absl::string_view> shared;
  for (const auto& [name, cost] : nodes) {
    if (!absl::StrContains(name, '/')) continue;
    shared = shared.value_or(name);
    shared = shared->substr(0, absl::c_mismatch(*shared, name).first - shared->begin());
  }
  Costs costs;
  for (const auto& [name, cost] : nodes) {
    costs[name.substr(0, name.find('/', shared.value_or("").size()))] += cost;
  }
  return costs;
}

}  // namespace

std::vector<Inspection::Weight> LargestWeights(const Module& module, size_t most) {
  std::vector<Inspection::Weight> weights;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      const Tensor* tensor = node->output_count() == 1 ? node->output()->constant() : nullptr;
      if (tensor == nullptr || !IsParameterType(tensor->dtype())) continue;
      const int64_t bytes = tensor->stored_bytes();
      auto smaller = absl::c_find_if(weights, [&](auto& weight) { return weight.bytes < bytes; });
      if (smaller == weights.end() && weights.size() == most) continue;
      weights.insert(smaller, {Describe(*node->output()), bytes});
      if (weights.size() > most) weights.pop_back();
    }
  }
  return weights;
}

double CountFlops(const Module& module, absl::Span<Node* const> nodes) {
  double flops = 0;
  ForEachNodeRun(module, nodes, [&](const Node& node, double calls) {
    if (IsContraction(node.op()) || node.Is("Einsum")) flops += 2 * calls * EstimateWork(node);
  });
  return flops;
}

void EstimateCosts(const Module& module, absl::Span<Node* const> nodes, const Target& target,
                   TargetFit& fit) {
  Costs by_op;
  std::vector<std::pair<absl::string_view, double>> by_node;
  ForEachNodeRun(module, nodes, [&](const Node& node, double calls) {
    const double cost = calls * target.Cost(module, node);
    if (cost == 0) return;
    fit.cost += cost;
    by_op[node.op().name()] += cost;
    by_node.emplace_back(node.name(), cost);
  });
  fit.cost_by_op = Ranked(by_op);
  fit.cost_by_scope = Ranked(ByScope(by_node));
}

TargetFit FindProblems(const Module& module, const Target& target) {
  TargetFit fit;
  fit.target = target.name;
  FunctionNames functions(module);
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      auto problem = [&](std::string reason) {
        return TargetFit::Problem{.place = {functions.Of(*graph), NodeLabel(*node)},
                                  .op = std::string(node->op().name()),
                                  .reason = std::move(reason),
                                  .is_lowered = target.Lowers(module, *node)};
      };
      if (std::optional<std::string> reason = target.WhyUnsupported(module, *node)) {
        fit.unsupported.push_back(problem(*std::move(reason)));
      }
      for (int index : target.VariableOperands(module, *node)) {
        const std::string operand = Quoted(Describe(*node->operand(index)).name);
        fit.variable_operands.push_back(
            problem(absl::StrCat("operand ", index, ", ", operand, ", is not constant")));
      }
    }
  }
  return fit;
}

}  // namespace graphrw
