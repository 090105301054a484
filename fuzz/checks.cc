#include "checks.h"

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "ir/verifier.h"
#include "model/interface.h"
#include "pipeline/pipeline.h"

namespace graphrw {

void Require(const absl::Status& status, absl::string_view what) {
  if (status.ok()) return;
  std::cerr << "failed: " << what << ": " << status.message() << "\n";
  std::abort();
}

void Require(bool holds, absl::string_view what) {
  Require(holds ? absl::OkStatus() : absl::InternalError("it does not hold"), what);
}

void CheckRoundTrip(const StoredModel& model, Format format) {
  const absl::StatusOr<std::string> bytes = SerializeModel(model, format);
  if (!bytes.ok() || model.module->graph.node_count() == 0) return;
  const absl::StatusOr<StoredModel> copy = ParseModel(*bytes);
  Require(copy.status(), "reading what was written");
  Require(SerializeModel(*copy, format) == bytes, "writing the same bytes again");
}

void CheckOptimizing(StoredModel& model, const RuleSet& rules) {
  if (!SelectInterface(*model.module).ok()) return;
  Require(Verify(*model.module), "verifying the pruned model");
  if (!Optimize(*model.module, rules).ok()) return;
  Require(Verify(*model.module), "verifying the optimized model");
  SerializeModel(model, Format::kBinaryGraph).IgnoreError();
}

void CheckOptimizing(StoredModel& model, size_t choice) {
  static const auto& targets = *[] {
    auto* sets = new std::vector<RuleSet>;
    for (const std::string& name : RuleSet::BuiltInTargets()) {
      sets->push_back(LoadRules({.target = name}).value());
    }
    return sets;
  }();
  CheckOptimizing(model, targets[choice % targets.size()]);
}

}  // namespace graphrw
