#include "report/leftovers.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace graphrw {
namespace {

bool NameHas(const Node& node, absl::string_view lower_case_part) {
  return absl::StrContains(absl::AsciiStrToLower(node.name()), lower_case_part);
}

bool SwitchesTraining(const Node& input) {
  if (NameHas(input, "keep_prob")) return true;
  return input.output()->dtype() == DType::kBool &&
         (NameHas(input, "train") || NameHas(input, "learning_phase"));
}

bool IsGradient(const Node& node) {
  return absl::StrContains(node.name(), "gradients/") ||
         absl::StrContains(node.name(), "gradient_tape/");
}

struct Kind {
  const char* what;
  // The name of the op holds one of these.
  std::array<absl::string_view, 3> op_parts;
  bool (*condition)(const Node& node) = nullptr;

  bool Covers(Op op) const {
    if (op_parts[0].empty()) return true;
    return op.is_registered() && absl::c_any_of(op_parts, [&](absl::string_view part) {
             return !part.empty() && absl::StrContains(op.name(), part);
           });
  }
};

constexpr std::array kKinds = {
    Kind{"optimizer updates", {"Apply"}},
    Kind{"gradients", {}, IsGradient},
    Kind{"savers", {"Save", "Restore", "Checkpoints"}},
    Kind{"summaries", {"Summary"}},
    Kind{"variables",
         {"Variable", "VarHandleOp"},
         [](const Node& node) { return node.operand_count() == 0; }},
    Kind{"input pipelines", {"Queue", "Iterator"}},
    Kind{"dropout", {"Random"}, [](const Node& node) { return NameHas(node, "dropout"); }},
    Kind{"batch norms in training mode",
         {"FusedBatchNorm"},
         [](const Node& node) { return node.attr("is_training").as_bool() && !IsGradient(node); }},
    Kind{"inputs that switch training on", {"Placeholder"}, SwitchesTraining},
    Kind{"debugging checks", {"CheckNumerics", "Print"}},
};

}  // namespace

std::vector<Inspection::Leftover> FindTrainingLeftovers(const Module& module) {
  std::vector<Inspection::Leftover> found(kKinds.size());
  absl::flat_hash_map<Op, std::vector<size_t>> kinds_by_op;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      const auto [kinds, is_new] = kinds_by_op.try_emplace(node->op());
      for (size_t i = 0; is_new && i < kKinds.size(); ++i) {
        if (kKinds[i].Covers(node->op())) kinds->second.push_back(i);
      }
      for (size_t i : kinds->second) {
        if (kKinds[i].condition != nullptr && !kKinds[i].condition(*node)) continue;
        if (found[i].count++ == 0) found[i] = {kKinds[i].what, 1, std::string(node->name())};
      }
    }
  }
  std::erase_if(found, [](const Inspection::Leftover& leftover) { return leftover.count == 0; });
  return found;
}

}  // namespace graphrw
