#include "model/anonymous_state.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "analysis/handle_classes.h"
#include "ir/calls.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

// A model that was loaded and saved again makes each table in a function of its own.
Node* MakerOf(const Module& module, const Value* handle) {
  for (size_t calls = 0; calls <= module.functions().size(); ++calls) {
    handle = &SkipIdentities(*handle);
    const std::optional<CallSite> site = FindCallSite(module, *handle->producer());
    if (!site || site->kind != CallSite::kCall) break;
    handle = site->functions[0]->body.sink()->operand(handle->port());
  }
  return handle->producer();
}

void Name(Node& maker, const std::string& name) {
  Op op = maker.op();
  if (absl::string_view kind = op.name(); absl::ConsumePrefix(&kind, "Anonymous")) {
    if (!absl::StrContains(kind, "HashTable")) return;
    op = Op::Named(absl::StrCat(kind, "V2"));
  } else if (maker.attr("shared_name").as_string() != kAnonymousName) {
    return;
  }
  if (op.is_registered()) Graph::SetOp(&maker, op, maker.attrs().With("shared_name", name));
}

}  // namespace

void NameAnonymousState(Module& module, const std::vector<Node*>& nodes) {
  for (const Node* node : nodes) {
    for (Value* output : node->outputs()) {
      if (output->dtype() != DType::kResource) continue;
      Name(*MakerOf(module, output), absl::StrCat("anonymous/", node->name(), "_", output->port()));
    }
  }
}

}  // namespace graphrw
