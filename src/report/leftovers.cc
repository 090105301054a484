#include "report/leftovers.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ops/purposes.h"
#include "ops/traits.h"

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
  bool (*covers)(Op op);
  bool (*condition)(const Node& node) = nullptr;
};

template <Purpose kPurpose>
bool IsFor(Op op) {
  return PurposeOf(op) == kPurpose;
}

constexpr std::array kKinds = {
    Kind{"optimizer updates", IsFor<kTraining>},
    Kind{"gradients", [](Op) { return true; }, IsGradient},
    Kind{"savers", IsFor<kCheckpointing>},
    Kind{"summaries", IsFor<kSummarizing>},
    Kind{"variables", IsFor<kHoldingVariable>,
         [](const Node& node) { return node.operand_count() == 0; }},
    Kind{"input pipelines", IsInputPipeline},
    Kind{"dropout", IsRandom, [](const Node& node) { return NameHas(node, "dropout"); }},
    Kind{"batch norms in training mode", [](Op op) { return HasTrait(op, kBatchNorm); },
         [](const Node& node) { return node.attr("is_training").as_bool() && !IsGradient(node); }},
    Kind{"inputs that switch training on", IsFor<kFeeding>, SwitchesTraining},
    Kind{"debugging checks", IsCheck, [](const Node& node) { return !node.Is("Assert"); }},
};

}  // namespace

std::vector<Inspection::Leftover> FindTrainingLeftovers(const Module& module) {
  std::vector<Inspection::Leftover> found(kKinds.size());
  absl::flat_hash_map<Op, std::vector<size_t>> kinds_by_op;
  for (const Graph* graph : module.Graphs()) {
    for (const Node* node : graph->AllNodes()) {
      const auto [kinds, is_new] = kinds_by_op.try_emplace(node->op());
      for (size_t i = 0; is_new && i < kKinds.size(); ++i) {
        if (kKinds[i].covers(node->op())) kinds->second.push_back(i);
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
