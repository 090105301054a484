#include "ops/purposes.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace graphrw {

uint8_t PurposeOf(Op op) {
  const absl::string_view name = op.name();
  auto starts_with = [&](std::initializer_list<absl::string_view> prefixes) {
    return absl::c_any_of(prefixes, [&](auto prefix) { return absl::StartsWith(name, prefix); });
  };
  if (op.role() == Op::kInput) return kFeeding;
  if (!op.is_registered()) return kProducing;
  if (absl::StrContains(name, "Summary")) return kSummarizing;
  if (starts_with({"Save", "Restore", "MergeV2Checkpoints", "Sharded"})) return kCheckpointing;
  if (starts_with({"Apply", "SparseApply", "ResourceApply", "ResourceSparseApply"})) {
    return kTraining;
  }
  if (op.role() != Op::kStateful) return 0;
  if (starts_with({"InitializeTable", "LookupTableImport", "MakeIterator"})) return kInitializing;
  if (starts_with({"Variable", "VarHandleOp"})) return kHoldingVariable;
  if (starts_with({"Assign"})) return kAssigning;
  return absl::StrContains(name, "Var") ? 0 : kProducing;
}

bool IsRandom(Op op) { return op.role() == Op::kStateful && op.FindAttr("seed2") != nullptr; }

bool IsCheck(Op op) {
  const absl::string_view name = absl::StripSuffix(op.name(), "V2");
  return op.is_registered() && (name == "Assert" || name == "CheckNumerics" || name == "Print");
}

bool IsDecoder(Op op) {
  return op.is_registered() &&
         (absl::StartsWith(op.name(), "Decode") || absl::StartsWith(op.name(), "Parse"));
}

bool IsInputPipeline(Op op) {
  return op.is_registered() &&
         (absl::StrContains(op.name(), "Queue") || absl::StrContains(op.name(), "Iterator"));
}

}  // namespace graphrw
