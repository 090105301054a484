#include "language/declared_op.h"

#include "analysis/symbol_translation.h"
#include "ir/edits.h"
#include "ir/verifier.h"
#include "language/definitions.h"
#include "language/evaluation.h"
#include "ops/context.h"
#include "ops/inference.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// One node of a declared op, spelled out in a graph of its own.
class Expansion final : public NodeBuilder {
 public:
  // For shapes alone, weights are only stood in for, so that none is copied.
  explicit Expansion(const ops::ShapeContext& c, bool needs_elements = false)
      : declared_(static_cast<const DeclaredOp&>(*c.op().declaration())) {
    Values operands;
    for (int i = 0; i < c.operand_count(); ++i) {
      const Tensor* constant = c.constant(i);
      const bool is_read =
          constant != nullptr && (needs_elements || constant->size() <= ops::kMaxContents);
      operands.push_back(
          is_read ? BuildConstant(*constant)
                  : StandIn(c.dtype(i), c.shape(i),
                            constant != nullptr ? Shape() : c.node()->operand(i)->contents()));
    }
    node_ = module_.graph.Add(c.op(), operands, c.attrs()).value_or(nullptr);
    if (node_ == nullptr) return;
    auto* next = operands.begin();
    for (const ArgSignature& arg : c.op().inputs()) {
      auto* first = std::exchange(next, next + c.op().CountOf(arg, node_->attrs()));
      variables_.push_back(arg.is_list() ? Term(Values(first, next)) : Term(*first));
    }
    for (const AttrSignature& attr : c.op().attrs())
      variables_.emplace_back(node_->attr(attr.name));
    variables_.resize(declared_.meaning.variables.size());
  }

  // Nothing where a condition of the meaning fails, or its result has other types than it declares.
  std::optional<Values> Results() {
    const Term result = Evaluated(*declared_.meaning.result);
    std::optional<Values> values =
        result.exists() ? ToReplacement(result, *node_, *this) : std::nullopt;
    auto fits = [](const Value* value, const Value* output) {
      return value != nullptr && value->dtype() == output->dtype();
    };
    return values && absl::c_equal(*values, node_->outputs(), fits) ? values : std::nullopt;
  }

  static Shape Shapes(ops::ShapeContext& c) {
    Expansion expansion(c);
    const DeclaredOp& declared = expansion.declared_;
    if (!declared.meaning.result) {
      const Term shape =
          declared.result_shape ? expansion.Evaluated(*declared.result_shape) : Term();
      return expansion.symbols_.Out(shape.ToShape().value_or(Shape()));
    }
    const Values results = expansion.Results().value_or(Values());
    for (int port = 0; port < std::ssize(results); ++port)
      c.SetOutput(port, expansion.symbols_.Out(results[port]->shape()));
    return results.empty() ? Shape() : c.outputs()[0];
  }

  static std::optional<Dims> Contents(ops::ShapeContext& c, int port) {
    Expansion expansion(c);
    const Values results =
        expansion.declared_.meaning.result ? expansion.Results().value_or(Values()) : Values();
    const std::optional<Dims> contents =
        port < std::ssize(results) ? ContentsOf(*results[port]) : std::nullopt;
    return contents ? std::optional(ops::DimsOf(expansion.symbols_.Out(Shape(*contents))))
                    : std::nullopt;
  }

  static absl::Status Run(ops::KernelContext& c) {
    Expansion expansion(c, /*needs_elements=*/true);
    const std::optional<Values> results = expansion.Results();
    if (!results) return Invalid("its declared meaning does not hold for these operands");
    absl::flat_hash_map<const Value*, Tensor> known;
    auto value_of = [&](const Value* value) {
      return value->constant() != nullptr ? *value->constant() : known[value];
    };
    for (const Node* node : expansion.module_.graph.AllNodes()) {
      if (node == expansion.node_ || node->operand_count() == 0) continue;
      std::vector<Tensor> operands;
      absl::c_transform(node->operands(), std::back_inserter(operands), value_of);
      ASSIGN_OR_RETURN(const Tensors outputs,
                       Compute(node->op(), node->attrs(), operands, c.options()));
      for (int port = 0; port < std::ssize(outputs); ++port)
        known[node->output(port)] = outputs[port];
    }
    for (const Value* result : *results) RETURN_IF_ERROR(c.Return(value_of(result)));
    return absl::OkStatus();
  }

  absl::StatusOr<Node*> Build(Op op, absl::Span<Value* const> operands,
                              const Attrs& attrs) override {
    ASSIGN_OR_RETURN(Node * node, module_.graph.Add(op, operands, attrs));
    InferShapes(module_.graph, *node);
    return node;
  }
  Value* BuildConstant(Tensor tensor) override {
    return module_.graph.AddConstant(std::move(tensor));
  }
  bool IsBuilt(const Node& /*node*/) const override { return false; }
  int64_t GrowthAllowance() const override { return 1 << 12; }

 private:
  Value* StandIn(DType dtype, const Shape& shape, const Shape& contents) {
    static const Op placeholder = Op::Named("Placeholder");
    Value* value = module_.graph.AddBare(placeholder, {}, {dtype})->output();
    value->set_shape(symbols_.In(shape));
    value->set_contents(symbols_.In(contents));
    return value;
  }

  Term Evaluated(const Expression& expression) {
    const Environment environment = {variables_, &module_, this};
    const std::vector<Step>& steps = declared_.meaning.steps;
    const bool holds = node_ != nullptr &&
                       TakeSteps(steps, absl::MakeSpan(variables_), environment) == steps.size();
    return holds ? Evaluate(expression, environment) : Term();
  }

  const DeclaredOp& declared_;
  Module module_;
  SymbolTranslation symbols_{module_.graph};
  Node* node_ = nullptr;
  std::vector<Term> variables_;
};

absl::Status Recognize(Graph& graph, Node& node, Op op) {
  DTypes operands;
  for (const Value* operand : node.operands()) operands.push_back(operand->dtype());
  ASSIGN_OR_RETURN(Attrs attrs, op.AttrsFor(operands, node.attrs()));
  ASSIGN_OR_RETURN(const DTypes outputs, op.OutputTypes(attrs));
  if (std::ssize(outputs) < node.output_count())
    return Invalid("it has more outputs than its op declares");
  Node* typed = graph.AddBare(op, std::move(attrs), outputs);
  graph.SetOperands(typed, node.operands());
  graph.SetExtraFields(typed, node.extra_fields());
  Graph::ShareDevice(typed, node);
  Substitute(graph, &node, typed);
  return absl::OkStatus();
}

}  // namespace

void Define(DeclaredOp& declared) {
  declared.shape = Expansion::Shapes;
  declared.kernel = declared.meaning.result ? Expansion::Run : nullptr;
  declared.contents = Expansion::Contents;
  declared.traits |= ops::kLazy | ops::kDataDependent;
  declared.entry.declaration = &declared;
  // Tables by op must tell it from the unknown op of the same name.
  declared.entry.index = Op::Named("declared " + declared.entry.name).index();
}

absl::Status RecognizeDeclaredOps(Module& module,
                                  const std::shared_ptr<const Definitions>& definitions) {
  if (definitions->owned_ops.empty()) return absl::OkStatus();
  if (!absl::c_linear_search(module.declarations, definitions))
    module.declarations.push_back(definitions);
  bool has_changed = false;
  for (Graph* graph : module.Graphs()) {
    for (Node* node : graph->SortedNodes()) {
      const Op known = node->op();
      if ((known.is_registered() && known.declaration() == nullptr) ||
          module.FindFunction(known.name()) != nullptr)
        continue;
      const Op op = definitions->OpNamed(known.name());
      if (op == known || op.declaration() == nullptr) continue;
      RETURN_IF_ERROR(At("node " + Quoted(node->name()), Recognize(*graph, *node, op)));
      has_changed = true;
    }
  }
  return has_changed ? Verify(module) : absl::OkStatus();
}

}  // namespace graphrw
