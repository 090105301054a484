#include "ir/device.h"

#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace graphrw {
namespace {

// "job:worker", "task:1" and "device:GPU:0" for "/job:worker/task:1/device:GPU:0".
std::vector<absl::string_view> PartsOf(absl::string_view device) {
  return absl::StrSplit(device, '/', absl::SkipEmpty());
}

bool NamesAccelerator(absl::string_view part) {
  const absl::string_view kind = absl::StripPrefix(part, "device:");
  return absl::c_none_of(std::array{"job:", "replica:", "task:", "cpu"}, [&](const char* other) {
    return absl::StartsWithIgnoreCase(kind, other);
  });
}

bool IsPartOfEveryMachine(absl::string_view part) {
  constexpr auto kParts = std::to_array<absl::string_view>(
      {"job:localhost", "replica:0", "task:0", "cpu", "cpu:0", "cpu:*"});
  return absl::c_linear_search(kParts, absl::AsciiStrToLower(absl::StripPrefix(part, "device:")));
}

}  // namespace

bool IsOnEveryMachine(absl::string_view device) {
  return absl::c_all_of(PartsOf(device), IsPartOfEveryMachine);
}

std::string DeviceOutsideCall(const Node& node, absl::string_view call_device) {
  if (node.device().empty() && call_device.empty()) return "";
  // An op on a handle has to run wherever its variable or table is.
  auto is_handle = [](const Use& use) { return use.value()->dtype() == DType::kResource; };
  if (absl::c_any_of(node.operand_uses(), is_handle)) return "";
  if (call_device.empty()) {
    return IsOnEveryMachine(node.device()) ? std::string(node.device()) : "";
  }
  // The call's own device exists, but an accelerator may have no kernel for this op.
  std::string device;
  for (absl::string_view part : PartsOf(call_device)) {
    if (!NamesAccelerator(part)) absl::StrAppend(&device, "/", part);
  }
  return device;
}

}  // namespace graphrw
