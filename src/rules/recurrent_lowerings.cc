// Recognizes a loop that runs an LSTM or a GRU over a sequence.

#include "absl/strings/str_replace.h"
#include "ir/calls.h"
#include "ir/traversal.h"
#include "language/definitions.h"
#include "language/matcher.h"
#include "language/rule_parser.h"
#include "ops/compute.h"
#include "ops/inference.h"
#include "ops/movement.h"
#include "rules/affine_forms.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

// The next h of each cell. The reset gate of this GRU comes after the product, as in Keras 2 and 3.
constexpr absl::string_view kLstm =
    "Mul(Sigmoid(o), Tanh(cell: AddV2(Mul(Sigmoid(f), c), Mul(Sigmoid(i), Tanh(g)))))";
constexpr absl::string_view kGru =
    "AddV2(Mul(kept: Sigmoid(z), h), Mul(Sub(1, kept), Tanh(AddV2(g, Mul(Sigmoid(r), "
    "recurrent)))))";
// The forms of a cell are square in its width.
constexpr int64_t kWidestCell = 4096;

using Bindings = absl::flat_hash_map<absl::string_view, Value*>;

// Tries each way in which the cell's pattern fits, until `accept` takes one.
bool MatchCell(const Module& module, bool is_lstm, const Value& next_h,
               absl::FunctionRef<bool(const Bindings&)> accept) {
  static const auto& definitions = *new Definitions();
  static const auto& cells = *new std::array{ParseQuery(kGru, definitions).value(),
                                             ParseQuery(kLstm, definitions).value()};
  const Clause& cell = cells[is_lstm ? 1 : 0];
  Matcher matcher(module, Matcher::kToLook);
  return matcher.Match(cell, *next_h.producer(), nullptr, [&] {
    Bindings bindings;
    for (size_t i = 0; i < cell.variables.size(); ++i)
      bindings[cell.variables[i]] = matcher.environment().variables[i].ToValue();
    return accept(bindings);
  });
}

class RecurrentLoop {
 public:
  RecurrentLoop(Node& loop, const CallSite& site, Rewriter& rewriter)
      : loop_(loop),
        condition_(*site.functions[CallSite::kCondition]),
        body_(*site.functions[CallSite::kBody]),
        rewriter_(rewriter) {}

  Outcome Replace() {
    for (const Node* node : body_.body.AllNodes()) {
      const bool reads_step = node->Is("GatherV2") && IsCounter(*node->operand(1), body_) &&
                              Outside(*node->operand(0), body_) != nullptr;
      const Tensor* axis = reads_step ? ConstantOf(*node->operand(2), body_) : nullptr;
      if (axis != nullptr && axis->SplatValue() == 0.0 && node->attr("batch_dims").as_int() == 0)
        step_ = node->output();
    }
    if (step_ == nullptr || !IsRows(*step_))
      return Outcome::Declined("it does not read one row of a sequence at each step");
    sequence_ = Outside(*step_->producer()->operand(0), body_);
    if (!EndsWithTheSequence(*ResultOf(condition_, 0)))
      return Outcome::Declined("it is not known to run once for each row of the sequence");
    for (h_ = 0; h_ < loop_.operand_count(); ++h_) {
      if (!IsRows(*ParameterOf(body_, h_))) continue;
      for (const bool is_lstm : {true, false}) {
        if (MatchCell(rewriter_.module(), is_lstm, *ResultOf(body_, h_),
                      [&](const Bindings& cell) { return Build(is_lstm, cell); }))
          return ReplaceOutputs();
      }
    }
    return Outcome::Declined("its body is not an LSTM or a GRU with constant weights");
  }

 private:
  static bool IsRows(const Value& value) {
    const Dim width = value.shape().dim(1);
    return value.dtype() == DType::kF32 && value.shape().rank() == 2 && width.is_static() &&
           width.factor() > 0 && width.factor() <= kWidestCell;
  }

  // Which variable of the loop a value of one of its functions is, or -1.
  static int VariableOf(const Value& value, const Function& function) {
    const auto found = absl::c_find_if(
        function.parameters,
        [&](const Function::Parameter& parameter) { return parameter.node == value.producer(); });
    return found == function.parameters.end()
               ? -1
               : static_cast<int>(found - function.parameters.begin());
  }

  // What the loop was given for a variable that it never changes; or null.
  Value* Outside(const Value& value, const Function& function) const {
    const int index = VariableOf(value, function);
    return index >= 0 && ResultOf(body_, index) == ParameterOf(body_, index) ? loop_.operand(index)
                                                                             : nullptr;
  }

  const Tensor* ConstantOf(const Value& value, const Function& function) const {
    const Value* outside = Outside(value, function);
    return outside != nullptr ? outside->constant() : value.constant();
  }

  bool IsCounter(const Value& value, const Function& function) const {
    const int index = VariableOf(value, function);
    if (index < 0 || value.dtype() != DType::kI32 || value.shape().rank() != 0) return false;
    const Node& next = *ResultOf(body_, index)->producer();
    const Tensor* start = loop_.operand(index)->constant();
    const Tensor* step = next.Is("AddV2") && next.operand(0) == ParameterOf(body_, index)
                             ? ConstantOf(*next.operand(1), body_)
                             : nullptr;
    return start != nullptr && start->SplatValue() == 0.0 && step != nullptr &&
           step->SplatValue() == 1.0;
  }

  bool IsTheLength(const Value& value) const {
    const std::optional<Dims> contents = ContentsOf(value);
    return contents && contents->size() == 1 && contents->front().SameAs(sequence_->shape().dim(0));
  }

  bool EndsWithTheSequence(const Value& goes_on) const {
    const Node& test = *goes_on.producer();
    auto is_such_a_test = [&](const Value* value) {
      const Node& less = *value->producer();
      if (!less.Is("Less") || !IsCounter(*less.operand(0), condition_)) return false;
      const Value* limit = less.operand(1)->constant() != nullptr
                               ? less.operand(1)
                               : Outside(*less.operand(1), condition_);
      return limit != nullptr && IsTheLength(*limit);
    };
    return test.Is("LogicalAnd") ? absl::c_all_of(test.operands(), is_such_a_test)
                                 : is_such_a_test(&goes_on);
  }

  bool Build(bool is_lstm, const Bindings& cell) {
    Value* h = ParameterOf(body_, h_);
    c_ = is_lstm ? VariableOf(*cell.at("c"), body_) : -1;
    if (is_lstm ? c_ < 0 || ResultOf(body_, c_) != cell.at("cell") : cell.at("h") != h)
      return false;
    const int64_t width = step_->shape().dim(1).factor();
    const int64_t units = h->shape().dim(1).factor();
    auto constant_of = [&](const Value& value) { return ConstantOf(value, body_); };
    AffineForms forms({step_, h}, constant_of);
    std::vector<Tensor> gates;
    for (const char* name :
         is_lstm ? std::array{"i", "o", "f", "g"} : std::array{"z", "r", "g", "recurrent"}) {
      const std::optional<Tensor> form = forms.Of(*cell.at(name));
      if (!form || form->shape()[1] != units) return false;
      gates.push_back(ops::Transposed(*form, {1, 0}));
    }
    // A GRU's candidate reads the input on one side of the reset gate, and the state on the other.
    auto columns = [&](const Tensor& gate, int64_t first, int64_t count) {
      return ops::Sliced(gate, {0, first}, {units, count});
    };
    if (!is_lstm &&
        MaxMagnitude(columns(gates[2], width, units)) + MaxMagnitude(columns(gates[3], 0, width)) !=
            0)
      return false;
    std::array<std::vector<Tensor>, 4> parts;
    for (int gate = 0; gate < (is_lstm ? 4 : 3); ++gate) {
      const bool is_split = !is_lstm && gate == 2;
      parts[0].push_back(columns(gates[gate], 0, width));
      parts[1].push_back(columns(gates[is_split ? 3 : gate], width, units));
      parts[2].push_back(columns(gates[gate], width + units, 1).Reshaped({units}));
      parts[3].push_back(is_split ? columns(gates[3], width + units, 1).Reshaped({units})
                                  : ops::Zeros(DType::kF32, {units}));
    }
    absl::c_move(parts[3], std::back_inserter(parts[2]));
    // The loop would broadcast a batch of one against the states, which the op does not.
    const Shape states({sequence_->shape().dim(1), h->shape().dim(1)});
    for (const int state : {h_, is_lstm ? c_ : h_}) {
      if (!loop_.operand(state)->shape().SameAs(states)) return false;
    }
    Builder build(rewriter_);
    Values operands = {sequence_, loop_.operand(h_)};
    if (is_lstm) operands.push_back(loop_.operand(c_));
    for (int i = 0; i < 3; ++i) operands.push_back(build.Joined(parts[i], 0));
    const Value* y = build.Op(is_lstm ? "LstmSequence" : "GruSequence", operands);
    layer_ = y != nullptr ? y->producer() : nullptr;
    return layer_ != nullptr;
  }

  // A list that gets h at each step holds them all, or only the last if it has one place.
  Value* ListOfStates(int index) {
    const Node& write = *ResultOf(body_, index)->producer();
    const Node& empty = *loop_.operand(index)->producer();
    if (!write.Is("TensorListSetItem") || write.operand(0) != ParameterOf(body_, index) ||
        write.operand(2) != ResultOf(body_, h_) || !empty.Is("TensorListReserve"))
      return nullptr;
    Builder build(rewriter_);
    const Tensor* place = ConstantOf(*write.operand(1), body_);
    const Tensor* length = empty.operand(1)->constant();
    const bool has_one_place = place != nullptr && place->SplatValue() == 0.0 &&
                               length != nullptr && length->SplatValue() == 1.0;
    if (!has_one_place && !(IsCounter(*write.operand(1), body_) && IsTheLength(*empty.operand(1))))
      return nullptr;
    return build.Op("TensorListFromTensor",
                    {has_one_place ? build.Op("ExpandDims", {layer_->output(1), build.Scalar(0)})
                                   : layer_->output(),
                     empty.operand(0)});
  }

  Outcome ReplaceOutputs() {
    Values outputs(loop_.output_count());
    for (int i = 0; i < loop_.output_count(); ++i) {
      outputs[i] = i == h_ || i == c_                 ? layer_->output(i == h_ ? 1 : 2)
                   : loop_.output(i)->use_count() > 0 ? ListOfStates(i)
                                                      : nullptr;
    }
    return rewriter_.Replace({&loop_}, outputs);
  }

  Node& loop_;
  const Function& condition_;
  const Function& body_;
  Rewriter& rewriter_;
  Value* step_ = nullptr;      // The body's row of the sequence.
  Value* sequence_ = nullptr;  // Outside the loop, with time as its first axis.
  int h_ = -1;
  int c_ = -1;
  Node* layer_ = nullptr;
};

Outcome RecognizeLayer(Node& loop, Rewriter& rewriter) {
  const std::optional<CallSite> site = FindCallSite(rewriter.module(), loop);
  if (!site || !loop.is_understood() || rewriter.calls().HasEffects(loop))
    return Outcome::Declined("it may have an effect");
  return RecurrentLoop(loop, *site, rewriter).Replace();
}

std::string LoopOver(absl::string_view limit, absl::string_view state, absl::string_view cell) {
  const std::string variables = "(i: i32, x: f32, h: f32, c: f32)";
  return absl::StrCat(
      "function more", variables, " { Less(i, ", limit, ") }\n", "function step", variables,
      " {\n  row = GatherV2(x, i, 0)\n", cell, "\n  return AddV2(i, 1), x, next, ", state, "\n}\n",
      "Neg(StatelessWhile(0, f32[3,2,2], f32[2,1], f32[2,1]) {cond = more, body = step}:2)");
}

}  // namespace

std::vector<Rule> RecurrentRules() {
  constexpr absl::string_view kLstmCell =
      R"(  sums = BiasAdd(AddV2(MatMul(row, const f32[2,4]), MatMul(h, const f32[1,4])), const f32[4])
  gates = Split(1, sums) {num_split = 4}
  cell = AddV2(Mul(Sigmoid(gates:1), c), Mul(Sigmoid(gates), Tanh(gates:2)))
  next = Mul(Sigmoid(gates:3), Tanh(cell)))";
  constexpr absl::string_view kGruCell =
      R"(  a = Split(1, BiasAdd(MatMul(row, const f32[2,3]), const f32[3])) {num_split = 3}
  b = Split(1, BiasAdd(MatMul(h, const f32[1,3]), const f32[3])) {num_split = 3}
  z = Sigmoid(AddV2(a, b))
  next = AddV2(Mul(z, h), Mul(Sub(1.0, z), Tanh(AddV2(a:2, Mul(Sigmoid(AddV2(a:1, b:1)), b:2))))))";
  return {{.name = "recognize-recurrent-layer",
           .law = "A loop that runs the cell of an LSTM or a GRU once for each row of a sequence "
                  "is one op.",
           .location = "src/rules/recurrent_lowerings.cc",
           .stage = Rule::kRecognize,
           .is_opt_in = true,
           .roots = OpsNamed({"While", "StatelessWhile"}),
           .examples = {{.text = LoopOver("3", "cell", kLstmCell), .gives = "Neg(LstmSequence@1)"},
                        {.text = LoopOver("3", "c", kGruCell), .gives = "Neg(GruSequence@1)"},
                        {LoopOver("2", "cell", kLstmCell), false},
                        {LoopOver("3", "c", kLstmCell), false},
                        {absl::StrReplaceAll(LoopOver("3", "cell", kLstmCell),
                                             {{"[3,2,2]", "[3,1,2]"}}),
                         false}},
           .apply = RecognizeLayer}};
}

}  // namespace graphrw
