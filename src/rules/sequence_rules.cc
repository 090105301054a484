// While loops that walk along a sequence, as recurrent layers do.
#include <utility>

#include "absl/algorithm/container.h"
#include "analysis/loops.h"
#include "ir/traversal.h"
#include "ops/inference.h"
#include "rules/body_copier.h"
#include "rules/building.h"
#include "rules/built_in.h"
#include "rules/call_edit.h"

namespace graphrw {
namespace {

constexpr const char* kLocation = "src/rules/sequence_rules.cc";

// `rows[index]`, in the body of a loop.
Value* AddRow(Graph& body, Value* rows, Value* index, const Node& replaced) {
  Node* row = *body.Add(Op::Named("GatherV2"),
                        {rows, index, body.AddConstant(Tensor::Splat(DType::kI32, {}, 0))});
  for (Node* node : {row, row->operand(2)->producer()}) {
    Graph::ShareName(node, replaced, Naming::kDerived);
    Graph::ShareDevice(node, replaced);
  }
  return row->output();
}

bool ReadsItem(const Node& node, DType dtype) {
  return node.Is("TensorListGetItem") && node.is_pure() && node.control_count() == 0 &&
         node.output()->use_count() > 0 && node.operand(1)->shape().rank() == 0 &&
         node.output()->dtype() == dtype;
}

Outcome ReadListFromTensor(Node& loop, Rewriter& rewriter) {
  const std::optional<CallSite> site = UnderstoodCallSite(loop, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  for (int index = 0; index < loop.operand_count(); ++index) {
    const Node& maker = *loop.operand(index)->producer();
    if (!maker.Is("TensorListFromTensor") || !maker.is_pure() || !IsInvariant(loop, *site, index)) {
      continue;
    }
    Value* rows = maker.operand(0);
    auto find_reads = [&](const Function& body) {
      Nodes reads;
      for (const Use& use : ParameterOf(body, index)->uses()) {
        if (ReadsItem(*use.user(), rows->dtype())) reads.push_back(use.user());
      }
      return reads;
    };
    if (find_reads(*site->functions[CallSite::kBody]).empty()) continue;
    return CallEdit::Commit(rewriter, loop, *site, [&](CallEdit& edit) {
      Function& body = *edit.functions()[CallSite::kBody];
      Value* parameter = ParameterOf(body, edit.AddInvariant(rows));
      for (const Node* read : find_reads(body)) {
        Graph::ReplaceAllUses(read->output(),
                              AddRow(body.body, parameter, read->operand(1), *read));
      }
    });
  }
  return Outcome::Declined("it reads no list that was made from a tensor");
}

bool IsScalar(const Value& value, double number) {
  const Tensor* constant = value.constant();
  return constant != nullptr && constant->rank() == 0 && constant->SplatValue() == number;
}

bool IsSum(const Node& node) { return node.is_pure() && (node.Is("AddV2") || node.Is("Add")); }

// A loop whose counter goes from 0 up to a limit, and the work on one row at a time in its body.
class RowWalk {
 public:
  // `op` is applied to a row of the variable `rows` and to `weights`, which do not change.
  struct Step {
    Node* op = nullptr;
    int rows = 0;
    Value* row = nullptr;
    Value* weights = nullptr;
  };

  RowWalk(const Node& loop, CallSite site) : loop_(loop), site_(std::move(site)) {
    const Function& condition = *site_.functions[CallSite::kCondition];
    const Node& test = *ResultOf(condition, 0)->producer();
    if (!test.Is("Less")) return;
    counter_ = IndexOf(condition, *test.operand(0));
    if (counter_ < 0 || !IsScalar(*loop.operand(counter_), 0)) return;
    const Node& sum = *SkipIdentities(*ResultOf(body(), counter_)).producer();
    if (!IsSum(sum) || sum.operand(0) != counter() || !IsScalar(*sum.operand(1), 1)) return;
    const Value* limit = Outside(condition, *test.operand(1));
    const std::optional<Dims> contents = limit != nullptr ? ContentsOf(*limit) : std::nullopt;
    if (contents && contents->size() == 1) trips_ = contents->front();
  }

  const Function& body() const { return *site_.functions[CallSite::kBody]; }
  Value* counter() const { return ParameterOf(body(), counter_); }

  std::optional<Step> FindStep() const {
    if (!trips_.is_known()) return std::nullopt;
    for (const Use& use : counter()->uses()) {
      const Node& gather = *use.user();
      if (!gather.Is("GatherV2") || use.index() != 1 || gather.control_count() > 0 ||
          !gather.is_pure() || !IsScalar(*gather.operand(2), 0) ||
          gather.output()->use_count() != 1) {
        continue;
      }
      const int rows = IndexOf(body(), *gather.operand(0));
      if (rows < 0 || !IsInvariant(loop_, site_, rows)) continue;
      // Rows that the loop never reads would cost time for nothing.
      const Shape& shape = loop_.operand(rows)->shape();
      if (shape.rank() != 3 || !shape.dim(0).SameAs(trips_)) continue;
      Value* row = gather.output();
      Node* op = row->uses().begin()->user();
      if (IsSum(*op) && op->output()->use_count() == 1 && op->output()->shape().rank() == 2) {
        // A bias that is added to a sum may as well be added to this term of it.
        op = op->output()->uses().begin()->user();
        if (!op->Is("BiasAdd")) continue;
      }
      if (FitsRows(*op, shape.dim(2))) return Step{op, rows, row, op->operand(1)};
    }
    return std::nullopt;
  }

 private:
  static int IndexOf(const Function& function, const Value& value) {
    const auto found = absl::c_find_if(
        function.parameters, [&](auto& parameter) { return parameter.node == value.producer(); });
    return found != function.parameters.end()
               ? static_cast<int>(found - function.parameters.begin())
               : -1;
  }

  // A constant itself, or the initial value of a variable that never changes; else null.
  const Value* Outside(const Function& function, const Value& value) const {
    if (value.constant() != nullptr)
      return value.producer()->control_count() == 0 ? &value : nullptr;
    const int index = IndexOf(function, value);
    return index >= 0 && IsInvariant(loop_, site_, index) ? loop_.operand(index) : nullptr;
  }

  // Is it a product or a bias that cannot raise an error, for rows of this width?
  bool FitsRows(const Node& op, const Dim& width) const {
    const bool is_product = op.Is("MatMul") && !op.attr("transpose_a").as_bool();
    if (!(is_product || op.Is("BiasAdd")) || !op.is_pure() || op.control_count() > 0) return false;
    const Value* weights = Outside(body(), *op.operand(1));
    if (weights == nullptr || op.output()->dtype() != DType::kF32) return false;
    const Shape& shape = weights->shape();
    // The product's reshapes leave only one dimension open, and need the others to be positive.
    const Dim count = shape.element_count() * trips_;
    const bool is_sized =
        count.is_static() && count.factor() > 0 && std::in_range<int32_t>(count.factor());
    return shape.rank() == (is_product ? 2 : 1) && (is_sized || !is_product) &&
           shape.dim(op.attr("transpose_b").as_bool() ? 1 : 0).SameAs(width);
  }

  const Node& loop_;
  const CallSite site_;
  int counter_ = -1;
  Dim trips_;
};

// As one MatMul: a BatchMatMulV2 measures no faster than the loop did.
Value* MultiplyRows(const Node& product, Value* rows, Value* weights, BodyCopier& copier,
                    Rewriter& rewriter) {
  Builder build(rewriter);
  auto reshape = [&](Value* value, const Ints& extents) {
    Value* shape = build.Vector(extents);
    if (rewriter.IsInLoop(*rows->producer())) copier.Gate(shape->producer());
    return build.Op("Reshape", {value, shape});
  };
  const Ints extents = rows->shape().extents();
  const int64_t width = weights->shape().extents()[product.attr("transpose_b").as_bool() ? 0 : 1];
  return reshape(build.Like(product, {reshape(rows, {-1, extents[2]}), weights}),
                 {extents[0], -1, width});
}

Outcome ProjectWholeSequence(Node& loop, Rewriter& rewriter) {
  std::optional<CallSite> site = UnderstoodCallSite(loop, rewriter);
  if (!site) return Outcome::Declined(kNotUnderstood);
  if (!RowWalk(loop, *site).FindStep()) {
    return Outcome::Declined("it does not apply fixed weights to each row of a tensor");
  }
  return CallEdit::Commit(rewriter, loop, *site, [&](CallEdit& edit) {
    absl::c_copy(edit.functions(), site->functions.begin());
    const RowWalk walk(loop, *site);
    if (const std::optional<RowWalk::Step> step = walk.FindStep()) {
      Function& body = *edit.functions()[CallSite::kBody];
      BodyCopier copier(rewriter, loop, body, 0);
      if (step->weights->constant() != nullptr) copier.Copy(*step->weights->producer());
      const Node& op = *step->op;
      const Values operands = {loop.operand(step->rows), copier.ValueOf(*step->weights)};
      Value* whole = op.Is("MatMul") ? MultiplyRows(op, operands[0], operands[1], copier, rewriter)
                                     : Builder(rewriter).Op("BiasAdd", operands);
      if (whole == nullptr) return;
      Value* rows = ParameterOf(body, edit.AddInvariant(whole));
      Graph::ReplaceAllUses(step->row, AddRow(body.body, rows, walk.counter(), op));
      Graph::ReplaceAllUses(op.output(), op.operand(0));
    }
  });
}

}  // namespace

std::vector<Rule> SequenceRules() {
  auto loop = [](absl::string_view type, absl::string_view sequence, absl::string_view next) {
    return absl::StrCat("function c(i: i32, h: f32, x: ", type, ") { Less(i, 3) } ",
                        "function f(i: i32, h: f32, x: ", type, ") { return AddV2(i, 1), ", next,
                        " } Neg(While(0, f32[?,4], ", sequence, ") {cond = c, body = f}:1)");
  };
  const std::string list = "TensorListFromTensor(f32[3,?,4], [-1,4])";
  const std::string item = "Mul(h, TensorListGetItem(x, i, [-1,4]) {element_dtype = f32}), ";
  const std::string product = "Mul(h, MatMul(GatherV2(x, i, 0), const f32[2,4])), ";
  return {
      {
          .name = "read-list-from-tensor",
          .law = "An item of a list that holds the rows of a tensor is that row.",
          .location = kLocation,
          .roots = OpsNamed({"While", "StatelessWhile"}),
          .examples = {{.text = loop("variant", list, item + "x"),
                        .gives = "Neg(While(const, _, TensorListFromTensor, _)@1)"},
                       {loop("variant", list, item + "TensorListSetItem(x, 2, h)"), false}},
          .apply = ReadListFromTensor,
      },
      {
          .name = "project-whole-sequence",
          .law = "Where a loop multiplies each row of a tensor by fixed weights, or adds a bias to "
                 "it, one op before the loop does that for all the rows.",
          .location = kLocation,
          .roots = OpsNamed({"While", "StatelessWhile"}),
          .examples = {{.text = loop("f32", "f32[3,?,2]", product + "x"),
                        .gives =
                            "Neg(While(const, _, _, Reshape(MatMul(Reshape, const), const))@1)"},
                       {.text = loop("f32", "f32[3,?,4]",
                                     "BiasAdd(AddV2(h, GatherV2(x, i, 0)), const f32[4]), x"),
                        .gives = "Neg(While(const, _, _, BiasAdd(_, const))@1)"},
                       {loop("f32", "f32[100,?,2]", product + "x"), false},
                       {loop("f32", "f32[3,?,2]", product + "Neg(x)"), false},
                       {loop("f32", "f32[3,4,?]", "MatMul(GatherV2(x, i, 0), h), x"), false}},
          .apply = ProjectWholeSequence,
      },
  };
}

}  // namespace graphrw
