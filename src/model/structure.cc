#include "model/structure.h"

#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "ir/calls.h"
#include "ops/traits.h"

namespace graphrw {
namespace {

bool IsWhole(const Value* value) {
  return IsInteger(value->dtype()) || value->dtype() == DType::kBool;
}

bool MeasuresOperand(const Node& node) {
  return node.Is("Shape") || node.Is("ShapeN") || node.Is("Size") || node.Is("Rank");
}

// TensorFlow names such inputs alike, also in the many ops that have no definition here.
bool IsNamedAsStructure(absl::string_view input) {
  constexpr std::array kWords = {"shape", "size",    "axis",   "axes",     "dim",
                                 "num_",  "strides", "length", "paddings", "reduction_indices"};
  return absl::c_any_of(kWords, [&](const char* word) { return absl::StrContains(input, word); });
}

class StructureFinder {
 public:
  explicit StructureFinder(const Module& module) {
    for (const Graph* graph : module.Graphs()) {
      for (const Node* node : graph->SortedNodes()) {
        MarkOperands(*node);
        if (const auto site = FindCallSite(module, *node)) Connect(*node, *site);
      }
    }
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      MarkSources(*value);
    }
  }

  absl::flat_hash_set<const Value*> Take() && { return std::move(structural_); }

 private:
  void Mark(const Value* value) {
    if (structural_.insert(value).second) pending_.push_back(value);
  }

  void MarkOperands(const Node& node) {
    if (node.Is("LoopCond") || node.Is("Assert")) return Mark(node.operand(0));
    for (const Use& use : node.operand_uses()) {
      const absl::string_view input = InputNameOf(use);
      if (DeterminesShape(node.op(), input) ||
          (IsWhole(use.value()) && IsNamedAsStructure(input))) {
        Mark(use.value());
      }
    }
    // Arithmetic on sizes is structure too, wherever its result goes.
    const Values operands = node.operands();
    auto is_size = [&](const Value* value) { return sizes_.contains(value); };
    auto is_size_or_number = [&](const Value* value) {
      return is_size(value) || (IsWhole(value) && value->constant() != nullptr);
    };
    const bool computes_size = node.is_pure() && absl::c_any_of(operands, is_size) &&
                               absl::c_all_of(operands, is_size_or_number);
    if (!computes_size && !MeasuresOperand(node)) return;
    for (const Value* output : node.outputs()) {
      sizes_.insert(output);
      Mark(output);
    }
  }

  void Connect(const Node& call, const CallSite& site) {
    const bool is_loop = site.kind == CallSite::kLoop;
    for (const Function* function : site.functions) {
      for (int i = 0; i < std::ssize(function->parameters); ++i) {
        Values& sources = sources_[function->parameters[i].node->output()];
        sources.push_back(call.operand(site.first_argument + i));
        if (is_loop) sources.push_back(call.output(i));
      }
      const Values results = function->body.sink()->operands();
      if (is_loop && function == site.functions[CallSite::kCondition]) {
        Mark(results[0]);
        continue;
      }
      for (int port = 0; port < call.output_count(); ++port) {
        sources_[call.output(port)].push_back(results[port]);
        if (is_loop) sources_[call.output(port)].push_back(call.operand(port));
      }
    }
  }

  // Floats are not followed, since they lead to weights.
  void MarkSources(const Value& value) {
    const Node& node = *value.producer();
    const auto connected = sources_.find(&value);
    if (connected == sources_.end() && (MeasuresOperand(node) || !node.op().is_registered()))
      return;
    for (const Value* source : connected != sources_.end() ? connected->second : node.operands()) {
      if (IsWhole(source)) Mark(source);
    }
  }

  // For the parameters of functions and the outputs of their callers, where the value comes from.
  absl::flat_hash_map<const Value*, Values> sources_;
  absl::flat_hash_set<const Value*> sizes_;
  absl::flat_hash_set<const Value*> structural_;
  std::vector<const Value*> pending_;
};

}  // namespace

absl::flat_hash_set<const Value*> FindStructuralValues(const Module& module) {
  return StructureFinder(module).Take();
}

absl::string_view InputNameOf(const Use& use) {
  const Node& user = *use.user();
  int64_t end = 0;
  for (const ArgSignature& input : user.op().inputs()) {
    end += user.op().CountOf(input, user.attrs());
    if (use.index() < end) return input.name;
  }
  return "";
}

}  // namespace graphrw
