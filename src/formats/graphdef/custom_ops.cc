#include "formats/graphdef/custom_ops.h"

namespace graphrw {
namespace {

// Declares an attribute on which an output depends, with the default that the signature gives it.
void AddAttr(const graph::Signature& signature, AttrSignature attr, Op::Entry& entry) {
  if (attr.name.empty()) return;
  for (const graph::Signature::TemplateAttr& declared : signature.attr()) {
    if (declared.name() != attr.name) continue;
    const graph::AttrValue& value = declared.default_value();
    if (value.has_type()) attr.default_value = static_cast<DType>(value.type());
    if (value.has_i()) attr.default_value = value.i();
    DTypes types;
    for (const int type : value.list().type()) types.push_back(static_cast<DType>(type));
    if (value.has_list()) attr.default_value = AttrValue::TypeList(types);
  }
  entry.attrs.push_back(std::move(attr));
}

}  // namespace

CustomOps::CustomOps(const saved::MetaGraph::OpList& all) {
  for (const graph::Signature& op : all.op()) {
    if (Op::Named(op.name()).is_registered() || entries_.contains(op.name())) continue;
    const graph::Signature& signature = *list_.add_op() = op;
    Op::Entry& entry = entries_[signature.name()];
    entry.name = signature.name();
    for (const graph::Signature::Arg& arg : signature.output_arg()) {
      entry.outputs.push_back({arg.name(), static_cast<DType>(arg.type()), arg.type_attr(),
                               arg.type_list_attr(), arg.number_attr(), arg.is_ref()});
      AddAttr(signature, {arg.type_attr(), AttrValue::kType, false, false, {}}, entry);
      AddAttr(signature, {arg.type_list_attr(), AttrValue::kType, true, false, {}}, entry);
      AddAttr(signature, {arg.number_attr(), AttrValue::kInt, false, false, {}}, entry);
    }
  }
}

Op CustomOps::Described(const CustomOps* custom, Op op) {
  if (custom == nullptr || op.is_registered()) return op;
  const auto found = custom->entries_.find(op.name());
  return found != custom->entries_.end() ? Op(&found->second) : op;
}

}  // namespace graphrw
