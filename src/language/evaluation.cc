#include "language/evaluation.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "ops/compute.h"
#include "ops/definition.h"

namespace graphrw {
namespace {

using Terms = absl::InlinedVector<Term, 4>;

// TensorFlow 2.1 writes this version. 1.15 and 2.0 overlap, so both count as TensorFlow 1.
constexpr int kFirstTf2Producer = 175;

// Appends the value of each expression, and of each item of a spliced one.
bool EvaluateAll(absl::Span<const Expression> expressions, const Environment& environment,
                 Terms& terms) {
  for (const Expression& expression : expressions) {
    Term term = Evaluate(expression, environment);
    if (!term.exists()) return false;
    if (expression.form != Expression::kSpread) {
      terms.push_back(std::move(term));
    } else if (const Values* values = term.ToValues()) {
      terms.insert(terms.end(), values->begin(), values->end());
    } else if (const std::optional<Ints> ints = term.ToInts()) {
      terms.insert(terms.end(), ints->begin(), ints->end());
    } else if (const std::optional<AttrValue> list = term.ToAttr();
               list && list->kind() == AttrValue::kList) {
      terms.insert(terms.end(), list->as_list().begin(), list->as_list().end());
    } else {
      return false;
    }
  }
  return true;
}

Term MakeList(const Terms& items) {
  Values values;
  std::vector<AttrValue> data;
  for (const Term& item : items) {
    if (item.ToValue() != nullptr) {
      values.push_back(item.ToValue());
    } else if (const std::optional<AttrValue> value = item.ToAttr()) {
      data.push_back(*value);
    }
  }
  if (data.size() == items.size()) return AttrValue::List(std::move(data));
  return values.size() == items.size() ? Term(std::move(values)) : Term();
}

std::optional<AttrValue> ToAttr(const Term& term, const AttrSignature& signature) {
  if (signature.kind == AttrValue::kInt && signature.is_list) return term.ToInts();
  if (signature.is_list) return term.ToAttr();
  if (signature.kind == AttrValue::kInt) return term.ToInt();
  if (signature.kind != AttrValue::kFloat) return term.ToAttr();
  const std::optional<double> real = term.ToReal();
  return real ? Term(*real).ToAttr() : std::nullopt;
}

std::optional<Attrs> EvaluateAttrs(const Expression& expression, Op op, Attrs attrs,
                                   const Environment& environment) {
  for (const auto& [name, value_expression] : expression.attrs) {
    const Term term = Evaluate(value_expression, environment);
    if (name.empty()) {
      if (term.ToValue() == nullptr) return std::nullopt;
      const Attrs copied = op.OwnAttrs(term.ToValue()->producer()->attrs());
      for (const Attr& attr : copied.all()) attrs = attrs.With(attr.name, attr.value);
      continue;
    }
    const AttrSignature* signature = op.FindAttr(name);
    const std::optional<AttrValue> value =
        signature != nullptr ? ToAttr(term, *signature) : std::nullopt;
    if (!value || !signature->Accepts(*value)) return std::nullopt;
    // A default is left out, since an older TensorFlow may not know the attribute.
    attrs = *value == signature->default_value ? attrs.Without(name) : attrs.With(name, *value);
  }
  return attrs;
}

DType TypeOf(const Term& term) {
  if (const Value* value = term.ToValue()) return value->dtype();
  return term.ToTensor() != nullptr ? term.ToTensor()->dtype() : DType::kUnknown;
}

// The type that a literal must have as operand `index`; kUnknown where any will do.
DType TypeWanted(Op op, const Terms& operands, int index) {
  const int count = static_cast<int>(operands.size());
  const ArgSignature* arg = ops::InputAt(op, index, count);
  if (arg == nullptr || arg->type_attr.empty())
    return arg != nullptr ? arg->dtype : DType::kUnknown;
  for (int i = 0; i < count; ++i) {
    const ArgSignature* other = ops::InputAt(op, i, count);
    const bool same_type = other != nullptr && other->type_attr == arg->type_attr;
    if (same_type && TypeOf(operands[i]) != DType::kUnknown) return TypeOf(operands[i]);
  }
  return DType::kUnknown;
}

// A number, a condition or a list of integers as a tensor; a value or a tensor as it is.
Term ToOperand(const Term& term, DType dtype) {
  if (term.ToValue() != nullptr || term.ToTensor() != nullptr) return term;
  if (const std::optional<bool> truth = term.ToBool()) return AttrValue(Tensor::Scalar(*truth));
  const std::optional<Ints> ints = term.ToInt() ? Ints{*term.ToInt()} : term.ToInts();
  if (ints && (dtype == DType::kUnknown || IsInteger(dtype))) {
    if (dtype == DType::kUnknown) dtype = IndexTypeFor(*ints);
    const Tensor tensor =
        Tensor::OfInts(dtype, term.is_number() ? Ints{} : Ints{std::ssize(*ints)}, *ints);
    return tensor.ToInts() == *ints ? Term(AttrValue(tensor)) : Term();
  }
  if (dtype == DType::kUnknown) dtype = DType::kF32;
  if (!term.is_number() || !IsFloating(dtype)) return {};
  return AttrValue(Tensor::Splat(dtype, {}, *term.ToReal()));
}

Value* ToGraphValue(const Term& operand, NodeBuilder& builder) {
  return operand.ToValue() != nullptr ? operand.ToValue()
                                      : builder.BuildConstant(*operand.ToTensor());
}

Term Build(const Expression& expression, const Environment& environment) {
  const Node* model = nullptr;
  if (expression.form == Expression::kRebuild) {
    const Value* value = environment.variables[expression.index].ToValue();
    // An optional node that was absent stays absent.
    if (value == nullptr)
      return expression.operands.empty() ? Term() : Evaluate(expression.operands[0], environment);
    model = value->producer();
  }
  const Op op = model != nullptr ? model->op() : *expression.op;
  const std::optional<Attrs> attrs = EvaluateAttrs(
      expression, op, model != nullptr ? op.OwnAttrs(model->attrs()) : Attrs(), environment);
  Terms operands;
  if (!attrs || !EvaluateAll(expression.operands, environment, operands)) return {};

  absl::InlinedVector<Tensor, 4> constants;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].ToValue() == nullptr && operands[i].ToTensor() == nullptr) {
      operands[i] = ToOperand(operands[i], TypeWanted(op, operands, static_cast<int>(i)));
      if (!operands[i].exists()) return {};
    }
    if (constants.size() == i && operands[i].ToTensor() != nullptr)
      constants.push_back(*operands[i].ToTensor());
  }
  if (constants.size() == operands.size() && op.role() == Op::kPure &&
      !DecodesWeights(op, *attrs, constants)) {
    int64_t room = environment.builder != nullptr ? environment.builder->GrowthAllowance() : 0;
    for (const Tensor& constant : constants) room += constant.stored_bytes();
    absl::StatusOr<Tensors> folded = Fold(op, *attrs, constants, room);
    if (folded.ok() && folded->size() == 1) return AttrValue(std::move(folded->front()));
    if (absl::IsInvalidArgument(folded.status())) return {};
  }
  if (environment.builder == nullptr) return {};
  Values values;
  for (const Term& operand : operands)
    values.push_back(ToGraphValue(operand, *environment.builder));
  const absl::StatusOr<Node*> node = environment.builder->Build(op, values, *attrs);
  return node.ok() && (*node)->output_count() > 0 ? Term((*node)->output()) : Term();
}

}  // namespace

Term Evaluate(const Expression& expression, const Environment& environment) {
  auto operand = [&](int index) { return Evaluate(expression.operands[index], environment); };
  Terms terms;
  switch (expression.form) {
    case Expression::kLiteral:
      return expression.literal;
    case Expression::kVariable:
      return environment.variables[expression.index];
    case Expression::kWrittenByTf1:
      return environment.module->versions.producer < kFirstTf2Producer;
    case Expression::kInFunction: {
      const Graph& main = environment.module->graph;
      const Node* root = environment.root;
      return root != nullptr && (root->id() >= main.id_bound() || main.node(root->id()) != root);
    }
    case Expression::kAttribute: {
      const Value* value = operand(0).ToValue();
      return value != nullptr ? Term(value->producer()->attr(expression.name)) : Term();
    }
    case Expression::kPort: {
      const Value* value = operand(0).ToValue();
      const bool exists = value != nullptr && expression.index < value->producer()->output_count();
      return exists ? Term(value->producer()->output(expression.index)) : Term();
    }
    case Expression::kList:
      return EvaluateAll(expression.operands, environment, terms) ? MakeList(terms) : Term();
    case Expression::kSpread:
      return operand(0);
    case Expression::kHelper:
      if (!EvaluateAll(expression.operands, environment, terms)) return {};
      return terms.size() == expression.helper->parameters.size() ? expression.helper->call(terms)
                                                                  : Term();
    case Expression::kAnd: {
      Term first = operand(0);
      return first.ToBool().value_or(false) ? operand(1) : first;
    }
    case Expression::kOr:
      return operand(0).ToBool().value_or(false) ? Term(true) : operand(1);
    case Expression::kIn:
      if (!EvaluateAll(expression.operands, environment, terms) || terms.empty()) return {};
      return std::any_of(terms.begin() + 1, terms.end(),
                         [&](auto& term) { return terms[0].SameAs(term); });
    case Expression::kChoice: {
      const std::optional<bool> condition = operand(0).ToBool();
      return condition ? operand(*condition ? 1 : 2) : Term();
    }
    case Expression::kBuild:
    case Expression::kRebuild:
      return Build(expression, environment);
  }
  return {};
}

size_t TakeSteps(absl::Span<const Step> steps, absl::Span<Term> variables,
                 const Environment& environment) {
  auto is_absent = [&](int variable) { return !variables[variable].exists(); };
  auto fails = [&](const Step& step) {
    Term term;
    if (absl::c_none_of(step.optional_variables, is_absent)) {
      term = Evaluate(step.expression, environment);
      if (step.variable == Step::kCondition ? !term.ToBool().value_or(false) : !term.exists())
        return true;
    }
    if (step.variable != Step::kCondition) variables[step.variable] = std::move(term);
    return false;
  };
  return absl::c_find_if(steps, fails) - steps.begin();
}

std::optional<Values> ToReplacement(const Term& result, const Node& root, NodeBuilder& builder) {
  if (const Values* values = result.ToValues()) return *values;
  const Term operand = ToOperand(result, root.output()->dtype());
  if (!operand.exists()) return std::nullopt;
  Value* first = ToGraphValue(operand, builder);
  // A new node of the root's op stands for it at every port.
  const Node& node = *first->producer();
  if (node.op() == root.op() && first->port() == 0 && builder.IsBuilt(node)) return node.outputs();
  Values values(root.output_count(), nullptr);
  values[0] = first;
  return values;
}

}  // namespace graphrw
