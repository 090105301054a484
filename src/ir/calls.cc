#include "ir/calls.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace graphrw {

namespace {

bool AsksForXla(const Attrs& attrs) {
  // TensorFlow 2.1 and earlier use the second name.
  return absl::c_any_of(std::array{"_XlaMustCompile", "_XlaCompile"}, [&](const char* name) {
    const AttrValue* value = attrs.Find(name);
    return value != nullptr && value->as_bool();
  });
}

}  // namespace

bool CompilesCallees(const Node& node) {
  return AsksForXla(node.attrs()) || absl::StartsWith(node.op().name(), "Xla") ||
         node.Is("TPUPartitionedCall") || node.attrs().Find("_tpu_replicate") != nullptr ||
         node.attrs().Find("_xla_compile_id") != nullptr;
}

bool MustBeCompiled(const Function& function) { return AsksForXla(function.attrs); }

std::optional<CallSite> FindCallSite(const Module& module, Op op, const Attrs& attrs) {
  if (module.functions().empty() || op.role() == Op::kPure) return std::nullopt;
  CallSite site;
  auto add = [&](const AttrValue& value) {
    const FunctionRef* reference = value.as_function();
    site.functions.push_back(reference != nullptr ? module.FindFunction(reference->name) : nullptr);
  };
  const absl::string_view family =
      absl::StripPrefix(absl::StripPrefix(op.name(), "Stateless"), "Stateful");
  if (!op.is_registered()) {
    site.functions.push_back(module.FindFunction(op.name()));
  } else if (family == "PartitionedCall") {
    add(op.GetAttr(attrs, "f"));
  } else if (family == "If") {
    site = {CallSite::kBranch, 1, {}};
    add(op.GetAttr(attrs, "then_branch"));
    add(op.GetAttr(attrs, "else_branch"));
  } else if (family == "Case") {
    site = {CallSite::kBranch, 1, {}};
    absl::c_for_each(op.GetAttr(attrs, "branches").as_list(), add);
  } else if (family == "While") {
    site.kind = CallSite::kLoop;
    add(op.GetAttr(attrs, "cond"));
    add(op.GetAttr(attrs, "body"));
  }
  auto has_no_body = [](const Function* function) {
    return function == nullptr || function->is_opaque();
  };
  if (site.functions.empty() || absl::c_any_of(site.functions, has_no_body)) return std::nullopt;
  return site;
}

}  // namespace graphrw
