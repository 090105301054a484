#include "eval/shape_fitter.h"

#include <limits>
#include <set>

#include "absl/algorithm/container.h"
#include "ir/calls.h"
#include "ir/clone.h"
#include "ir/frames.h"
#include "ir/traversal.h"
#include "ops/definition.h"
#include "ops/inference.h"

namespace graphrw {
namespace {

constexpr int64_t kFits = std::numeric_limits<int64_t>::max();
// A few seconds of searching. After that, every shape is taken to fit.
constexpr int64_t kMostVisits = 8'000'000;
constexpr int kMostCallDepth = 16;
constexpr int64_t kLargestSize = 1 << 20;
constexpr int64_t kLargestSizeTriedBlindly = 320;

// The sizes that a constant suggests: its own, and those that it spells if it is a shape.
void AddSizes(const Tensor& constant, std::set<int64_t>& sizes) {
  sizes.insert(constant.shape().begin(), constant.shape().end());
  if (!IsSignedInteger(constant.dtype()) || constant.rank() > 1 || constant.size() > 6) return;
  Ints spelled = constant.ToInts();
  absl::c_replace(spelled, -1, 1);
  sizes.insert(spelled.begin(), spelled.end());
  sizes.insert(ElementCount(spelled).value_or(0));
}

bool FailsItsChecks(const Node& node) {
  if (IsSwitch(node) || node.Is("Assert"))
    return node.operand(IsSwitch(node) ? 1 : 0)->shape().rank() > 0;
  const ops::OpDefinition* definition =
      node.is_understood() ? ops::FindDefinition(node.op()) : nullptr;
  if (definition == nullptr) return false;
  ops::ShapeContext context(node);
  context.SetOutput(0, definition->shape(context));
  return context.failure() != nullptr;
}

// Symbols belong to one graph.
Shape WithoutSymbols(const Shape& shape) {
  return shape.has_rank() ? Shape::Of(shape.extents()) : shape;
}

}  // namespace

ShapeFitter::ShapeFitter(const Module& module) : original_(module) {}

void ShapeFitter::Fix(const Value& value, const Ints& shape) { fixed_[&value] = Shape::Of(shape); }

void ShapeFitter::Prepare() {
  if (copy_ != nullptr) return;
  copy_ = CloneModule(original_);
  const std::vector<const Graph*> graphs = original_.Graphs();
  std::set<int64_t> sizes;
  auto original = graphs.begin();
  for (Graph* graph : copy_->Graphs()) {
    absl::flat_hash_map<absl::string_view, const Node*> by_name;
    for (const Node* node : (*original++)->AllNodes()) by_name[node->name()] = node;
    for (const Node* node : sorted_[graph] = graph->SortedNodes()) {
      originals_[node] = by_name[node->name()];
      if (node->is_constant()) AddSizes(*node->output()->constant(), sizes);
    }
  }
  // A size of 1 fits wherever values are broadcast, and so tells the least.
  sizes_.assign(sizes.upper_bound(1), sizes.upper_bound(kLargestSize));
  for (int64_t size = 2; size <= kLargestSizeTriedBlindly; ++size) {
    if (!sizes.contains(size)) sizes_.push_back(size);
  }
  sizes_.push_back(1);
  auto chosen = std::exchange(fixed_, {});
  Propagate(copy_->graph, 0, /*notes_failures=*/true);
  fixed_ = std::move(chosen);
}

bool ShapeFitter::Propagate(Graph& graph, int depth, bool notes_failures) {
  for (Node* node : sorted_[&graph]) {
    ++visits_;
    if (node->is_constant() && node->output()->shape().is_static()) continue;
    if (depth > 0 && node->op().role() == Op::kInput) continue;
    for (Value* output : node->outputs()) {
      output->set_shape({});
      output->set_contents({});
    }
    if (FailsItsChecks(*node) && !hopeless_.contains(node)) {
      if (!notes_failures) return false;
      hopeless_.insert(node);
    }
    if (!PropagateThrough(*node, depth, notes_failures)) return false;
    // The first iteration of a loop must fit, at least.
    if (HeadsLoop(*node))
      node->output()->set_shape(
          node->operand(node->operand(0)->producer()->closes_loop() ? 1 : 0)->shape());
    for (Value* output : node->outputs()) {
      const auto fixed = fixed_.find(originals_[node]->output(output->port()));
      if (fixed != fixed_.end()) output->set_shape(fixed->second);
    }
    InferShapes(graph, *node);
    ++passed_;
  }
  return true;
}

bool ShapeFitter::PropagateThrough(Node& call, int depth, bool notes_failures) {
  const std::optional<CallSite> site = FindCallSite(*copy_, call);
  if (!site || depth == kMostCallDepth || visits_ > kMostVisits) return true;
  for (Function* function : site->functions) {
    if (std::ssize(function->parameters) != call.operand_count() - site->first_argument) continue;
    for (int i = 0; i < std::ssize(function->parameters); ++i)
      ParameterOf(*function, i)
          ->set_shape(WithoutSymbols(call.operand(site->first_argument + i)->shape()));
    if (!Propagate(function->body, depth + 1, notes_failures)) return false;
    // A condition that is not a scalar counts as true, so such a loop would never end.
    const bool is_condition =
        site->kind == CallSite::kLoop && function == site->functions[CallSite::kCondition];
    if (is_condition && !notes_failures && function->results.size() == 1 &&
        ResultOf(*function, 0)->shape().rank() > 0)
      return false;
    const int results = site->kind == CallSite::kCall
                            ? std::min(call.output_count(), function->body.sink()->operand_count())
                            : 0;
    for (int port = 0; port < results; ++port)
      call.output(port)->set_shape(WithoutSymbols(ResultOf(*function, port)->shape()));
  }
  return true;
}

int64_t ShapeFitter::Reach(const Value& value, const Ints& shape) {
  Prepare();
  Fix(value, shape);
  passed_ = 0;
  return visits_ > kMostVisits || Propagate(copy_->graph, 0, /*notes_failures=*/false) ? kFits
                                                                                       : passed_;
}

bool ShapeFitter::Accepts(const Value& value, const Ints& shape) {
  return Reach(value, shape) == kFits;
}

int64_t ShapeFitter::ChooseSize(const Value& value, Ints& shape, const Ints& axes,
                                int64_t preferred) {
  const int64_t furthest_possible = Reach(value, shape);
  int64_t furthest = -1;
  Ints trial = shape;
  for (size_t i = 0; i <= sizes_.size() && furthest < furthest_possible && !axes.empty(); ++i) {
    for (const int64_t axis : axes) trial[axis] = i == 0 ? preferred : sizes_[i - 1];
    if (const int64_t reach = Reach(value, trial); reach > furthest) {
      furthest = reach;
      shape = trial;
    }
  }
  return axes.empty() ? furthest_possible : furthest;
}

Ints ShapeFitter::Fit(const Value& value, const Shape& declared, const PreferredSizes& preferred) {
  Ints best = declared.extents();
  const Ints ranks = declared.is_static()  ? Ints()
                     : declared.has_rank() ? Ints{declared.rank()}
                                           : Ints{preferred.unknown_rank, 2, 4, 3, 1, 5, 0};
  int64_t furthest = -1;
  for (const int64_t rank : ranks) {
    Ints shape = declared.has_rank() ? declared.extents() : Ints(rank, -1);
    if (furthest == kFits || Reach(value, shape) <= furthest) continue;
    // The axes between the batch and the channels take one size, as those of a square image do.
    std::array<Ints, 3> groups;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (shape[axis] < 0) groups[axis == 0 ? 0 : axis + 1 == rank ? 1 : 2].push_back(axis);
    }
    ChooseSize(value, shape, groups[0], preferred.batch_size);
    ChooseSize(value, shape, groups[1], preferred.other_size);
    if (const int64_t reach = ChooseSize(value, shape, groups[2], preferred.other_size);
        reach > furthest) {
      furthest = reach;
      best = shape;
    }
  }
  Fix(value, best);
  return best;
}

}  // namespace graphrw
