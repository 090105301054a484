// Shapes across calls, branches and loops.
//
// A loop's variables are first assumed to keep the shapes that they start with. Whatever the body
// does not bear out is given up and the body is inferred afresh, until what is left holds by
// induction.
#include "analysis/shape_refinement.h"

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "analysis/call_graph.h"
#include "analysis/loops.h"
#include "analysis/symbol_translation.h"
#include "ir/frames.h"
#include "ir/traversal.h"
#include "ops/inference.h"

namespace graphrw {
namespace {

// Each loop multiplies the work on those inside it by its number of attempts.
constexpr int kMostAttempts = 4;
constexpr int kDeepestLoop = 3;
constexpr int kDeepestFunction = 24;

// What holds of both.
Shape Join(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return {};
  Dims dims(a.dims().begin(), a.dims().end());
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (!dims[axis].SameAs(b.dim(axis))) dims[axis] = {};
  }
  return Shape(dims);
}

struct Depth {
  int functions = 0;
  int loops = 0;
};

// The recursion here is over nested functions, to a fixed depth.
class Refiner {
 public:
  explicit Refiner(Module& module) : module_(module), calls_(module) {}

  void RefineModule() {
    RefineGraph(module_.graph, false, {});
    for (const auto& function : module_.functions()) {
      if (!entered_.contains(function.get())) RefineGraph(function->body, false, {});
    }
  }

 private:
  // By Merge, which dimensions are still assumed to stay: those that are known.
  using Assumptions = absl::flat_hash_map<const Node*, Shape>;

  // With `afresh`, all that was known of nodes other than parameters is forgotten.
  void RefineGraph(Graph& graph, bool afresh, Depth depth) {
    const std::vector<Node*> nodes = graph.SortedNodes();
    std::vector<const Node*> merges;
    absl::c_copy_if(nodes, std::back_inserter(merges), [](auto* node) { return HeadsLoop(*node); });
    depth.loops += merges.empty() ? 0 : 1;
    Assumptions assumptions;
    bool holds = false;
    for (int attempt = depth.loops > kDeepestLoop ? 2 * kMostAttempts : 0; !holds; ++attempt) {
      if (attempt == 2 * kMostAttempts) {
        for (const Node* merge : merges) assumptions[merge] = {};
      }
      InferAll(graph, nodes, afresh, assumptions, depth);
      holds = true;
      for (const Node* merge : merges) {
        const Shape assumed = Assumed(*merge, assumptions);
        const Shape kept = Join(assumed, merge->operand(1)->producer()->operand(0)->shape());
        if (kept == assumed) continue;
        assumptions[merge] = kept;
        holds = false;
      }
    }
  }

  static Shape Assumed(const Node& merge, const Assumptions& assumptions) {
    const Shape& entry = merge.operand(0)->shape();
    const auto found = assumptions.find(&merge);
    if (found == assumptions.end()) return entry;
    if (!entry.has_rank() || found->second.rank() != entry.rank()) return {};
    Dims dims(entry.dims().begin(), entry.dims().end());
    for (int axis = 0; axis < entry.rank(); ++axis) {
      if (!found->second.dim(axis).is_known()) dims[axis] = {};
    }
    return Shape(dims);
  }

  void InferAll(Graph& graph, absl::Span<Node* const> nodes, bool afresh,
                const Assumptions& assumptions, Depth depth) {
    std::vector<bool> is_changed(graph.id_bound());
    for (Node* node : nodes) {
      if (node->Is("_Arg") || node->Is("Const")) continue;
      const bool enters_loop = HeadsLoop(*node);
      bool is_stale = afresh || enters_loop;
      for (const Use& use : node->operand_uses()) {
        is_stale = is_stale || is_changed[use.value()->producer()->id()];
      }
      const std::optional<CallSite> site = FindCallSite(module_, *node);
      if (!is_stale && !site) continue;
      for (Value* output : node->outputs()) {
        output->set_shape({});
        output->set_contents({});
      }
      if (enters_loop) node->output()->set_shape(Assumed(*node, assumptions));
      if (site && (node->is_understood() || !node->op().is_registered()))
        RefineCall(*node, *site, depth);
      InferShapes(graph, *node);
      is_changed[node->id()] = true;
    }
  }

  // Gives the function's parameters these shapes, if it has no other caller. Returns the shapes
  // of its results, in the caller's terms.
  std::vector<Shape> Enter(Function& function, absl::Span<const Shape> shapes,
                           absl::Span<const Shape> contents, Depth depth) {
    SymbolTranslation translation(function.body);
    if (!calls_.IsShared(function) && !calls_.MayRecurse(function) &&
        ++depth.functions <= kDeepestFunction) {
      entered_.insert(&function);
      for (int index = 0; index < std::ssize(shapes); ++index) {
        Value* parameter = ParameterOf(function, index);
        parameter->set_shape(translation.In(shapes[index]));
        parameter->set_contents(translation.In(contents[index]));
        InferShapes(function.body, *parameter->producer());
      }
      RefineGraph(function.body, true, depth);
    }
    std::vector<Shape> results;
    for (const Value* result : function.body.sink()->operands()) {
      results.push_back(StandsForConverterOp(function) ? Shape()
                                                       : translation.Out(result->shape()));
    }
    return results;
  }

  void RefineCall(const Node& call, const CallSite& site, Depth depth) {
    std::vector<Shape> shapes;
    std::vector<Shape> contents;
    for (int i = site.first_argument; i < call.operand_count(); ++i) {
      const bool varies = site.kind == CallSite::kLoop && !IsInvariant(call, site, i);
      shapes.push_back(call.operand(i)->shape());
      contents.push_back(varies ? Shape() : call.operand(i)->contents());
    }
    std::vector<Shape> results;
    if (site.kind == CallSite::kLoop) {
      results = RefineLoop(site, std::move(shapes), contents, depth);
    } else {
      results = Enter(*site.functions[0], shapes, contents, depth);
      for (Function* other : absl::MakeConstSpan(site.functions).subspan(1)) {
        const std::vector<Shape> others = Enter(*other, shapes, contents, depth);
        for (size_t port = 0; port < results.size(); ++port) {
          results[port] = Join(results[port], others[port]);
        }
      }
    }
    for (int port = 0; port < call.output_count(); ++port)
      call.output(port)->set_shape(results[port]);
  }

  std::vector<Shape> RefineLoop(const CallSite& site, std::vector<Shape> shapes,
                                absl::Span<const Shape> contents, Depth depth) {
    bool holds = false;
    for (int attempt = ++depth.loops > kDeepestLoop ? kMostAttempts : 0; !holds; ++attempt) {
      if (attempt == kMostAttempts) absl::c_fill(shapes, Shape());
      const std::vector<Shape> next =
          Enter(*site.functions[CallSite::kBody], shapes, contents, depth);
      holds = true;
      for (size_t index = 0; index < shapes.size(); ++index) {
        Shape kept = Join(shapes[index], next[index]);
        holds = holds && kept == shapes[index];
        shapes[index] = std::move(kept);
      }
    }
    Enter(*site.functions[CallSite::kCondition], shapes, contents, depth);
    return shapes;
  }

  Module& module_;
  const CallGraph calls_;
  absl::flat_hash_set<const Function*> entered_;
};

// Greater is better. Symbols change with each inference, so the shapes themselves do not compare.
std::tuple<int64_t, int64_t, int64_t> Knowledge(const Module& module) {
  int64_t ranks = 0;
  int64_t static_dims = 0;
  int64_t distinct_dims = 0;
  for (const Graph* graph : module.Graphs()) {
    absl::flat_hash_set<std::string> seen;
    for (const Node* node : graph->AllNodes()) {
      for (const Value* output : node->outputs()) {
        for (const Shape* shape : {&output->shape(), &output->contents()}) {
          ranks += shape->has_rank() ? 1 : 0;
          for (const Dim& dim : shape->dims()) {
            static_dims += dim.is_static() ? 1 : 0;
            if (!dim.is_static()) seen.insert(dim.ToString());
          }
        }
      }
    }
    distinct_dims += static_cast<int64_t>(seen.size());
  }
  return {ranks, static_dims, -distinct_dims};
}

}  // namespace

void ForgetShapes(Graph& graph) {
  for (const Node* node : graph.AllNodes()) {
    for (Value* value : node->outputs()) {
      if (value->constant() == nullptr) value->set_shape({});
      value->set_contents({});
    }
  }
}

bool RefineShapesAcrossFunctions(Module& module) {
  bool has_loop = false;
  for (uint32_t id = 0; id < module.graph.id_bound() && !has_loop; ++id) {
    has_loop = module.graph.node(id)->closes_loop();
  }
  if (module.functions().empty() && !has_loop) return false;
  const auto before = Knowledge(module);
  Refiner(module).RefineModule();
  return Knowledge(module) > before;
}

void InferAllShapes(Module& module) {
  for (Graph* graph : module.Graphs()) InferShapes(*graph);
  while (RefineShapesAcrossFunctions(module)) {
  }
}

}  // namespace graphrw
